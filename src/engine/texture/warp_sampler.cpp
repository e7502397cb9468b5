#include "engine/texture/warp_sampler.h"

#include <cmath>

#include "engine/texture/texel.h"

namespace softwarp::engine {
namespace {

constexpr uint32_t kLanes = ir::kWarpSize;
constexpr int32_t kOutside = -1;

template <class T>
using PerLane = std::array<T, kLanes>;

// Where the lanes' samples lie along one axis.
struct Axis {
  PerLane<int32_t> offsets[2];  // in bytes, or kOutside: of the first texel, and of the next
  PerLane<int32_t> weights;     // of the next, in 256ths
};

class WarpSampler {
 public:
  WarpSampler(const Texture& texture, const std::byte* bytes, const WarpPoints& points)
      : texture_(texture),
        image_(texture.levels[0]),
        bytes_(bytes),
        points_(points),
        filters_(texture.filters && !points.are_integers),
        count_(points.are_integers ? (texture.is_layered ? 2 : 3)
                                   : filtered_axes(texture, points.axes)) {}

  bool locate() {
    const uint32_t sizes[] = {image_.width, image_.height, image_.depth};
    const uint64_t steps[] = {texture_.format.size(), image_.pitch, image_.pitch * image_.height};
    const PerLane<uint32_t> layers = active(texture_.is_layered ? points_.layers : nullptr);
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      slices_[lane] = static_cast<int32_t>(std::min(layers[lane], image_.depth - 1) * steps[2]);
    }
    for (uint32_t index = 0; index < count_; ++index) {
      Axis& axis = axes_[index];
      const auto size = static_cast<int32_t>(sizes[index]);
      auto first = std::bit_cast<PerLane<int32_t>>(active(points_.coordinates[index]));
      if (!points_.are_integers && !to_texels(first, axis.weights, size)) return false;
      const AddressMode mode =
          points_.are_integers ? AddressMode::Border : texture_.address_modes[index];
      // Samples at the texels' centres need no neighbours.
      const bool blends = filters_ && std::ranges::count(axis.weights, 0) != kLanes;
      blended_axes_ |= (blends ? 1U : 0U) << index;
      for (int32_t next = 0; next <= (blends ? 1 : 0); ++next) {
        to_offsets(axis.offsets[next], first, next, mode, size, static_cast<int32_t>(steps[index]));
      }
    }
    return true;
  }

  void read(const std::array<uint32_t*, 4>& channels) const {
    // Without a border, the channels that the format lacks are zero at every corner.
    const uint32_t varying = reaches_outside_ ? 4 : texture_.format.channels;
    for (uint32_t c = varying; c < 4; ++c) std::fill_n(channels[c], kLanes, 0);
    if (!filters_) {
      const PerLane<int32_t> offsets = offsets_of(0);
      for (uint32_t c = 0; c < varying; ++c) std::ranges::copy(load(offsets, c), channels[c]);
      return;
    }
    PerLane<double> sums[4];
    for (uint32_t c = 0; c < varying; ++c) sums[c].fill(0);
    for (uint32_t corner = 0; corner < 1U << count_; ++corner) {
      if ((corner & ~blended_axes_) != 0) continue;
      const PerLane<int32_t> offsets = offsets_of(corner);
      const PerLane<float> weights = weights_of(corner);
      for (uint32_t c = 0; c < varying; ++c) {
        const PerLane<uint32_t> values = load(offsets, c);
        for (uint32_t lane = 0; lane < kLanes; ++lane) {
          const float value = float_of(weights[lane] != 0 ? values[lane] : 0);
          sums[c][lane] += double{weights[lane]} * value;
        }
      }
    }
    for (uint32_t c = 0; c < varying; ++c) std::ranges::transform(sums[c], channels[c], bits_of);
  }

 private:
  // Zeros in the other lanes, and in all of them without a source.
  PerLane<uint32_t> active(const uint32_t* source) const {
    PerLane<uint32_t> values{};
    if (source == nullptr) return values;
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      values[lane] = source[lane] & (0U - (points_.mask >> lane & 1));
    }
    return values;
  }

