// Texture and surface references, as programs for Kepler use them.
#include <cstdio>

texture<float> line;
static texture<uchar4, cudaTextureType1D, cudaReadModeNormalizedFloat> colours;
texture<float, 2> plane(0, cudaFilterModePoint, cudaAddressModeClamp);
texture<int> unbound;
surface<void, cudaSurfaceType2D> canvas;

__device__ float by_value(texture<float> source, int x) { return tex1Dfetch(source, x); }

__global__ void fetch(int offset) {
  printf("%g %g %g %d\n", tex1Dfetch(line, offset + 1), by_value(line, offset + 2),
         tex1Dfetch(colours, 0).y, tex1Dfetch(unbound, 0));
}

__global__ void paint() {
  const int x = threadIdx.x, y = threadIdx.y;
  surf2Dwrite(float(10 * y + 2 * x), canvas, x * sizeof(float), y);
}

__global__ void sample() { printf("%g %g\n", tex2D(plane, 2.0F, 1.5F), tex2D(plane, 9.5F, 0.5F)); }

int main() {
  const float values[8] = {0, 1, 2, 3, 4, 5, 6, 7};
  const uchar4 colour{0, 255, 0, 0};
  float* numbers;
  uchar4* pixel;
  cudaMalloc(&numbers, sizeof values);
  cudaMalloc(&pixel, sizeof colour);
  cudaMemcpy(numbers, values, sizeof values, cudaMemcpyHostToDevice);
  cudaMemcpy(pixel, &colour, sizeof colour, cudaMemcpyHostToDevice);
  cudaBindTexture(nullptr, line, numbers, sizeof values);
  cudaBindTexture(nullptr, colours, pixel);
  fetch<<<1, 1>>>(0);
  size_t offset;
  cudaBindTexture(&offset, &line, numbers + 3, &line.channelDesc, 5 * sizeof(float));
  cudaUnbindTexture(colours);
  fetch<<<1, 1>>>(offset / sizeof(float));

  cudaArray_t array;
  cudaMallocArray(&array, &plane.channelDesc, 4, 4, cudaArraySurfaceLoadStore);
  cudaBindSurfaceToArray(canvas, array);
  paint<<<1, dim3(4, 4)>>>();
  cudaBindTextureToArray(plane, array);
  sample<<<1, 1>>>();
  plane.filterMode = cudaFilterModeLinear;
  plane.addressMode[0] = cudaAddressModeBorder;
  sample<<<1, 1>>>();
  cudaDeviceSynchronize();
  puts(cudaGetErrorName(cudaGetLastError()));
}
