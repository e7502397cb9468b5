// Writing words and waiting for them, in streams and in graphs.
#include "api/graph/handles.h"

namespace softwarp::api {

using device::WordOperations;
using Operation = CUstreamBatchMemOpParams;

namespace {

void submit(CUstream handle, std::span<const Operation> list) {
  const auto target = stream(handle);
  target->submit(device::make_word_operations(target->context(), list));
}

// Waits and writes have one layout.
void submit_one(CUstream handle, CUstreamBatchMemOpType type, CUdeviceptr address, uint64_t value,
                unsigned flags) {
  Operation operation{};
  operation.waitValue = {.operation = type, .address = address, .value64 = value, .flags = flags};
  submit(handle, {&operation, 1});
}

}  // namespace

WordOperations to_body(const CUDA_BATCH_MEM_OP_NODE_PARAMS& p) {
  require(p.ctx != nullptr && p.flags == 0 && (p.paramArray != nullptr || p.count == 0));
  return device::make_word_operations(context(p.ctx), {p.paramArray, p.count});
}

#define SOFTWARP_WORD_OPERATION(Verb, VERB, bits)                                         \
  SOFTWARP_DRIVER(cuStream##Verb##Value##bits##_v2, CUstream handle, CUdeviceptr address, \
                  uint##bits##_t value, unsigned flags) {                                 \
    submit_one(handle, CU_STREAM_MEM_OP_##VERB##_VALUE_##bits, address, value, flags);    \
  }                                                                                       \
  SOFTWARP_DRIVER_ALIAS(cuStream##Verb##Value##bits, cuStream##Verb##Value##bits##_v2)
SOFTWARP_WORD_OPERATION(Wait, WAIT, 32);
SOFTWARP_WORD_OPERATION(Wait, WAIT, 64);
SOFTWARP_WORD_OPERATION(Write, WRITE, 32);
SOFTWARP_WORD_OPERATION(Write, WRITE, 64);

SOFTWARP_DRIVER(cuStreamBatchMemOp_v2, CUstream handle, unsigned count, const Operation* operations,
                unsigned flags) {
  require(operations != nullptr && flags == 0);
  submit(handle, {operations, count});
}
SOFTWARP_DRIVER_ALIAS(cuStreamBatchMemOp, cuStreamBatchMemOp_v2);

SOFTWARP_DRIVER(cuGraphAddBatchMemOpNode, SOFTWARP_NEW_NODE,
                const CUDA_BATCH_MEM_OP_NODE_PARAMS* parameters) {
  add_node(SOFTWARP_PLACEMENT, to_body(in(parameters)));
}

SOFTWARP_DRIVER(cuGraphBatchMemOpNodeSetParams, CUgraphNode node,
                const CUDA_BATCH_MEM_OP_NODE_PARAMS* parameters) {
  set_node(node, to_body(in(parameters)));
}

SOFTWARP_DRIVER(cuGraphExecBatchMemOpNodeSetParams, CUgraphExec executable, CUgraphNode node,
                const CUDA_BATCH_MEM_OP_NODE_PARAMS* parameters) {
  set_node(executable, node, to_body(in(parameters)));
}

SOFTWARP_DRIVER(cuGraphBatchMemOpNodeGetParams, CUgraphNode handle,
                CUDA_BATCH_MEM_OP_NODE_PARAMS* parameters) {
  const LockedNode node(handle);
  auto& [owner, list] = body_of<WordOperations>(node);
  out(parameters) = {context_handle(*owner), static_cast<unsigned>(list.size()), list.data()};
}

}  // namespace softwarp::api
