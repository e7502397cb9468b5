// Rare per-thread arithmetic.
#include "engine/warp_call.h"
#include "ir/number_format.h"

namespace softwarp::engine::intrinsics {
namespace {

uint32_t nth_set(uint32_t mask, uint32_t base, int32_t offset) {
  constexpr uint32_t kNotFound = ~0U;
  if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : kNotFound;
  const int32_t step = offset > 0 ? 1 : -1;
  for (uint32_t position = base; position < 32; position += step) {
    if ((mask >> position & 1) != 0) offset -= step;
    if (offset == 0) return position;
  }
  return kNotFound;
}

}  // namespace

void round_to_short_float(const WarpCall& call) {
  const ir::FloatFormat format = ir::format_of(call.instruction.options.format);
  for (const uint32_t lane : Lanes(call.mask)) {
    call.out<uint32_t>(0)[lane] =
        ir::encode(format, call.in<double>(0)[lane], call.instruction.rounding);
  }
}

void find_nth_set(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    call.out<uint32_t>(0)[lane] =
        nth_set(call.in<uint32_t>(0)[lane], call.in<uint32_t>(1)[lane], call.in<int32_t>(2)[lane]);
  }
}

}  // namespace softwarp::engine::intrinsics