  // From the bits of coordinates to indices. False if one does not fit 32 bits in fixed point.
  bool to_texels(PerLane<int32_t>& values, PerLane<int32_t>& weights, int32_t size) const {
    constexpr double kFarthest = 0x1p22;
    const double scale = texture_.normalized_coordinates ? size : 1;
    const auto position = [&](uint32_t lane) { return std::bit_cast<float>(values[lane]) * scale; };
    uint32_t near = 0;
    for (uint32_t lane = 0; lane < kLanes; ++lane)
      near += std::fabs(position(lane)) < kFarthest ? 1 : 0;
    if (near != kLanes) return false;
    if (!filters_) {
      for (uint32_t lane = 0; lane < kLanes; ++lane) {
        values[lane] = static_cast<int32_t>(std::floor(position(lane)));
      }
      return true;
    }
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      const auto fixed =
          static_cast<int32_t>(std::floor((position(lane) - 0.5) * kWeightOne + 0.5));
      values[lane] = fixed >> kWeightBits;
      weights[lane] = fixed & (kWeightOne - 1);
    }
    return true;
  }

  void to_offsets(PerLane<int32_t>& offsets, const PerLane<int32_t>& first, int32_t next,
                  AddressMode mode, int32_t size, int32_t step) {
    uint32_t inside = 0;
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      const int32_t index = first[lane] + next;
      const int32_t clamped = std::min(std::max(index, 0), size - 1);
      inside += index == clamped ? 1 : 0;
      offsets[lane] = clamped * step;
    }
    if (inside == kLanes || mode == AddressMode::Clamp) return;
    reaches_outside_ = reaches_outside_ || mode == AddressMode::Border;
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      const auto index = static_cast<int32_t>(apply(mode, first[lane] + next, size));
      offsets[lane] = index < 0 ? kOutside : index * step;
    }
  }

  // Bit i of `corner` steps along axis i.
  PerLane<int32_t> offsets_of(uint32_t corner) const {
    PerLane<int32_t> offsets = slices_;
    for (uint32_t index = 0; index < count_; ++index) {
      const PerLane<int32_t>& along = axes_[index].offsets[corner >> index & 1];
      for (uint32_t lane = 0; lane < kLanes; ++lane) {
        offsets[lane] = (offsets[lane] | along[lane]) < 0 ? kOutside : offsets[lane] + along[lane];
      }
    }
    return offsets;
  }

  // Exact: three weights have 24 bits together.
  PerLane<float> weights_of(uint32_t corner) const {
    PerLane<float> weights;
    weights.fill(1);
    for (uint32_t index = 0; index < count_; ++index) {
      if ((blended_axes_ >> index & 1) == 0) continue;
      const bool is_next = (corner >> index & 1) != 0;
      for (uint32_t lane = 0; lane < kLanes; ++lane) {
        const float share = static_cast<float>(axes_[index].weights[lane]) / kWeightOne;
        weights[lane] *= is_next ? share : 1 - share;
      }
    }
    return weights;
  }

  PerLane<uint32_t> load(const PerLane<int32_t>& offsets, size_t channel) const {
    const TexelFormat& format = texture_.format;
    PerLane<uint32_t> values;
    if (channel < format.channels) {
      const std::byte* start = bytes_ + channel * format.channel_size;
      with_decoder(format, [&](auto decode) {
        for (uint32_t lane = 0; lane < kLanes; ++lane) {
          values[lane] = decode(start + std::max(offsets[lane], 0));
        }
      });
    } else {
      values.fill(0);
    }
    if (!reaches_outside_) return values;
    const uint32_t outside = points_.are_integers ? 0 : border_of(texture_)[channel];
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      values[lane] = offsets[lane] < 0 ? outside : values[lane];
    }
    return values;
  }

  const Texture& texture_;
  const Image& image_;
  const std::byte* const bytes_;
  const WarpPoints& points_;
  const bool filters_;
  const uint32_t count_;       // of the axes that are addressed
  uint32_t blended_axes_ = 0;  // a bit each
  bool reaches_outside_ = false;
  PerLane<int32_t> slices_;
  Axis axes_[3];
};

}  // namespace

bool sample_warp(const Texture& texture, const Span& memory, const WarpPoints& points,
                 const std::array<uint32_t*, 4>& channels) {
  if (texture.levels.size() > 1 || texture.is_cubemap || texture.is_srgb) return false;
  const Image& image = texture.levels[0];
  const uint64_t row = uint64_t{image.width} * texture.format.size();
  const uint64_t end = image.address_of(row, image.height - 1, image.depth - 1);
  if (row == 0 || end - image.address > INT32_MAX || image.address < memory.begin ||
      end > memory.begin + memory.size) {
    return false;
  }
  WarpSampler sampler(texture, memory.host + (image.address - memory.begin), points);
  if (!sampler.locate()) return false;
  sampler.read(channels);
  return true;
}

}  // namespace softwarp::engine
