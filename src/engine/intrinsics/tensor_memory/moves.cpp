// Loads, stores, copies and shifts of tensor memory.
#include <cstring>

#include "engine/intrinsics/tensor/shared_matrix.h"
#include "engine/intrinsics/tensor_memory/cell_accessor.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::kCellLanes;
using ir::TransferShape;

// Calls move(register, thread, cell) for a load or a store. `reach` gives the first column of
// cells.
template <class Reach, class Move>
void for_each_cell(const WarpCall& call, Reach reach, Move move) {
  const ir::TensorMemoryForm form = call.instruction.options.tensor;
  const uint32_t lane = *Lanes(call.mask);
  const CellAccessor cells(call, lane);
  const ir::Cell first = first_cell(form.transfer, call.in<uint32_t>(0)[lane], call.warp);
  const uint32_t half_offset = ir::Cell::at(call.in<uint32_t>(1)[lane]).column;
  const uint32_t registers = registers_of(form);
  const uint32_t columns =
      cell_of(form, ir::kWarpSize - 1, registers - 1, 0).column + (form.packs ? 2 : 1);
  const ir::CellLanes lanes = ir::lanes_from(first.lane, lanes_of(form.transfer));
  auto* const start = reach(cells, {lanes, first.column, columns}) + first.lane;
  if (form.transfer == TransferShape::k16x32Twice)
    reach(cells, {lanes, first.column + half_offset, columns});

  for (uint32_t reg = 0; reg < registers; ++reg) {
    if (form.transfer == TransferShape::k32x32) {  // the usual one, as whole vectors
      auto* const column = start + size_t{cell_of(form, 0, reg, 0).column} * kCellLanes;
      for (uint32_t thread = 0; thread < ir::kWarpSize; ++thread)
        move(reg, thread, column + thread);
      continue;
    }
    for (uint32_t thread = 0; thread < ir::kWarpSize; ++thread) {
      const ir::Cell cell = cell_of(form, thread, reg, half_offset);
      move(reg, thread, start + (size_t{cell.column} * kCellLanes + cell.lane));
    }
  }
}

}  // namespace

void load_cells(const WarpCall& call) {
  const auto reach = [](const CellAccessor& cells, ir::Cells some) { return cells.read(0, some); };
  if (!call.instruction.options.tensor.packs) {
    return for_each_cell(call, reach, [&](uint32_t reg, uint32_t thread, const uint32_t* cell) {
      call.out<uint32_t>(reg)[thread] = *cell;
    });
  }
  for_each_cell(call, reach, [&](uint32_t reg, uint32_t thread, const uint32_t* cell) {
    call.out<uint32_t>(reg)[thread] = (*cell & 0xffff) | cell[kCellLanes] << 16;
  });
}

void store_cells(const WarpCall& call) {
  constexpr size_t kData = 2;
  const auto reach = [](const CellAccessor& cells, ir::Cells some) { return cells.write(0, some); };
  if (!call.instruction.options.tensor.packs) {
    return for_each_cell(call, reach, [&](uint32_t reg, uint32_t thread, uint32_t* cell) {
      *cell = call.in<uint32_t>(kData + reg)[thread];
    });
  }
  for_each_cell(call, reach, [&](uint32_t reg, uint32_t thread, uint32_t* cell) {
    const uint32_t halves = call.in<uint32_t>(kData + reg)[thread];
    *cell = halves & 0xffff;
    cell[kCellLanes] = halves >> 16;
  });
}

void wait_for_cells(const WarpCall&) {}

// Each block of a pair copies from its own shared memory.
void copy_to_cells(const WarpCall& call) {
  constexpr uint32_t kRows = CoreMatrix::kRows;
  constexpr uint32_t kWords = CoreMatrix::kRowBytes / sizeof(uint32_t);
  const ir::CopyShape shape = call.instruction.options.tensor.copy;
  const uint32_t rows = rows_of(shape), columns = columns_of(shape);
  for (const uint32_t lane : Lanes(call.mask)) {
    for (uint32_t member = 0; member < CellAccessor::members(call); ++member) {
      const CellAccessor cells(call, lane, member);
      SharedMatrix source(call, lane, cells.rank(), call.in<uint64_t>(1)[lane],
                          {.packed_bits = call.instruction.options.packed_bits});
      CoreMatrix matrices[kCellLanes / kRows][2];
      for (uint32_t row = 0; row < rows; row += kRows) {
        for (uint32_t i = 0; i < columns / kWords; ++i)
          matrices[row / kRows][i] = source.read(row / kRows, i, std::min(rows, kRows));
      }
      const ir::Cell first = cells.named_by(0);
      const ir::CellLanes lanes = lanes_of(shape, first.lane);
      uint32_t* const to = cells.write(0, {lanes, first.column, columns});
      for (uint32_t target = 0; target < kCellLanes; ++target) {
        if ((lanes >> target & 1) == 0) continue;
        const uint32_t row = row_of(shape, target);
        for (uint32_t column = 0; column < columns; ++column) {
          const auto& bytes = matrices[row / kRows][column / kWords].rows[row % kRows];
          to[column * kCellLanes + target] = load<uint32_t>(&bytes[column % kWords * sizeof *to]);
        }
      }
    }
  }
}

// In each quarter, a lane takes the cells of the next one, and the last keeps its own.
void shift_cells(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    for (uint32_t member = 0; member < CellAccessor::members(call); ++member) {
      const CellAccessor cells(call, lane, member);
      uint32_t* quarter =
          cells.write(0, {ir::kAllCellLanes, cells.named_by(0).column, ir::kShiftedColumns}, true);
      for (uint32_t i = 0; i < ir::kShiftedColumns * ir::kQuarters; ++i) {
        std::memmove(quarter, quarter + 1, (ir::kQuarterLanes - 1) * sizeof *quarter);
        quarter += ir::kQuarterLanes;
      }
    }
  }
}

}  // namespace softwarp::engine::intrinsics
