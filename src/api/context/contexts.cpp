// Contexts: the stack, limits, preferences, peers and synchronisation.
#include <bit>

#include "api/objects/objects.h"
#include "api/objects/thread_state.h"
#include "device/stream/event.h"

namespace softwarp::api {
namespace {

// Unlike context(), for calls that work after a fault.
ContextView existing_view(CUcontext handle) {
  ContextView view = view_of(handle);
  require(view.context->is_active() || view.context->is_primary(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return view;
}

device::Context& existing(CUcontext handle) { return *existing_view(handle).context; }

}  // namespace

SOFTWARP_DRIVER(cuCtxCreate_v2, CUcontext* result, unsigned flags, CUdevice ordinal) {
  device::Device& device = device::device_at(ordinal);
  // At most one way to wait.
  require(result != nullptr && (flags & ~CU_CTX_FLAGS_MASK) == 0 &&
          std::popcount(flags & CU_CTX_SCHED_MASK) <= 1);
  device::Context& made = device::Context::create(device, false);
  made.activate();
  made.flags = flags;
  thread_state().contexts.push_back({&made});
  *result = handle_of<CUcontext>(&made);
}
SOFTWARP_DRIVER_ALIAS(cuCtxCreate, cuCtxCreate_v2);

SOFTWARP_DRIVER(cuCtxCreate_v3, CUcontext* result, void* /*affinities*/, int affinity_count,
                unsigned flags, CUdevice ordinal) {
  require(affinity_count == 0, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
  do_cuCtxCreate_v2(result, flags, ordinal);
}

SOFTWARP_DRIVER(cuCtxCreate_v4, CUcontext* result, CUctxCreateParams* parameters, unsigned flags,
                CUdevice ordinal) {
  const auto given = parameters != nullptr ? *parameters : CUctxCreateParams{};
  if (given.cigParams != nullptr) unsupported("A context inside a graphics context");
  do_cuCtxCreate_v3(result, given.execAffinityParams, given.numExecAffinityParams, flags, ordinal);
}

SOFTWARP_DRIVER(cuCtxDestroy, CUcontext handle) {
  require(handle != nullptr);
  device::Context& doomed = existing(handle);
  require(!doomed.is_primary(), CUDA_ERROR_INVALID_CONTEXT);
  doomed.destroy();
  if (thread_state().current() == &doomed) thread_state().set_current({});
}
SOFTWARP_DRIVER_ALIAS(cuCtxDestroy_v2, cuCtxDestroy);

SOFTWARP_DRIVER(cuCtxAttach, CUcontext* result, unsigned flags) {
  require(flags == 0);
  out(result) = handle_of<CUcontext>(&context());
  ++context().attachments;
}

SOFTWARP_DRIVER(cuCtxDetach, CUcontext handle) {
  device::Context& attached = existing(handle);
  if (attached.attachments-- == 0) do_cuCtxDestroy(handle);
}

SOFTWARP_DRIVER(cuCtxPushCurrent, CUcontext handle) {
  require(handle != nullptr);
  thread_state().contexts.push_back(existing_view(handle));
}
SOFTWARP_DRIVER_ALIAS(cuCtxPushCurrent_v2, cuCtxPushCurrent);

SOFTWARP_DRIVER(cuCtxPopCurrent, CUcontext* result) {
  optional_out(result, view_of(nullptr).handle());
  thread_state().set_current({});
}
SOFTWARP_DRIVER_ALIAS(cuCtxPopCurrent_v2, cuCtxPopCurrent);

SOFTWARP_DRIVER(cuCtxSetCurrent, CUcontext handle) {
  thread_state().set_current(handle != nullptr ? existing_view(handle) : ContextView{});
}

SOFTWARP_DRIVER(cuCtxGetCurrent, CUcontext* result) {
  out(result) = thread_state().current() != nullptr ? view_of(nullptr).handle() : nullptr;
}

SOFTWARP_DRIVER(cuCtxGetDevice_v2, CUdevice* ordinal, CUcontext handle) {
  out(ordinal) = existing(handle).device().ordinal();
}
SOFTWARP_DRIVER(cuCtxGetDevice, CUdevice* ordinal) { do_cuCtxGetDevice_v2(ordinal, nullptr); }

SOFTWARP_DRIVER(cuCtxGetFlags, unsigned* flags) { out(flags) = context().flags; }

SOFTWARP_DRIVER(cuCtxGetId, CUcontext handle, unsigned long long* id) {
  const ContextView view = existing_view(handle);
  out(id) = view.green != nullptr ? view.green->id : view.context->id();
}

SOFTWARP_DRIVER(cuCtxGetApiVersion, CUcontext handle, unsigned* version) {
  require(existing(handle).is_active(), CUDA_ERROR_INVALID_CONTEXT);
  out(version) = 3020;
}

SOFTWARP_DRIVER(cuCtxSynchronize) { context().synchronize(); }
SOFTWARP_DRIVER(cuCtxSynchronize_v2, CUcontext handle) { context(handle).synchronize(); }
SOFTWARP_RUNTIME_ALIAS(cudaDeviceSynchronize, cuCtxSynchronize);
SOFTWARP_RUNTIME_ALIAS(cudaThreadSynchronize, cuCtxSynchronize);

SOFTWARP_DRIVER(cuCtxRecordEvent, CUcontext handle, CUevent event_handle) {
  device::Context& owner = context(handle);
  const auto recorded = event(event_handle);
  require(&recorded->context() == &owner, CUDA_ERROR_INVALID_HANDLE);
  owner.refuse_if_capturing();
  owner.after_queued_work([&](device::Stream& last) { last.record(recorded); },
                          view_of(handle).green);
}
SOFTWARP_DRIVER_ALIAS(cuGreenCtxRecordEvent, cuCtxRecordEvent);

SOFTWARP_DRIVER(cuCtxWaitEvent, CUcontext handle, CUevent event_handle) {
  device::Context& owner = context(handle);
  const auto awaited = event(event_handle);
  owner.refuse_if_capturing();
  require(awaited->captured() == nullptr, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  const auto green = view_of(handle).green;
  const auto waiter = owner.create_stream(device::Stream::Kind::NonBlocking, 0, green);
  waiter->wait(awaited);
  owner.hold_back(waiter->tail(), green);
  owner.destroy_stream(*waiter);
}
SOFTWARP_DRIVER_ALIAS(cuGreenCtxWaitEvent, cuCtxWaitEvent);

SOFTWARP_DRIVER(cuCtxGetLimit, size_t* value, CUlimit which) {
  out(value) = context().limit(which);
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceGetLimit, cuCtxGetLimit);
SOFTWARP_RUNTIME_ALIAS(cudaThreadGetLimit, cuCtxGetLimit);

SOFTWARP_DRIVER(cuCtxSetLimit, CUlimit which, size_t value) { context().set_limit(which, value); }
SOFTWARP_RUNTIME_ALIAS(cudaDeviceSetLimit, cuCtxSetLimit);
SOFTWARP_RUNTIME_ALIAS(cudaThreadSetLimit, cuCtxSetLimit);

// Cache settings are hints: they are checked and kept, and change no result.

SOFTWARP_DRIVER(cuCtxGetCacheConfig, int* preference) {
  out(preference) = context().cache_preference;
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceGetCacheConfig, cuCtxGetCacheConfig);
SOFTWARP_RUNTIME_ALIAS(cudaThreadGetCacheConfig, cuCtxGetCacheConfig);

SOFTWARP_DRIVER(cuCtxSetCacheConfig, int preference) {
  require(preference >= 0 && preference <= CU_FUNC_CACHE_PREFER_EQUAL);
  context().cache_preference = preference;
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceSetCacheConfig, cuCtxSetCacheConfig);
SOFTWARP_RUNTIME_ALIAS(cudaThreadSetCacheConfig, cuCtxSetCacheConfig);

// Only Kepler has banks of either width.
SOFTWARP_DRIVER(cuCtxGetSharedMemConfig, int* width) {
  const int chosen = context().shared_bank_preference;
  const bool is_kepler =
      current_device().attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) == 3;
  out(width) = is_kepler && chosen != 0 ? chosen : CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE;
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceGetSharedMemConfig, cuCtxGetSharedMemConfig);

SOFTWARP_DRIVER(cuCtxSetSharedMemConfig, int width) {
  require(width >= 0 && width <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
  context().shared_bank_preference = width;
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceSetSharedMemConfig, cuCtxSetSharedMemConfig);

SOFTWARP_DRIVER(cuCtxResetPersistingL2Cache) { context(); }
SOFTWARP_RUNTIME_ALIAS(cudaCtxResetPersistingL2Cache, cuCtxResetPersistingL2Cache);

// As with a real driver, these do nothing unless a profiler listens; ours sees them as calls.
SOFTWARP_DRIVER(cuProfilerStart) { context(); }
SOFTWARP_DRIVER_ALIAS(cuProfilerStop, cuProfilerStart);
SOFTWARP_RUNTIME_ALIAS(cudaProfilerStart, cuProfilerStart);
SOFTWARP_RUNTIME_ALIAS(cudaProfilerStop, cuProfilerStart);

SOFTWARP_DRIVER(cuCtxEnablePeerAccess, CUcontext peer, unsigned flags) {
  require(flags == 0);
  require(peer != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  context().enable_peer(context(peer));
}

SOFTWARP_DRIVER(cuCtxDisablePeerAccess, CUcontext peer) {
  require(peer != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  context().disable_peer(existing(peer));
}

SOFTWARP_RUNTIME(cudaDeviceEnablePeerAccess, int peer, unsigned flags) {
  require(flags == 0);
  context().enable_peer(primary_of(device::device_at(peer)).for_runtime());
}

SOFTWARP_RUNTIME(cudaDeviceDisablePeerAccess, int peer) {
  context().disable_peer(primary_of(device::device_at(peer)).context());
}

}  // namespace softwarp::api
