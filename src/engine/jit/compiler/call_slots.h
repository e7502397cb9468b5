// The stack slots in which intrinsics find their 32-bit operands and leave their results. A slot
// keeps its vector until it is needed for another, so one call's result reaches the next without a
// copy.
#pragma once

#include <list>
#include <unordered_map>

#include "engine/jit/compiler/lane_builder.h"

namespace softwarp::engine::jit {

class CallSlots {
 public:
  explicit CallSlots(LaneBuilder& builder) : b_(builder) {}

  // The slots that are handed out from here on stay until the next call begins.
  void begin_call() { ++call_; }
  // Stores the vector, unless a slot has it.
  Value* holding(Value* lanes);
  Value* for_result();
  // After the call.
  Value* load_result(Value* place);
  // Where what has been stored so far may not have run.
  void forget() { holders_.clear(); }

 private:
  struct Slot {
    Value* place;
    Value* lanes = nullptr;
    uint32_t call = 0;  // that used it last
  };
  using Position = std::list<Slot>::iterator;

  Position use(Position slot);
  Position take();

  LaneBuilder& b_;
  std::list<Slot> slots_;  // the one that has been idle longest comes first
  std::unordered_map<Value*, Position> holders_, by_place_;
  uint32_t call_ = 0;
};

}  // namespace softwarp::engine::jit
