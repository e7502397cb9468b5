// The texture and surface instructions that only PTX has: formatted stores and reductions, depth
// operands and samples. Also the channels that a format lacks.
#include "texture.h"

constexpr int kCount = 4096;

// Thread x stores words 4x to 4x + 3, or only the first if x is odd. The last stores past the end.
__global__ void store_formatted(cudaSurfaceObject_t surface, const uint4* words) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const uint4 w = words[x];
  if (x % 2 == 0) {
    asm volatile("sust.p.2d.v4.b32.trap [%0, {%1, 0}], {%2, %3, %4, %5};" ::"l"(surface), "r"(x),
                 "r"(w.x), "r"(w.y), "r"(w.z), "r"(w.w));
  } else {
    asm volatile("sust.p.2d.b32.clamp [%0, {%1, 0}], {%2};" ::"l"(surface),
                 "r"(x == kCount - 1 ? 1 << 30 : x), "r"(w.x));
  }
}

__global__ void reduce_formatted(cudaSurfaceObject_t surface) {
  asm volatile(
      "sured.p.add.2d.b32.trap [%0, {0, 0}], %1; sured.p.min.2d.b32.trap [%0, {1, 0}], %1;"
      "sured.p.max.2d.b32.clamp [%0, {9, 0}], %1; sured.p.or.2d.b32.zero [%0, {-1, 0}], %1;" ::"l"(
          surface),
      "r"(int(threadIdx.x) - 5));
}

#define FETCH(form, operands)                                  \
  asm(form " {%0, %1, %2, %3}, " operands ";"                  \
      : "=r"(out->x), "=r"(out->y), "=r"(out->z), "=r"(out->w) \
      : "l"(texture), "f"(0.25f), "r"(threadIdx.x));           \
  ++out

__global__ void fetch_plane(cudaTextureObject_t texture, uint4* out) {
  out += 5 * threadIdx.x;
  FETCH("tex.2d.v4.u32.f32", "[%4, {1.5, 1.5}]");
  FETCH("tex.2d.v4.u32.f32", "[%4, {2.5, 1.5}], %5");
  FETCH("tld4.r.2d.v4.u32.f32", "[%4, {1.7, 1.7}], %5");
  FETCH("tld4.a.2d.v4.u32.f32", "[%4, {1.7, 1.7}]");
  FETCH("tex.2dms.v4.u32.s32", "[%4, {%6, 1, 2, 0}]");
}

__global__ void fetch_layer(cudaTextureObject_t texture, uint4* out) {
  out += threadIdx.x;
  FETCH("tex.a2dms.v4.u32.s32", "[%4, {%6, 1, 2, 1}]");
}

// Floats in and around [-1, 1] and at the edges of f16, integers, and any bits.
unsigned word(int i) {
  const unsigned bits = mix(i);
  const float number = (unit(i) * 2.2f - 1.1f) * (i / 8 % 5 == 3   ? 1e5f
                                                  : i / 8 % 5 == 4 ? 1e-4f
                                                                   : 1);
  unsigned of_number;
  memcpy(&of_number, &number, sizeof number);
  return i % 7 == 0 ? bits : i % 7 == 1 ? int(bits) >> (12 + i % 16) : of_number;
}

cudaSurfaceObject_t make_surface(cudaArray_t array) {
  const cudaResourceDesc resource = resource_of(array);
  cudaSurfaceObject_t surface;
  CHECK(cudaCreateSurfaceObject(&surface, &resource));
  return surface;
}

std::vector<unsigned> read_row(cudaArray_t array, size_t bytes) {
  std::vector<unsigned> words(bytes / sizeof(unsigned));
  CHECK(cudaMemcpy2DFromArray(words.data(), bytes, array, 0, 0, bytes, 1, cudaMemcpyDeviceToHost));
  return words;
}

void show_stores(const std::string& name, cudaChannelFormatDesc format) {
  cudaArray_t array;
  CHECK(cudaMallocArray(&array, &format, kCount, 1, cudaArraySurfaceLoadStore));
  const DeviceArray<unsigned> words(tabulate(4 * kCount, word));
  store_formatted<<<kCount / 128, 128>>>(make_surface(array),
                                         reinterpret_cast<const uint4*>(words.get()));
  const auto row = read_row(array, kCount * (format.x + format.y + format.z + format.w) / 8);
  show("sust.p " + name, row);
}

template <class T>
void show_reductions(const std::string& name) {
  const cudaArray_t array =
      make_array(std::vector<T>{10, 20, 32, 20}, {4, 1, 0}, cudaArraySurfaceLoadStore);
  reduce_formatted<<<1, 32>>>(make_surface(array));
  show("sured.p " + name, read_row(array, 16));
}

template <class T>
void show_fetches(const std::string& name, T (*texel)(int)) {
  const auto texels = tabulate(48, texel);
  DeviceArray<unsigned> out(4 * 12);
  auto* const fours = reinterpret_cast<uint4*>(out.get());
  fetch_plane<<<1, 2>>>(make_texture(resource_of(make_array(texels, {4, 4, 0})), sampling()),
                        fours);
  fetch_layer<<<1, 2>>>(
      make_texture(resource_of(make_array(texels, {4, 4, 3}, cudaArrayLayered)), sampling()),
      fours + 10);
  const std::pair<const char*, int> rows[] = {
      {"plain", 0},    {"depth", 1},    {"gather with depth", 2}, {"gather alpha", 3},
      {"sample 0", 4}, {"sample 1", 9}, {"layer, sample 0", 10},  {"layer, sample 1", 11}};
  for (const auto& [label, row] : rows) show(name + " " + label, out.row(row, 4));
}

int main() {
  show_stores("u8", cudaCreateChannelDesc<uchar4>());
  show_stores("s8", cudaCreateChannelDesc<char2>());
  show_stores("u16", cudaCreateChannelDesc<ushort2>());
  show_stores("s16", cudaCreateChannelDesc<short4>());
  show_stores("f16", cudaCreateChannelDescHalf4());
  show_stores("f32", cudaCreateChannelDesc<float2>());
  show_stores("unorm8", cudaCreateChannelDesc<cudaChannelFormatKindUnsignedNormalized8X4>());
  show_stores("unorm16", cudaCreateChannelDesc<cudaChannelFormatKindUnsignedNormalized16X4>());
  show_stores("snorm8", cudaCreateChannelDesc<cudaChannelFormatKindSignedNormalized8X4>());
  show_stores("snorm16", cudaCreateChannelDesc<cudaChannelFormatKindSignedNormalized16X4>());
  show_reductions<int>("s32");
  show_reductions<unsigned>("u32");
  show_fetches<float>("float", [](int i) { return i / 16.0f; });
  show_fetches<uchar2>("uchar2", [](int i) { return make_uchar2(i, 100 + i); });
  return finish();
}
