#include "engine/jit/compiler/call_slots.h"

namespace softwarp::engine::jit {
namespace {

// They take half of the CPU's first cache. Only a larger call gets more.
constexpr size_t kUsualSlots = 128;

}  // namespace

CallSlots::Position CallSlots::use(Position slot) {
  slot->call = call_;
  slots_.splice(slots_.end(), slots_, slot);
  return slot;
}

CallSlots::Position CallSlots::take() {
  if (slots_.size() < kUsualSlots || slots_.front().call == call_) {
    slots_.push_front({b_.variable(b_.vector_type(ir::Width::B32))});
    by_place_[slots_.front().place] = slots_.begin();
  }
  const auto holder = holders_.find(slots_.front().lanes);
  if (holder != holders_.end() && holder->second == slots_.begin()) holders_.erase(holder);
  return use(slots_.begin());
}

Value* CallSlots::holding(Value* lanes) {
  if (const auto found = holders_.find(lanes); found != holders_.end())
    return use(found->second)->place;
  const Position slot = holders_[lanes] = take();
  b_.store(slot->lanes = lanes, slot->place, 64);
  return slot->place;
}

Value* CallSlots::for_result() { return take()->place; }

Value* CallSlots::load_result(Value* place) {
  const Position slot = by_place_.at(place);
  slot->lanes = b_.CreateFreeze(b_.load(b_.vector_type(ir::Width::B32), place, 64));
  holders_[slot->lanes] = slot;
  return slot->lanes;
}

}  // namespace softwarp::engine::jit
