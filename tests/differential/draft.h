// A kernel that is being made, and the values that its next instruction may use.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "dice.h"
#include "ir/builder.h"
#include "world.h"

namespace softwarp::differential {

using ir::Value;

// What is known of the threads that come to a statement. Those that have exited do not count.
struct Scope {
  int depth = 0;
  bool has_whole_block = true;
  // The lanes of the warp that come together, if a register or a constant says so.
  std::optional<Value> members = ir::imm32(ir::kAllLanes);
  bool has_siblings = false;  // other lanes of the warp may be meeting elsewhere
};

class Draft {
 public:
  // With `wants_whole_warps`, all lanes of every warp are there to the end.
  Draft(uint32_t seed, bool wants_whole_warps);

  // A register that gets its value at the kernel's start, if anything reads it. So a kernel holds
  // only what it needs, and is quick to compile and to read.
  Value lazy(ir::Width width, std::function<Value()> define);
  bool is_read(Value reg) const;
  // Emits the definitions of the lazy registers.
  void finish();

  Value any(ir::Type type);
  Value word() { return any(ir::Type::U32); }
  Value condition();
  // Later statements may use a result. It ends up in a digest, itself or through them.
  void offer(Value result) { offered_.push_back({result.is_constant ? b.copy(result) : result}); }
  void digest(Value value);
  void assign_variable();
  size_t offered() const { return offered_.size(); }
  // Ends the life of the results that were offered after the first `count`.
  void close(size_t count);
  // Gives them constants instead, as their statement is gone.
  void replace_offers(size_t count);

  void barrier() { b.emit(ir::Op::Barrier, ir::Type::U32, {}, {ir::imm32(0), ir::imm32(0)}); }
  uint32_t threads() const { return made.block.count(); }
  bool has_whole_warps() const { return threads() % ir::kWarpSize == 0 && !may_exit; }

  Case made;
  ir::Builder b{made.kernel};
  Dice dice;
  bool may_exit = false;
  Value buffer, x, y, lane, block, warp;
  Value thread, id;  // in the block, and in the grid
  std::vector<Value> variables, digests;

 private:
  struct Offer {
    Value value;
    bool is_used = false;
  };

  void choose_launch(bool wants_whole_warps);
  void add_basics();
  Value constant(ir::Type type);

  std::vector<std::pair<Value, std::function<Value()>>> lazy_;
  std::vector<Value> indices_, inputs_;
  std::vector<Offer> offered_;
};

}  // namespace softwarp::differential
