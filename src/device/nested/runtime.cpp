// Launches, memory and errors of the device runtime.
#include "device/nested/runtime.h"

#include <driver_types.h>

#include <algorithm>
#include <cstring>

#include "device/base/error_names.h"
#include "device/memory/heap.h"
#include "device/memory/memory.h"
#include "device/module/code.h"
#include "device/module/grid.h"
#include "device/module/module_context.h"
#include "device/nested/caller.h"

namespace softwarp::device {
namespace {

using ir::RuntimeCall;

constexpr uint64_t kMaxParameterBytes = 32764;
constexpr uint64_t kMallocAlignment = 256;

// A copy that kernels can read for as long as the context lives.
uint64_t device_text(ModuleContext& context, const char* text) {
  static std::mutex mutex;
  static auto& copies = *new std::map<std::pair<uint64_t, const char*>, uint64_t>;
  const std::lock_guard lock(mutex);
  uint64_t& address = copies[{context.id(), text}];
  if (address == 0) {
    const size_t size = std::strlen(text) + 1;
    address = memory::allocate({.size = size,
                                .kind = MemoryKind::Internal,
                                .device = context.device().ordinal(),
                                .context = &context});
    std::memcpy(memory::host_view(address), text, size);
  }
  return address;
}

bool gives_pointer(RuntimeCall which) {
  return which == RuntimeCall::GetParameterBuffer || which == RuntimeCall::GetParameterBufferV2 ||
         which == RuntimeCall::GetErrorName || which == RuntimeCall::GetErrorString;
}

}  // namespace

DeviceRuntime::~DeviceRuntime() {
  for (const uint64_t address : allocations_) memory::release(address);
}

uint64_t DeviceRuntime::call(const engine::WarpCall& warp, uint32_t lane) {
  const RuntimeCall which = warp.instruction.options.function;
  Caller caller(warp, lane);
  const std::lock_guard lock(mutex_);
  try {
    return dispatch(which, caller);
  } catch (const Error& error) {
    last_errors_[caller.identity()] = error.code;
    return gives_pointer(which) ? 0 : error.code;
  }
}

Kernel& DeviceRuntime::kernel_at(uint64_t address) const {
  const ptx::Program& program = module_.library().code().program();
  const std::optional<size_t> index = program.kernel_at(address);
  require(index.has_value(), cudaErrorInvalidDeviceFunction);
  return *module_.library().find_kernel(program.kernels()[*index].name);
}

uint64_t DeviceRuntime::make_buffer(Buffer buffer) {
  require(buffer.size <= kMaxParameterBytes, cudaErrorInvalidConfiguration);
  buffer.size = round_up(std::max<uint64_t>(buffer.size, 1), kAllocationAlignment);
  uint64_t address = 0;
  if (const auto spare = spare_buffers_.find(buffer.size); spare != spare_buffers_.end()) {
    address = spare_buffers_.extract(spare).mapped();
  } else {
    address = allocations_.emplace_back(
        memory::allocate({.size = buffer.size,
                          .kind = MemoryKind::Internal,
                          .device = module_.context().device().ordinal()}));
  }
  buffers_[address] = buffer;
  return address;
}

void DeviceRuntime::launch(uint64_t kernel_address, const LaunchShape& shape, uint64_t parameters,
                           Caller& caller) {
  const auto buffer = buffers_.extract(parameters);
  const uint64_t room = buffer.empty() ? 0 : buffer.mapped().size;
  if (room != 0) spare_buffers_.emplace(room, parameters);
  Kernel& kernel = kernel_at(kernel_address);
  const size_t size = kernel.info().parameter_size;
  require(size <= room);
  require(fits_device(shape.grid, shape.block), cudaErrorInvalidConfiguration);
  const StreamKey stream = next_stream(caller);
  count_as_pending(stream, caller);
  const std::span<const std::byte> arguments(size == 0 ? nullptr : memory::host_view(parameters),
                                             size);
  submit([grid = make_grid(module_.function(kernel), shape, arguments)](
             const Lineage& child) { child.run_grid(grid, child); },
         stream);
}

uint64_t DeviceRuntime::dispatch(RuntimeCall which, Caller& caller) {
  using enum RuntimeCall;
  ModuleContext& context = module_.context();
  switch (which) {
    case GetParameterBuffer:
      caller.next();  // the alignment: a buffer has more than any parameter needs
      return make_buffer({.size = caller.next()});
    case GetParameterBufferV2: {
      const uint64_t kernel = caller.next();
      return make_buffer({kernel_at(kernel).info().parameter_size, kernel, caller.next_shape()});
    }
    case LaunchDevice: {
      const uint64_t kernel = caller.next();
      const uint64_t parameters = caller.next();
      const LaunchShape shape = caller.next_shape();
      launch(kernel, shape, parameters, caller);
      break;
    }
    case LaunchDeviceV2: {
      const uint64_t parameters = caller.next();
      require(buffers_.contains(parameters));
      const Buffer buffer = buffers_.at(parameters);
      launch(buffer.kernel, buffer.shape, parameters, caller);
      break;
    }
    case GetLastError:
    case PeekAtLastError: {
      const auto last = last_errors_.find(caller.identity());
      if (last == last_errors_.end()) break;
      return which == GetLastError ? last_errors_.extract(last).mapped() : last->second;
    }
    case GetErrorName:
      return device_text(context, runtime_error(static_cast<int>(caller.next())).runtime_name);
    case GetErrorString:
      return device_text(context, runtime_error(static_cast<int>(caller.next())).text);
    case StreamCreateWithFlags:
    case EventCreateWithFlags:
    case StreamDestroy:
    case EventDestroy:
    case StreamWaitEvent:
    case EventRecord:
    case EventRecordWithFlags:
      manage(which, caller);
      break;
    case Malloc: {
      const uint64_t result = caller.next();
      const uint64_t size = caller.next();
      const uint64_t address = size == 0 ? 0 : context.heap().allocate(size, kMallocAlignment);
      caller.store(result, address);
      require(address != 0 || size == 0, cudaErrorMemoryAllocation);
      break;
    }
    case Free: {
      const uint64_t address = caller.next();
      require(address == 0 || context.heap().release(address));
      break;
    }
    case MemcpyAsync:
    case Memcpy2DAsync:
    case Memcpy3DAsync:
    case MemsetAsync:
    case Memset2DAsync:
    case Memset3DAsync: {
      Body body = [operation = transfer(which, caller)](const Lineage& child) {
        operation.execute(child.run.context, child.run.position);
      };
      submit(std::move(body), next_stream(caller));
      break;
    }
    default:
      query(which, caller);
  }
  return cudaSuccess;
}

}  // namespace softwarp::device
