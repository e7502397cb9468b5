// Cubemaps: the choice of face, layers, filtering at the seams, and cubemap surfaces.
#include "texture.h"

constexpr int kSide = 8, kFace = kSide * kSide, kSamples = 256;

// One coordinate is 1 or -1 and the others are multiples of 1/16, so that results are exact.
__device__ float3 direction(int i) {
  const float major = i & 1 ? -1 : 1;
  const float a = pick(2 * i, -15, 15) / 16.0f, b = pick(2 * i + 1, -15, 15) / 16.0f;
  const int axis = i / 2 % 3;
  return axis == 0 ? float3{major, a, b} : axis == 1 ? float3{a, major, b} : float3{a, b, major};
}

__global__ void sample(cudaTextureObject_t texture, bool layered, float* out) {
  const int i = threadIdx.x;
  const float3 d = direction(i);
  out[i] = layered ? texCubemapLayered<float>(texture, d.x, d.y, d.z, i % 2)
                   : texCubemap<float>(texture, 4 * d.x, 4 * d.y, 4 * d.z);
}

__global__ void swap_faces(cudaSurfaceObject_t from, cudaSurfaceObject_t to) {
  const int x = threadIdx.x * sizeof(float), y = threadIdx.y, face = blockIdx.x;
  surfCubemapLayeredwrite(surfCubemapread<float>(from, x, y, face), to, x, y, 11 - face);
}

int main() {
  const auto texels = tabulate(12 * kFace, [](int i) { return float(pick(i, 1, 60) * 3); });
  constexpr unsigned kFlags = cudaArrayCubemap | cudaArraySurfaceLoadStore;
  const cudaArray_t cube = make_array(texels, {kSide, kSide, 6}, kFlags);
  const cudaArray_t cubes = make_array(texels, {kSide, kSide, 12}, kFlags | cudaArrayLayered);
  DeviceArray<float> out(kSamples);
  const auto report = [&](const std::string& label, bool layered, cudaTextureDesc description) {
    const auto texture = make_texture(resource_of(layered ? cubes : cube), description);
    sample<<<1, kSamples>>>(texture, layered, out);
    show(label + (layered ? " layered" : ""), out.read());
  };
  for (bool layered : {false, true}) {
    report("point", layered, sampling(cudaFilterModePoint, cudaAddressModeClamp, true));
    report("linear clamp", layered, sampling(cudaFilterModeLinear, cudaAddressModeClamp, true));
    report("linear wrap", layered, sampling(cudaFilterModeLinear, cudaAddressModeWrap, true));
    cudaTextureDesc seamless = sampling(cudaFilterModeLinear, cudaAddressModeClamp, true);
    seamless.seamlessCubemap = 1;
    report("seamless", layered, seamless);
  }

  cudaSurfaceObject_t from, to;
  const cudaResourceDesc source = resource_of(cube), target = resource_of(cubes);
  CHECK(cudaCreateSurfaceObject(&from, &source));
  CHECK(cudaCreateSurfaceObject(&to, &target));
  swap_faces<<<6, dim3(kSide, kSide)>>>(from, to);
  report("written", true, sampling(cudaFilterModePoint, cudaAddressModeClamp, true));
  return finish();
}
