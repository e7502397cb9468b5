// Streams, events and host functions.
#include <algorithm>
#include <cstring>

#include "api/objects/objects.h"
#include "api/objects/thread_state.h"
#include "api/stream/streams.h"
#include "device/sharing/ipc.h"
#include "device/stream/event.h"
#include "device/stream/host_call.h"

namespace softwarp::api {

using device::Stream;

namespace {

int greatest_priority(const device::Device& device) {
  if (device.attribute(CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED) == 0) return 0;
  return device.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 7 ? -5 : -1;
}

// The bytes of CUstreamAttrValue that an attribute uses.
size_t hint_size(int attribute) {
  switch (attribute) {
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
      return sizeof(CUaccessPolicyWindow);
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
      return sizeof(CUlaunchMemSyncDomainMap);
    case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
      return sizeof(int);
    default:
      fail(CUDA_ERROR_INVALID_VALUE);
  }
}

}  // namespace

int clamp_priority(const device::Device& device, int priority) {
  return std::clamp(priority, greatest_priority(device), 0);
}

CUstream add_stream(device::Context& owner, std::shared_ptr<device::GreenContext> green,
                    unsigned flags, int priority) {
  require(flags <= CU_STREAM_NON_BLOCKING);
  const auto kind = flags != 0 ? Stream::Kind::NonBlocking : Stream::Kind::Blocking;
  const auto made =
      owner.create_stream(kind, clamp_priority(owner.device(), priority), std::move(green));
  return handle_of<CUstream>(made.get());
}

SOFTWARP_DRIVER(cuCtxGetStreamPriorityRange, int* least, int* greatest) {
  optional_out(greatest, greatest_priority(context().device()));
  optional_out(least, 0);
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceGetStreamPriorityRange, cuCtxGetStreamPriorityRange);

SOFTWARP_DRIVER(cuStreamCreateWithPriority, CUstream* result, unsigned flags, int priority) {
  device::Context& owner = context();
  require(result != nullptr);
  *result = add_stream(owner, view_of(nullptr).green, flags, priority);
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamCreateWithPriority, cuStreamCreateWithPriority);

SOFTWARP_DRIVER(cuStreamCreate, CUstream* result, unsigned flags) {
  do_cuStreamCreateWithPriority(result, flags, 0);
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamCreateWithFlags, cuStreamCreate);
SOFTWARP_RUNTIME(cudaStreamCreate, CUstream* result) { do_cuStreamCreate(result, 0); }

SOFTWARP_DRIVER(cuStreamDestroy, CUstream handle) {
  const auto doomed = Handles<Stream>::get(handle);
  doomed->context().check();
  doomed->context().destroy_stream(*doomed);
}
SOFTWARP_DRIVER_ALIAS(cuStreamDestroy_v2, cuStreamDestroy);
SOFTWARP_RUNTIME_ALIAS(cudaStreamDestroy, cuStreamDestroy);

SOFTWARP_DRIVER(cuStreamGetFlags, CUstream handle, unsigned* flags) {
  out(flags) = stream(handle)->kind() == Stream::Kind::NonBlocking ? CU_STREAM_NON_BLOCKING : 0;
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamGetFlags, cuStreamGetFlags);

SOFTWARP_DRIVER(cuStreamGetPriority, CUstream handle, int* priority) {
  out(priority) = stream(handle)->priority.load();
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamGetPriority, cuStreamGetPriority);

SOFTWARP_DRIVER(cuStreamGetId, CUstream handle, unsigned long long* id) {
  out(id) = stream(handle)->id();
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamGetId, cuStreamGetId);

SOFTWARP_DRIVER(cuStreamGetDevice, CUstream handle, CUdevice* ordinal) {
  out(ordinal) = stream(handle)->context().device().ordinal();
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamGetDevice, cuStreamGetDevice);

SOFTWARP_DRIVER(cuStreamGetCtx, CUstream handle, CUcontext* result) {
  out(result) =
      ContextView{&device::Context::of(stream(handle)->context()), green_context_of(handle)}
          .handle();
}

SOFTWARP_DRIVER(cuStreamGetGreenCtx, CUstream handle, CUgreenCtx* green) {
  out(green) = handle_of<CUgreenCtx>(green_context_of(handle).get());
}

SOFTWARP_DRIVER(cuStreamGetCtx_v2, CUstream handle, CUcontext* result, CUgreenCtx* green) {
  optional_out(result, context_handle(stream(handle)->context()));
  if (green != nullptr) do_cuStreamGetGreenCtx(handle, green);
}

SOFTWARP_DRIVER(cuStreamSetAttribute, CUstream handle, int attribute,
                const CUstreamAttrValue* value) {
  const auto target = stream(handle);
  if (attribute == CU_LAUNCH_ATTRIBUTE_PRIORITY) {
    target->priority = clamp_priority(target->context().device(), in(value).priority);
    return;
  }
  Stream::Hint hint{attribute, {}};
  std::memcpy(hint.value, &in(value), hint_size(attribute));
  if (attribute == CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW) {
    const CUaccessPolicyWindow& window = value->accessPolicyWindow;
    const size_t most =
        target->context().device().attribute(CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE);
    require(window.num_bytes <= most && window.hitRatio >= 0 && window.hitRatio <= 1);
  }
  target->set_hint(hint);
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamSetAttribute, cuStreamSetAttribute);

SOFTWARP_DRIVER(cuStreamGetAttribute, CUstream handle, int attribute, CUstreamAttrValue* value) {
  const auto source = stream(handle);
  std::memset(&out(value), 0, hint_size(attribute));
  if (attribute == CU_LAUNCH_ATTRIBUTE_PRIORITY) value->priority = source->priority.load();
  if (attribute == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY)
    value->syncPolicy = CU_SYNC_POLICY_AUTO;
  for (const Stream::Hint& hint : source->hints()) {
    if (hint.id == attribute) std::memcpy(value, hint.value, hint_size(attribute));
  }
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamGetAttribute, cuStreamGetAttribute);

SOFTWARP_DRIVER(cuStreamCopyAttributes, CUstream to, CUstream from) {
  const auto target = stream(to);
  const auto source = stream(from);
  target->priority = source->priority.load();
  target->set_hints(source->hints());
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamCopyAttributes, cuStreamCopyAttributes);

SOFTWARP_DRIVER(cuStreamQuery, CUstream handle) {
  if (!stream(handle)->query()) answer_not_ready();
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamQuery, cuStreamQuery);

SOFTWARP_DRIVER(cuStreamSynchronize, CUstream handle) { stream(handle)->synchronize(); }
SOFTWARP_RUNTIME_ALIAS(cudaStreamSynchronize, cuStreamSynchronize);

SOFTWARP_DRIVER(cuStreamWaitEvent, CUstream handle, CUevent awaited, unsigned flags) {
  require(flags <= CU_EVENT_WAIT_EXTERNAL);
  stream(handle)->wait(event(awaited), flags != 0);
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamWaitEvent, cuStreamWaitEvent);

SOFTWARP_DRIVER(cuLaunchHostFunc, CUstream handle, CUhostFn function, void* data) {
  require(function != nullptr);
  stream(handle)->submit(device::HostCall{function, data});
}
SOFTWARP_RUNTIME_ALIAS(cudaLaunchHostFunc, cuLaunchHostFunc);

SOFTWARP_DRIVER(cuStreamAddCallback, CUstream handle, CUstreamCallback callback, void* data,
                unsigned flags) {
  require(callback != nullptr && flags == 0);
  stream(handle)->submit(device::Callback{callback, handle, data});
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamAddCallback, cuStreamAddCallback);

SOFTWARP_DRIVER(cuEventRecordWithFlags, CUevent recorded, CUstream handle, unsigned flags) {
  require(flags <= CU_EVENT_RECORD_EXTERNAL);
  stream(handle)->record(event(recorded), flags != 0);
}
SOFTWARP_RUNTIME_ALIAS(cudaEventRecordWithFlags, cuEventRecordWithFlags);

SOFTWARP_DRIVER(cuEventRecord, CUevent recorded, CUstream handle) {
  do_cuEventRecordWithFlags(recorded, handle, 0);
}
SOFTWARP_RUNTIME_ALIAS(cudaEventRecord, cuEventRecord);

SOFTWARP_DRIVER(cuEventCreate, CUevent* result, unsigned flags) {
  device::Context& owner = context();
  require(result != nullptr);
  require(flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS));
  require((flags & CU_EVENT_INTERPROCESS) == 0 || (flags & CU_EVENT_DISABLE_TIMING) != 0);
  *result = add_event((flags & CU_EVENT_INTERPROCESS) != 0
                          ? device::ipc::make_event(owner, flags)
                          : std::make_shared<device::Event>(owner, flags));
}
SOFTWARP_RUNTIME_ALIAS(cudaEventCreateWithFlags, cuEventCreate);
SOFTWARP_RUNTIME(cudaEventCreate, CUevent* result) { do_cuEventCreate(result, 0); }

