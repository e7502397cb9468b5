#include "api/texture/formats.h"

#include <algorithm>

#include "device/base/handles.h"
#include "device/texture/array.h"

namespace softwarp::api {
namespace {

using device::Array;
using device::Handles;

struct PlainFormat {
  cudaChannelFormatKind kind;
  int bits;
  CUarray_format format;
};

constexpr PlainFormat kPlainFormats[] = {
    {cudaChannelFormatKindUnsigned, 8, CU_AD_FORMAT_UNSIGNED_INT8},
    {cudaChannelFormatKindUnsigned, 16, CU_AD_FORMAT_UNSIGNED_INT16},
    {cudaChannelFormatKindUnsigned, 32, CU_AD_FORMAT_UNSIGNED_INT32},
    {cudaChannelFormatKindSigned, 8, CU_AD_FORMAT_SIGNED_INT8},
    {cudaChannelFormatKindSigned, 16, CU_AD_FORMAT_SIGNED_INT16},
    {cudaChannelFormatKindSigned, 32, CU_AD_FORMAT_SIGNED_INT32},
    {cudaChannelFormatKindFloat, 16, CU_AD_FORMAT_HALF},
    {cudaChannelFormatKindFloat, 32, CU_AD_FORMAT_FLOAT},
};

// Both APIs list the normalised formats in the same order.
constexpr int kNormalizedDistance =
    int{CU_AD_FORMAT_UNORM_INT8X1} - int{cudaChannelFormatKindUnsignedNormalized8X1};

// One end of a CUDA_MEMCPY3D.
struct End {
  size_t x, y, z;
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  CUarray array;
  size_t pitch, height;

