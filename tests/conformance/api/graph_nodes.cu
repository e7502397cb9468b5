// Conditional and event nodes, capture into a graph, attributes, edge data and user objects.
#include "gate.h"
#include "graph.h"

int* digits;
cudaStream_t stream;

__global__ void decide(cudaGraphConditionalHandle handle, unsigned value) {
  cudaGraphSetConditional(handle, value);
}
__global__ void repeat_below(cudaGraphConditionalHandle handle, const int* digits, int limit) {
  cudaGraphSetConditional(handle, *digits < limit);
}

// Body i appends the digit i + 1. A negative value leaves the handle at its default of 1.
int conditional(cudaGraphConditionalNodeType type, unsigned bodies, int value) {
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  cudaGraphNode_t first, node;
  cudaGraphConditionalHandle handle;
  MUST(cudaGraphCreate(&graph, 0));
  MUST(cudaGraphConditionalHandleCreate(&handle, graph, 1, cudaGraphCondAssignDefault));
  void* arguments[] = {&handle, &value};
  const cudaKernelNodeParams launch{reinterpret_cast<void*>(decide), 1, 1, 0, arguments};
  if (value >= 0) MUST(cudaGraphAddKernelNode(&first, graph, nullptr, 0, &launch));
  cudaGraphNodeParams parameters{cudaGraphNodeTypeConditional};
  parameters.conditional = {handle, type, bodies};
  if (cudaGraphAddNode(&node, graph, &first, nullptr, value >= 0, &parameters)) {
    return -cudaGetLastError();
  }
  for (unsigned i = 0; i < bodies; ++i) {
    cudaGraph_t body = parameters.conditional.phGraph_out[i];
    MUST(cudaStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0,
                                       cudaStreamCaptureModeGlobal));
    append<<<1, 1, 0, stream>>>(digits, i + 1);
    if (type == cudaGraphCondTypeWhile) repeat_below<<<1, 1, 0, stream>>>(handle, digits, 1000);
    MUST(cudaStreamEndCapture(stream, &body));
  }
  MUST(cudaGraphInstantiate(&exec, graph));
  replay(exec, digits);
  return replay(exec, digits);
}

void events() {
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  cudaEvent_t start, stop;
  float milliseconds;
  MUST(cudaEventCreate(&start));
  MUST(cudaEventCreate(&stop));
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  TRY(cudaEventRecordWithFlags(start, stream, cudaEventRecordExternal));
  append<<<1, 1, 0, stream>>>(digits, 4);
  TRY(cudaEventRecordWithFlags(stop, stream, cudaEventRecordExternal));
  TRY(cudaStreamWaitEvent(stream, start, cudaEventWaitExternal));
  MUST(cudaStreamEndCapture(stream, &graph));
  describe("events", graph);
  MUST(cudaGraphInstantiate(&exec, graph));
  SHOW(replay(exec, digits));
  TRY(cudaEventElapsedTime(&milliseconds, start, stop));
  {
    Gate gate(stream);
    TRY(cudaGraphLaunch(exec, stream));
    TRY(cudaEventQuery(stop));
  }
  TRY(cudaEventQuery(stop));

  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  TRY(cudaStreamWaitEvent(stream, stop));
  SHOW(capture_status(stream));
  TRY(cudaStreamEndCapture(stream, &graph));
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  TRY(cudaGraphLaunch(exec, stream));
  TRY(cudaStreamEndCapture(stream, &graph));
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  TRY(cudaEventRecord(stop, stream));
  TRY(cudaStreamEndCapture(stream, &graph));
  TRY(cudaEventQuery(stop));
  TRY(cudaEventSynchronize(stop));
  TRY(cudaStreamWaitEvent(stream, stop));
}

