// Writes the lower form as LLVM functions. Each kind of instruction has one expansion, which
// depends only on the shapes of its operands and on the CPU.
#pragma once

#include <map>
#include <unordered_map>

#include "engine/jit/compiler/call_slots.h"
#include "engine/jit/compiler/lane_builder.h"
#include "engine/jit/compiler/transfer.h"
#include "engine/jit/lower/function.h"

namespace softwarp::engine::jit {

constexpr size_t special_offset(ir::Special special) {
  return offsetof(BlockState, specials) + sizeof(uint64_t) * static_cast<size_t>(special);
}

// What the functions of a kernel's parts share.
struct Assembly {
  explicit Assembly(const lower::Function& source);

  const lower::Function& source;
  std::vector<bool> outlives_block;  // for each register
  bool is_quick = false;
  bool estimates_roots = false;  // the interpreter does, with AVX-512
  bool is_zen = false;
  llvm::Function* router = nullptr;  // goes on in the part that has the warp's point
  // The block at which the warp goes on for each number in its slot: points, and then crossings.
  std::vector<std::pair<uint32_t, uint32_t>> entries;
};

// Writes one part. Its function takes an Entry's arguments, and whether a warp has come to a
// barrier in this round.
class Emitter {
 public:
  Emitter(const Assembly& assembly, llvm::Function& function, bool has_avx512);

  // Gives the first block of the next part.
  uint32_t emit(uint32_t first_block);

 private:
  using Values = LaneBuilder::Values;

  // Device addresses from `begin` on, `limit` of them and then `margin` more, at `host`.
  struct SpanValues {
    Value* begin = nullptr;  // null for a space that starts at 0
    Value* limit = nullptr;
    Value* host = nullptr;
    uint64_t margin = 0;
  };

  // registers.cpp
  const std::vector<llvm::AllocaInst*>& variables_of(uint32_t reg);
  std::vector<llvm::Type*> field_types(uint32_t reg);
  Held from_fields(uint32_t reg, const Values& fields) const;
  Held read(ir::Value value);
  Value* read_lanes(ir::Value value) { return b_.expand(read(value)); }
  Value* read_scalar(ir::Value value) { return read(value).bases[0]; }
  void write(ir::Value target, const Held& value);
  void write_scalar(ir::Value target, Value* scalar);
  void write_vector(ir::Value target, Value* vector);
  // The results' vectors, or a scalar for each of their groups.
  void write_results(const lower::Instruction& in, const Values& fields);
  // The same, from the results' lanes.
  Values in_result_shape(const lower::Instruction& in, const Values& vectors);
  Value* first_of_group(const lower::Instruction& in, uint32_t group, uint32_t groups);
  Value* frame_at(uint32_t offset);
  void save(const lower::Instruction& in);
  void restore(const lower::Instruction& in);

  // control.cpp
  void emit_loop_over_warps();
  void count_runs(const lower::Block& block);
  void emit_instruction(const lower::Instruction& in);
  void emit_branch(const lower::Instruction& in);
  void clear_variables(uint32_t entry);
  void note_place(const lower::Instruction& in, uint32_t point);
  void enter_if_at(uint32_t point);
  void go_to_next_warp(const lower::Instruction& in);
  Value* warp() { return b_.get(warp_); }
  Value* slot_at(size_t offset);
  Value* state_at(size_t offset) { return b_.at(state_, offset); }

  // operations.cpp
  void emit_plain(const lower::Instruction& in);
  void emit_pure(const lower::Instruction& in);
  Value* find_wrapped(const lower::Instruction& in, const Held& narrow);
  void emit_special(const lower::Instruction& in);
  void emit_runtime(const lower::Instruction& in);
  // Gives the fields of the results.
  Values call_runtime(const lower::Instruction& in, const Held* address = nullptr);
  Values call_intrinsic(const lower::Instruction& in);
  void call_function(const lower::Instruction& in, size_t function, Values arguments);
  void load_result(const lower::Instruction& in, ir::Value result, Value* place, Values& fields);

  // events.cpp
  void log_event(const lower::Instruction& in);

  // across_lanes.cpp
  Value* extract(const Held& lanes, Value* lane);
  Value* permute(Value* values, Value* sources);
  Value* for_each_lane(const lower::Instruction& in);

  // access.cpp
  class Access;
  void read_span(const lower::Instruction& in);
  void emit_in_span(const lower::Instruction& in);
  void catch_up();

  const Assembly& assembly_;
  const lower::Function& source_;
  llvm::Function& function_;
  LaneBuilder b_;
  Value* state_;
  llvm::AllocaInst* call_values_ = nullptr;
  CallSlots call_slots_{b_};

  llvm::AllocaInst *warp_ = nullptr, *barrier_reached_ = nullptr;
  llvm::AllocaInst* block_x_ = nullptr;  // only in code for whole blocks
  Value *is_whole_block_ = nullptr, *last_warp_ = nullptr;
  llvm::SwitchInst* entries_ = nullptr;
  BasicBlock *dispatch_ = nullptr, *next_warp_ = nullptr, *end_of_round_ = nullptr;
  uint32_t first_block_ = 0;
  std::vector<BasicBlock*> blocks_;  // from that one on
  std::unordered_map<uint32_t, std::vector<llvm::AllocaInst*>> variables_;
  std::unordered_map<uint32_t, SpanValues> spans_;
  std::map<uint32_t, Backlog> backlogs_;      // by origin, and so in the order of their atomics
  std::unordered_map<uint32_t, Held> known_;  // what the current block has written
  Value* frame_ = nullptr;                    // the warp's, if that block has needed it
};

}  // namespace softwarp::engine::jit
