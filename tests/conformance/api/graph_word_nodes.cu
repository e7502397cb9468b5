// Graph nodes that write words and wait for them, built by hand and captured.
// nvcc: -arch=sm_90 -lcuda
#include "driver.h"

CUstreamBatchMemOpParams operation(CUstreamBatchMemOpType type, CUdeviceptr address, int value) {
  CUstreamBatchMemOpParams result{};
  result.writeValue.operation = type;
  result.writeValue.address = address;
  result.writeValue.value64 = value;
  return result;
}

void describe(CUgraphNode node, CUcontext context) {
  CUgraphNodeType type;
  CUDA_BATCH_MEM_OP_NODE_PARAMS read{};
  MUST(cuGraphNodeGetType(node, &type));
  MUST(cuGraphBatchMemOpNodeGetParams(node, &read));
  printf("type %d, own context %d, flags %u:", type, read.ctx == context, read.flags);
  for (unsigned i = 0; i < read.count; ++i) {
    const auto& each = read.paramArray[i].waitValue;
    printf(" (%d, %u, %u)", each.operation, each.value, each.flags);
  }
  printf("\n");
}

int main() {
  const CUcontext context = use_primary_context();
  const auto word = reinterpret_cast<CUdeviceptr>(device_zeros<int>(4));
  CUgraph graph;
  CUgraphExec executable;
  CUgraphNode node, spare, nodes[4];
  CUstream stream;
  MUST(cuStreamCreate(&stream, 0));
  MUST(cuGraphCreate(&graph, 0));
  const auto run = [&] {
    MUST(cuGraphLaunch(executable, stream));
    printf("words: %d %d\n", fetch_int(word), fetch_int(word + 8));
  };

  CUstreamBatchMemOpParams operations[257] = {
      operation(CU_STREAM_MEM_OP_WRITE_VALUE_32, word, 5),
      operation(CU_STREAM_MEM_OP_WAIT_VALUE_32, word, 0),
      operation(CU_STREAM_MEM_OP_WRITE_VALUE_64, word + 8, 7)};
  for (int i = 3; i < 257; ++i) operations[i] = operations[0];
  const auto add = [&](CUcontext owner, unsigned count, unsigned flags) {
    CUgraph other;
    MUST(cuGraphCreate(&other, 0));
    const CUDA_BATCH_MEM_OP_NODE_PARAMS given{owner, count, operations, flags};
    return cuGraphAddBatchMemOpNode(&spare, other, nullptr, 0, &given);
  };
  TRY(add(context, 0, 0));
  TRY(add(context, 256, 0));
  TRY(add(context, 257, 0));
  TRY(add(context, 3, 1));
  TRY(add(nullptr, 3, 0));
  TRY(cuStreamBatchMemOp(stream, 0, operations, 0));
  TRY(cuStreamBatchMemOp(stream, 256, operations, 0));
  TRY(cuStreamBatchMemOp(stream, 257, operations, 0));
  TRY(cuStreamWriteValue32(stream, word + 2, 1, 0));
  TRY(cuStreamWaitValue32(stream, word, 0, CU_STREAM_WAIT_VALUE_FLUSH));
  MUST(cuMemsetD32(word, 0, 4));

  CUDA_BATCH_MEM_OP_NODE_PARAMS parameters{context, 3, operations, 0};
  TRY(cuGraphAddBatchMemOpNode(&node, graph, nullptr, 0, &parameters));
  describe(node, context);
  operations[0].writeValue.value = 6;
  TRY(cuGraphBatchMemOpNodeSetParams(node, &parameters));
  TRY(cuGraphInstantiate(&executable, graph, 0));
  run();
  operations[2].writeValue.value64 = 8;
  TRY(cuGraphExecBatchMemOpNodeSetParams(executable, node, &parameters));
  run();
  TRY(cuGraphNodeSetEnabled(executable, node, 0));
  operations[2].operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
  TRY(cuGraphExecBatchMemOpNodeSetParams(executable, node, &parameters));
  parameters.count = 2;
  TRY(cuGraphExecBatchMemOpNodeSetParams(executable, node, &parameters));
  TRY(cuGraphBatchMemOpNodeSetParams(node, &parameters));
  CUgraphExecUpdateResultInfo info{};
  TRY(cuGraphExecUpdate(executable, graph, &info));
  SHOW(info.result);
  CUgraphNodeParams any{CU_GRAPH_NODE_TYPE_BATCH_MEM_OP};
  any.memOp = {context, 1, operations, 0};
  TRY(cuGraphAddNode(&spare, graph, &node, nullptr, 1, &any));
  describe(spare, context);
  MUST(cuGraphAddEmptyNode(&spare, graph, nullptr, 0));
  TRY(cuGraphBatchMemOpNodeGetParams(spare, &parameters));

  MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  TRY(cuStreamBatchMemOp(stream, 2, operations, 0));
  TRY(cuStreamWriteValue64(stream, word + 8, 11, 0));
  TRY(cuStreamWaitValue32(stream, word + 8, 11, CU_STREAM_WAIT_VALUE_EQ));
  TRY(cuStreamEndCapture(stream, &graph));
  size_t count = 4;
  MUST(cuGraphGetNodes(graph, nodes, &count));
  for (size_t i = 0; i < count; ++i) describe(nodes[i], context);
  TRY(cuGraphInstantiate(&executable, graph, 0));
  run();
}
