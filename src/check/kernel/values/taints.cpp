#include "check/kernel/values/taints.h"

namespace softwarp::check {

Taint Taints::of(uint32_t warp, ir::Value value, uint32_t lane) const {
  if ((lanes_of(warp, value) >> lane & 1) == 0) return {};
  return registers_[warp * per_warp_ + value.reg()]->taints[lane];
}

void Taints::set(uint32_t warp, ir::Value value, uint32_t lane, const Taint& taint) {
  const uint64_t bits = ir::constant(value.width, taint.bits).bits;
  if (bits == 0) return clear(warp, value, 1U << lane);
  registers_.resize(block_.launch.warps_per_block() * per_warp_);
  auto& reg = registers_[warp * per_warp_ + value.reg()];
  if (!reg) reg = std::make_unique<Register>();
  if (reg->lanes == 0 && count_++ == 0) ++block_.reasons_to_see_everything;
  reg->lanes |= 1U << lane;
  reg->taints[lane] = {bits, taint.source};
}

void Taints::add(uint32_t warp, ir::Value value, uint32_t lane, Taint taint) {
  if (taint.bits == 0) return;
  taint.bits |= of(warp, value, lane).bits;
  set(warp, value, lane, taint);
}

void Taints::clear(uint32_t warp, ir::Value value, uint32_t mask) {
  if (lanes_of(warp, value) == 0) return;
  uint32_t& lanes = registers_[warp * per_warp_ + value.reg()]->lanes;
  lanes &= ~mask;
  if (lanes == 0 && --count_ == 0) --block_.reasons_to_see_everything;
}

}  // namespace softwarp::check
