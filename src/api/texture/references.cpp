// Texture and surface references: variables of a module, which the program binds to memory.
#include <algorithm>

#include "api/objects/objects.h"
#include "device/texture/array.h"
#include "device/texture/texture.h"

namespace softwarp::api {
namespace {

using device::Reference;

std::shared_ptr<Reference> reference(const void* handle, bool is_surface = false) {
  context();
  auto found = Handles<Reference>::get(handle);
  require(found->is_surface == is_surface, CUDA_ERROR_INVALID_HANDLE);
  return found;
}

// A change that fails leaves the reference as it was.
template <class Change>
void change(const void* handle, Change apply, bool is_surface = false) {
  const auto target = reference(handle, is_surface);
  Reference changed = *target;
  apply(changed);
  device::update_reference(*target, changed);
}

template <class Handle>
void find(Handle* result, CUmodule module, const char* name, bool is_surface) {
  require(result != nullptr && name != nullptr);
  const auto found = Handles<device::Module>::get(module)->find_reference(name, is_surface);
  require(found != nullptr, CUDA_ERROR_NOT_FOUND);
  *result = handle_of<Handle>(found.get());
}

void bind_array(Reference& changed, const CUDA_RESOURCE_DESC& resource,
                const device::Array& array) {
  changed.is_bound = true;
  changed.resource = resource;
  changed.format = array.descriptor().Format;
  changed.channels = array.descriptor().NumChannels;
}

CUDA_RESOURCE_DESC bound_resource(const Reference& from,
                                  std::initializer_list<CUresourcetype> types) {
  require(from.is_bound && std::ranges::count(types, from.resource.resType) != 0);
  return from.resource;
}

}  // namespace

SOFTWARP_DRIVER(cuModuleGetTexRef, CUtexref* result, CUmodule module, const char* name) {
  find(result, module, name, false);
}

SOFTWARP_DRIVER(cuModuleGetSurfRef, CUsurfref* result, CUmodule module, const char* name) {
  find(result, module, name, true);
}

SOFTWARP_DRIVER(cuTexRefCreate, CUtexref* result) {
  context();
  require(result != nullptr);
  *result = handle_of<CUtexref>(Handles<Reference>::add(std::make_shared<Reference>()));
}

SOFTWARP_DRIVER(cuTexRefDestroy, CUtexref handle) {
  require(reference(handle)->module == nullptr);
  Handles<Reference>::remove(handle);
}

// A kernel finds its references without being told.
SOFTWARP_DRIVER(cuParamSetTexRef, CUfunction kernel, int unit, CUtexref handle) {
  function(kernel, context());
  reference(handle);
  require(unit == CU_PARAM_TR_DEFAULT);
}

SOFTWARP_DRIVER(cuTexRefSetArray, CUtexref handle, CUarray array, unsigned flags) {
  change(handle, [&](Reference& changed) {
    require(flags <= CU_TRSA_OVERRIDE_FORMAT);
    bind_array(changed, {CU_RESOURCE_TYPE_ARRAY, {.array = {array}}},
               *Handles<device::Array>::get(array));
  });
}

SOFTWARP_DRIVER(cuTexRefSetMipmappedArray, CUtexref handle, CUmipmappedArray array,
                unsigned flags) {
  change(handle, [&](Reference& changed) {
    require(flags <= CU_TRSA_OVERRIDE_FORMAT);
    bind_array(changed, {CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, {.mipmap = {array}}},
               *Handles<device::MipmappedArray>::get(array)->levels[0]);
  });
}

// A texture starts at an aligned address, so kernels must add `offset` to their indices.
SOFTWARP_DRIVER(cuTexRefSetAddress_v2, size_t* offset, CUtexref handle, CUdeviceptr address,
                size_t size) {
  const size_t before = address % current_device().attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT);
  change(handle, [&](Reference& changed) {
    require(offset != nullptr || before == 0);
    changed.is_bound = true;
    changed.resource = {CU_RESOURCE_TYPE_LINEAR,
                        {.linear = {.devPtr = address - before, .sizeInBytes = before + size}}};
  });
  optional_out(offset, before);
}

SOFTWARP_DRIVER(cuTexRefSetAddress2D_v3, CUtexref handle, const CUDA_ARRAY_DESCRIPTOR* descriptor,
                CUdeviceptr address, size_t pitch) {
  const CUDA_ARRAY_DESCRIPTOR& plane = in(descriptor);
  change(handle, [&](Reference& changed) {
    changed.is_bound = true;
    changed.format = plane.Format;
    changed.channels = plane.NumChannels;
    changed.resource = {CU_RESOURCE_TYPE_PITCH2D,
                        {.pitch2D = {.devPtr = address,
                                     .width = plane.Width,
                                     .height = plane.Height,
                                     .pitchInBytes = pitch}}};
  });
}
SOFTWARP_DRIVER_ALIAS(cuTexRefSetAddress2D_v2, cuTexRefSetAddress2D_v3);

SOFTWARP_DRIVER(cuTexRefSetFormat, CUtexref handle, CUarray_format format, int channels) {
  change(handle, [&](Reference& changed) {
    device::texel_format(format, channels);
    changed.format = format;
    changed.channels = channels;
  });
}

SOFTWARP_DRIVER(cuTexRefSetAddressMode, CUtexref handle, int axis, CUaddress_mode mode) {
  require(static_cast<unsigned>(axis) < 3);
  if (static_cast<unsigned>(mode) > CU_TR_ADDRESS_MODE_BORDER) mode = CU_TR_ADDRESS_MODE_CLAMP;
  change(handle, [&](Reference& changed) { changed.sampling.addressMode[axis] = mode; });
}

