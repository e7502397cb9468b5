// nvcc: -arch=sm_90 -rdc=true
// Child grids and graph nodes that wait for each other. CUDA does not promise that they run side by
// side, but a GPU with room for them does so. Every wait gives up after a while.
#include <cstdio>

__device__ bool await(volatile int* flag) {
  const auto now = [] {
    unsigned long long time;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(time));
    return time;
  };
  for (const auto start = now(); *flag == 0 && now() - start < 10'000'000'000;) {
  }
  return *flag != 0;
}

// words[0] is the flag, and words[1] tells that it was seen.
__global__ void set(int* words) { atomicExch(words, 1); }
__global__ void wait_for(int* words) { words[1] = await(words); }
__global__ void copy(int* to, const int* from) { *to = *from; }

__global__ void parent_waits(int* words) {
  set<<<1, 1>>>(words);
  words[1] = await(words);
}

__global__ void launch_set(int* words) { set<<<1, 1, 0, cudaStreamFireAndForget>>>(words); }

__global__ void grandparent_waits(int* words) {
  launch_set<<<1, 1>>>(words);
  words[1] = await(words);
}

// While one child waits, what is ordered after it by its stream, an event or the tail does not run.
__global__ void sibling_waits(int* words) {
  cudaStream_t streams[3];
  for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaEvent_t seen;
  cudaEventCreateWithFlags(&seen, cudaEventDisableTiming);
  copy<<<1, 1, 0, cudaStreamTailLaunch>>>(words + 4, words + 3);
  wait_for<<<1, 1, 0, streams[0]>>>(words);
  copy<<<1, 1, 0, streams[0]>>>(words + 2, words + 1);
  cudaEventRecord(seen, streams[0]);
  cudaStreamWaitEvent(streams[1], seen, 0);
  copy<<<1, 1, 0, streams[1]>>>(words + 3, words + 2);
  set<<<1, 1, 0, streams[2]>>>(words);
}

__global__ void blocks_wait(int* words) {
  if (blockIdx.x == 0) wait_for<<<1, 1>>>(words);
  if (blockIdx.x == 1) set<<<1, 1>>>(words);
}

cudaGraphNode_t add(cudaGraph_t graph, void (*kernel)(int*), int* words,
                    cudaGraphNode_t after = nullptr) {
  void* arguments[] = {&words};
  const cudaKernelNodeParams parameters{reinterpret_cast<void*>(kernel), 1, 1, 0, arguments};
  cudaGraphNode_t node;
  cudaGraphAddKernelNode(&node, graph, &after, after != nullptr, &parameters);
  return node;
}

template <class Start>
void show(const char* label, Start start) {
  int *words, seen[5];
  cudaMalloc(&words, sizeof seen);
  cudaMemset(words, 0, sizeof seen);
  start(words);
  const cudaError_t error = cudaMemcpy(seen, words, sizeof seen, cudaMemcpyDefault);
  printf("%s: %s, %d %d %d %d\n", label, cudaGetErrorName(error), seen[1], seen[2], seen[3],
         seen[4]);
}

template <class Build>
void show_graph(const char* label, Build build) {
  show(label, [&](int* words) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphCreate(&graph, 0);
    build(graph, words);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, nullptr);
  });
}

int main() {
  show("parent", [](int* words) { parent_waits<<<1, 1>>>(words); });
  show("grandparent", [](int* words) { grandparent_waits<<<1, 1>>>(words); });
  show("sibling", [](int* words) { sibling_waits<<<1, 1>>>(words); });
  show("another block's child", [](int* words) { blocks_wait<<<2, 1>>>(words); });
  show_graph("branch", [](cudaGraph_t graph, int* words) {
    add(graph, wait_for, words);
    add(graph, set, words);
  });
  show_graph("branch with a child grid", [](cudaGraph_t graph, int* words) {
    add(graph, wait_for, words);
    add(graph, launch_set, words);
  });
  show_graph("branch behind an event", [](cudaGraph_t graph, int* words) {
    cudaEvent_t event;
    cudaGraphNode_t record;
    cudaEventCreate(&event);
    add(graph, wait_for, words);
    cudaGraphAddEventRecordNode(&record, graph, nullptr, 0, event);
    add(graph, set, words, record);
  });
}
