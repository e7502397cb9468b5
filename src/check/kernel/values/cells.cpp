#include "check/kernel/values/cells.h"

#include "check/kernel/values/copies.h"
#include "ir/intrinsic.h"

namespace softwarp::check {
namespace {

using engine::CellAccess;
using engine::Lanes;
using engine::Step;
using ir::CellLanes;
using ir::Intrinsic;

constexpr uint32_t kRows = 8;  // of a core matrix, each of 16 elements or bytes
constexpr uint32_t kRowBytes = 16;

std::span<CellMemory::Column> columns_of(CellMemory& memory, ir::Cells cells) {
  return std::span(memory.columns).subspan(cells.column, cells.columns);
}

// Of the undefined `lanes` of a column that `thread` reads.
Source source_in(const CellMemory& memory, const CellMemory::Column& column, CellLanes lanes,
                 const Step& step, uint32_t thread) {
  const auto number = static_cast<uint32_t>(&column - memory.columns.data());
  return column.source.value_or(
      Source{.address = static_cast<uint32_t>(__builtin_ctzg(lanes)) << 16 | number,
             .origin = step.instruction.origin,
             .thread = static_cast<uint16_t>(step.warp * ir::kWarpSize + thread),
             .kind = Source::Kind::Cell});
}

}  // namespace

ir::DescribedProduct UndefinedCells::product_at(const Step& step, uint32_t lane) const {
  const ir::Value descriptor = step.instruction.operands[ir::kDescriptor];
  return {step.instruction.options,
          static_cast<uint32_t>(block_.value_of(step.warp, descriptor, lane))};
}

void UndefinedCells::read(const Visit& visit) {
  const uint32_t lane = *Lanes(visit.mask);
  const uint32_t unwritten = visit.contents.written->unwritten(visit.position(lane), visit.size);
  const uint32_t position = work_.bytes_read;
  const bool is_product = visit.step.instruction.intrinsic == Intrinsic::tensor_product;
  work_.bytes_read += visit.size;
  work_.has_read_any_value |= unwritten != low_bits(visit.size);
  if (unwritten == 0) return;
  if (!work_.source) work_.source = source_at(visit, lane, std::countr_zero(unwritten));
  if (!is_product) return;

  const ir::DescribedProduct product = product_at(visit.step, lane);
  const ir::MatrixProduct& form = product.form;
  // An integer zero hides any factor, and .ws may skip any column.
  if (is_integer(form.a) || product.is_stationary) return;
  const auto row_bytes = [](ir::Element element) {
    return packed_bits_of(element) != 0 ? 2 * packed_bits_of(element) : kRowBytes;
  };
  const uint32_t b_bytes = product.n * product.b_depth() * row_bytes(form.b);
  const bool is_a = position >= b_bytes;
  const ir::Element element = is_a ? form.a : form.b;
  const uint32_t at = (is_a ? position - b_bytes : position) / row_bytes(element);
  const uint32_t tile = at / kRows / (is_a ? product.depth : product.b_depth());
  for (const uint32_t byte : Lanes(unwritten)) {
    const bool is_transposed = is_a ? form.transposes_a : form.transposes_b;
    const uint32_t line = tile * kRows + (is_transposed ? byte * 8 / bits_of(element) : at % kRows);
    is_a ? void(work_.rows.set(line % product.rows())) : void(work_.columns.set(line));
  }
}

void UndefinedCells::access(const Step& step, const CellAccess& access) {
  if (access.cells.column + access.cells.columns > ir::kCellColumns) return;
  CellMemory& memory = block_.cluster->cells_of(access.rank);
  const auto assign = [&](CellLanes undefined, const std::optional<Source>& source) {
    for (CellMemory::Column& column : columns_of(memory, access.cells)) {
      column.undefined = (column.undefined & ~access.cells.lanes) | undefined;
      if (undefined != 0) column.source = source;
    }
  };
  switch (step.instruction.intrinsic) {
    case Intrinsic::allocate_cells:
      // The first block of a pair to ask hears of its columns late, and the other may have used
      // them.
      if (!memory.granules[access.cells.column / ir::kColumnGranule].is_allocated)
        assign(ir::kAllCellLanes, {});
      return;
    case Intrinsic::release_cells:
      return assign(0, {});
    case Intrinsic::load_cells:
    case Intrinsic::store_cells:
      return transfer(step, access, memory);
    case Intrinsic::copy_to_cells:
      assign(work_.has_read_any_value ? 0 : access.cells.lanes, work_.source);
      work_ = {};
      return;
    case Intrinsic::shift_cells:
      for (CellMemory::Column& column : columns_of(memory, access.cells)) {
        constexpr CellLanes kLast = ir::in_each_quarter(1U << (ir::kQuarterLanes - 1));
        column.undefined = (column.undefined >> 1 & ~kLast) | (column.undefined & kLast);
      }
      return;
    default:
      return access.operand == ir::kD ? write_product(step, access, memory)
                                      : read_factor(step, access, memory);
  }
}

void UndefinedCells::transfer(const Step& step, const CellAccess& access, CellMemory& memory) {
  const ir::Instruction& call = step.instruction;
  const bool loads = access.kind == CellAccess::Kind::Read;
  bool has_any = !loads && taints_.has_any();
  for (CellMemory::Column& column : columns_of(memory, access.cells)) {
    if (!loads) column.undefined &= ~access.cells.lanes;
    has_any = has_any || (column.undefined & access.cells.lanes) != 0;
  }
  if (!has_any) return;

  const ir::TensorMemoryForm& form = call.options.tensor;
  const auto operand = [&](size_t index) {
    return static_cast<uint32_t>(block_.value_of(step.warp, call.operands[index], access.lane));
  };
  const ir::Cell first = first_cell(form.transfer, operand(0), step.warp);
  const uint32_t half_offset = ir::Cell::at(operand(1)).column;
  for (uint32_t reg = 0; reg < registers_of(form); ++reg) {
    for (uint32_t thread = 0; thread < ir::kWarpSize; ++thread) {
      const ir::Cell cell = cell_of(form, thread, reg, half_offset);
      const CellLanes lane = CellLanes{1} << (first.lane + cell.lane);
      for (uint32_t half = 0; half < (form.packs ? 2 : 1); ++half) {
        const uint32_t number = first.column + cell.column + half;
        if (number - access.cells.column >= access.cells.columns) continue;
        CellMemory::Column& column = memory.columns[number];
        const uint64_t bits = form.packs ? uint64_t{0xffff} << 16 * half : UINT32_MAX;
        if (loads && (column.undefined & lane) != 0) {
          taints_.add(step.warp, call.results[reg], thread,
                      {bits, source_in(memory, column, lane, step, thread)});
        } else if (!loads) {
          const Taint taint = taints_.of(step.warp, call.operands[2 + reg], thread);
          if ((taint.bits & bits) != bits) continue;
          column.undefined |= lane;
          column.source = taint.source;
        }
      }
    }
  }
}

// A, its metadata and its scales lie in the lanes of D. B's scales count only if none is there.
void UndefinedCells::read_factor(const Step& step, const CellAccess& access, CellMemory& memory) {
  const CellLanes lanes = access.cells.lanes;
  for (const CellMemory::Column& column : columns_of(memory, access.cells)) {
    const CellLanes undefined = column.undefined & lanes;
    if (undefined == 0) continue;
    const ir::DescribedProduct product = product_at(step, access.lane);
    const bool is_of_b = access.operand == product.scales_operand() + 1;
    if (is_integer(product.form.a) || (is_of_b && undefined != lanes)) continue;
    if (!work_.source) work_.source = source_in(memory, column, undefined, step, access.lane);
    if (!is_of_b) {
      work_.lanes |= undefined;
      continue;
    }
    const size_t first = (&column - &memory.columns[access.cells.column]) * ir::kQuarterLanes;
    const size_t part = __builtin_ctzg(lanes) / product.rows();
    for (size_t i = first; i < std::min<size_t>(first + ir::kQuarterLanes, product.columns()); ++i)
      work_.columns.set(part * product.columns() + i);
  }
}

void UndefinedCells::write_product(const Step& step, const CellAccess& access, CellMemory& memory) {
  const ir::DescribedProduct product = product_at(step, access.lane);
  const CellLanes lanes = access.cells.lanes;
  const uint32_t first_lane =
      ir::Cell::at(block_.value_of(step.warp, step.instruction.operands[ir::kD], access.lane)).lane;
  CellLanes by_rows = work_.lanes;
  for (uint32_t row = 0; row < product.rows() && work_.rows.any(); ++row) {
    for (uint32_t part = 0; part < product.parts() && work_.rows[row]; ++part)
      by_rows |= CellLanes{1} << product.lane_of(part, row, first_lane);
  }
  for (uint32_t number = 0; number < access.cells.columns; ++number) {
    CellMemory::Column& column = memory.columns[access.cells.column + number];
    const CellLanes kept = access.kind == CellAccess::Kind::Update ? column.undefined & lanes : 0;
    CellLanes spoilt = by_rows;
    for (uint32_t part = 0; part < product.parts(); ++part) {
      if (!work_.columns[part * product.columns() + number]) continue;
      spoilt |= product.uses_half ? lanes : ir::lanes_from(part * product.rows(), product.rows());
    }
    spoilt &= lanes;
    if ((kept | spoilt) != 0) {
      column.source = kept != 0 ? source_in(memory, column, kept, step, access.lane) : work_.source;
      column.source->is_computed = true;
    }
    column.undefined = (column.undefined & ~lanes) | kept | spoilt;
  }
  work_.rows = {};
  work_.lanes = 0;
  if (++work_.targets == product.blocks) work_ = {};
}

}  // namespace softwarp::check
