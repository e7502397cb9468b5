#include "engine/jit/forms.h"

#include <algorithm>
#include <bit>

#include "engine/warp_call.h"

namespace softwarp::engine::jit {
namespace {

uint64_t lane_value(const std::byte* lanes, ir::Width width, uint32_t lane) {
  if (width == ir::Width::B64) return reinterpret_cast<const uint64_t*>(lanes)[lane];
  if (width == ir::Width::B32) return reinterpret_cast<const uint32_t*>(lanes)[lane];
  return *reinterpret_cast<const uint32_t*>(lanes) >> lane & 1;
}

}  // namespace

void expand(const Form& form, ir::Width width, const uint64_t* scalars, std::byte* lanes) {
  if (width == ir::Width::Pred) {
    *reinterpret_cast<uint32_t*>(lanes) = scalars[0] & 1 ? ir::kAllLanes : 0;
    return;
  }
  const uint64_t wrapped = form.jump ? scalars[form.groups] : 0;
  uint64_t values[ir::kWarpSize];
  for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
    values[lane] = scalars[lane * form.groups / ir::kWarpSize] + form.pattern[lane] +
                   (wrapped >> lane & 1 ? form.jump : 0);
  if (width == ir::Width::B64)
    std::ranges::copy(values, reinterpret_cast<uint64_t*>(lanes));
  else
    std::ranges::copy(values, reinterpret_cast<uint32_t*>(lanes));
}

bool contract(const Form& form, ir::Width width, const std::byte* lanes, uint32_t live,
              uint64_t* scalars) {
  const auto base_of = [&](uint32_t lane) {
    return ir::constant(width, lane_value(lanes, width, lane) - form.pattern[lane]).bits;
  };
  std::fill_n(scalars, form.groups, base_of(*Lanes(live)));
  if (form.jump) scalars[form.groups] = 0;
  for (const uint32_t lane : Lanes(live))
    scalars[lane * form.groups / ir::kWarpSize] = base_of(lane);
  for (const uint32_t lane : Lanes(live))
    if (scalars[lane * form.groups / ir::kWarpSize] != base_of(lane) ||
        static_cast<uint32_t>(std::countr_zero(base_of(lane))) < form.zero_bits)
      return false;
  return true;
}

}  // namespace softwarp::engine::jit
