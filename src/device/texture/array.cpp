#include "device/texture/array.h"

#include <algorithm>
#include <array>
#include <bit>

#include "device/base/device.h"
#include "device/base/handles.h"
#include "device/memory/memory.h"
#include "device/stream/capture.h"
#include "device/stream/stream_context.h"

namespace softwarp::device {
namespace {

using engine::ChannelKind;

// The attributes that bound a width, a height and a depth; 0 where that size must be 0.
using Limits = std::array<int, 3>;
#define SOFTWARP_MAX(name) CU_DEVICE_ATTRIBUTE_MAXIMUM_##name

Limits texture_limits(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  const bool is_layered = (shape.Flags & CUDA_ARRAY3D_LAYERED) != 0;
  if ((shape.Flags & CUDA_ARRAY3D_CUBEMAP) != 0) {
    const int side = SOFTWARP_MAX(TEXTURECUBEMAP_WIDTH);
    return {side, side, SOFTWARP_MAX(TEXTURECUBEMAP_LAYERED_LAYERS)};
  }
  if (is_layered && shape.Height == 0) {
    return {SOFTWARP_MAX(TEXTURE1D_LAYERED_WIDTH), 0, SOFTWARP_MAX(TEXTURE1D_LAYERED_LAYERS)};
  }
  if (is_layered) {
    return {SOFTWARP_MAX(TEXTURE2D_LAYERED_WIDTH), SOFTWARP_MAX(TEXTURE2D_LAYERED_HEIGHT),
            SOFTWARP_MAX(TEXTURE2D_LAYERED_LAYERS)};
  }
  if (shape.Height == 0) return {SOFTWARP_MAX(TEXTURE1D_WIDTH), 0, 0};
  if (shape.Depth == 0) return {SOFTWARP_MAX(TEXTURE2D_WIDTH), SOFTWARP_MAX(TEXTURE2D_HEIGHT), 0};
  return {SOFTWARP_MAX(TEXTURE3D_WIDTH), SOFTWARP_MAX(TEXTURE3D_HEIGHT),
          SOFTWARP_MAX(TEXTURE3D_DEPTH)};
}

void check_shape(const Device& device, const CUDA_ARRAY3D_DESCRIPTOR& shape, bool is_mipmapped) {
  const auto has = [&](unsigned flag) { return (shape.Flags & flag) != 0; };
  const auto within = [&](const Limits& limits) {
    const size_t sizes[] = {shape.Width, shape.Height, shape.Depth};
    for (size_t axis = 0; axis < 3; ++axis) {
      const size_t most = limits[axis] == 0 ? 0 : device.attribute(limits[axis]);
      if (sizes[axis] > most || (sizes[axis] == 0) != (most == 0)) return false;
    }
    return true;
  };
  require(shape.Flags < 2 * CUDA_ARRAY3D_VIDEO_ENCODE_DECODE);
  if (has(CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) {
    unsupported("a sparse array, or one with deferred mapping");
  }
  const bool is_plain = !has(CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
  const bool is_surface = has(CUDA_ARRAY3D_SURFACE_LDST);
  require(within(texture_limits(shape)) || (is_plain && !is_surface &&
                                            within({SOFTWARP_MAX(TEXTURE3D_WIDTH_ALTERNATE),
                                                    SOFTWARP_MAX(TEXTURE3D_HEIGHT_ALTERNATE),
                                                    SOFTWARP_MAX(TEXTURE3D_DEPTH_ALTERNATE)})));
  if (has(CUDA_ARRAY3D_CUBEMAP)) {
    require(shape.Width == shape.Height && shape.Depth % 6 == 0);
    require(shape.Depth == 6 || has(CUDA_ARRAY3D_LAYERED));
  }
  if (has(CUDA_ARRAY3D_TEXTURE_GATHER)) {
    require(within({SOFTWARP_MAX(TEXTURE2D_GATHER_WIDTH), SOFTWARP_MAX(TEXTURE2D_GATHER_HEIGHT)}));
  }
  if (is_plain && shape.Height == 0) {
    require(!is_surface || within({SOFTWARP_MAX(SURFACE1D_WIDTH)}));
    require(!is_mipmapped || within({SOFTWARP_MAX(TEXTURE1D_MIPMAPPED_WIDTH)}));
  } else if (is_plain && shape.Depth == 0 && is_mipmapped) {
    require(within(
        {SOFTWARP_MAX(TEXTURE2D_MIPMAPPED_WIDTH), SOFTWARP_MAX(TEXTURE2D_MIPMAPPED_HEIGHT)}));
  }
}
#undef SOFTWARP_MAX

void release(const Array& array) {
  Handles<Array>::remove(&array);
  memory::release(array.image().address);
}

}  // namespace

engine::TexelFormat texel_format(CUarray_format format, unsigned channels) {
  require(channels == 1 || channels == 2 || channels == 4);
  const auto of = [&](ChannelKind kind, unsigned size) {
    return engine::TexelFormat{kind, static_cast<uint8_t>(size), static_cast<uint8_t>(channels)};
  };
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
      return of(ChannelKind::Unsigned, 1);
    case CU_AD_FORMAT_UNSIGNED_INT16:
      return of(ChannelKind::Unsigned, 2);
    case CU_AD_FORMAT_UNSIGNED_INT32:
      return of(ChannelKind::Unsigned, 4);
    case CU_AD_FORMAT_SIGNED_INT8:
      return of(ChannelKind::Signed, 1);
    case CU_AD_FORMAT_SIGNED_INT16:
      return of(ChannelKind::Signed, 2);
    case CU_AD_FORMAT_SIGNED_INT32:
      return of(ChannelKind::Signed, 4);
    case CU_AD_FORMAT_HALF:
      return of(ChannelKind::Float, 2);
    case CU_AD_FORMAT_FLOAT:
      return of(ChannelKind::Float, 4);
    default:
      break;
  }
  if (format >= CU_AD_FORMAT_UNORM_INT8X1 && format <= CU_AD_FORMAT_SNORM_INT16X4) {
    // They are numbered by sign, then by size, then by channels.
    const unsigned index = format - CU_AD_FORMAT_UNORM_INT8X1;
    require(channels == 1U << index % 3);
    return of(index < 6 ? ChannelKind::UnsignedNormalized : ChannelKind::SignedNormalized,
              1 + index / 3 % 2);
  }
  require(format == CU_AD_FORMAT_UNORM_INT_101010_2 ||
          (format >= CU_AD_FORMAT_BC1_UNORM && format <= CU_AD_FORMAT_YUV444_16bit_SemiPlanar));
  unsupported("a block-compressed, packed or video format of texels");
}

Array::Array(StreamContext& context, const CUDA_ARRAY3D_DESCRIPTOR& descriptor)
    : context_(context),
      descriptor_(descriptor),
      format_(texel_format(descriptor.Format, descriptor.NumChannels)) {
  image_.width = static_cast<uint32_t>(descriptor.Width);
  image_.height = std::max(static_cast<uint32_t>(descriptor.Height), 1U);
  image_.depth = std::max(static_cast<uint32_t>(descriptor.Depth), 1U);
  image_.pitch = uint64_t{image_.width} * format_.size();
  image_.address = memory::allocate({.size = image_.pitch * image_.height * image_.depth,
                                     .kind = MemoryKind::Internal,
                                     .device = context.device().ordinal(),
                                     .context = &context});
}

Array* create_array(StreamContext& context, const CUDA_ARRAY3D_DESCRIPTOR& descriptor) {
  check_unsafe_call();
  check_shape(context.device(), descriptor, false);
  Array* array = Handles<Array>::add(std::make_shared<Array>(context, descriptor));
  context.on_destroy(array, [array] { Handles<Array>::remove(array); });
  return array;
}

MipmappedArray* create_mipmapped_array(StreamContext& context, CUDA_ARRAY3D_DESCRIPTOR descriptor,
                                       unsigned levels) {
  check_unsafe_call();
  check_shape(context.device(), descriptor, true);
  const bool is_volume = (descriptor.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) == 0;
  const size_t longest =
      std::max({descriptor.Width, descriptor.Height, is_volume ? descriptor.Depth : 0});
  levels = std::clamp<unsigned>(levels, 1, std::bit_width(longest));

  const auto halve = [](size_t& size) { size = size > 1 ? size / 2 : size; };
  auto owned = std::make_shared<MipmappedArray>();
  try {
    while (owned->levels.size() < levels) {
      owned->levels.push_back(std::make_shared<Array>(context, descriptor));
      Handles<Array>::add(owned->levels.back())->is_mipmap_level = true;
      halve(descriptor.Width);
      halve(descriptor.Height);
      if (is_volume) halve(descriptor.Depth);
    }
  } catch (...) {
    for (const auto& level : owned->levels) release(*level);
    throw;
  }
  MipmappedArray* mipmap = Handles<MipmappedArray>::add(std::move(owned));
  context.on_destroy(mipmap, [mipmap] {
    for (const auto& level : mipmap->levels) Handles<Array>::remove(level.get());
    Handles<MipmappedArray>::remove(mipmap);
  });
  return mipmap;
}

void destroy_array(const void* handle) {
  const auto array = Handles<Array>::get(handle);
  require(!array->is_mipmap_level);
  check_unsafe_call();
  array->context().drain();
  array->context().forget(handle);
  release(*array);
}

void destroy_mipmapped_array(const void* handle) {
  StreamContext& context = Handles<MipmappedArray>::get(handle)->levels[0]->context();
  check_unsafe_call();
  context.drain();
  context.forget(handle);
  const auto mipmap = Handles<MipmappedArray>::remove(handle);
  require(mipmap != nullptr, CUDA_ERROR_INVALID_HANDLE);
  for (const auto& level : mipmap->levels) release(*level);
}

}  // namespace softwarp::device
