// Reads a texture at one point. It knows every case, and is the oracle of warp_sampler.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "engine/texture/texel.h"

namespace softwarp::engine {

using Vector3 = std::array<float, 3>;

struct TexturePoint {
  Vector3 at{};  // a direction, for a cubemap
  std::array<int32_t, 3> offset{};
  uint32_t layer = 0;
  float level = 0;
};

// Where the sampler finds bytes. It throws if there are none.
class TexelSource {
 public:
  virtual ~TexelSource() = default;
  virtual const std::byte* find(uint64_t address, uint32_t size) = 0;
};

class Sampler {
 public:
  Sampler(const Texture& texture, uint32_t axes, TexelSource& source)
      : texture_(texture), axes_(axes), source_(source) {}

  Texel sample(const TexturePoint& point) const;
  // One channel of the four texels that a filter would blend.
  Texel gather(const TexturePoint& point, uint32_t channel) const;
  // Without filter or address modes: outside the image is zero.
  Texel fetch(const std::array<int32_t, 3>& index, uint32_t layer, uint32_t level) const;
  // The mipmap level at which one step of `dx` or `dy` spans one texel.
  float level_for(const Vector3& at, const Vector3& dx, const Vector3& dy) const;

 private:
  using Index = std::array<int64_t, 3>;
  using Colour = std::array<double, 4>;
  // The first texel that a sample touches, and the weight of its successors in 256ths.
  struct Footprint {
    const Image* image;
    uint32_t slice = 0;
    uint32_t axes = 0;
    Index first{};
    std::array<uint32_t, 3> weight{};
  };

  Footprint locate(const TexturePoint& point, uint32_t level, bool filtered) const;
  Colour blend(const Footprint& footprint) const;
  Texel texel(const Footprint& footprint, uint32_t corner) const;
  Texel across_seam(const Footprint& footprint, int64_t x, int64_t y) const;
  Texel read(const Image& image, uint64_t x, uint64_t y, uint64_t z) const;

  const Texture& texture_;
  const uint32_t axes_;
  TexelSource& source_;
};

}  // namespace softwarp::engine
