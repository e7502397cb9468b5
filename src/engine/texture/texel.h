// What both samplers know of formats, borders and address modes.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "engine/texture.h"

namespace softwarp::engine {

// The bits of four floats, or of four integers.
using Texel = std::array<uint32_t, 4>;

// Filter weights are fixed-point numbers with 8 fractional bits.
inline constexpr int kWeightBits = 8;
inline constexpr int64_t kWeightOne = 1 << kWeightBits;

inline uint32_t bits_of(double value) { return std::bit_cast<uint32_t>(static_cast<float>(value)); }
inline float float_of(uint32_t bits) { return std::bit_cast<float>(bits); }

// Without layers, one axis is a row of two: the GPU filters it in y as well.
inline uint32_t filtered_axes(const Texture& texture, uint32_t axes) {
  return texture.is_volume() ? std::max(axes, 2U) : std::min(axes, 2U);
}

// The texel that an index stands for, or -1 for the border.
inline int64_t apply(AddressMode mode, int64_t index, int64_t size) {
  if (index >= 0 && index < size) return index;
  if (mode == AddressMode::Border || size == 0) return -1;
  if (mode == AddressMode::Clamp) return index < 0 ? 0 : size - 1;
  const int64_t period = mode == AddressMode::Wrap ? size : 2 * size;
  const int64_t folded = (index % period + period) % period;
  return folded < size ? folded : period - 1 - folded;
}

inline Texel border_of(const Texture& texture) {
  auto value = std::bit_cast<Texel>(texture.border);
  const ChannelKind kind = texture.format.kind;
  if (kind == ChannelKind::UnsignedNormalized || kind == ChannelKind::SignedNormalized) {
    const float least = kind == ChannelKind::SignedNormalized ? -1 : 0;
    for (uint32_t& channel : value) channel = bits_of(std::clamp(float_of(channel), least, 1.0F));
  }
  return value;
}

// From one stored channel to the bits that a kernel gets.
template <class Stored, bool gives_float>
struct Decoder {
  uint32_t operator()(const std::byte* bytes) const {
    Stored stored;
    std::memcpy(&stored, bytes, sizeof stored);
    if constexpr (!gives_float) {
      return static_cast<uint32_t>(int64_t{stored});
    } else if constexpr (std::is_integral_v<Stored>) {
      constexpr float kLargest = std::numeric_limits<Stored>::max();
      return std::bit_cast<uint32_t>(std::max(-1.0F, static_cast<float>(stored) / kLargest));
    } else {
      return std::bit_cast<uint32_t>(static_cast<float>(stored));
    }
  }
};

template <class Visit>
void with_decoder(const TexelFormat& format, Visit visit) {
  if (format.channel_size == 4) return visit(Decoder<uint32_t, false>());
  const auto either = [&](auto byte, auto word) {
    format.channel_size == 1 ? visit(byte) : visit(word);
  };
  switch (format.kind) {
    case ChannelKind::Unsigned:
      return either(Decoder<uint8_t, false>(), Decoder<uint16_t, false>());
    case ChannelKind::Signed:
      return either(Decoder<int8_t, false>(), Decoder<int16_t, false>());
    case ChannelKind::Float:
      return visit(Decoder<_Float16, true>());
    case ChannelKind::UnsignedNormalized:
      return either(Decoder<uint8_t, true>(), Decoder<uint16_t, true>());
    case ChannelKind::SignedNormalized:
      return either(Decoder<int8_t, true>(), Decoder<int16_t, true>());
  }
}

}  // namespace softwarp::engine
