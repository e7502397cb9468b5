#include "workload.h"

constexpr int levels = 12;  // enough for this graph

static void search(const int* first_edge, const int* targets, unsigned char* frontier,
                   unsigned char* reached, int* depth, int nodes) {
#pragma omp parallel
  {
#pragma omp for simd
    for (int node = 0; node < nodes; ++node) {
      frontier[node] = node == 0;
      reached[node] = 0;
      depth[node] = node == 0 ? 0 : -2;
    }
    for (int level = 1; level <= levels; ++level) {
#pragma omp for
      for (int node = 0; node < nodes; ++node) {
        if (!frontier[node]) continue;
        for (int edge = first_edge[node], end = first_edge[node + 1]; edge < end; ++edge)
          if (depth[targets[edge]] < 0) reached[targets[edge]] = 1;
      }
#pragma omp for simd
      for (int node = 0; node < nodes; ++node) {
        frontier[node] = reached[node];
        depth[node] = reached[node] ? level : depth[node];
        reached[node] = 0;
      }
    }
  }
}

void bench::define(Workload& work) {
  const int nodes = 200'003, most_edges = 10, block = 512;
  int* first_edge = work.input<int>(nodes + 1);
  for (int node = 0; node < nodes; ++node)
    first_edge[node + 1] = first_edge[node] + 2 + random_bits() % (most_edges - 1);
  int* targets = work.input<int>(first_edge[nodes]);
  fill_random(targets, first_edge[nodes], 0, nodes);
  auto* frontier = work.input<unsigned char>(nodes);
  auto* reached = work.input<unsigned char>(nodes);
  int* depth = work.output<int>(nodes);

  const Shape grid{ceil_div(nodes, block)};
  work.launch("start", grid, {block}, frontier, reached, depth, nodes);
  for (int level = 1; level <= levels; ++level) {
    work.launch("expand", grid, {block}, first_edge, targets, frontier, reached, depth, nodes);
    work.launch("advance", grid, {block}, frontier, reached, depth, level, nodes);
  }
  work.openmp = [=] { search(first_edge, targets, frontier, reached, depth, nodes); };
}
