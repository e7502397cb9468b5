// tcgen05.alloc and its kin. A whole warp calls them, and its first lane speaks for it.
#include <fmt/core.h>

#include <cstring>
#include <utility>

#include "engine/intrinsics/accessor.h"
#include "engine/intrinsics/tensor_memory/cell_accessor.h"

namespace softwarp::engine::intrinsics {
namespace {

using Kind = CellAccess::Kind;

uint32_t checked_columns(const WarpCall& call, uint32_t lane) {
  const uint32_t columns = call.in<uint32_t>(1)[lane];
  if (!std::has_single_bit(columns) || columns < ir::kColumnGranule || columns > ir::kCellColumns) {
    call.fault(FaultKind::Trap, lane,
               fmt::format("tensor memory comes in powers of two from 32 to 512 columns, not {},",
                           columns));
  }
  return columns;
}

// The first granules that are not `taken`, or none.
uint32_t find_room(uint32_t taken, uint32_t columns) {
  for (uint32_t column = 0; column < ir::kCellColumns; column += columns) {
    const uint32_t granules = TensorMemory::granules(column, columns);
    if ((granules & taken) == 0) return granules;
  }
  return 0;
}

ir::Cells cells_of(uint32_t granules) {
  return {ir::kAllCellLanes, std::countr_zero(granules) * ir::kColumnGranule,
          std::popcount(granules) * ir::kColumnGranule};
}

// Both blocks get the same columns, once both have asked.
uint32_t find_room_in_pair(TensorMemory& own, const CellAccessor& other, uint32_t columns) {
  if (own.granted != 0) {
    return cells_of(own.granted).columns == columns ? std::exchange(own.granted, 0) : 0;
  }
  TensorMemory& peer = other.memory();
  const uint32_t granules =
      peer.wanted == columns ? find_room(own.allocated | peer.allocated, columns) : 0;
  own.wanted = granules == 0 ? columns : 0;
  if (granules == 0) return 0;
  other.report(Kind::Allocate, cells_of(granules));
  peer.allocated |= granules;
  peer.granted = granules;
  peer.wanted = 0;
  return granules;
}

}  // namespace

void allocate_cells(const WarpCall& call) {
  const uint32_t lane = *Lanes(call.mask);
  const uint32_t columns = checked_columns(call, lane);
  const uint32_t member = call.cluster_rank() % 2;
  const CellAccessor cells(call, lane, member);
  TensorMemory& memory = cells.memory();
  if (!memory.may_allocate)
    call.fault(FaultKind::Trap, lane, "tcgen05.alloc after tcgen05.relinquish_alloc_permit");
  const uint32_t granules = call.instruction.options.tensor.is_paired
                                ? find_room_in_pair(memory, {call, lane, member ^ 1}, columns)
                                : find_room(memory.allocated, columns);
  *call.out<uint32_t>(0) = granules != 0 ? ir::kAllLanes : 0;
  if (granules == 0) return;

  cells.report(Kind::Allocate, cells_of(granules));
  memory.allocated |= granules;
  memory.allocated_at = call.pc;
  memory.allocated_by = call.warp;
  const uint32_t address = cells_of(granules).column;
  std::memcpy(Accessor(call, 0)(lane), &address, sizeof address);
}

// Each block of a pair releases its own, and need not wait for the other.
void release_cells(const WarpCall& call) {
  const uint32_t lane = *Lanes(call.mask);
  const uint32_t columns = checked_columns(call, lane);
  const CellAccessor cells(call, lane);
  const uint32_t column = cells.named_by(0).column;
  cells.report(Kind::Release, {ir::kAllCellLanes, column, columns}, 0);
  const bool exists = column % ir::kColumnGranule == 0 && column + columns <= ir::kCellColumns;
  if (!exists || (TensorMemory::granules(column, columns) & ~cells.memory().allocated) != 0) {
    call.fault(FaultKind::Trap, lane,
               fmt::format("tcgen05.dealloc of columns {} to {}, which are not an allocation,",
                           column, column + columns - 1));
  }
  cells.memory().allocated &= ~TensorMemory::granules(column, columns);
}

void stop_allocating(const WarpCall& call) {
  CellAccessor(call, *Lanes(call.mask)).memory().may_allocate = false;
}

}  // namespace softwarp::engine::intrinsics
