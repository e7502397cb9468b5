// Arrays and mipmapped arrays. The runtime's handles and flags are the driver's.
#include "api/objects/objects.h"
#include "api/texture/formats.h"
#include "device/texture/array.h"

namespace softwarp::api {
namespace {

using device::Array;
using device::MipmappedArray;

CUDA_ARRAY3D_DESCRIPTOR describe(const cudaChannelFormatDesc* texels, cudaExtent extent,
                                 unsigned flags) {
  const ArrayFormat format = to_driver(in(texels));
  return {extent.width, extent.height, extent.depth, format.format, format.channels, flags};
}

CUDA_ARRAY3D_DESCRIPTOR descriptor_of(CUarray array) {
  return Handles<Array>::get(array)->descriptor();
}

}  // namespace

SOFTWARP_DRIVER(cuArray3DCreate_v2, CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* descriptor) {
  CUarray& result = out(array);
  result = handle_of<CUarray>(device::create_array(context(), in(descriptor)));
}

SOFTWARP_DRIVER(cuArrayCreate_v2, CUarray* array, const CUDA_ARRAY_DESCRIPTOR* descriptor) {
  const auto [width, height, format, channels] = in(descriptor);
  const CUDA_ARRAY3D_DESCRIPTOR full{width, height, 0, format, channels, 0};
  do_cuArray3DCreate_v2(array, &full);
}

SOFTWARP_RUNTIME(cudaMalloc3DArray, CUarray* array, const cudaChannelFormatDesc* format,
                 cudaExtent extent, unsigned flags) {
  const CUDA_ARRAY3D_DESCRIPTOR descriptor = describe(format, extent, flags);
  do_cuArray3DCreate_v2(array, &descriptor);
}

SOFTWARP_RUNTIME(cudaMallocArray, CUarray* array, const cudaChannelFormatDesc* format, size_t width,
                 size_t height, unsigned flags) {
  do_cudaMalloc3DArray(array, format, {width, height, 0}, flags);
}

SOFTWARP_DRIVER(cuArrayDestroy, CUarray array) { device::destroy_array(array); }
SOFTWARP_RUNTIME(cudaFreeArray, CUarray array) {
  context();
  if (array != nullptr) device::destroy_array(array);
}

SOFTWARP_DRIVER(cuArray3DGetDescriptor_v2, CUDA_ARRAY3D_DESCRIPTOR* descriptor, CUarray array) {
  out(descriptor) = descriptor_of(array);
}

SOFTWARP_DRIVER(cuArrayGetDescriptor_v2, CUDA_ARRAY_DESCRIPTOR* descriptor, CUarray array) {
  const CUDA_ARRAY3D_DESCRIPTOR full = descriptor_of(array);
  require(full.Depth == 0);
  out(descriptor) = {full.Width, full.Height, full.Format, full.NumChannels};
}

SOFTWARP_RUNTIME(cudaArrayGetInfo, cudaChannelFormatDesc* format, cudaExtent* extent,
                 unsigned* flags, CUarray array) {
  const CUDA_ARRAY3D_DESCRIPTOR full = descriptor_of(array);
  optional_out(format, to_runtime(ArrayFormat{full.Format, full.NumChannels}));
  optional_out(extent, cudaExtent{full.Width, full.Height, full.Depth});
  optional_out(flags, full.Flags);
}

SOFTWARP_RUNTIME(cudaGetChannelDesc, cudaChannelFormatDesc* format, CUarray array) {
  do_cudaArrayGetInfo(&out(format), nullptr, nullptr, array);
}

SOFTWARP_UNGUARDED(cudaChannelFormatDesc, cudaCreateChannelDesc, int x, int y, int z, int w,
                   cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

SOFTWARP_DRIVER(cuMipmappedArrayCreate, CUmipmappedArray* mipmap,
                const CUDA_ARRAY3D_DESCRIPTOR* descriptor, unsigned levels) {
  CUmipmappedArray& result = out(mipmap);
  result = handle_of<CUmipmappedArray>(
      device::create_mipmapped_array(context(), in(descriptor), levels));
}

SOFTWARP_RUNTIME(cudaMallocMipmappedArray, CUmipmappedArray* mipmap,
                 const cudaChannelFormatDesc* format, cudaExtent extent, unsigned levels,
                 unsigned flags) {
  const CUDA_ARRAY3D_DESCRIPTOR descriptor = describe(format, extent, flags);
  do_cuMipmappedArrayCreate(mipmap, &descriptor, levels);
}

SOFTWARP_DRIVER(cuMipmappedArrayGetLevel, CUarray* array, CUmipmappedArray handle, unsigned level) {
  const auto mipmap = Handles<MipmappedArray>::get(handle);
  require(level < mipmap->levels.size());
  out(array) = handle_of<CUarray>(mipmap->levels[level].get());
}
SOFTWARP_RUNTIME_ALIAS(cudaGetMipmappedArrayLevel, cuMipmappedArrayGetLevel);

SOFTWARP_DRIVER(cuMipmappedArrayDestroy, CUmipmappedArray mipmap) {
  device::destroy_mipmapped_array(mipmap);
}
SOFTWARP_RUNTIME(cudaFreeMipmappedArray, CUmipmappedArray mipmap) {
  context();
  if (mipmap != nullptr) device::destroy_mipmapped_array(mipmap);
}

SOFTWARP_DRIVER(cuDeviceGetTexture1DLinearMaxWidth, size_t* width, CUarray_format format,
                unsigned channels, CUdevice ordinal) {
  device::texel_format(format, channels);
  out(width) =
      device::device_at(ordinal).attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH);
}

SOFTWARP_RUNTIME(cudaDeviceGetTexture1DLinearMaxWidth, size_t* width,
                 const cudaChannelFormatDesc* texels, int ordinal) {
  const ArrayFormat format = to_driver(in(texels));
  do_cuDeviceGetTexture1DLinearMaxWidth(width, format.format, format.channels, ordinal);
}

}  // namespace softwarp::api
