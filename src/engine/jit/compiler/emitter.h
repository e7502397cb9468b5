// Writes the LLVM functions for a kernel.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "engine/jit/compiler/lane_builder.h"
#include "engine/jit/compiler/plan.h"

namespace softwarp::engine::jit {

// What the functions of a kernel's parts share.
struct Assembly {
  Image image;                       // all but the code
  llvm::Function* router = nullptr;  // goes on in the part that has the warp's point
  llvm::GlobalVariable* frame_size = nullptr;
  std::vector<std::pair<uint32_t, uint32_t>> owners;  // point, part
  std::unordered_map<uint32_t, SavedRegister> saved;
  std::unordered_map<uint32_t, uint32_t> saved_masks;
};

// Writes one part. Its function takes an Entry's arguments, and whether a warp has come to a
// barrier in this round.
class Emitter {
 public:
  Emitter(const Plan& plan, Assembly& assembly, llvm::Function& function, bool has_avx512);

  // Gives the first block of the next part.
  uint32_t emit(uint32_t first_block);

 private:
  using Values = LaneBuilder::Values;
  // Lanes that are about to wait at blocks.
  using Waiting = std::map<uint32_t, Value*>;

  // registers.cpp
  const std::vector<llvm::AllocaInst*>& variables_of(uint32_t reg);
  Value* mask_place(uint32_t position);
  std::vector<llvm::Type*> part_types(uint32_t reg);
  Held from_parts(uint32_t reg, const Values& parts) const;
  Held read(ir::Value value);
  Value* read_lanes(ir::Value value) { return b_.expand(read(value)); }
  void write(ir::Value target, const Held& value);
  void keep(uint32_t reg, const Held& value);
  std::vector<SavedRegister> describe(const ir::SortedSet& registers);
  uint32_t allocate_in_frame(uint32_t size);
  Value* frame();
  void save(const ir::SortedSet& registers);
  void restore(const ir::SortedSet& registers);

  // control.cpp
  void emit_dispatcher();
  void emit_block(uint32_t block);
  void emit_terminator(const ir::Instruction& last);
  Waiting waiting_lanes();
  void send(Waiting& waiting, uint32_t target, Value* mask);
  void go_on(const Waiting& waiting, std::optional<uint32_t> certain);
  void go_to_other_part(const Waiting& waiting);
  void add_part_entry(uint32_t block);
  BasicBlock* add_case(uint32_t point);
  llvm::AllocaInst* pending(uint32_t block);
  Value* other_lanes();
  void add_entry(PointKind kind, uint32_t block, const ir::Instruction* barrier = nullptr);
  void leave(uint32_t point, Value* live, BasicBlock* to);
  void hand_over(const ir::Instruction& in);
  void hand_over_if(Value* condition, const ir::Instruction& in);
  void emit_barrier(const ir::Instruction& in);
  void emit_yield(const ir::Instruction& in);

  // instructions.cpp
  void emit_instruction(const ir::Instruction& in);
  void emit_pure(const ir::Instruction& in);
  Value* compare_run(const ir::Instruction& in);
  Value* find_wrapped(const ir::Instruction& in, const Held& narrow);
  void emit_special(const ir::Instruction& in);
  void emit_collective(const ir::Instruction& in);
  Value* permute(Value* values, Value* sources);
  Value* in_some_lane(const Held& value);
  Values call_runtime(const ir::Instruction& in);
  Value* state_at(size_t offset) { return b_.at(state_, offset); }

  // access.cpp
  class Access;
  void emit_access(const ir::Instruction& in);

  const Plan& plan_;
  llvm::Function& function_;
  LaneBuilder b_;
  Assembly& assembly_;
  Image& image_;
  uint32_t part_ = 0;
  Value* state_;
  llvm::AllocaInst* call_values_ = nullptr;
  Value* warp_ = nullptr;
  Value* slot_ = nullptr;
  Value* entering_lanes_ = nullptr;

  llvm::AllocaInst* barrier_reached_ = nullptr;
  llvm::AllocaInst* parted_spins_ = nullptr;
  llvm::AllocaInst* rounds_ = nullptr;  // of any loop, since the warp entered
  llvm::SwitchInst* entries_ = nullptr;
  BasicBlock *next_warp_ = nullptr, *warp_exited_ = nullptr, *warp_stopped_ = nullptr;
  BasicBlock* dispatch_ = nullptr;
  std::unordered_map<uint32_t, BasicBlock*> gates_, bodies_;
  std::unordered_map<uint32_t, llvm::AllocaInst*> pending_;
  std::unordered_map<uint32_t, std::vector<llvm::AllocaInst*>> variables_;

  // Of the block being written
  uint32_t block_ = 0;
  Value* mask_ = nullptr;
  std::unordered_map<uint32_t, Held> known_;
  // Since the last head of a loop: the register of an address, and the cache line of its offset.
  std::set<std::pair<uint64_t, int64_t>> prefetched_;
};

}  // namespace softwarp::engine::jit
