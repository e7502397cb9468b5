// Nodes that launch a kernel.
#include <cstring>

#include "api/graph/handles.h"
#include "api/objects/registration.h"
#include "device/module/grid.h"

namespace softwarp::api {
namespace {

using device::KernelLaunch;
using Parameters = CUDA_KERNEL_NODE_PARAMS_v2;
using OldParameters = CUDA_KERNEL_NODE_PARAMS_v1;

// Each API's parameters start with the oldest form.
template <class Form>
Parameters widen(const Form& form) {
  static_assert(sizeof(Form) == sizeof(OldParameters));
  Parameters parameters{};
  std::memcpy(&parameters, &form, sizeof form);
  return parameters;
}

Parameters read_back(CUgraphNode handle) {
  const LockedNode node(handle);
  // The runtime gives this error for the kernels of NVIDIA's libraries, and programs count on it.
  if (node->operation.kind == device::OperationKind::Library) {
    require(!device::current_call().is_runtime, cudaErrorInvalidDeviceFunction);
    unsupported("reading the parameters of a library call's node");
  }
  KernelLaunch& launch = body_of<KernelLaunch>(node);
  device::Kernel& kernel = launch.function->kernel();
  node->lent_arguments.clear();
  for (const device::Parameter& parameter : kernel.info().parameters) {
    node->lent_arguments.push_back(launch.parameters.data() + parameter.offset);
  }
  const auto& [grid, block, cluster, shared_size, is_cooperative] = launch.shape;
  return {handle_of<CUfunction>(launch.function.get()),
          grid.x,
          grid.y,
          grid.z,
          block.x,
          block.y,
          block.z,
          shared_size,
          node->lent_arguments.data(),
          nullptr,
          handle_of<CUkernel>(&kernel),
          context_handle(launch.function->module().context())};
}

void set_attribute(KernelLaunch& launch, CUkernelNodeAttrID which,
                   const CUkernelNodeAttrValue& value) {
  device::LaunchShape shape = launch.shape;
  require(which != CU_LAUNCH_ATTRIBUTE_IGNORE);
  if (apply_to_shape(shape, which, value)) {
    device::reshape(launch, shape);
  } else {
    launch.hints[which] = value;
  }
}

}  // namespace

KernelLaunch to_body(const Parameters& p) {
  const void* handle = p.func;
  device::Context& owner = handle != nullptr ? context() : context(p.ctx);
  if (handle == nullptr) handle = p.kern;
  const device::LaunchShape shape{.grid = {p.gridDimX, p.gridDimY, p.gridDimZ},
                                  .block = {p.blockDimX, p.blockDimY, p.blockDimZ},
                                  .dynamic_shared_size = p.sharedMemBytes};
  // A CUfunction names its own context, which need not be the current one.
  auto target = Handles<device::Function>::find(handle);
  if (target == nullptr) target = function(handle, owner);
  device::KernelLaunch launch = make_launch(std::move(target), shape, p.kernelParams, p.extra);
  require(launch.references == nullptr, CUDA_ERROR_NOT_SUPPORTED);
  return launch;
}

KernelLaunch to_body(const cudaKernelNodeParams& parameters) { return to_body(widen(parameters)); }

SOFTWARP_DRIVER(cuGraphAddKernelNode_v2, SOFTWARP_NEW_NODE, const Parameters* parameters) {
  add_node(SOFTWARP_PLACEMENT, to_body(in(parameters)));
}
SOFTWARP_DRIVER(cuGraphAddKernelNode, SOFTWARP_NEW_NODE, const OldParameters* parameters) {
  add_node(SOFTWARP_PLACEMENT, to_body(widen(in(parameters))));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphAddKernelNode, cuGraphAddKernelNode);

SOFTWARP_DRIVER(cuGraphKernelNodeSetParams_v2, CUgraphNode node, const Parameters* parameters) {
  set_node(node, to_body(in(parameters)));
}
SOFTWARP_DRIVER(cuGraphKernelNodeSetParams, CUgraphNode node, const OldParameters* parameters) {
  set_node(node, to_body(widen(in(parameters))));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphKernelNodeSetParams, cuGraphKernelNodeSetParams);

SOFTWARP_DRIVER(cuGraphExecKernelNodeSetParams_v2, CUgraphExec executable, CUgraphNode node,
                const Parameters* parameters) {
  set_node(executable, node, to_body(in(parameters)));
}
SOFTWARP_DRIVER(cuGraphExecKernelNodeSetParams, CUgraphExec executable, CUgraphNode node,
                const OldParameters* parameters) {
  set_node(executable, node, to_body(widen(in(parameters))));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphExecKernelNodeSetParams, cuGraphExecKernelNodeSetParams);

SOFTWARP_DRIVER(cuGraphKernelNodeGetParams_v2, CUgraphNode node, Parameters* parameters) {
  out(parameters) = read_back(node);
}
SOFTWARP_DRIVER(cuGraphKernelNodeGetParams, CUgraphNode node, OldParameters* parameters) {
  const Parameters full = read_back(node);
  std::memcpy(&out(parameters), &full, sizeof *parameters);
}
SOFTWARP_RUNTIME(cudaGraphKernelNodeGetParams, CUgraphNode node, OldParameters* parameters) {
  const Parameters full = read_back(node);
  std::memcpy(&out(parameters), &full, sizeof *parameters);
  if (const void* host_function = host_function_of(full.kern)) {
    parameters->func = static_cast<CUfunction>(const_cast<void*>(host_function));
  }
}

SOFTWARP_DRIVER(cuGraphKernelNodeSetAttribute, CUgraphNode node, CUkernelNodeAttrID which,
                const CUkernelNodeAttrValue* value) {
  set_attribute(body_of<KernelLaunch>(LockedNode(node)), which, in(value));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphKernelNodeSetAttribute, cuGraphKernelNodeSetAttribute);

SOFTWARP_DRIVER(cuGraphKernelNodeGetAttribute, CUgraphNode handle, CUkernelNodeAttrID which,
                CUkernelNodeAttrValue* value) {
  const LockedNode node(handle);
  const KernelLaunch& launch = body_of<KernelLaunch>(node);
  const device::LaunchShape& shape = launch.shape;
  const auto found = launch.hints.find(which);
  out(value) = found != launch.hints.end() ? found->second : CUkernelNodeAttrValue{};
  if (which == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) value->cooperative = shape.is_cooperative ? 1 : 0;
  if (which == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
    value->clusterDim = {shape.cluster.x, shape.cluster.y, shape.cluster.z};
  }
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphKernelNodeGetAttribute, cuGraphKernelNodeGetAttribute);

SOFTWARP_DRIVER(cuGraphKernelNodeCopyAttributes, CUgraphNode to, CUgraphNode from) {
  const LockedNode target(to);
  KernelLaunch& launch = body_of<KernelLaunch>(target);
  const KernelLaunch& source = body_of<KernelLaunch>(LockedNode(from));
  device::LaunchShape shape = launch.shape;
  shape.cluster = source.shape.cluster;
  shape.is_cooperative = source.shape.is_cooperative;
  device::reshape(launch, shape);
  launch.hints = source.hints;
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphKernelNodeCopyAttributes, cuGraphKernelNodeCopyAttributes);

}  // namespace softwarp::api
