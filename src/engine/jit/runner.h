// The engine that runs compiled code.
#pragma once

#include <exception>

#include "engine/aligned_buffer.h"
#include "engine/interp/interpreter.h"
#include "engine/jit/variants.h"
#include "engine/schedule/alarm.h"
#include "engine/schedule/executor.h"

namespace softwarp::engine::jit {

// A warp is either compiled, with one path and its registers in a frame, or in the hands of an
// interpreter: until the code is there, and while its lanes wait apart. It changes sides at the
// image's points. A warp that compiled code hands over is interpreted at least until its next stop,
// so the two cannot pass it back and forth in vain. Code for whole blocks has no such points.
class Runner final : public Executor {
 public:
  void configure(Block& block, const interp::Decoded& decoded, const Choice& choice);

  void start_block() override;
  bool run_block(uint32_t living) override;
  uint32_t run_row(uint32_t most) override;
  void begin_turn() override;
  void end_turn(bool has_ended) override;
  Stop run(Warp& warp, Path& path, uint32_t limit) override;
  Arrival arrival(uint32_t warp, const Path& path) const override;
  void pass_barrier(uint32_t warp, const Path& path, uint32_t votes) override;
  size_t memory_size() const override { return frames_.size() + interpreter_.memory_size(); }

  // Only interpreted lanes wait at a collective, and only they are observed.
  const uint32_t* members(uint32_t warp, const Path& path) const override {
    return interpreter_.members(warp, path);
  }
  void meet(uint32_t warp, std::span<Path> paths) override { interpreter_.meet(warp, paths); }
  const void* lanes(uint32_t warp, ir::Value value) const override {
    return interpreter_.lanes(warp, value);
  }
  const ir::Instruction& instruction(uint32_t pc) const override {
    return interpreter_.instruction(pc);
  }

 private:
  void adopt(Variant& variant, const Compiled* code);
  void charge_time(bool has_ended);
  void note_loop(uint32_t warp);
  void ask_for_entries();
  bool is_in_inner_row() const;
  const Compiled* general_code() const;
  const Compiled* inner_code() const;

  std::span<uint64_t> counts() const;
  void note_runs();
  uint32_t call(uint32_t first, uint32_t more);
  Stop take_back(Warp& warp, Path& path);
  bool enter(uint32_t warp, uint32_t pc);
  void leave(uint32_t warp, Path& path);
  void hand_over(Warp& warp, const Point& point);
  void unpack_homes(uint32_t warp);
  void unpack(uint32_t warp, uint32_t mask, std::span<const SavedRegister> registers);
  const Point& point_of(uint32_t warp) const;
  std::byte* frame_of(uint32_t warp) const;

  static void execute(BlockState* state, uint32_t warp, uint32_t mask, uint32_t pc,
                      std::byte* values);
  static void access(BlockState* state, uint32_t warp, uint32_t mask, const AffineAccess* access,
                     std::byte* values);
  void follow_access(uint32_t pc, uint32_t mask, const std::byte* addresses);

  Block* block_ = nullptr;
  const Choice* choice_ = nullptr;
  bool alternates_ = false;
  bool takes_quick_code_ = false;
  Variant* variant_ = nullptr;  // that has the code
  const Compiled* code_ = nullptr;
  interp::Interpreter interpreter_;
  AlignedBuffer frames_;

  // Sets of warps
  uint32_t all_ = 0;
  uint32_t compiled_ = 0;
  uint32_t handed_over_ = 0;  // the interpreter runs these next
  uint32_t stopped_ = 0;      // in run_block(), and the scheduler has yet to hear of it

  uint32_t looping_warp_ = 0, loop_stops_ = 0, barrier_stops_ = 0;
  bool is_untouched_ = false;  // no warp of the block has run yet
  Clock::time_point charged_until_;
  std::exception_ptr fault_;
  void* escape_[5] = {};  // for __builtin_longjmp
};

class JitEngine final : public Engine {
 public:
  JitEngine(const interp::Decoded& decoded, const Choice& choice)
      : decoded_(decoded), choice_(choice) {}
  void equip(Block& block, std::unique_ptr<Executor>& executor) const override;
  void note_time(std::chrono::nanoseconds spent) const override;

 private:
  const interp::Decoded& decoded_;
  const Choice choice_;
};

}  // namespace softwarp::engine::jit
