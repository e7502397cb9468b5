// A texture or surface object as kernels see it, and the sampler that reads it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace softwarp::engine {

// The normalised kinds are integers that read as floats in [0, 1] or [-1, 1].
enum class ChannelKind : uint8_t { Unsigned, Signed, Float, UnsignedNormalized, SignedNormalized };

struct TexelFormat {
  ChannelKind kind = ChannelKind::Float;
  uint8_t channel_size = 4;  // in bytes
  uint8_t channels = 1;

  uint32_t size() const { return uint32_t{channel_size} * channels; }
  bool is_integer() const { return kind == ChannelKind::Unsigned || kind == ChannelKind::Signed; }
};

// One mipmap level. No size is zero but the width of empty linear memory.
struct Image {
  uint64_t address = 0;
  uint64_t pitch = 0;
  uint32_t width = 1, height = 1, depth = 1;  // layers and faces count as depth

  uint64_t address_of(uint64_t byte, uint64_t y, uint64_t z) const {
    return address + (z * height + y) * pitch + byte;
  }
};

// In the order of CUaddress_mode.
enum class AddressMode : uint8_t { Wrap, Clamp, Mirror, Border };

struct Texture {
  std::vector<Image> levels;
  TexelFormat format;
  std::array<AddressMode, 3> address_modes{};
  std::array<float, 4> border{};
  float level_bias = 0, min_level = 0, max_level = 0;
  bool normalized_coordinates = false;
  bool filters = false;
  bool filters_levels = false;
  bool is_srgb = false;
  bool is_seamless = false;
  bool is_layered = false;
  bool is_cubemap = false;
  bool is_surface = false;

  bool is_volume() const { return !is_layered && !is_cubemap; }
  uint32_t layers() const { return is_layered ? levels[0].depth / (is_cubemap ? 6 : 1) : 1; }
};

// The bits of four floats, or of four integers.
using Texel = std::array<uint32_t, 4>;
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
  Texel border() const;

  const Texture& texture_;
  const uint32_t axes_;
  TexelSource& source_;
};

}  // namespace softwarp::engine
