// cuTensorMapEncode*: descriptions of tensors for the bulk copy engine.
#include <algorithm>
#include <cstring>

#include "api/objects/objects.h"
#include "arch/gpu.h"
#include "ir/asynchronous.h"

namespace softwarp::api {
namespace {

using ir::ElementType;
using ir::TensorMap;

constexpr uint32_t kMaxBoxSide = 256, kMaxPixels = 1024, kMaxStep = 8;

// The arguments that both modes take.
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
  constexpr ElementType kTypes[] = {U8,  U16, U32,  S32,    U64,  S64,    F16,
                                    F32, F64, BF16, F32Ftz, TF32, TF32Ftz};
  const auto index = static_cast<unsigned>(type);
  if (index < std::size(kTypes)) return kTypes[index];
  require(is_blackwell && index <= CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B);
  unsupported("a tensor map of packed 4-bit or 6-bit elements");
}

uint32_t alignment_of(const TensorMap& map) {
  return map.interleave == CU_TENSOR_MAP_INTERLEAVE_32B ? 32 : 16;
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
  const uint32_t row = map.box[0] * size_of(map.type);
  require(row % 16 == 0 &&
          row * rows <= static_cast<uint64_t>(architecture_with_tensor_maps().shared_per_sm));
  require(map.interleave != 0 || map.swizzle == 0 || row <= 16U << map.swizzle);
  std::memset(static_cast<void*>(handle), 0, ir::kTensorMapSize);
  std::memcpy(static_cast<void*>(handle), &map, sizeof map);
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
  require(channels - 1 < kMaxBoxSide && pixels - 1 < kMaxPixels);
  const uint32_t width = interleave == CU_TENSOR_MAP_INTERLEAVE_NONE ? 1 : 0;  // its dimension
  map.is_im2col = 1;
  map.box[0] = channels;
  map.box[1] = pixels;
  // The offsets of a corner share 16 bits.
  const int limit = 1 << (16 / (rank - 2) - 1);
  for (uint32_t d = 0; d < rank - 2; ++d) {
    for (const int offset : {lower_corner[d], upper_corner[d]})
      require(offset >= -limit && offset < limit);
    require(static_cast<int64_t>(sizes[d + width]) + upper_corner[d] > lower_corner[d]);
    map.lower_corner[d] = static_cast<int16_t>(lower_corner[d]);
    map.upper_corner[d] = static_cast<int16_t>(upper_corner[d]);
  }
  finish(handle, map, pixels);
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
