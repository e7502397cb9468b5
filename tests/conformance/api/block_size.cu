// __block_size__ fixes a kernel's block and cluster, and its launches count clusters.
#include "common.h"

struct Seen {
  unsigned threads, grid, block, cluster;
};

__device__ void note(Seen* seen) {
  atomicAdd(&seen->threads, 1);
  seen->grid = gridDim.x * 100 + gridDim.y;
  seen->block = blockDim.x * 100 + blockDim.y;
  seen->cluster = __clusterSizeInBlocks();
}

__block_size__((64, 1, 1)) __global__ void alone(Seen* seen) { note(seen); }
__block_size__((64, 1, 1), (2, 1, 1)) __global__ void pairs(Seen* seen) { note(seen); }
__block_size__((8, 4, 1), (2, 2, 1)) __global__ void squares(Seen* seen) { note(seen); }

void show(Seen* seen) {
  const Seen got = fetch(seen);
  printf("  threads %u, grid %u, block %u, cluster %u\n", got.threads, got.grid, got.block,
         got.cluster);
  MUST(cudaMemset(seen, 0, sizeof got));
}

void in_a_graph(Seen* seen) {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaGraphNode_t node;
  cudaKernelNodeParams parameters;
  size_t count = 1;
  MUST(cudaStreamCreate(&stream));
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  pairs<<<3, 1, 0, stream>>>(seen);
  TRY(cudaStreamEndCapture(stream, &graph));
  MUST(cudaGraphGetNodes(graph, &node, &count));
  MUST(cudaGraphKernelNodeGetParams(node, &parameters));
  SHOW(parameters.gridDim.x);
  SHOW(parameters.blockDim.x);
  for (int round = 0; round < 2; ++round) {
    MUST(cudaGraphInstantiate(&executable, graph));
    TRY(cudaGraphLaunch(executable, stream));
    show(seen);
    TRY(cudaGraphKernelNodeSetParams(node, &parameters));
  }
}

int main() {
  Seen* seen = device_zeros<Seen>();
  LAUNCH(alone<<<4, 1>>>(seen)), show(seen);
  LAUNCH(alone<<<4, 64>>>(seen)), show(seen);
  LAUNCH(alone<<<4, 32>>>(seen)), show(seen);
  LAUNCH(pairs<<<4>>>(seen)), show(seen);
  LAUNCH(pairs<<<3, 64>>>(seen)), show(seen);
  LAUNCH(squares<<<dim3(3, 2), 1>>>(seen)), show(seen);
  LAUNCH(squares<<<1, 32>>>(seen)), show(seen);
  LAUNCH(squares<<<dim3(1, 40000), 1>>>(seen)), show(seen);

  cudaFuncAttributes attributes;
  MUST(cudaFuncGetAttributes(&attributes, squares));
  SHOW(attributes.maxThreadsPerBlock);
  SHOW(attributes.requiredClusterWidth);
  SHOW(attributes.requiredClusterHeight);
  SHOW(attributes.clusterDimMustBeSet);
  in_a_graph(seen);
}