  uint64_t address() const { return type == CU_MEMORYTYPE_HOST ? address_of(host) : device; }
  bool is_on_device() const { return type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_ARRAY; }
};

End source_of(const CUDA_MEMCPY3D& c) {
  return {c.srcXInBytes, c.srcY,     c.srcZ,     c.srcMemoryType, c.srcHost,
          c.srcDevice,   c.srcArray, c.srcPitch, c.srcHeight};
}

End destination_of(const CUDA_MEMCPY3D& c) {
  return {c.dstXInBytes, c.dstY,     c.dstZ,     c.dstMemoryType, c.dstHost,
          c.dstDevice,   c.dstArray, c.dstPitch, c.dstHeight};
}

bool fits(size_t start, size_t count, size_t limit) {
  return start <= limit && count <= limit - start;
}

device::Rows rows_of(const End& end, const CUDA_MEMCPY3D& box) {
  require(end.type >= CU_MEMORYTYPE_HOST && end.type <= CU_MEMORYTYPE_UNIFIED);
  if (end.type == CU_MEMORYTYPE_ARRAY) {
    const engine::Image image = Handles<Array>::get(end.array)->image();
    require(fits(end.x, box.WidthInBytes, image.pitch) && fits(end.y, box.Height, image.height) &&
            fits(end.z, box.Depth, image.depth));
    return {image.address_of(end.x, end.y, end.z), image.pitch, image.pitch * image.height};
  }
  require(end.address() != 0);
  const bool has_slices = box.Depth > 1 || end.z > 0;
  const bool has_rows = has_slices || box.Height > 1 || end.y > 0;
  const size_t pitch = end.pitch != 0 ? end.pitch : end.x + box.WidthInBytes;
  const size_t height = end.height != 0 ? end.height : end.y + box.Height;
  require(!has_rows || fits(end.x, box.WidthInBytes, pitch));
  require(!has_slices || fits(end.y, box.Height, height));
  return {end.address() + end.x + (end.z * height + end.y) * pitch, pitch, pitch * height};
}

// 1 for memory, whose positions and extents count bytes.
size_t texel_size(const void* array) {
  return array != nullptr ? Handles<Array>::get(array)->format().size() : 1;
}

size_t to_bytes(size_t texels, size_t size) {
  require(texels <= SIZE_MAX / size);
  return texels * size;
}

}  // namespace

ArrayFormat to_driver(const cudaChannelFormatDesc& description) {
  const auto [x, y, z, w, kind] = description;
  const unsigned channels = y == 0 ? 1 : z == 0 ? 2 : 4;
  const auto is_right = [&](int bits, unsigned index) {
    return bits == (index < channels ? x : 0);
  };
  require(is_right(y, 1) && is_right(z, 2) && is_right(w, 3), cudaErrorInvalidChannelDescriptor);
  for (const PlainFormat& row : kPlainFormats) {
    if (row.kind == kind && row.bits == x) return {row.format, channels};
  }
  require(
      kind >= cudaChannelFormatKindNV12 && kind <= cudaChannelFormatKindUnsignedNormalized1010102,
      cudaErrorInvalidChannelDescriptor);
  if (kind == cudaChannelFormatKindNV12 || kind > cudaChannelFormatKindSignedNormalized16X4) {
    unsupported("a block-compressed, packed or video format of texels");
  }
  return {static_cast<CUarray_format>(kind + kNormalizedDistance), channels};
}

cudaChannelFormatDesc to_runtime(ArrayFormat format) {
  const int bits = 8 * device::texel_format(format.format, format.channels).channel_size;
  const auto size = [&](unsigned index) { return index < format.channels ? bits : 0; };
  const auto* plain = std::ranges::find(kPlainFormats, format.format, &PlainFormat::format);
  return {size(0), size(1), size(2), size(3),
          plain != std::end(kPlainFormats)
              ? plain->kind
              : static_cast<cudaChannelFormatKind>(format.format - kNormalizedDistance)};
}

CUDA_MEMCPY3D describe_copy(const void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  require(static_cast<unsigned>(kind) <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  const auto type = [&](cudaMemcpyKind across) {
    if (kind == cudaMemcpyDefault) return CU_MEMORYTYPE_UNIFIED;
    const bool is_on_device = kind == across || kind == cudaMemcpyDeviceToDevice;
    return is_on_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
  };
  return {.srcMemoryType = type(cudaMemcpyDeviceToHost),
          .srcHost = from,
          .srcDevice = address_of(from),
          .dstMemoryType = type(cudaMemcpyHostToDevice),
          .dstHost = const_cast<void*>(to),
          .dstDevice = address_of(to),
          .WidthInBytes = size,
          .Height = 1,
          .Depth = 1};
}

void set_source(CUDA_MEMCPY3D& copy, const void* array) {
  require(copy.srcMemoryType != CU_MEMORYTYPE_HOST, cudaErrorInvalidMemcpyDirection);
  copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.srcArray = static_cast<CUarray>(const_cast<void*>(array));
}

void set_destination(CUDA_MEMCPY3D& copy, const void* array) {
  require(copy.dstMemoryType != CU_MEMORYTYPE_HOST, cudaErrorInvalidMemcpyDirection);
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.dstArray = static_cast<CUarray>(const_cast<void*>(array));
}

CUDA_MEMCPY3D to_driver(const cudaMemcpy3DParms& copy) {
  require((copy.srcArray == nullptr) != (copy.srcPtr.ptr == nullptr));
  require((copy.dstArray == nullptr) != (copy.dstPtr.ptr == nullptr));
  const size_t from_size = texel_size(copy.srcArray);
  const size_t to_size = texel_size(copy.dstArray);
  require(copy.srcArray == nullptr || copy.dstArray == nullptr || from_size == to_size);
  const size_t width = to_bytes(copy.extent.width, std::max(from_size, to_size));
  CUDA_MEMCPY3D result = describe_copy(copy.dstPtr.ptr, copy.srcPtr.ptr, width, copy.kind);
  result.Height = copy.extent.height;
  result.Depth = copy.extent.depth;
  const bool has_rows = result.Height > 1 || result.Depth > 1;
  for (const cudaPitchedPtr& memory : {copy.srcPtr, copy.dstPtr}) {
    require(memory.ptr == nullptr || !has_rows || memory.pitch >= width,
            cudaErrorInvalidPitchValue);
  }

  if (copy.srcArray != nullptr) set_source(result, copy.srcArray);
  result.srcXInBytes = to_bytes(copy.srcPos.x, from_size);
  result.srcY = copy.srcPos.y;
  result.srcZ = copy.srcPos.z;
  result.srcPitch = copy.srcPtr.pitch;
  result.srcHeight = copy.srcPtr.ysize;
  if (copy.dstArray != nullptr) set_destination(result, copy.dstArray);
  result.dstXInBytes = to_bytes(copy.dstPos.x, to_size);
  result.dstY = copy.dstPos.y;
  result.dstZ = copy.dstPos.z;
  result.dstPitch = copy.dstPtr.pitch;
  result.dstHeight = copy.dstPtr.ysize;
  return result;
}

cudaMemcpy3DParms to_runtime(const CUDA_MEMCPY3D& copy) {
  cudaMemcpy3DParms result{};
  size_t unit = 1;
  const auto convert = [&](const End& end, cudaArray_t& array, cudaPitchedPtr& memory) {
    if (end.type != CU_MEMORYTYPE_ARRAY) {
      memory = {pointer_to(end.address()), end.pitch, end.pitch, end.height};
      return cudaPos{end.x, end.y, end.z};
    }
    array = reinterpret_cast<cudaArray_t>(end.array);
    unit = texel_size(array);
    return cudaPos{end.x / unit, end.y, end.z};
  };
  const End from = source_of(copy);
  const End to = destination_of(copy);
  result.srcPos = convert(from, result.srcArray, result.srcPtr);
  result.dstPos = convert(to, result.dstArray, result.dstPtr);
  result.extent = {copy.WidthInBytes / unit, copy.Height, copy.Depth};
  if (from.type == CU_MEMORYTYPE_UNIFIED || to.type == CU_MEMORYTYPE_UNIFIED) {
    result.kind = cudaMemcpyDefault;
  } else if (from.is_on_device()) {
    result.kind = to.is_on_device() ? cudaMemcpyDeviceToDevice : cudaMemcpyDeviceToHost;
  } else {
    result.kind = to.is_on_device() ? cudaMemcpyHostToDevice : cudaMemcpyHostToHost;
  }
  return result;
}

device::Copy to_copy(const CUDA_MEMCPY3D& description) {
  if (description.WidthInBytes == 0 || description.Height == 0 || description.Depth == 0) return {};
  return {rows_of(destination_of(description), description),
          rows_of(source_of(description), description), description.WidthInBytes,
          description.Height, description.Depth};
}

device::Direction direction_of(const CUDA_MEMCPY3D& description) {
  using device::Direction;
  const bool to_device = destination_of(description).is_on_device();
  if (!source_of(description).is_on_device())
    return to_device ? Direction::ToDevice : Direction::Any;
  return to_device ? Direction::WithinDevice : Direction::FromDevice;
}

}  // namespace softwarp::api
