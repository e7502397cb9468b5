// What arrays, texture objects and surface objects accept, and what they tell about themselves.
#include "common.h"

constexpr auto kFloat = cudaChannelFormatKindFloat;
constexpr auto kUnsigned = cudaChannelFormatKindUnsigned;

cudaError_t make(cudaExtent extent, unsigned flags = 0,
                 cudaChannelFormatDesc format = {32, 0, 0, 0, kFloat}) {
  cudaArray_t array = nullptr;
  const cudaError_t error = cudaMalloc3DArray(&array, &format, extent, flags);
  if (error == cudaSuccess) MUST(cudaFreeArray(array));
  return error;
}

void shapes() {
  TRY(make({0, 0, 0}));
  TRY(make({0, 4, 0}));
  TRY(make({4, 0, 4}));
  TRY(make({4, 4, 0}, cudaArrayLayered));
  TRY(make({4, 4, 5}, cudaArrayCubemap));
  TRY(make({4, 5, 6}, cudaArrayCubemap));
  TRY(make({4, 4, 8}, cudaArrayCubemap | cudaArrayLayered));
  TRY(make({4, 4, 4}, cudaArrayTextureGather));
  TRY(make({4, 4, 0}, 0x10000));
  TRY(make({131072, 0, 0}));
  TRY(make({131073, 0, 0}));
  TRY(make({32769, 0, 0}, cudaArraySurfaceLoadStore));
  TRY(make({4, 65537, 0}));
  TRY(make({4, 4, 32768}));
  TRY(make({4, 4, 2049}, cudaArrayLayered));
  TRY(make({16384, 16384, 16384}));
  TRY(make({4, 4, 0}, 0, {32, 32, 32, 0, kFloat}));
  TRY(make({4, 4, 0}, 0, {8, 0, 0, 0, kFloat}));
  TRY(make({4, 4, 0}, 0, {8, 16, 0, 0, kUnsigned}));
  TRY(make({4, 4, 0}, 0, {64, 0, 0, 0, kUnsigned}));
  TRY(make({4, 4, 0}, 0, {8, 8, 0, 0, cudaChannelFormatKindUnsignedNormalized8X2}));
  TRY(cudaFreeArray(nullptr));

  const cudaChannelFormatDesc format = cudaCreateChannelDesc<short2>();
  cudaMipmappedArray_t mipmap;
  cudaArray_t level;
  cudaExtent extent;
  TRY(cudaMallocMipmappedArray(&mipmap, &format, {10, 3, 0}, 0));
  TRY(cudaMallocMipmappedArray(&mipmap, &format, {10, 3, 0}, 9));
  TRY(cudaGetMipmappedArrayLevel(&level, mipmap, 4));
  TRY(cudaGetMipmappedArrayLevel(&level, mipmap, 2));
  TRY(cudaArrayGetInfo(nullptr, &extent, nullptr, level));
  printf("%zu x %zu x %zu\n", extent.width, extent.height, extent.depth);
  TRY(cudaFreeMipmappedArray(mipmap));
}

void copies() {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<short>();
  cudaArray_t a, b;
  uint8_t bytes[24], back[24] = {};
  for (int i = 0; i < 24; ++i) bytes[i] = i;
  MUST(cudaMallocArray(&a, &format, 4, 3));
  MUST(cudaMallocArray(&b, &format, 4, 3));
  TRY(cudaMemcpyToArray(a, 0, 0, bytes, 24, cudaMemcpyHostToDevice));
  TRY(cudaMemcpyToArray(a, 4, 0, bytes, 14, cudaMemcpyHostToDevice));
  TRY(cudaMemcpyToArray(a, 0, 1, bytes, 24, cudaMemcpyHostToDevice));
  TRY(cudaMemcpyToArray(a, 0, 0, bytes, 8, cudaMemcpyDeviceToHost));
  TRY(cudaMemcpy2DArrayToArray(b, 0, 0, a, 0, 0, 8, 3));
  TRY(cudaMemcpyFromArray(back, b, 2, 0, 22, cudaMemcpyDeviceToHost));
  print_bytes("wrapped", back, 22);
  TRY(cudaMemcpy2DToArray(a, 1, 0, bytes, 8, 2, 1, cudaMemcpyHostToDevice));
  TRY(cudaMemcpy2DToArray(a, 0, 0, bytes, 8, 3, 1, cudaMemcpyHostToDevice));
  TRY(cudaMemcpy2DToArray(a, 0, 0, bytes, 4, 8, 2, cudaMemcpyHostToDevice));
  TRY(cudaMemcpy2DToArray(nullptr, 0, 0, bytes, 8, 8, 2, cudaMemcpyHostToDevice));
}

