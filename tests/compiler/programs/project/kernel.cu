__device__ int scaled(int value);

__global__ void fill(int* out) { *out = scaled(6); }
