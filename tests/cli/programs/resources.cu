__global__ void staged(float* data, int index) {
  __shared__ float tile[100];
  volatile float own[64];
  for (int i = 0; i < index; ++i) own[i] = data[i];
  tile[threadIdx.x] = own[index / 2];
  __syncthreads();
  *data = tile[index];
}
