// Needleman-Wunsch scores of two proteins. A launch fills one diagonal of tiles, and a block sweeps
// its tile in shared memory, a diagonal at a time. TILE divides n.
#define TILE 32
#define LETTERS 24

__global__ void alignment(GLOBAL const unsigned char* a, GLOBAL const unsigned char* b,
                          GLOBAL const int* similarity, GLOBAL int* scores, int n, int gap,
                          int diagonal) {
  __shared__ int tile[TILE + 1][TILE + 1];
  __shared__ int gain[TILE][TILE];
  int t = threadIdx.x, pitch = n + 1;
  int tile_x = max(0, diagonal - n / TILE + 1) + blockIdx.x;
  int left = tile_x * TILE, top = (diagonal - tile_x) * TILE;
  GLOBAL int* corner = scores + top * pitch + left;

  for (int y = 0; y < TILE; ++y) gain[y][t] = similarity[a[top + y] * LETTERS + b[left + t]];
  if (t == 0) tile[0][0] = corner[0];
  tile[0][t + 1] = corner[t + 1];
  tile[t + 1][0] = corner[(t + 1) * pitch];
  __syncthreads();
  for (int step = 0; step < 2 * TILE - 1; ++step) {
    int y = step - t;
    if (y >= 0 && y < TILE) {
      int skip = max(tile[y + 1][t], tile[y][t + 1]) - gap;
      tile[y + 1][t + 1] = max(tile[y][t] + gain[y][t], skip);
    }
    __syncthreads();
  }
  for (int y = 1; y <= TILE; ++y) corner[y * pitch + t + 1] = tile[y][t + 1];
}
EXPORT(alignment)
