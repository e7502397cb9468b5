// What capture keeps of the attributes of a launch and of its stream, and how they are copied.
// nvcc: -arch=sm_90 -lcuda
#include "driver.h"
#include "graph.h"

__global__ void empty() {}

cudaStream_t stream, side;

void launch(cudaStream_t in, std::vector<cudaLaunchAttribute> attributes = {}) {
  const cudaLaunchConfig_t configuration{
      8, 1, 0, in, attributes.data(), static_cast<unsigned>(attributes.size())};
  MUST(cudaLaunchKernelEx(&configuration, empty));
}

// For the attributes whose value is one number.
cudaLaunchAttribute attribute(cudaLaunchAttributeID id, int value) {
  cudaLaunchAttribute result{id};
  result.val.priority = value;
  return result;
}

cudaLaunchAttribute with_event(cudaLaunchAttributeID id, cudaEvent_t event, int at_start = 0) {
  cudaLaunchAttribute result{id};
  result.val.programmaticEvent = {event, 0, at_start};
  return result;
}

int value_of(cudaGraphNode_t node, cudaLaunchAttributeID id) {
  cudaLaunchAttributeValue value{};
  const cudaError_t error = cudaGraphKernelNodeGetAttribute(node, id, &value);
  cudaGetLastError();
  return error == cudaSuccess ? value.priority : -1000 - error;
}

// Prints the edges into the node that `work` captures last, and gives that node.
template <class Work>
cudaGraphNode_t capture(const char* label, Work work) {
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work();
  cudaGraph_t graph;
  MUST(cudaStreamEndCapture(stream, &graph));
  cudaGraphNode_t nodes[4];
  size_t count = 4;
  MUST(cudaGraphGetNodes(graph, nodes, &count));
  const cudaGraphNode_t last = nodes[count - 1];
  cudaGraphNode_t from[4];
  cudaGraphEdgeData data[4];
  count = 4;
  MUST(cudaGraphNodeGetDependencies(last, from, data, &count));
  std::vector<std::pair<int, int>> edges;
  for (size_t i = 0; i < count; ++i) edges.emplace_back(data[i].type, data[i].from_port);
  std::sort(edges.begin(), edges.end());
  describe(label, graph);
  for (const auto& [type, port] : edges) printf("  edge of type %d from port %d\n", type, port);
  printf("  priority %d, domain %d\n", value_of(last, cudaLaunchAttributePriority),
         value_of(last, cudaLaunchAttributeMemSyncDomain));
  return last;
}

void captures() {
  const auto overlaps = attribute(cudaLaunchAttributeProgrammaticStreamSerialization, 1);
  int* word = device_zeros<int>();
  cudaEvent_t event, join;
  MUST(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  MUST(cudaEventCreateWithFlags(&join, cudaEventDisableTiming));
  capture("plain", [] { launch(stream), launch(stream); });
  capture("overlapping", [&] { launch(stream), launch(stream, {overlaps}); });
  capture("after a fill", [&] {
    MUST(cudaMemsetAsync(word, 0, 4, stream));
    launch(stream, {overlaps});
  });
  capture("after two kernels", [&] {
    MUST(cudaEventRecord(event, stream));
    MUST(cudaStreamWaitEvent(side, event));
    launch(stream), launch(side);
    MUST(cudaEventRecord(join, side));
    MUST(cudaStreamWaitEvent(stream, join));
    launch(stream, {overlaps});
  });
  for (const auto& fires : {with_event(cudaLaunchAttributeProgrammaticEvent, join),
                            with_event(cudaLaunchAttributeProgrammaticEvent, join, 1),
                            with_event(cudaLaunchAttributeLaunchCompletionEvent, join)}) {
    capture("after a launch's own event", [&] {
      MUST(cudaEventRecord(event, stream));
      MUST(cudaStreamWaitEvent(side, event));
      launch(side, {fires});
      MUST(cudaStreamWaitEvent(stream, join));
      launch(stream);
      MUST(cudaEventRecord(event, side));
      MUST(cudaStreamWaitEvent(stream, event));
    });
  }
  capture("with a priority", [] {
    launch(stream, {attribute(cudaLaunchAttributePriority, -2),
                    attribute(cudaLaunchAttributeMemSyncDomain, 1)});
  });
  capture("beyond the range",
          [] { launch(stream, {attribute(cudaLaunchAttributePriority, -99)}); });
  MUST(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -1));
  const auto remote = attribute(cudaLaunchAttributeMemSyncDomain, 1);
  MUST(cudaStreamSetAttribute(stream, remote.id, &remote.val));
  capture("in a stream with attributes", [] { launch(stream); });
}

void copied_attributes() {
  const auto make = [](unsigned width, int priority) {
    cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {width, 1, 1};
    if (width == 0) cluster.id = cudaLaunchAttributeIgnore;
    return capture("node", [&] {
      launch(stream, {cluster, attribute(cudaLaunchAttributePriority, priority)});
    });
  };
  for (const unsigned width : {2, 0}) {
    const cudaGraphNode_t source = make(width, -2), target = make(4, -3);
    TRY(cuGraphKernelNodeCopyAttributes(target, source));
    for (const cudaGraphNode_t node : {source, target}) {
      SHOW(value_of(node, cudaLaunchAttributeClusterDimension));
      SHOW(value_of(node, cudaLaunchAttributePriority));
    }
  }
  const cudaGraphNode_t first = make(2, -2), second = make(4, -3);
  TRY(cudaGraphKernelNodeCopyAttributes(first, second));
  SHOW(value_of(first, cudaLaunchAttributePriority));
  SHOW(value_of(second, cudaLaunchAttributePriority));
}

void show_priority(cudaStream_t of) {
  int priority;
  cudaLaunchAttributeValue value;
  MUST(cudaStreamGetPriority(of, &priority));
  MUST(cudaStreamGetAttribute(of, cudaLaunchAttributePriority, &value));
  printf("priority %d, as an attribute %d\n", priority, value.priority);
}

void stream_priorities() {
  for (const int priority : {-3, -99, 7}) {
    const auto wanted = attribute(cudaLaunchAttributePriority, priority);
    TRY(cudaStreamSetAttribute(side, wanted.id, &wanted.val));
    show_priority(side);
  }
  cudaStream_t urgent, copy;
  MUST(cudaStreamCreateWithPriority(&urgent, 0, -2));
  MUST(cudaStreamCreate(&copy));
  TRY(cudaStreamCopyAttributes(copy, urgent));
  show_priority(copy);
  TRY(cudaStreamCopyAttributes(stream, copy));
  cudaLaunchAttributeValue value;
  MUST(cudaStreamGetAttribute(stream, cudaLaunchAttributeMemSyncDomain, &value));
  SHOW(value.memSyncDomain);
}

int main() {
  MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  MUST(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
  captures();
  copied_attributes();
  stream_priorities();
}
