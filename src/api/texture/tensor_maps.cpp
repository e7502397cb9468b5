// cuTensorMapEncode*: descriptions of tensors for the bulk copy engine.
#include <algorithm>
#include <cstring>
#include <span>

#include "api/objects/objects.h"
#include "arch/gpu.h"
#include "ir/asynchronous.h"

namespace softwarp::api {
namespace {

using ir::ElementType;
using ir::TensorMap;
using ir::TensorMode;

constexpr uint32_t kMaxBoxSide = 256, kMaxPixels = 1024, kMaxStep = 8;

// The arguments that all modes take.
struct Tensor {
  CUtensorMapDataType type;
  cuuint32_t rank;
  void* address;
  const cuuint64_t* sizes;
  const cuuint64_t* strides;
  const cuuint32_t* steps;
  CUtensorMapInterleave interleave;
  CUtensorMapSwizzle swizzle;
  CUtensorMapL2promotion promotion;
  CUtensorMapFloatOOBfill fill;
};

const arch::Architecture& architecture_with_tensor_maps() {
  const arch::Architecture& architecture = *context().device().gpu().architecture;
  require(architecture.tma, CUDA_ERROR_NOT_SUPPORTED);
  return architecture;
}

ElementType element_type(CUtensorMapDataType type, bool is_blackwell) {
  using enum ElementType;
  constexpr ElementType kTypes[] = {U8,  U16,  U32,    S32,  U64,     S64, F16,      F32,
                                    F64, BF16, F32Ftz, TF32, TF32Ftz, U4,  PaddedU4, PaddedU6};
  const auto index = static_cast<unsigned>(type);
  require(index < std::size(kTypes) && (is_blackwell || kTypes[index] < U4));
  return kTypes[index];
}

uint32_t alignment_of(const TensorMap& map) {
  return map.interleave == CU_TENSOR_MAP_INTERLEAVE_32B || is_padded(map.type) ? 32 : 16;
}

void check_packed(const Tensor& tensor, const TensorMap& map) {
  require(map.fills_with_nan == 0 && tensor.sizes[0] % (is_padded(map.type) ? 128 : 2) == 0);
  if (!is_padded(map.type)) return;
  const bool is_six = map.type == ElementType::PaddedU6;
  require(!is_six || map.interleave == CU_TENSOR_MAP_INTERLEAVE_NONE);
  require(tensor.swizzle == CU_TENSOR_MAP_SWIZZLE_NONE ||
          tensor.swizzle == CU_TENSOR_MAP_SWIZZLE_128B ||
          tensor.swizzle == CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B ||
          (tensor.swizzle == CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B && is_six));
}

TensorMap describe(const Tensor& tensor) {
  const bool is_blackwell = architecture_with_tensor_maps().major() >= 10;
  const auto swizzle = static_cast<unsigned>(tensor.swizzle);
  require(tensor.rank >= 1 && tensor.rank <= TensorMap::kMaxRank && tensor.sizes != nullptr &&
          tensor.steps != nullptr);
  require(static_cast<unsigned>(tensor.interleave) <= CU_TENSOR_MAP_INTERLEAVE_32B);
  require(tensor.interleave == CU_TENSOR_MAP_INTERLEAVE_NONE || tensor.rank >= 3);
  require(swizzle <=
          (is_blackwell ? CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B : CU_TENSOR_MAP_SWIZZLE_128B));
  require(static_cast<unsigned>(tensor.promotion) <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
  require(static_cast<unsigned>(tensor.fill) <= CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA);

  TensorMap map{};
  map.magic = TensorMap::kMagic;
  map.address = address_of(tensor.address);
  map.last_dimension = tensor.rank - 1;
  map.type = element_type(tensor.type, is_blackwell);
  map.interleave = tensor.interleave;
  map.swizzle = std::min<unsigned>(swizzle, CU_TENSOR_MAP_SWIZZLE_128B);
  map.atomicity = swizzle - map.swizzle;
  map.fills_with_nan = tensor.fill;
  require(map.address % alignment_of(map) == 0);
  require(map.fills_with_nan == 0 || map.type >= ElementType::F16);
  if (map.type >= ElementType::U4) check_packed(tensor, map);
  for (uint32_t d = 0; d < tensor.rank; ++d) {
    require(tensor.sizes[d] - 1 <= UINT32_MAX && tensor.steps[d] - 1 < kMaxStep);
    map.sizes[d] = tensor.sizes[d];
    map.steps[d] = tensor.steps[d];
    if (d == 0) continue;
    require(tensor.strides != nullptr);
    map.strides[d - 1] = tensor.strides[d - 1];
    require(map.strides[d - 1] % alignment_of(map) == 0 && map.strides[d - 1] < uint64_t{1} << 40);
  }
  return map;
}

// The documents ask for an aligned `handle`, but the driver does not.
void finish(CUtensorMap* handle, const TensorMap& map, uint64_t rows) {
  require(handle != nullptr);
  require(!is_padded(map.type) || map.box[0] == 128);
  const uint32_t row = map.box[0] * bits_in_box(map.type) / 8;
  require(map.box[0] * bits_in_box(map.type) % (8 * ir::kBulkUnit) == 0 &&
          row * rows <= static_cast<uint64_t>(architecture_with_tensor_maps().shared_per_sm));
  require(map.interleave != 0 || map.swizzle == 0 || row <= 16U << map.swizzle);
  std::memset(static_cast<void*>(handle), 0, ir::kTensorMapSize);
  std::memcpy(static_cast<void*>(handle), &map, sizeof map);
}

// `lower` and `upper` have an offset for each dimension that the box moves in, from the width on.
void finish_im2col(CUtensorMap* handle, TensorMap map, std::span<const int> lower,
                   std::span<const int> upper, uint32_t channels, uint32_t pixels) {
  require(channels - 1 < kMaxBoxSide && pixels - 1 < kMaxPixels);
  const uint32_t width = map.interleave == CU_TENSOR_MAP_INTERLEAVE_NONE ? 1 : 0;  // its dimension
  map.box[0] = channels;
  map.box[1] = pixels;
  // The offsets of a corner share 16 bits.
  const int limit = 1 << (16 / lower.size() - 1);
  for (size_t d = 0; d < lower.size(); ++d) {
    for (const int offset : {lower[d], upper[d]}) require(offset >= -limit && offset < limit);
    require(int64_t{map.sizes[d + width] - 1U} + 1 + upper[d] > lower[d]);
    map.lower_corner[d] = static_cast<int16_t>(lower[d]);
    map.upper_corner[d] = static_cast<int16_t>(upper[d]);
  }
  finish(handle, map, pixels);
}

}  // namespace

SOFTWARP_DRIVER(cuTensorMapEncodeTiled, CUtensorMap* handle, CUtensorMapDataType type,
                cuuint32_t rank, void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                const cuuint32_t* box, const cuuint32_t* steps, CUtensorMapInterleave interleave,
                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                CUtensorMapFloatOOBfill fill) {
  TensorMap map =
      describe({type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill});
  require(box != nullptr);
  uint64_t rows = 1;
  for (uint32_t d = 0; d < rank; ++d) {
    require(box[d] - 1 < kMaxBoxSide);
    map.box[d] = box[d];
    if (d != 0) rows *= box[d] / steps[d];
  }
  finish(handle, map, rows);
}

SOFTWARP_DRIVER(cuTensorMapEncodeIm2col, CUtensorMap* handle, CUtensorMapDataType type,
                cuuint32_t rank, void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                const int* lower_corner, const int* upper_corner, cuuint32_t channels,
                cuuint32_t pixels, const cuuint32_t* steps, CUtensorMapInterleave interleave,
                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                CUtensorMapFloatOOBfill fill) {
  TensorMap map =
      describe({type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill});
  require(rank >= 3 && lower_corner != nullptr && upper_corner != nullptr);
  map.mode = TensorMode::Im2col;
  finish_im2col(handle, map, {lower_corner, rank - 2}, {upper_corner, rank - 2}, channels, pixels);
}

SOFTWARP_DRIVER(cuTensorMapEncodeIm2colWide, CUtensorMap* handle, CUtensorMapDataType type,
                cuuint32_t rank, void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                int lower_corner, int upper_corner, cuuint32_t channels, cuuint32_t pixels,
                const cuuint32_t* steps, CUtensorMapInterleave interleave,
                CUtensorMapIm2ColWideMode mode, CUtensorMapSwizzle swizzle,
                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  require(architecture_with_tensor_maps().major() >= 10, CUDA_ERROR_NOT_SUPPORTED);
  TensorMap map =
      describe({type, rank, address, sizes, strides, steps, interleave, swizzle, promotion, fill});
  require(rank >= 3 && static_cast<unsigned>(mode) <= CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128);
  require(swizzle >= CU_TENSOR_MAP_SWIZZLE_64B && swizzle <= CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B);
  const bool has_128 = mode == CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128;
  map.mode = has_128 ? TensorMode::Wide128 : TensorMode::Wide;
  finish_im2col(handle, map, {&lower_corner, 1}, {&upper_corner, 1}, channels,
                has_128 ? 128 : pixels);
}

SOFTWARP_DRIVER(cuTensorMapReplaceAddress, CUtensorMap* handle, void* address) {
  architecture_with_tensor_maps();
  require(handle != nullptr);
  TensorMap map;
  std::memcpy(&map, static_cast<const void*>(handle), sizeof map);
  map.address = address_of(address);
  require(map.address % alignment_of(map) == 0);
  std::memcpy(static_cast<void*>(handle), &map, sizeof map);
}

}  // namespace softwarp::api
