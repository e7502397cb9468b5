// Breadth-first search with a thread for each node: flags, short irregular loops, scattered stores.
__global__ void start(GLOBAL unsigned char* frontier, GLOBAL unsigned char* reached,
                      GLOBAL int* depth, int nodes) {
  int node = THREAD_X;
  if (node >= nodes) return;

  frontier[node] = node == 0;
  reached[node] = 0;
  depth[node] = node == 0 ? 0 : -2;
}
EXPORT(start)

__global__ void expand(GLOBAL const int* first_edge, GLOBAL const int* targets,
                       GLOBAL const unsigned char* frontier, GLOBAL unsigned char* reached,
                       GLOBAL const int* depth, int nodes) {
  int node = THREAD_X;
  if (node >= nodes || !frontier[node]) return;

  for (int edge = first_edge[node]; edge < first_edge[node + 1]; ++edge) {
    int target = targets[edge];
    if (depth[target] < 0) reached[target] = 1;
  }
}
EXPORT(expand)

__global__ void advance(GLOBAL unsigned char* frontier, GLOBAL unsigned char* reached,
                        GLOBAL int* depth, int level, int nodes) {
  int node = THREAD_X;
  if (node >= nodes) return;

  frontier[node] = reached[node];
  if (reached[node]) {
    depth[node] = level;
    reached[node] = 0;
  }
}
EXPORT(advance)