SOFTWARP_DRIVER(cuTexRefSetFilterMode, CUtexref handle, CUfilter_mode mode) {
  change(handle, [&](Reference& changed) { changed.sampling.filterMode = mode; });
}

SOFTWARP_DRIVER(cuTexRefSetMipmapFilterMode, CUtexref handle, CUfilter_mode mode) {
  change(handle, [&](Reference& changed) { changed.sampling.mipmapFilterMode = mode; });
}

SOFTWARP_DRIVER(cuTexRefSetMipmapLevelBias, CUtexref handle, float bias) {
  change(handle, [&](Reference& changed) { changed.sampling.mipmapLevelBias = bias; });
}

SOFTWARP_DRIVER(cuTexRefSetMipmapLevelClamp, CUtexref handle, float least, float most) {
  change(handle, [&](Reference& changed) {
    changed.sampling.minMipmapLevelClamp = least;
    changed.sampling.maxMipmapLevelClamp = most;
  });
}

SOFTWARP_DRIVER(cuTexRefSetMaxAnisotropy, CUtexref handle, unsigned most) {
  change(handle, [&](Reference& changed) { changed.sampling.maxAnisotropy = most; });
}

SOFTWARP_DRIVER(cuTexRefSetBorderColor, CUtexref handle, float* colour) {
  require(colour != nullptr);
  change(handle, [&](Reference& changed) { std::copy_n(colour, 4, changed.sampling.borderColor); });
}

SOFTWARP_DRIVER(cuTexRefSetFlags, CUtexref handle, unsigned flags) {
  constexpr unsigned kKnown = CU_TRSF_READ_AS_INTEGER | CU_TRSF_NORMALIZED_COORDINATES |
                              CU_TRSF_SRGB | CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION |
                              CU_TRSF_SEAMLESS_CUBEMAP;
  require((flags & ~kKnown) == 0);
  change(handle, [&](Reference& changed) { changed.sampling.flags = flags; });
}

SOFTWARP_DRIVER(cuTexRefGetAddress_v2, CUdeviceptr* address, CUtexref handle) {
  out(address) =
      bound_resource(*reference(handle), {CU_RESOURCE_TYPE_LINEAR, CU_RESOURCE_TYPE_PITCH2D})
          .res.linear.devPtr;
}

SOFTWARP_DRIVER(cuTexRefGetArray, CUarray* array, CUtexref handle) {
  out(array) = bound_resource(*reference(handle), {CU_RESOURCE_TYPE_ARRAY}).res.array.hArray;
}

SOFTWARP_DRIVER(cuTexRefGetMipmappedArray, CUmipmappedArray* array, CUtexref handle) {
  out(array) = bound_resource(*reference(handle), {CU_RESOURCE_TYPE_MIPMAPPED_ARRAY})
                   .res.mipmap.hMipmappedArray;
}

SOFTWARP_DRIVER(cuTexRefGetFormat, CUarray_format* format, int* channels, CUtexref handle) {
  const auto found = reference(handle);
  optional_out(format, found->format);
  optional_out(channels, static_cast<int>(found->channels));
}

SOFTWARP_DRIVER(cuTexRefGetAddressMode, CUaddress_mode* mode, CUtexref handle, int axis) {
  require(static_cast<unsigned>(axis) < 3);
  out(mode) = reference(handle)->sampling.addressMode[axis];
}

SOFTWARP_DRIVER(cuTexRefGetFilterMode, CUfilter_mode* mode, CUtexref handle) {
  out(mode) = reference(handle)->sampling.filterMode;
}

SOFTWARP_DRIVER(cuTexRefGetMipmapFilterMode, CUfilter_mode* mode, CUtexref handle) {
  out(mode) = reference(handle)->sampling.mipmapFilterMode;
}

SOFTWARP_DRIVER(cuTexRefGetMipmapLevelBias, float* bias, CUtexref handle) {
  out(bias) = reference(handle)->sampling.mipmapLevelBias;
}

SOFTWARP_DRIVER(cuTexRefGetMipmapLevelClamp, float* least, float* most, CUtexref handle) {
  const auto found = reference(handle);
  out(least) = found->sampling.minMipmapLevelClamp;
  out(most) = found->sampling.maxMipmapLevelClamp;
}

SOFTWARP_DRIVER(cuTexRefGetMaxAnisotropy, int* most, CUtexref handle) {
  out(most) = static_cast<int>(reference(handle)->sampling.maxAnisotropy);
}

SOFTWARP_DRIVER(cuTexRefGetBorderColor, float* colour, CUtexref handle) {
  require(colour != nullptr);
  std::ranges::copy(reference(handle)->sampling.borderColor, colour);
}

SOFTWARP_DRIVER(cuTexRefGetFlags, unsigned* flags, CUtexref handle) {
  out(flags) = reference(handle)->sampling.flags;
}

SOFTWARP_DRIVER(cuSurfRefSetArray, CUsurfref handle, CUarray array, unsigned flags) {
  const auto bind = [&](Reference& changed) {
    const auto found = Handles<device::Array>::get(array);
    require(flags == 0 && (found->descriptor().Flags & CUDA_ARRAY3D_SURFACE_LDST) != 0);
    bind_array(changed, {CU_RESOURCE_TYPE_ARRAY, {.array = {array}}}, *found);
  };
  change(handle, bind, true);
}

SOFTWARP_DRIVER(cuSurfRefGetArray, CUarray* array, CUsurfref handle) {
  out(array) = bound_resource(*reference(handle, true), {CU_RESOURCE_TYPE_ARRAY}).res.array.hArray;
}

}  // namespace softwarp::api
