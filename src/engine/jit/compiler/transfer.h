// Moves the data of an access whose addresses have been checked.
#pragma once

#include "engine/jit/compiler/lane_builder.h"

namespace softwarp::engine::jit {

// The updates of one word that a deferred atomic has not made yet.
struct Backlog {
  Backlog(LaneBuilder& b, const ir::Instruction& atomic);

  const ir::Instruction* atomic;
  llvm::AllocaInst *place, *count;
  llvm::AllocaInst* values;  // of floats, in their order; integers are combined in the first
};

// Each function gives a vector for each result of the instruction.
class Transfer {
 public:
  using Values = LaneBuilder::Values;

  Transfer(LaneBuilder& builder, const ir::Instruction& in, Value* mask);

  Transfer for_lanes(Value* mask) const {
    Transfer some = *this;
    some.mask_ = mask;
    return some;
  }

  // Lane i goes to its group's start + pattern[i]; all that lies between the lanes may be read.
  // With `result_groups`, a load gives that many scalars for each result.
  Values by_pattern(const Values& starts, const Pattern& pattern, uint32_t result_groups);
  // Lane i goes to base + offsets[i]. `base` itself may be read.
  Values by_lanes(Value* base, Value* offsets);
  // Local memory: the same words of all lanes, the same bytes of one word, or any.
  Values by_lines(Value* line);
  Values within_line(Value* line, Value* first_byte);
  Values by_local_lanes(Value* base, Value* offsets);
  // Any of so many words, without a gather.
  Values by_selects(Value* base, Value* offsets, uint32_t words);

  // `make_room` must catch up on this backlog.
  void defer(const Backlog& backlog, Value* place, const std::function<void()>& make_room);
  void catch_up(const Backlog& backlog);

  Values data;  // the operands after the address

 private:
  struct Run {
    Value* start;
    uint32_t first, lanes;
    int64_t low, elements;  // what it covers, from start + low
  };
  bool find_runs(const Values& starts, const Pattern& pattern, std::vector<Run>& runs) const;
  Values load_runs(const std::vector<Run>& runs, const Pattern& pattern);
  void store_runs(const std::vector<Run>& runs, const Pattern& pattern, Value* mask);
  void store_by_registers(Value* all, std::vector<int> picks, Value* place, Value* mask,
                          std::vector<int> owners);
  Values scatter_pattern(const Values& starts, const Pattern& pattern);

  // One host thread runs a block, so nothing else writes its shared memory meanwhile.
  bool is_private() const {
    return in_.space == ir::Space::Shared || in_.space == ir::Space::Cluster;
  }
  Values in_words(const std::function<Values()>& move);
  Value* select_word(Value* base, Value* numbers, uint32_t words);
  Value* load(llvm::Type* type, Value* place);
  void store(Value* value, Value* place);
  Value* widen(Value* elements);
  Value* narrow(Value* lanes);

  // updates.cpp
  class Lanes;
  bool is_locked_sum() const;
  Values update_lanes(Value* base, Value* offsets);
  Values update_one_place(Value* place);
  Value* update(Value* place, Value* value, Value* expected);
  Value* replace(Value* place, const std::function<Value*(Value*)>& next);

  LaneBuilder& b_;
  const ir::Instruction& in_;
  Value* mask_;
  bool is_whole_;   // other threads must see all of a lane's bytes or none
  uint32_t size_;   // of an element
  uint32_t count_;  // of elements
};

}  // namespace softwarp::engine::jit
