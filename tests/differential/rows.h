// Random instructions, from the rows of the table of operations and intrinsics.
#pragma once

#include "draft.h"
#include "ir/op_table.h"
#include "places.h"

namespace softwarp::differential {

// Operations count first, and then intrinsics.
inline size_t row_count() { return ir::kOps.size() + ir::kIntrinsics.size(); }
inline const ir::OpInfo& info_of_row(size_t row) {
  return row < ir::kOps.size() ? ir::kOps[row] : ir::kIntrinsics[row - ir::kOps.size()];
}
size_t row_of(const ir::Instruction& instruction);
bool is_built(size_t row);
// Whether the row needs all lanes of every warp.
bool needs_whole_warps(size_t row);

// The row says which options and operands an instruction takes, and what they mean. So a new row
// needs code here only if some of its operands must have particular values, and then the test of
// coverage says so.
class Rows {
 public:
  Rows(Draft& draft, Places& places) : d_(draft), b_(draft.b), places_(places) {}

  // False, with nothing emitted, if the row has no right answer in this scope.
  bool emit(size_t row, const Scope& scope);
  // Arrives at the cluster's barrier, and waits there.
  void meet_cluster();

 private:
  void emit_instruction(ir::Instruction in, const Scope& scope);
  bool emit_barrier(const ir::Instruction& in, const Scope& scope);
  bool use_tensor_memory(size_t row, const Scope& scope);
  void emit_tensor_work(const ir::Instruction& in);
  Value meet(const Scope& scope);
  Value operand(ir::Instruction& in, const ir::Parameter& parameter, const Scope& scope);
  Value control(const ir::Instruction& in);
  ir::Address address(ir::Instruction& in, const ir::Parameter& parameter, const Scope& scope);
  ir::Address address_of_access(ir::Instruction& in, const Scope& scope);

  Draft& d_;
  ir::Builder& b_;
  Places& places_;
  bool has_used_tensor_memory_ = false;
};

}  // namespace softwarp::differential
