// An intrinsic's way to tensor memory, as Accessor is to the other kinds.
#pragma once

#include <cstdint>

#include "engine/observer.h"
#include "engine/schedule/tensor_memory.h"
#include "engine/warp_call.h"

namespace softwarp::engine::intrinsics {

// For one thread's call, and the memory of one of the blocks that it works on.
class CellAccessor {
 public:
  // `member` is 0 or 1 for the even or the odd block of a pair, and else 0.
  CellAccessor(const WarpCall& call, uint32_t lane, uint32_t member = 0);

  static uint32_t members(const WarpCall& call) {
    return call.instruction.options.tensor.is_paired ? 2 : 1;
  }
  uint32_t rank() const { return rank_; }
  TensorMemory& memory() const { return *memory_; }
  ir::Cell named_by(uint8_t operand) const {
    return ir::Cell::at(call_.in<uint32_t>(operand)[lane_]);
  }

  // Lane 0 of the first column of cells that `operand` leads to. Columns that do not exist fault.
  const uint32_t* read(uint8_t operand, ir::Cells cells) const {
    return reach(CellAccess::Kind::Read, operand, cells);
  }
  uint32_t* write(uint8_t operand, ir::Cells cells, bool also_reads = false) const {
    return reach(also_reads ? CellAccess::Kind::Update : CellAccess::Kind::Write, operand, cells);
  }
  void report(CellAccess::Kind kind, ir::Cells cells, uint8_t operand = ir::kNoOperand) const;

 private:
  uint32_t* reach(CellAccess::Kind kind, uint8_t operand, ir::Cells cells) const;

  const WarpCall& call_;
  uint32_t lane_;
  uint32_t rank_;
  TensorMemory* memory_;
};

}  // namespace softwarp::engine::intrinsics
