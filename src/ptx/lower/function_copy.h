// One copy of a function in a kernel: inlined at a call, or shared by all its calls.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ptx/lower/cells.h"
#include "ptx/lower/frame.h"
#include "ptx/lower/kernel_lowering.h"

namespace softwarp::ptx::lower {

// A call moves the arguments into the copy's registers, notes its own number and jumps to the
// entry. The exit branches on that number. The methods for calls are in calls.cpp.
class FunctionCopy final : public Frame {
 public:
  FunctionCopy(KernelLowering& kernel, const Plan& plan, std::optional<uint32_t> inlined_at);

  uint32_t entry() const { return entry_; }
  // After the three steps.
  MappedCopy mapped() const;

  // The three steps, each done for all copies before the next.
  void lower_body();
  void lower_return();
  void save_around_recursive_calls();

  Value reg(uint32_t index) override;
  Value carry() override { return carry_; }
  Value address_of(Statement& s, const Operand& variable) override;
  Value read_parameter(Statement& s, uint32_t local, uint32_t offset, uint32_t size) override;
  void write_parameter(Statement& s, uint32_t local, uint32_t offset, uint32_t size,
                       Value value) override;
  uint32_t block_of(uint32_t label) override;
  void call(Statement& s, const CallOperands& call) override;
  void leave(Statement& s) override;
  Value stack_pointer() override { return kernel_.stack_pointer(); }
  Value push(Statement& s, Value size, uint32_t alignment) override;

 private:
  // A call that may come back to this copy. Both blocks are empty until liveness is known.
  struct RecursiveCall {
    uint32_t origin;
    uint32_t save, after_save;
    uint32_t restore, after_restore;
  };

  bool is_recursive() const { return plan_.node.cycle != kNone; }
  bool block_is_open();
  void add_blocks_for_labels();
  void lower_prologue();
  Value local_address(ir::Builder& at, uint32_t local);

  Cells cells_of(const Operand& operand, uint32_t literal_size = 8);
  // Keep the registers of a parameter whose address is taken in step with its memory.
  void load_if_in_memory(ir::Builder& at, const Operand& operand);
  void store_if_in_memory(ir::Builder& at, const Operand& operand);
  void call_indirectly(Statement& s, const CallOperands& call);
  void call_routine(Statement& s, const CallOperands& call, uint32_t routine);
  void call_supplied(Statement& s, const CallOperands& call, std::string_view name);
  void save_around(const RecursiveCall& call, std::vector<Value> live);
  void transfer_to(Statement& s, FunctionCopy& callee, const std::vector<Cells>& arguments);

  KernelLowering& kernel_;
  const Plan& plan_;
  const Routine& routine_;
  std::optional<uint32_t> inlined_at_;
  uint32_t first_origin_ = 0;
  uint32_t origin_ = 0;  // of the code at the exit
  uint32_t entry_ = 0, exit_ = 0;
  std::unordered_map<uint32_t, uint32_t> blocks_;  // by the position of a label
  std::vector<Case> return_sites_;
  std::vector<uint32_t> call_origins_;  // of each

  // All that lives from one statement to another is in this range, PTX's registers first.
  uint32_t first_register_ = 0, end_register_ = 0;
  std::vector<Cells> parameters_;  // by local
  Value carry_, return_site_, frame_base_, callers_stack_pointer_;
  bool moves_stack_ = false;

  std::vector<RecursiveCall> recursive_calls_;
  std::unordered_map<uint32_t, uint32_t> continuations_;  // by the block that jumps to a callee
};

}  // namespace softwarp::ptx::lower
