// C = A * B for f16 inputs, through shared tiles, ldmatrix and mma.sync. TILE divides n.
// OpenCL C has no tensor cores, so there each work-item sums 32 elements of the same tile.
#define TILE 64
#define DEPTH 32
#define BLOCK 128

#ifdef __CUDACC__
__device__ unsigned shared_address(const void* pointer) {
  return (unsigned)__cvta_generic_to_shared(pointer);
}

// Each of the four warps computes 32 x 32 elements, as 2 x 4 tiles of m16n8.
__global__ void matmul_mma(const unsigned short* a, const unsigned short* b, float* c, int n) {
  __shared__ __align__(16) unsigned short a_tile[TILE][DEPTH + 8];
  __shared__ __align__(16) unsigned short b_tile[DEPTH][TILE + 8];
  int t = threadIdx.x, lane = t % 32, top = t / 64 * 32, left = t / 32 % 2 * 32;
  a += blockIdx.y * TILE * n;
  b += blockIdx.x * TILE;
  c += blockIdx.y * TILE * n + blockIdx.x * TILE;

  float sum[2][4][4] = {};
  for (int base = 0; base < n; base += DEPTH) {
#pragma unroll
    for (int part = 0; part < TILE * DEPTH / 8 / BLOCK; ++part) {
      int i = (part * BLOCK + t) * 8;
      *(uint4*)&a_tile[i / DEPTH][i % DEPTH] = *(const uint4*)&a[i / DEPTH * n + base + i % DEPTH];
      *(uint4*)&b_tile[i / TILE][i % TILE] = *(const uint4*)&b[(base + i / TILE) * n + i % TILE];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < DEPTH; k += 16) {
      unsigned x[2][4], y[2][4];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(x[i][0]), "=r"(x[i][1]), "=r"(x[i][2]), "=r"(x[i][3])
                     : "r"(shared_address(&a_tile[top + i * 16 + lane % 16][k + lane / 16 * 8]))
                     : "memory");
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(y[i][0]), "=r"(y[i][1]), "=r"(y[i][2]), "=r"(y[i][3])
                     : "r"(shared_address(&b_tile[k + lane % 16][left + i * 16 + lane / 16 * 8]))
                     : "memory");
      }
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        float* d = sum[i / 4][i % 4];
        const unsigned *p = x[i / 4], *q = &y[i % 4 / 2][i % 2 * 2];
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
            "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
            : "r"(p[0]), "r"(p[1]), "r"(p[2]), "r"(p[3]), "r"(q[0]), "r"(q[1]));
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const float* d = &sum[i / 8][i / 2 % 4][i % 2 * 2];
    int row = top + i / 8 * 16 + i % 2 * 8 + lane / 4, col = left + i / 2 % 4 * 8 + lane % 4 * 2;
    *(float2*)&c[row * n + col] = make_float2(d[0], d[1]);
  }
}
#else
__global__ void matmul_mma(GLOBAL const half* a, GLOBAL const half* b, GLOBAL float* c, int n) {
  __shared__ float a_tile[TILE][DEPTH];
  __shared__ float b_tile[DEPTH][TILE];
  int t = threadIdx.x, top = t / TILE * 32, col = t % TILE;
  a += blockIdx.y * TILE * n;
  b += blockIdx.x * TILE;
  c += blockIdx.y * TILE * n + blockIdx.x * TILE;

  float sum[32] = {0};
  for (int base = 0; base < n; base += DEPTH) {
    for (int i = t; i < TILE * DEPTH; i += BLOCK) {
      a_tile[i / DEPTH][i % DEPTH] = vload_half(i / DEPTH * n + base + i % DEPTH, a);
      b_tile[i / TILE][i % TILE] = vload_half((base + i / TILE) * n + i % TILE, b);
    }
    __syncthreads();
    for (int k = 0; k < DEPTH; ++k) {
#pragma unroll
      for (int i = 0; i < 32; ++i) sum[i] += a_tile[top + i][k] * b_tile[k][col];
    }
    __syncthreads();
  }
  for (int i = 0; i < 32; ++i) c[(top + i) * n + col] = sum[i];
}
#endif
EXPORT(matmul_mma)
