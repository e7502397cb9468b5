// Texture and surface objects.
#include <texture_types.h>

#include <algorithm>
#include <cstring>

#include "api/objects/objects.h"
#include "api/texture/formats.h"
#include "device/texture/texture.h"

namespace softwarp::api {
namespace {

// The runtime's structures of CUDA 12 end before the fields that 13 reserves, so only the fields
// that both have are touched.
constexpr size_t kViewSize = offsetof(CUDA_RESOURCE_VIEW_DESC, reserved);

CUDA_RESOURCE_DESC to_driver(const cudaResourceDesc& resource) {
  CUDA_RESOURCE_DESC result{static_cast<CUresourcetype>(resource.resType)};
  if (resource.resType == cudaResourceTypeLinear) {
    const auto& row = resource.res.linear;
    const ArrayFormat format = api::to_driver(row.desc);
    result.res.linear = {address_of(row.devPtr), format.format, format.channels, row.sizeInBytes};
  } else if (resource.resType == cudaResourceTypePitch2D) {
    const auto& plane = resource.res.pitch2D;
    const ArrayFormat format = api::to_driver(plane.desc);
    result.res.pitch2D = {
        address_of(plane.devPtr), format.format, format.channels, plane.width, plane.height,
        plane.pitchInBytes};
  } else {
    result.res.array.hArray = handle_of<CUarray>(resource.res.array.array);
  }
  return result;
}

void write(cudaResourceDesc& result, const CUDA_RESOURCE_DESC& resource) {
  result.resType = static_cast<cudaResourceType>(resource.resType);
  if (resource.resType == CU_RESOURCE_TYPE_LINEAR) {
    const auto& row = resource.res.linear;
    result.res.linear = {pointer_to(row.devPtr),
                         to_runtime(ArrayFormat{row.format, row.numChannels}), row.sizeInBytes};
  } else if (resource.resType == CU_RESOURCE_TYPE_PITCH2D) {
    const auto& plane = resource.res.pitch2D;
    result.res.pitch2D = {pointer_to(plane.devPtr),
                          to_runtime(ArrayFormat{plane.format, plane.numChannels}), plane.width,
                          plane.height, plane.pitchInBytes};
  } else {
    result.res.array.array = handle_of<cudaArray_t>(resource.res.array.hArray);
  }
}

CUDA_TEXTURE_DESC to_driver(const cudaTextureDesc& sampling, const engine::TexelFormat& format) {
  const bool scales = sampling.readMode == cudaReadModeNormalizedFloat;
  if (scales) {
    require(format.kind != engine::ChannelKind::Float && format.channel_size < 4,
            cudaErrorInvalidNormSetting);
  } else if (format.is_integer()) {
    require(sampling.filterMode == cudaFilterModePoint, cudaErrorInvalidFilterSetting);
  }
  const auto flag = [](bool is_set, unsigned bit) { return is_set ? bit : 0; };
  CUDA_TEXTURE_DESC result{
      .filterMode = static_cast<CUfilter_mode>(sampling.filterMode),
      .flags =
          flag(!scales, CU_TRSF_READ_AS_INTEGER) |
          flag(sampling.normalizedCoords != 0, CU_TRSF_NORMALIZED_COORDINATES) |
          flag(sampling.sRGB != 0, CU_TRSF_SRGB) |
          flag(sampling.disableTrilinearOptimization != 0, CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION) |
          flag(sampling.seamlessCubemap != 0, CU_TRSF_SEAMLESS_CUBEMAP),
      .maxAnisotropy = sampling.maxAnisotropy,
      .mipmapFilterMode = static_cast<CUfilter_mode>(sampling.mipmapFilterMode),
      .mipmapLevelBias = sampling.mipmapLevelBias,
      .minMipmapLevelClamp = sampling.minMipmapLevelClamp,
      .maxMipmapLevelClamp = sampling.maxMipmapLevelClamp};
  std::memcpy(result.addressMode, sampling.addressMode, sizeof result.addressMode);
  std::ranges::copy(sampling.borderColor, result.borderColor);
  return result;
}

void write(cudaTextureDesc& result, const CUDA_TEXTURE_DESC& sampling) {
  const auto has = [&](unsigned flag) { return (sampling.flags & flag) != 0 ? 1 : 0; };
  result = {.filterMode = static_cast<cudaTextureFilterMode>(sampling.filterMode),
            .readMode = has(CU_TRSF_READ_AS_INTEGER) != 0 ? cudaReadModeElementType
                                                          : cudaReadModeNormalizedFloat,
            .sRGB = has(CU_TRSF_SRGB),
            .normalizedCoords = has(CU_TRSF_NORMALIZED_COORDINATES),
            .maxAnisotropy = sampling.maxAnisotropy,
            .mipmapFilterMode = static_cast<cudaTextureFilterMode>(sampling.mipmapFilterMode),
            .mipmapLevelBias = sampling.mipmapLevelBias,
            .minMipmapLevelClamp = sampling.minMipmapLevelClamp,
            .maxMipmapLevelClamp = sampling.maxMipmapLevelClamp,
            .disableTrilinearOptimization = has(CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
            .seamlessCubemap = has(CU_TRSF_SEAMLESS_CUBEMAP)};
  std::memcpy(result.addressMode, sampling.addressMode, sizeof result.addressMode);
  std::ranges::copy(sampling.borderColor, result.borderColor);
}

device::TextureDescription texture(CUtexObject handle) {
  return device::describe_texture(handle, false);
}

}  // namespace

SOFTWARP_DRIVER(cuTexObjectCreate, CUtexObject* object, const CUDA_RESOURCE_DESC* resource,
                const CUDA_TEXTURE_DESC* sampling, const CUDA_RESOURCE_VIEW_DESC* view) {
  CUtexObject& result = out(object);
  device::TextureDescription description{in(resource), in(sampling)};
  if (view != nullptr) description.view = *view;
  result = device::create_texture(context(), description);
}

SOFTWARP_RUNTIME(cudaCreateTextureObject, CUtexObject* object, const cudaResourceDesc* resource,
                 const cudaTextureDesc* sampling, const cudaResourceViewDesc* view) {
  CUtexObject& result = out(object);
  device::TextureDescription description{to_driver(in(resource))};
  if (view != nullptr) std::memcpy(&description.view, view, kViewSize);
  description.sampling = to_driver(in(sampling), device::format_of(description));
  result = device::create_texture(context(), description);
}

SOFTWARP_DRIVER(cuTexObjectDestroy, CUtexObject object) { device::destroy_texture(object, false); }
SOFTWARP_RUNTIME_ALIAS(cudaDestroyTextureObject, cuTexObjectDestroy);

SOFTWARP_DRIVER(cuTexObjectGetResourceDesc, CUDA_RESOURCE_DESC* resource, CUtexObject object) {
  out(resource) = texture(object).resource;
}
SOFTWARP_RUNTIME(cudaGetTextureObjectResourceDesc, cudaResourceDesc* resource, CUtexObject object) {
  write(out(resource), texture(object).resource);
}

SOFTWARP_DRIVER(cuTexObjectGetTextureDesc, CUDA_TEXTURE_DESC* sampling, CUtexObject object) {
  out(sampling) = texture(object).sampling;
}
SOFTWARP_RUNTIME(cudaGetTextureObjectTextureDesc, cudaTextureDesc* sampling, CUtexObject object) {
  write(out(sampling), texture(object).sampling);
}

SOFTWARP_DRIVER(cuTexObjectGetResourceViewDesc, CUDA_RESOURCE_VIEW_DESC* view, CUtexObject object) {
  const device::TextureDescription description = texture(object);
  std::memcpy(&out(view), &description.view, kViewSize);
}
SOFTWARP_RUNTIME_ALIAS(cudaGetTextureObjectResourceViewDesc, cuTexObjectGetResourceViewDesc);

SOFTWARP_DRIVER(cuSurfObjectCreate, CUsurfObject* object, const CUDA_RESOURCE_DESC* resource) {
  CUsurfObject& result = out(object);
  result = device::create_surface(context(), in(resource));
}
SOFTWARP_RUNTIME(cudaCreateSurfaceObject, CUsurfObject* object, const cudaResourceDesc* resource) {
  const CUDA_RESOURCE_DESC converted = to_driver(in(resource));
  do_cuSurfObjectCreate(object, &converted);
}

SOFTWARP_DRIVER(cuSurfObjectDestroy, CUsurfObject object) { device::destroy_texture(object, true); }
SOFTWARP_RUNTIME_ALIAS(cudaDestroySurfaceObject, cuSurfObjectDestroy);

SOFTWARP_DRIVER(cuSurfObjectGetResourceDesc, CUDA_RESOURCE_DESC* resource, CUsurfObject object) {
  out(resource) = device::describe_texture(object, true).resource;
}
SOFTWARP_RUNTIME(cudaGetSurfaceObjectResourceDesc, cudaResourceDesc* resource,
                 CUsurfObject object) {
  write(out(resource), device::describe_texture(object, true).resource);
}

}  // namespace softwarp::api
