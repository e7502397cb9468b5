// The reductions of bulk, tensor and asynchronous stores.
#include <cstring>

#include "engine/combine.h"
#include "engine/intrinsics/asynchronous.h"

namespace softwarp::engine::intrinsics {

// Of f32 and f64 there are only sums.
void reduce_into(std::byte* to, const std::byte* from, size_t size, ir::Reduction reduction) {
  const ir::Combine how = reduction.combine;
  if (how == ir::Combine::Exchange) {
    std::memmove(to, from, size);
    return;
  }
  const auto each = [&]<class Bits>(Bits value, const auto& operation) {
    for (size_t offset = 0; offset < size; offset += sizeof value) {
      std::memcpy(&value, from + offset, sizeof value);
      update_atomically(*reinterpret_cast<Bits*>(to + offset),
                        [&](Bits old) { return operation(old, value); });
    }
  };
  const auto integers = [&](auto old, auto value) { return combine(how, old, value); };
  using enum ir::ElementType;
  switch (reduction.type) {
    case U8:
      return each(uint8_t{}, integers);
    case U16:
      return each(uint16_t{}, integers);
    case U32:
      return each(uint32_t{}, integers);
    case S32:
      return each(int32_t{}, integers);
    case U64:
      return each(uint64_t{}, integers);
    case S64:
      return each(int64_t{}, integers);
    case F16:
    case BF16:
      return each(uint16_t{}, [&](uint16_t old, uint16_t value) {
        return combine_short_floats(how, reduction.type == F16 ? ir::kHalf : ir::kBfloat, old,
                                    value);
      });
    case F32:
    case TF32:
    case F32Ftz:
    case TF32Ftz:
      return each(uint32_t{}, [&](uint32_t old, uint32_t value) {
        return add_singles(old, value, reduction.type == F32Ftz || reduction.type == TF32Ftz);
      });
    case F64:
      return each(uint64_t{}, add_doubles);
    case U4:
    case PaddedU4:
    case PaddedU6:  // tensor copies refuse to reduce these
      return;
  }
}

}  // namespace softwarp::engine::intrinsics
