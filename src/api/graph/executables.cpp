// Instantiating, updating and launching graphs.
#include "api/graph/handles.h"

namespace softwarp::api {
namespace {

using graphs::Executable;

std::shared_ptr<Executable> executable(CUgraphExec handle) {
  return Handles<Executable>::get(handle, CUDA_ERROR_INVALID_VALUE);
}

void instantiate(CUgraphExec* result, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS& parameters) {
  parameters.hErrNode_out = nullptr;
  parameters.result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
  require(result != nullptr);
  try {
    *result =
        handle_of<CUgraphExec>(Executable::instantiate(*LockedGraph(graph), parameters.flags));
  } catch (const graphs::InstantiationError& error) {
    parameters.hErrNode_out = handle_of<CUgraphNode>(error.node);
    parameters.result_out = error.result;
    throw;
  }
  parameters.result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
}

}  // namespace

SOFTWARP_DRIVER(cuGraphInstantiateWithParams, CUgraphExec* result, CUgraph graph,
                CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  instantiate(result, graph, out(parameters));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphInstantiateWithParams, cuGraphInstantiateWithParams);

SOFTWARP_DRIVER(cuGraphInstantiateWithFlags, CUgraphExec* result, CUgraph graph,
                unsigned long long flags) {
  require((flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) == 0);
  CUDA_GRAPH_INSTANTIATE_PARAMS parameters{flags};
  instantiate(result, graph, parameters);
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphInstantiateWithFlags, cuGraphInstantiateWithFlags);
SOFTWARP_RUNTIME_ALIAS(cudaGraphInstantiate, cuGraphInstantiateWithFlags);

SOFTWARP_DRIVER(cuGraphInstantiate_v2, CUgraphExec* result, CUgraph graph, CUgraphNode* culprit,
                char* log, size_t log_size) {
  optional_out(culprit, nullptr);
  if (log_size > 0) optional_out(log, '\0');
  do_cuGraphInstantiateWithFlags(result, graph, 0);
}
SOFTWARP_DRIVER_ALIAS(cuGraphInstantiate, cuGraphInstantiate_v2);

SOFTWARP_DRIVER(cuGraphExecDestroy, CUgraphExec handle) {
  require(Handles<Executable>::remove(handle) != nullptr);
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphExecDestroy, cuGraphExecDestroy);

SOFTWARP_DRIVER(cuGraphExecGetFlags, CUgraphExec handle, cuuint64_t* flags) {
  out(flags) = executable(handle)->flags() & ~cuuint64_t{CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD};
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphExecGetFlags, cuGraphExecGetFlags);

SOFTWARP_DRIVER(cuGraphLaunch, CUgraphExec handle, CUstream target) {
  executable(handle)->launch(stream(target));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphLaunch, cuGraphLaunch);

// A graph is where it runs already, so there is nothing to move.
SOFTWARP_DRIVER(cuGraphUpload, CUgraphExec handle, CUstream target) {
  executable(handle);
  stream(target)->refuse_if_capturing();
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphUpload, cuGraphUpload);

SOFTWARP_DRIVER(cuGraphExecUpdate_v2, CUgraphExec handle, CUgraph graph,
                CUgraphExecUpdateResultInfo* info) {
  out(info) = {CU_GRAPH_EXEC_UPDATE_ERROR};
  *info = LockedExecutable(handle)->update(*LockedGraph(graph));
  require(info->result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphExecUpdate, cuGraphExecUpdate_v2);

SOFTWARP_DRIVER(cuGraphExecUpdate, CUgraphExec handle, CUgraph graph, CUgraphNode* culprit,
                CUgraphExecUpdateResult* result) {
  const auto info = LockedExecutable(handle)->update(*LockedGraph(graph));
  optional_out(culprit, info.errorNode);
  optional_out(result, info.result);
  require(info.result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
}

SOFTWARP_DRIVER(cuGraphNodeSetEnabled, CUgraphExec handle, CUgraphNode node, unsigned is_enabled) {
  LockedExecutable(handle)->set_enabled(*LockedNode(node), is_enabled != 0);
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphNodeSetEnabled, cuGraphNodeSetEnabled);

SOFTWARP_DRIVER(cuGraphNodeGetEnabled, CUgraphExec handle, CUgraphNode node, unsigned* is_enabled) {
  out(is_enabled) = LockedExecutable(handle)->is_enabled(*LockedNode(node)) ? 1 : 0;
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphNodeGetEnabled, cuGraphNodeGetEnabled);

}  // namespace softwarp::api
