#include "api/objects/objects.h"

#include "api/objects/registration.h"
#include "api/objects/thread_state.h"
#include "device/module/grid.h"
#include "device/module/module.h"
#include "device/stream/event.h"

namespace softwarp::api {
namespace {

bool is_runtime_call() { return device::current_call().is_runtime; }

std::shared_ptr<device::Kernel> find_kernel(const void* handle) {
  if (auto found = Handles<device::Kernel>::find(handle)) return found;
  return is_runtime_call() ? registered_kernel(handle) : nullptr;
}

[[noreturn]] void refuse_kernel(const void* handle) {
  if (handle == nullptr && is_runtime_call()) fail(cudaErrorInvalidDeviceFunction);
  fail(CUDA_ERROR_INVALID_HANDLE);
}

}  // namespace

ContextView view_of(CUcontext handle) {
  if (handle == nullptr) {
    require(thread_state().current() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
    return thread_state().contexts.back();
  }
  if (device::Context* found = device::Context::find(handle)) return {found};
  auto green = Handles<device::GreenContext>::get(handle, CUDA_ERROR_INVALID_CONTEXT);
  return {&primary_of(green->device).context(), green};
}

device::Context& context() {
  ThreadState& state = thread_state();
  device::Context* current = state.current();
  const bool needs_primary = current == nullptr || (current->is_primary() && !current->is_active());
  if (needs_primary && is_runtime_call()) {
    current = &primary_of(current_device()).for_runtime();
    state.set_current({current});
  }
  require(current != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  current->check();
  return *current;
}

device::Context& context(CUcontext handle) {
  if (handle == nullptr) return context();
  device::Context* found = view_of(handle).context;
  found->check();
  return *found;
}

device::Device& current_device() {
  const ThreadState& state = thread_state();
  if (const device::Context* current = state.current()) return current->device();
  require(is_runtime_call(), CUDA_ERROR_INVALID_CONTEXT);
  return device::device_at(state.device);
}

std::shared_ptr<device::Stream> stream(CUstream handle) {
  if (handle == nullptr) {
    handle = device::current_call().is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  }
  if (handle == CU_STREAM_LEGACY) return context().legacy_stream();
  if (handle == CU_STREAM_PER_THREAD) return context().per_thread_stream();
  auto found = Handles<device::Stream>::get(handle);
  found->context().check();
  require(found->green_context == nullptr || !found->green_context->is_destroyed,
          CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return found;
}

std::shared_ptr<device::GreenContext> green_context_of(CUstream handle) {
  const auto found = stream(handle);
  return handle_of<CUstream>(found.get()) == handle ? found->green_context : view_of(nullptr).green;
}

std::shared_ptr<device::Event> event(CUevent handle) {
  auto found = Handles<device::Event>::get(handle);
  found->context().check();
  return found;
}

CUevent add_event(std::shared_ptr<device::Event> event) {
  device::Event* added = Handles<device::Event>::add(std::move(event));
  added->context().on_destroy(added, [added] { Handles<device::Event>::remove(added); });
  return handle_of<CUevent>(added);
}

std::shared_ptr<device::Function> function(const void* handle, device::Context& context) {
  if (const auto found = find_kernel(handle)) {
    found->info();
    return context.module_of(found->library().shared_from_this())->function(*found);
  }
  auto found = Handles<device::Function>::find(handle);
  if (found == nullptr) refuse_kernel(handle);
  require(&found->module().context() == &context, CUDA_ERROR_INVALID_HANDLE);
  return found;
}

std::shared_ptr<device::Kernel> kernel(const void* handle) {
  if (auto found = find_kernel(handle)) return found;
  const auto found = Handles<device::Function>::find(handle);
  if (found == nullptr) refuse_kernel(handle);
  return {found, &found->kernel()};
}

device::KernelLaunch make_launch(std::shared_ptr<device::Function> function,
                                 const device::LaunchShape& shape, void** arguments, void** extra) {
  const std::byte* buffer = nullptr;
  const size_t* size = nullptr;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const std::byte*>(extra[1]);
    } else {
      require(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
      size = static_cast<const size_t*>(extra[1]);
    }
  }
  if (buffer == nullptr) return {device::make_grid(std::move(function), shape, arguments)};
  require(arguments == nullptr);
  return {device::make_grid(std::move(function), shape, {buffer, in(size)})};
}

bool apply_to_shape(device::LaunchShape& shape, CUlaunchAttributeID id,
                    const CUlaunchAttributeValue& value) {
  switch (id) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
      shape.is_cooperative = value.cooperative != 0;
      return true;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
      shape.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
      return true;
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
      if (value.deviceUpdatableKernelNode.deviceUpdatable == 0) return false;
      unsupported("a kernel node that kernels can update");
    default:
      return false;
  }
}

uint64_t inside_symbol(const void* host_address, size_t offset, size_t size, cudaMemcpyKind kind,
                       cudaMemcpyKind across) {
  if (size == 0) return 0;
  const device::Variable variable = symbol(host_address);
  require(offset <= variable.size && size <= variable.size - offset);
  require(kind == across || kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault,
          cudaErrorInvalidMemcpyDirection);
  return variable.address + offset;
}

std::shared_ptr<device::Stream> batch_stream(CUstream handle) {
  auto found = stream(handle);
  require(found->kind() != device::Stream::Kind::Legacy);
  require(found->capture() == nullptr, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return found;
}

device::Timing timing_of(CUmemcpySrcAccessOrder order, unsigned flags) {
  require(flags <= CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE);
  switch (order) {
    case CU_MEMCPY_SRC_ACCESS_ORDER_STREAM:
    case CU_MEMCPY_SRC_ACCESS_ORDER_ANY:
      return device::Timing::SourceInStreamOrder;
    case CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL:
      return device::Timing::SourceDuringCall;
    default:
      fail(CUDA_ERROR_INVALID_VALUE);
  }
}

device::Direction direction_of(cudaMemcpyKind kind) {
  switch (kind) {
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
      return device::Direction::Any;
    case cudaMemcpyHostToDevice:
      return device::Direction::ToDevice;
    case cudaMemcpyDeviceToHost:
      return device::Direction::FromDevice;
    case cudaMemcpyDeviceToDevice:
      return device::Direction::WithinDevice;
  }
  fail(cudaErrorInvalidMemcpyDirection);
}

}  // namespace softwarp::api