cudaError_t texture(cudaResourceDesc resource, cudaTextureDesc description = {}) {
  cudaTextureObject_t object;
  return cudaCreateTextureObject(&object, &resource, &description, nullptr);
}
cudaResourceDesc array_of(cudaChannelFormatDesc format) {
  cudaResourceDesc resource{cudaResourceTypeArray};
  MUST(cudaMallocArray(&resource.res.array.array, &format, 4, 4));
  return resource;
}
cudaResourceDesc linear(void* pointer, size_t size) {
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {pointer, cudaCreateChannelDesc<float>(), size};
  return resource;
}
cudaResourceDesc pitched(void* pointer, size_t width, size_t height, size_t pitch) {
  cudaResourceDesc resource{cudaResourceTypePitch2D};
  resource.res.pitch2D = {pointer, cudaCreateChannelDesc<float>(), width, height, pitch};
  return resource;
}

void objects() {
  char* memory = device_zeros<char>(4096);
  const cudaTextureDesc filtered{{}, cudaFilterModeLinear};
  const cudaTextureDesc scaled{{}, cudaFilterModePoint, cudaReadModeNormalizedFloat};
  TRY(texture(array_of(cudaCreateChannelDesc<short>()), filtered));
  TRY(texture(array_of(cudaCreateChannelDesc<int>()), scaled));
  TRY(texture(array_of(cudaCreateChannelDesc<float>()), scaled));
  TRY(texture(array_of(cudaCreateChannelDescHalf()), scaled));
  TRY(texture({cudaResourceTypeArray}));
  TRY(texture(linear(memory, 4096), filtered));
  TRY(texture(linear(memory + 4, 64)));
  TRY(texture(linear(memory + 256, 64)));
  TRY(texture(linear(memory, 0)));
  TRY(texture(linear(memory, 8192)));
  TRY(texture(linear(nullptr, 64)));
  TRY(texture(pitched(memory, 4, 4, 32)));
  TRY(texture(pitched(memory, 4, 4, 16)));
  TRY(texture(pitched(memory, 9, 4, 32)));
  TRY(texture(pitched(memory + 32, 4, 4, 32)));

  const cudaResourceDesc resource = array_of(cudaCreateChannelDesc<uchar4>());
  cudaTextureObject_t object;
  cudaResourceDesc resource_back;
  cudaTextureDesc back;
  cudaResourceViewDesc view;
  MUST(cudaCreateTextureObject(&object, &resource, &scaled, nullptr));
  TRY(cudaGetTextureObjectResourceDesc(&resource_back, object));
  SHOW(resource_back.res.array.array == resource.res.array.array);
  TRY(cudaGetTextureObjectTextureDesc(&back, object));
  SHOW(back.readMode);
  SHOW(back.addressMode[0]);
  TRY(cudaGetTextureObjectResourceViewDesc(&view, object));
  TRY(cudaDestroyTextureObject(object));
  TRY(cudaDestroyTextureObject(0));
  cudaSurfaceObject_t surface;
  const cudaResourceDesc plain = linear(memory, 64);
  TRY(cudaCreateSurfaceObject(&surface, &resource));
  TRY(cudaCreateSurfaceObject(&surface, &plain));
  TRY(cudaDestroySurfaceObject(0));
}

int main() {
  shapes();
  copies();
  objects();
}
