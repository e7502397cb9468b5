#include "engine/texture/sampler.h"

#include <algorithm>
#include <cmath>

namespace softwarp::engine {
namespace {

constexpr uint32_t kFaces = 6;

// NaN counts as zero, and the limit keeps the sums that follow from overflowing.
int64_t floor_to_integer(double value) {
  constexpr double kLimit = 0x1p60;
  if (std::isnan(value)) return 0;
  return static_cast<int64_t>(std::floor(std::clamp(value, -kLimit, kLimit)));
}

double from_srgb(double value) {
  return value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
}

// A face's major axis, and the axes and signs of its own two coordinates.
struct Face {
  int major, s, t;
  float s_sign, t_sign;
};
constexpr Face kFaceAxes[kFaces] = {{0, 2, 1, -1, -1}, {0, 2, 1, 1, -1}, {1, 0, 2, 1, 1},
                                    {1, 0, 2, 1, -1},  {2, 0, 1, 1, -1}, {2, 0, 1, -1, -1}};

uint32_t face_of(const Vector3& direction) {
  const auto size = [&](int axis) { return std::fabs(direction[axis]); };
  const int major = size(2) >= size(0) && size(2) >= size(1) ? 2 : size(1) >= size(0) ? 1 : 0;
  return 2 * major + (direction[major] < 0 ? 1 : 0);
}

// Normalised coordinates on the plane of a face.
Vector3 project(const Vector3& direction, uint32_t face) {
  const Face& axes = kFaceAxes[face];
  const float scale = 0.5F / std::fabs(direction[axes.major]);
  return {axes.s_sign * direction[axes.s] * scale + 0.5F,
          axes.t_sign * direction[axes.t] * scale + 0.5F, 0};
}

std::array<uint32_t, 3> sizes_of(const Image& image) {
  return {image.width, image.height, image.depth};
}

}  // namespace

Texel Sampler::sample(const TexturePoint& point) const {
  const auto last = static_cast<float>(texture_.levels.size() - 1);
  float level = 0;
  if (last > 0) {
    level = std::fmax(point.level + texture_.level_bias, texture_.min_level);
    level = std::clamp(std::fmin(level, texture_.max_level), 0.0F, last);
  }
  int64_t fixed = floor_to_integer(level * kWeightOne);
  if (!texture_.filters_levels) fixed = (fixed + kWeightOne / 2) & -kWeightOne;
  const auto lower = static_cast<uint32_t>(fixed >> kWeightBits);
  const double share = static_cast<double>(fixed % kWeightOne) / kWeightOne;

  const Footprint footprint = locate(point, lower, texture_.filters);
  if (share == 0 && !texture_.filters) return texel(footprint, 0);
  Colour colour = blend(footprint);
  if (share != 0) {
    const Colour upper = blend(locate(point, lower + 1, texture_.filters));
    for (size_t c = 0; c < 4; ++c) colour[c] = colour[c] * (1 - share) + upper[c] * share;
  }
  return {bits_of(colour[0]), bits_of(colour[1]), bits_of(colour[2]), bits_of(colour[3])};
}

Texel Sampler::gather(const TexturePoint& point, uint32_t channel) const {
  const Footprint footprint = locate(point, 0, true);
  const auto corner = [&](uint32_t which) { return texel(footprint, which)[channel]; };
  return {corner(2), corner(3), corner(1), corner(0)};
}

Texel Sampler::fetch(const std::array<int32_t, 3>& index, uint32_t layer, uint32_t level) const {
  if (level >= texture_.levels.size()) return {};
  const Image& image = texture_.levels[level];
  const auto x = static_cast<uint32_t>(index[0]);
  const auto y = static_cast<uint32_t>(index[1]);
  const uint32_t z = texture_.is_layered ? std::min(layer, image.depth - 1) : index[2];
  if (x >= image.width || y >= image.height || z >= image.depth) return {};
  return read(image, x, y, z);
}

float Sampler::level_for(const Vector3& at, const Vector3& dx, const Vector3& dy) const {
  const auto sizes = sizes_of(texture_.levels[0]);
  const auto squared_length = [&](Vector3 step) {
    if (texture_.is_cubemap) {
      // The derivative of the projection, by the quotient rule.
      const Face& face = kFaceAxes[face_of(at)];
      const float major = at[face.major];
      const auto along = [&](int axis) {
        return 0.5F * (step[axis] * major - at[axis] * step[face.major]) / (major * major);
      };
      step = {along(face.s), along(face.t), 0};
    }
    float sum = 0;
    for (uint32_t axis = 0; axis < axes_; ++axis) {
      const float texels = step[axis] * static_cast<float>(sizes[axis]);
      sum += texels * texels;
    }
    return sum;
  };
  return 0.5F * std::log2(std::fmax(squared_length(dx), squared_length(dy)));
}

Sampler::Footprint Sampler::locate(const TexturePoint& point, uint32_t level, bool filtered) const {
  Footprint footprint{&texture_.levels[level]};
  Vector3 at = point.at;
  footprint.slice = std::min(point.layer, texture_.layers() - 1);
  footprint.axes = filtered_axes(texture_, axes_);
  if (texture_.is_cubemap) {
    const uint32_t face = face_of(at);
    at = project(at, face);
    footprint.slice = footprint.slice * kFaces + face;
  }
  const auto sizes = sizes_of(*footprint.image);
  const bool scales = texture_.normalized_coordinates || texture_.is_cubemap;
  for (uint32_t axis = 0; axis < footprint.axes; ++axis) {
    const double position = scales ? static_cast<double>(at[axis]) * sizes[axis] : at[axis];
    if (filtered) {
      const int64_t fixed = floor_to_integer((position - 0.5) * kWeightOne + 0.5);
      footprint.first[axis] = fixed >> kWeightBits;
      footprint.weight[axis] = static_cast<uint32_t>(fixed & (kWeightOne - 1));
    } else {
      footprint.first[axis] = floor_to_integer(position);
    }
    footprint.first[axis] += point.offset[axis];
  }
  return footprint;
}

Sampler::Colour Sampler::blend(const Footprint& footprint) const {
  Colour sum{};
  for (uint32_t corner = 0; corner < 1U << footprint.axes; ++corner) {
    double weight = 1;
    for (uint32_t axis = 0; axis < footprint.axes; ++axis) {
      const double share = static_cast<double>(footprint.weight[axis]) / kWeightOne;
      weight *= (corner >> axis & 1) != 0 ? share : 1 - share;
    }
    if (weight == 0) continue;
    const Texel value = texel(footprint, corner);
    for (size_t c = 0; c < 4; ++c) sum[c] += weight * float_of(value[c]);
  }
  return sum;
}

// Bit i of `corner` steps along axis i.
Texel Sampler::texel(const Footprint& footprint, uint32_t corner) const {
  const auto sizes = sizes_of(*footprint.image);
  Index index{0, 0, footprint.slice};
  for (uint32_t axis = 0; axis < footprint.axes; ++axis) {
    index[axis] = footprint.first[axis] + (corner >> axis & 1);
  }
  if (texture_.is_seamless) return across_seam(footprint, index[0], index[1]);
  for (uint32_t axis = 0; axis < footprint.axes; ++axis) {
    index[axis] = apply(texture_.address_modes[axis], index[axis], sizes[axis]);
    if (index[axis] < 0) return border_of(texture_);
  }
  return read(*footprint.image, index[0], index[1], index[2]);
}

Texel Sampler::across_seam(const Footprint& footprint, int64_t x, int64_t y) const {
  const Image& image = *footprint.image;
  const int64_t size = image.width;
  const int64_t inside_x = apply(AddressMode::Clamp, x, size);
  const int64_t inside_y = apply(AddressMode::Clamp, y, size);
  if (x == inside_x && y == inside_y) return read(image, x, y, footprint.slice);
  if (x != inside_x && y != inside_y) {
    // Three faces meet at a corner, and the missing fourth texel is their mean.
    Texel mean = read(image, inside_x, inside_y, footprint.slice);
    if (texture_.format.is_integer()) return mean;
    const Texel beside = across_seam(footprint, x, inside_y);
    const Texel above = across_seam(footprint, inside_x, y);
    for (size_t c = 0; c < 4; ++c) {
      mean[c] = bits_of((double{float_of(mean[c])} + float_of(beside[c]) + float_of(above[c])) / 3);
    }
    return mean;
  }
  // The direction of the texel's centre points at its stand-in on the next face.
  const uint32_t from = footprint.slice % kFaces;
  const Face& axes = kFaceAxes[from];
  Vector3 direction{};
  direction[axes.major] = static_cast<float>(from % 2 == 0 ? size : -size);
  direction[axes.s] = axes.s_sign * static_cast<float>(2 * x + 1 - size);
  direction[axes.t] = axes.t_sign * static_cast<float>(2 * y + 1 - size);
  const uint32_t to = face_of(direction);
  const Vector3 at = project(direction, to);
  const auto index = [&](float position) {
    return apply(AddressMode::Clamp, floor_to_integer(position * static_cast<double>(size)), size);
  };
  return read(image, index(at[0]), index(at[1]), footprint.slice - from + to);
}

Texel Sampler::read(const Image& image, uint64_t x, uint64_t y, uint64_t z) const {
  const TexelFormat& format = texture_.format;
  const std::byte* bytes = source_.find(image.address_of(x * format.size(), y, z), format.size());
  Texel value{};
  with_decoder(format, [&](auto decode) {
    for (size_t c = 0; c < format.channels; ++c) value[c] = decode(bytes + c * format.channel_size);
  });
  for (size_t c = 0; texture_.is_srgb && c < 3; ++c) {
    value[c] = bits_of(from_srgb(float_of(value[c])));
  }
  return value;
}

}  // namespace softwarp::engine
