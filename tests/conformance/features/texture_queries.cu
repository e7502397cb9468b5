// What txq and suq say of each kind of object, and the rarer ways to read and change one.
#include "texture.h"

__global__ void query_texture(cudaTextureObject_t texture, unsigned* sizes) {
  asm("txq.width.b32 %0, [%4]; txq.height.b32 %1, [%4]; txq.depth.b32 %2, [%4];"
      "txq.level.height.b32 %3, [%4], 1;"
      : "=r"(sizes[0]), "=r"(sizes[1]), "=r"(sizes[2]), "=r"(sizes[3])
      : "l"(texture));
}

__global__ void query_surface(cudaSurfaceObject_t surface, unsigned* sizes) {
  asm("suq.width.b32 %0, [%3]; suq.height.b32 %1, [%3]; suq.depth.b32 %2, [%3];"
      : "=r"(sizes[0]), "=r"(sizes[1]), "=r"(sizes[2])
      : "l"(surface));
}

__global__ void reduce(cudaSurfaceObject_t surface) {
  asm volatile(
      "sured.b.add.2d.u32.trap [%0, {0, 0}], %1; sured.b.min.2d.s32.clamp [%0, {400, 0}], %1;"
      "sured.b.max.2d.u32.trap [%0, {4, 0}], %1; sured.b.or.2d.b32.zero [%0, {8, 7}], %1;" ::"l"(
          surface),
      "r"(int(threadIdx.x) - 5));
}

__global__ void read_surface(cudaSurfaceObject_t surface, int* out) {
  out[threadIdx.x] = surf2Dread<int>(surface, threadIdx.x * sizeof(int), 0);
}

// The centre of each texel from two before the image on, moved by an offset.
__global__ void read_row(cudaTextureObject_t texture, float* out) {
  float* own = out + 4 * threadIdx.x;
  asm("tex.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, 1.5}], {1, -1};"
      : "=f"(own[0]), "=f"(own[1]), "=f"(own[2]), "=f"(own[3])
      : "l"(texture), "f"(threadIdx.x - 2.5f));
}

cudaSurfaceObject_t make_surface(cudaArray_t array) {
  const cudaResourceDesc resource = resource_of(array);
  cudaSurfaceObject_t surface;
  CHECK(cudaCreateSurfaceObject(&surface, &resource));
  return surface;
}

void show_texture(const std::string& name, const cudaResourceDesc& resource) {
  cudaTextureDesc description = sampling();
  description.normalizedCoords = resource.resType == cudaResourceTypeMipmappedArray;
  description.maxMipmapLevelClamp = 9;
  DeviceArray<unsigned> sizes(4);
  query_texture<<<1, 1>>>(make_texture(resource, description), sizes);
  show("txq " + name, sizes.read());
}

void show_array(const std::string& name, cudaExtent extent, unsigned flags = 0) {
  const cudaArray_t array =
      make_array(std::vector<int>(8192), extent, flags | cudaArraySurfaceLoadStore);
  show_texture(name, resource_of(array));
  DeviceArray<unsigned> sizes(3);
  query_surface<<<1, 1>>>(make_surface(array), sizes);
  show("suq " + name, sizes.read());
}

void show_sizes() {
  show_array("1d", {20, 0, 0});
  show_array("2d", {20, 12, 0});
  show_array("2d of one row", {20, 1, 0});
  show_array("3d", {20, 12, 6});
  show_array("3d of one slice", {20, 12, 1});
  show_array("layered 1d", {20, 0, 6}, cudaArrayLayered);
  show_array("layered 2d", {20, 12, 6}, cudaArrayLayered);
  show_array("cubemap", {16, 16, 6}, cudaArrayCubemap);
  show_array("layered cubemap", {16, 16, 18}, cudaArrayCubemap | cudaArrayLayered);

  const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  DeviceArray<int> memory(1024);
  cudaResourceDesc resource{cudaResourceTypeMipmappedArray};
  CHECK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {32, 16, 0}, 3));
  show_texture("mipmap", resource);
  resource = {cudaResourceTypePitch2D};
  resource.res.pitch2D = {memory.get(), format, 20, 4, 512};
  show_texture("pitched", resource);
  resource = {cudaResourceTypeLinear};
  resource.res.linear = {memory.get(), format, 400};
  show_texture("linear", resource);
}

void show_reductions() {
  const cudaSurfaceObject_t surface = make_surface(
      make_array(std::vector<int>{10, 20, 32, 40}, {4, 1, 0}, cudaArraySurfaceLoadStore));
  DeviceArray<int> out(4);
  reduce<<<1, 32>>>(surface);
  read_surface<<<1, 4>>>(surface, out);
  show("sured", out.read());
}

void show_borders() {
  const auto texels = tabulate(8, [](int i) { return make_float4(i, -i, 10 + i, 0.5f); });
  cudaTextureDesc description = sampling(cudaFilterModePoint, cudaAddressModeBorder);
  for (int channel = 0; channel < 4; ++channel) description.borderColor[channel] = 7 + channel;
  DeviceArray<float> out(32);
  read_row<<<1, 8>>>(make_texture(resource_of(make_array(texels, {4, 2, 0})), description), out);
  for (int x = 0; x < 8; ++x) show("offset and border " + std::to_string(x), out.row(x, 4));
}

int main() {
  show_sizes();
  show_reductions();
  show_borders();
  return finish();
}
