// Every way to launch a kernel.
#include <cstring>

#include "api/objects/objects.h"
#include "api/stream/streams.h"
#include "device/base/green_context.h"
#include "device/graph/capture.h"
#include "device/module/grid.h"
#include "device/stream/event.h"
#include "support/per_thread.h"

namespace softwarp::api {

using device::LaunchShape;
using engine::Dim3;  // passed as dim3 is

namespace {

struct Configuration {
  Dim3 grid, block;
  size_t shared_size;
  CUstream stream;
};

// Between <<<...>>> and the kernel's host function, whose arguments may launch other kernels.
std::vector<Configuration>& configurations() { return per_thread<std::vector<Configuration>>(); }

LaunchShape shape_of(Dim3 grid, Dim3 block, size_t shared_size, bool is_cooperative = false) {
  return {.grid = grid,
          .block = block,
          .dynamic_shared_size = static_cast<uint32_t>(std::min<size_t>(shared_size, UINT32_MAX)),
          .is_cooperative = is_cooperative};
}

// A node keeps the attributes of its stream, and over those the launch's own.
void keep_hints(device::KernelLaunch& launch, const device::Stream& source,
                std::span<const CUlaunchAttribute> attributes) {
  auto& hints = launch.hints;
  hints[CU_LAUNCH_ATTRIBUTE_PRIORITY].priority = source.priority;
  for (const auto& [id, value] : source.hints()) std::memcpy(&hints[id], value, sizeof value);
  for (const auto& [id, padding, value] : attributes) hints[id] = value;
  int& priority = hints[CU_LAUNCH_ATTRIBUTE_PRIORITY].priority;
  priority = clamp_priority(source.context().device(), priority);
}

void launch(const void* kernel, const LaunchShape& shape, CUstream handle, void** arguments,
            void** extra = nullptr, std::span<const CUlaunchAttribute> attributes = {}) {
  const auto target = stream(handle);
  device::Context& owner = device::Context::of(target->context());
  // A kernel runs on the current device, so the runtime refuses another device's stream.
  if (device::current_call().is_runtime) require(&owner == &context(), CUDA_ERROR_INVALID_HANDLE);
  try {
    device::KernelLaunch work = make_launch(function(kernel, owner), shape, arguments, extra);
    if (const auto green = shape.is_cooperative ? green_context_of(handle) : nullptr) {
      device::check_cooperative(work.function->kernel(), work.function->settings(),
                                device::shape_to_run(work.function->kernel().info(), shape),
                                green->sms);
    }
    if (work.references != nullptr && target->capture() != nullptr)
      fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    if (target->capture() != nullptr || !attributes.empty()) keep_hints(work, *target, attributes);
    target->submit(std::move(work));
  } catch (const device::Error&) {
    if (const auto capture = target->capture()) capture->invalidate();
    throw;
  }
  if (device::launches_block() && target->capture() == nullptr) {
    const device::Milestone end = target->tail();
    end.wait();
    end.report_seen();
    owner.after_waiting();
  }
}

// The runtime's attributes have the driver's numbers and layout.
void launch_with_attributes(const void* kernel, LaunchShape shape, CUstream handle,
                            const void* attributes, unsigned count, void** arguments,
                            void** extra) {
  static_assert(sizeof(CUlaunchAttribute) == sizeof(cudaLaunchAttribute));
  require(attributes != nullptr || count == 0);
  const std::span all(static_cast<const CUlaunchAttribute*>(attributes), count);
  // These may fire early on a GPU, and must have fired when the kernel ends. In a graph they are
  // edges of their own kinds. The other attributes are hints about caches, priorities and overlap.
  std::vector<std::pair<std::shared_ptr<device::Event>, CUgraphEdgeData>> events;
  for (const auto& [id, padding, value] : all) {
    require(id <= CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING);
    apply_to_shape(shape, id, value);
    CUgraphEdgeData edge{.from_port = CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER};
    if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) {
      edge.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
      if (value.programmaticEvent.triggerAtBlockStart == 0) {
        edge.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
      }
      events.emplace_back(event(value.programmaticEvent.event), edge);
    } else if (id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) {
      events.emplace_back(event(value.launchCompletionEvent.event), edge);
    }
  }
  launch(kernel, shape, handle, arguments, extra, all);
  for (const auto& [fired, edge] : events) {
    stream(handle)->record(fired);
    device::graph::set_captured_edges(*fired, edge);
  }
}

// Runtime 12 has an error of its own for a grid or block that no kernel could have.
void check_as_runtime_12(Dim3 grid, Dim3 block) {
  context();
  require(device::fits_device(grid, block), cudaErrorInvalidConfiguration);
}

device::Function::LegacyLaunch& legacy_state(CUfunction handle) {
  return Handles<device::Function>::get(handle)->legacy;
}

}  // namespace

SOFTWARP_UNGUARDED(unsigned, __cudaPushCallConfiguration, Dim3 grid, Dim3 block, size_t shared_size,
                   CUstream handle) {
  configurations().push_back({grid, block, shared_size, handle});
  return 0;
}

SOFTWARP_UNGUARDED(int, __cudaPopCallConfiguration, Dim3* grid, Dim3* block, size_t* shared_size,
                   CUstream* handle) {
  std::vector<Configuration>& stack = configurations();
  if (stack.empty()) return cudaErrorMissingConfiguration;
  *grid = stack.back().grid;
  *block = stack.back().block;
  *shared_size = stack.back().shared_size;
  *handle = stack.back().stream;
  stack.pop_back();
  return cudaSuccess;
}

