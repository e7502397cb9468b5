static __device__ int factor;

__device__ int scaled(int value) { return value * factor; }

void set_factor(int value) { cudaMemcpyToSymbol(factor, &value, sizeof value); }
