// Mipmaps: explicit levels, gradients along an axis, bias and clamps, and layers.
#include "texture.h"

constexpr int kSamples = 256, kLevels = 5;
enum Form { kLevel, kGradient, kLayered, kVolume };

__global__ void sample(cudaTextureObject_t texture, Form form, float* out) {
  const int i = threadIdx.x;
  const float x = pick(i, 0, 8) / 8.0f, y = pick(i + 300, 0, 8) / 8.0f;
  const float level = pick(i + 600, -2, 10) * 0.5f, step = (1 << i % 6) / 32.0f;
  switch (form) {
    case kLevel:
      out[i] = tex2DLod<float>(texture, x, y, level);
      break;
    case kGradient:
      out[i] = tex2DGrad<float>(texture, x, y, {step, 0}, {0, step});
      break;
    case kLayered:
      out[i] = tex2DLayeredLod<float>(texture, x, y, i % 3, level);
      break;
    case kVolume:
      out[i] = tex3DLod<float>(texture, x, y, 0.5f, floorf(level));
      break;
  }
}

cudaResourceDesc make_mipmap(size_t depth, unsigned flags) {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource{cudaResourceTypeMipmappedArray};
  auto& mipmap = resource.res.mipmap.mipmap;
  CHECK(cudaMallocMipmappedArray(&mipmap, &format, {16, 16, depth}, kLevels, flags));
  for (int level = 0; level < kLevels; ++level) {
    auto texels = tabulate(1024, [&](int i) { return float(pick(i + level * 1024, 0, 30)); });
    cudaMemcpy3DParms copy{};
    CHECK(cudaGetMipmappedArrayLevel(&copy.dstArray, mipmap, level));
    CHECK(cudaArrayGetInfo(nullptr, &copy.extent, nullptr, copy.dstArray));
    if (copy.extent.depth == 0) copy.extent.depth = 1;
    copy.srcPtr = {texels.data(), copy.extent.width * 4, copy.extent.width, copy.extent.height};
    copy.kind = cudaMemcpyHostToDevice;
    CHECK(cudaMemcpy3D(&copy));
  }
  return resource;
}

int main() {
  const cudaResourceDesc flat = make_mipmap(0, 0), volume = make_mipmap(4, 0);
  const cudaResourceDesc layers = make_mipmap(3, cudaArrayLayered);
  DeviceArray<float> out(kSamples);
  cudaTextureDesc description;
  const auto report = [&](const std::string& label, cudaResourceDesc resource, Form form) {
    sample<<<1, kSamples>>>(make_texture(resource, description), form, out);
    show(label, out.read());
  };
  for (auto filter : {cudaFilterModePoint, cudaFilterModeLinear}) {
    const std::string name = filter == cudaFilterModePoint ? "point " : "linear ";
    description = sampling(filter, cudaAddressModeWrap, true);
    description.mipmapFilterMode = filter;
    description.maxMipmapLevelClamp = kLevels;
    report(name + "level", flat, kLevel);
    report(name + "gradient", flat, kGradient);
    report(name + "layered", layers, kLayered);
    report(name + "volume", volume, kVolume);
    description.mipmapLevelBias = 1;
    description.minMipmapLevelClamp = 1;
    description.maxMipmapLevelClamp = 3;
    report(name + "level, biased and clamped", flat, kLevel);
    report(name + "gradient, biased and clamped", flat, kGradient);
  }
  return finish();
}