SOFTWARP_RUNTIME(cudaLaunchKernel, const void* kernel, Dim3 grid, Dim3 block, void** arguments,
                 size_t shared_size, CUstream handle) {
  launch(kernel, shape_of(grid, block, shared_size), handle, arguments);
}
SOFTWARP_RUNTIME_ALIAS(__cudaLaunchKernel, cudaLaunchKernel);

SOFTWARP_RUNTIME(cudaLaunchKernel_cuda12, const void* kernel, Dim3 grid, Dim3 block,
                 void** arguments, size_t shared_size, CUstream handle) {
  check_as_runtime_12(grid, block);
  do_cudaLaunchKernel(kernel, grid, block, arguments, shared_size, handle);
}
SOFTWARP_RUNTIME_ALIAS(__cudaLaunchKernel_cuda12, cudaLaunchKernel_cuda12);

SOFTWARP_RUNTIME(cudaLaunchCooperativeKernel, const void* kernel, Dim3 grid, Dim3 block,
                 void** arguments, size_t shared_size, CUstream handle) {
  launch(kernel, shape_of(grid, block, shared_size, true), handle, arguments);
}

SOFTWARP_RUNTIME(cudaLaunchCooperativeKernel_cuda12, const void* kernel, Dim3 grid, Dim3 block,
                 void** arguments, size_t shared_size, CUstream handle) {
  check_as_runtime_12(grid, block);
  do_cudaLaunchCooperativeKernel(kernel, grid, block, arguments, shared_size, handle);
}

SOFTWARP_RUNTIME(cudaLaunchKernelExC, const cudaLaunchConfig_t* configuration, const void* kernel,
                 void** arguments) {
  const auto& [grid, block, shared_size, handle, attributes, count] = in(configuration);
  launch_with_attributes(
      kernel, shape_of({grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_size), handle,
      attributes, count, arguments, nullptr);
}

SOFTWARP_RUNTIME(cudaLaunchKernelExC_cuda12, const cudaLaunchConfig_t* configuration,
                 const void* kernel, void** arguments) {
  const auto& [grid, block, shared_size, handle, attributes, count] = in(configuration);
  check_as_runtime_12({grid.x, grid.y, grid.z}, {block.x, block.y, block.z});
  do_cudaLaunchKernelExC(configuration, kernel, arguments);
}

SOFTWARP_DRIVER(cuLaunchKernel, CUfunction kernel, unsigned grid_x, unsigned grid_y,
                unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                unsigned shared_size, CUstream handle, void** arguments, void** extra) {
  launch(kernel, shape_of({grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_size),
         handle, arguments, extra);
}

SOFTWARP_DRIVER(cuLaunchCooperativeKernel, CUfunction kernel, unsigned grid_x, unsigned grid_y,
                unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                unsigned shared_size, CUstream handle, void** arguments) {
  launch(kernel, shape_of({grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_size, true),
         handle, arguments);
}

SOFTWARP_DRIVER(cuLaunchKernelEx, const CUlaunchConfig* configuration, CUfunction kernel,
                void** arguments, void** extra) {
  const CUlaunchConfig& given = in(configuration);
  const LaunchShape shape =
      shape_of({given.gridDimX, given.gridDimY, given.gridDimZ},
               {given.blockDimX, given.blockDimY, given.blockDimZ}, given.sharedMemBytes);
  launch_with_attributes(kernel, shape, given.hStream, given.attrs, given.numAttrs, arguments,
                         extra);
}

// The launch interface of CUDA 3 and earlier, which keeps its state in the function.

SOFTWARP_DRIVER(cuFuncSetBlockShape, CUfunction kernel, unsigned x, unsigned y, unsigned z) {
  require(device::fits_device({}, {x, y, z}));
  legacy_state(kernel).block = {x, y, z};
}

SOFTWARP_DRIVER(cuFuncSetSharedSize, CUfunction kernel, unsigned size) {
  legacy_state(kernel).dynamic_shared_size = size;
}

SOFTWARP_DRIVER(cuParamSetv, CUfunction kernel, int offset, const void* bytes, unsigned size) {
  constexpr unsigned kMostBytes = 4096;
  require(bytes != nullptr && offset >= 0 && size <= kMostBytes && offset + size <= kMostBytes);
  std::vector<std::byte>& parameters = legacy_state(kernel).parameters;
  parameters.resize(kMostBytes);
  std::memcpy(parameters.data() + offset, bytes, size);
}

SOFTWARP_DRIVER(cuParamSeti, CUfunction kernel, int offset, unsigned value) {
  do_cuParamSetv(kernel, offset, &value, sizeof value);
}

SOFTWARP_DRIVER(cuParamSetf, CUfunction kernel, int offset, float value) {
  do_cuParamSetv(kernel, offset, &value, sizeof value);
}

SOFTWARP_DRIVER(cuParamSetSize, CUfunction kernel, unsigned size) {
  do_cuParamSetv(kernel, static_cast<int>(size), "", 0);
  legacy_state(kernel).parameter_size = size;
}

SOFTWARP_DRIVER(cuLaunchGridAsync, CUfunction kernel, unsigned width, unsigned height,
                CUstream handle) {
  auto& state = legacy_state(kernel);
  const size_t needed = api::kernel(kernel)->info().parameter_size;
  size_t size = std::min<size_t>(state.parameter_size, needed);
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, state.parameters.data(),
                   CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  launch(kernel, shape_of({width, height}, state.block, state.dynamic_shared_size), handle, nullptr,
         extra);
}

SOFTWARP_DRIVER(cuLaunchGrid, CUfunction kernel, unsigned width, unsigned height) {
  do_cuLaunchGridAsync(kernel, width, height, nullptr);
}

SOFTWARP_DRIVER(cuLaunch, CUfunction kernel) { do_cuLaunchGrid(kernel, 1, 1); }

}  // namespace softwarp::api