SOFTWARP_DRIVER(cuEventDestroy, CUevent handle) {
  const auto doomed = Handles<device::Event>::get(handle);
  doomed->context().check();
  doomed->context().forget(doomed.get());
  Handles<device::Event>::remove(handle);
}
SOFTWARP_DRIVER_ALIAS(cuEventDestroy_v2, cuEventDestroy);
SOFTWARP_RUNTIME_ALIAS(cudaEventDestroy, cuEventDestroy);

SOFTWARP_DRIVER(cuEventQuery, CUevent handle) {
  if (!event(handle)->query()) answer_not_ready();
}
SOFTWARP_RUNTIME_ALIAS(cudaEventQuery, cuEventQuery);

SOFTWARP_DRIVER(cuEventSynchronize, CUevent handle) { event(handle)->synchronize(); }
SOFTWARP_RUNTIME_ALIAS(cudaEventSynchronize, cuEventSynchronize);

SOFTWARP_DRIVER(cuEventElapsedTime, float* milliseconds, CUevent start, CUevent end) {
  require(milliseconds != nullptr);
  if (const auto elapsed = device::elapsed_milliseconds(*event(start), *event(end))) {
    *milliseconds = *elapsed;
  } else {
    answer_not_ready();
  }
}
SOFTWARP_DRIVER_ALIAS(cuEventElapsedTime_v2, cuEventElapsedTime);
SOFTWARP_RUNTIME_ALIAS(cudaEventElapsedTime, cuEventElapsedTime);
SOFTWARP_RUNTIME_ALIAS(cudaEventElapsedTime_v2, cuEventElapsedTime);

}  // namespace softwarp::api
