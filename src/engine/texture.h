// A texture or surface object as kernels see it.
#pragma once

#include <array>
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
  uint8_t dimensions = 0;  // without the layers and faces; 0 for linear memory
  bool normalized_coordinates = false;
  bool filters = false;
  bool filters_levels = false;
  bool is_srgb = false;
  bool is_seamless = false;
  bool is_layered = false;
  bool is_cubemap = false;
  bool is_surface = false;
  bool is_reference = false;
  bool is_over_memory = false;  // the program's, and no array

  bool is_volume() const { return !is_layered && !is_cubemap; }
  uint32_t layers() const { return is_layered ? levels[0].depth / (is_cubemap ? 6 : 1) : 1; }
};

}  // namespace softwarp::engine
