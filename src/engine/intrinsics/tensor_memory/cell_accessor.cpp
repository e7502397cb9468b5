#include "engine/intrinsics/tensor_memory/cell_accessor.h"

#include <fmt/core.h>

#include <stdexcept>

#include "engine/schedule/cluster.h"
#include "ir/op_table.h"

namespace softwarp::engine::intrinsics {

CellAccessor::CellAccessor(const WarpCall& call, uint32_t lane, uint32_t member)
    : call_(call), lane_(lane), rank_(call.cluster_rank()) {
  if (call.instruction.options.tensor.is_paired) {
    if (call.launch().cluster.count() % 2 != 0) {
      call.fault(FaultKind::IllegalInstruction, lane,
                 "illegal instruction: .cta_group::2 needs clusters of an even number of blocks");
    }
    rank_ = (rank_ & ~1U) | member;
  }
  memory_ = &call.block.cluster().block(rank_).tensor_memory();
}

void CellAccessor::report(CellAccess::Kind kind, ir::Cells cells, uint8_t operand) const {
  if (BlockObserver* observer = call_.block.observer()) {
    observer->access_cells({call_.instruction, call_.pc, call_.warp, call_.mask},
                           {kind, lane_, rank_, cells, operand});
  }
}

uint32_t* CellAccessor::reach(CellAccess::Kind kind, uint8_t operand, ir::Cells cells) const {
  // Only observers depend on the row, and to look at it takes as long as a small load.
  if (call_.block.observer() != nullptr) {
    const ir::Signature signature = signature_of(call_.instruction);
    const ir::Parameter* parameter = signature.at(operand);
    if (parameter == nullptr || parameter->meaning != ir::Meaning::Cells ||
        (parameter->effect.kind == AccessKind::Read) != (kind == CellAccess::Kind::Read)) {
      throw std::logic_error(
          fmt::format("the intrinsic {} uses cells that its row does not declare",
                      name_of(call_.instruction.intrinsic)));
    }
    report(kind, cells, operand);
  }
  if (cells.column + cells.columns > ir::kCellColumns) {
    call_.fault(FaultKind::IllegalAddress, lane_,
                fmt::format("illegal address: columns {} to {} of tensor memory, which has {},",
                            cells.column, cells.column + cells.columns - 1, ir::kCellColumns));
  }
  return memory_->column(cells.column);
}

}  // namespace softwarp::engine::intrinsics