void edits() {
  cudaGraph_t graph, inner;
  cudaGraphExec_t exec;
  cudaGraphNode_t a, b, empty, child, nodes[8];
  int digit = 1;
  void* arguments[] = {&digits, &digit};
  const cudaKernelNodeParams launch{reinterpret_cast<void*>(append), 1, 1, 0, arguments};
  MUST(cudaGraphCreate(&graph, 0));
  MUST(cudaGraphCreate(&inner, 0));
  MUST(cudaGraphAddKernelNode(&a, graph, nullptr, 0, &launch));
  MUST(cudaGraphAddKernelNode(&b, graph, nullptr, 0, &launch));
  const cudaGraphNode_t twice[] = {a, a};
  TRY(cudaGraphAddEmptyNode(&empty, graph, twice, 2));
  MUST(cudaGraphAddEmptyNode(&empty, graph, &b, 1));
  cudaGraphEdgeData data{cudaGraphKernelNodePortProgrammatic, 0,
                         cudaGraphDependencyTypeProgrammatic};
  TRY(cudaGraphAddDependencies(graph, &a, &b, &data, 1));
  size_t count = 8;
  TRY(cudaGraphNodeGetDependencies(b, nodes, nullptr, &count));
  count = 8;
  TRY(cudaGraphGetRootNodes(graph, nodes, &count));
  SHOW(count);
  SHOW(nodes[7] == nullptr);
  cudaKernelNodeAttrValue value{};
  value.priority = -1;
  TRY(cudaGraphKernelNodeSetAttribute(a, cudaKernelNodeAttributePriority, &value));
  TRY(cudaGraphKernelNodeGetAttribute(a, cudaKernelNodeAttributePriority, &value));
  SHOW(value.priority);
  TRY(cudaGraphKernelNodeGetAttribute(empty, cudaKernelNodeAttributePriority, &value));
  MUST(cudaGraphAddChildGraphNode(&child, graph, &empty, 1, inner));
  MUST(cudaGraphChildGraphNodeGetGraph(child, &inner));
  TRY(cudaGraphAddKernelNode(nodes, inner, nullptr, 0, &launch));
  TRY(cudaGraphInstantiate(&exec, graph, 1 << 20));
  MUST(cudaGraphInstantiate(&exec, graph));
  TRY(cudaGraphNodeSetEnabled(exec, empty, 0));
  TRY(cudaGraphNodeSetEnabled(exec, a, 0));
  SHOW(replay(exec, digits));
  TRY(cudaGraphExecKernelNodeSetParams(exec, nodes[0], &launch));
  cudaMemsetParams fill{digits, 0, 7, 3, 1, 1};
  TRY(cudaGraphAddMemsetNode(nodes, graph, nullptr, 0, &fill));
  TRY(cudaGraphAddMemcpyNode1D(nodes, graph, nullptr, 0, digits, &digit, 0, cudaMemcpyDefault));
  TRY(cudaGraphAddMemcpyNode1D(nodes, graph, nullptr, 0, digits, &digit, 4, cudaMemcpyDefault));
  MUST(cudaGraphInstantiate(&exec, graph));
}

void user_objects() {
  static std::atomic<int> destroyed;
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  cudaUserObject_t object;
  const cudaHostFn_t destroy = [](void*) { ++destroyed; };
  TRY(cudaUserObjectCreate(&object, &destroyed, destroy, 1, 0));
  TRY(cudaUserObjectCreate(&object, &destroyed, destroy, 1, cudaUserObjectNoDestructorSync));
  MUST(cudaGraphCreate(&graph, 0));
  TRY(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
  MUST(cudaGraphInstantiate(&exec, graph));
  MUST(cudaGraphDestroy(graph));
  SHOW(within(50, [] { return destroyed > 0; }));
  MUST(cudaGraphExecDestroy(exec));
  SHOW(within(2000, [] { return destroyed > 0; }));
}

int main() {
  digits = device_zeros<int>();
  MUST(cudaStreamCreate(&stream));
  SHOW(conditional(cudaGraphCondTypeIf, 1, -1));
  SHOW(conditional(cudaGraphCondTypeIf, 1, 0));
  SHOW(conditional(cudaGraphCondTypeIf, 2, 0));
  SHOW(conditional(cudaGraphCondTypeIf, 2, 5));
  SHOW(conditional(cudaGraphCondTypeIf, 3, 1));
  SHOW(conditional(cudaGraphCondTypeWhile, 1, -1));
  SHOW(conditional(cudaGraphCondTypeWhile, 1, 0));
  SHOW(conditional(cudaGraphCondTypeSwitch, 4, 2));
  SHOW(conditional(cudaGraphCondTypeSwitch, 4, 4));
  events();
  edits();
  user_objects();
}
