// tcgen05.mma. In a pair, each block has half of A and D, and half of B, which both use whole.
//
// The checker follows undefined values by the order in which this reads shared memory: B's core
// matrices, tile after tile, and then A's in each block.
#include "ir/tensor_memory/product.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "engine/intrinsics/tensor/shared_matrix.h"
#include "engine/intrinsics/tensor/tile_product.h"
#include "engine/intrinsics/tensor_memory/cell_accessor.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::CellLanes;
using ir::kCellLanes;
using ir::kQuarterLanes;

constexpr uint32_t kRows = CoreMatrix::kRows;
constexpr uint32_t kWordsInRow = CoreMatrix::kRowBytes / sizeof(uint32_t);
constexpr uint32_t kMostColumns = 256;
constexpr uint32_t kMostColumnShift = 64;

SharedMatrix::Elements elements_of(ir::Element element, bool is_transposed) {
  return {is_transposed ? bits_of(element) / 8 : 0, ir::packed_bits_of(element)};
}

// The descriptor of .ws that shifts the columns of B, and replaces runs of them with zeros.
class ZeroColumns {
 public:
  explicit ZeroColumns(uint64_t descriptor) : bits_(descriptor) {}

  uint32_t shift() const { return bits_ >> 56 & (kMostColumnShift - 1); }
  bool has(uint32_t part, uint32_t column) const {
    if ((bits_ >> 39 & 1) == 0) return false;
    const uint32_t skipped = byte(5) + 1, used = byte(6) + 1;
    const uint32_t start = (bits_ >> (32 + part) & 1) != 0 ? 0 : skipped;
    return (start + byte(part) + column) % (skipped + used) < skipped;
  }

 private:
  uint32_t byte(uint32_t index) const { return bits_ >> 8 * index & 0xff; }

  uint64_t bits_;
};

// One thread's call.
class Product {
 public:
  Product(const WarpCall& call, uint32_t lane)
      : call_(call),
        lane_(lane),
        shape_(call.instruction.options, word(ir::kDescriptor)),
        form_(shape_.form) {
    if (!shape_.fault.empty())
      refuse(
          fmt::format("the instruction descriptor {:#x}: {}", word(ir::kDescriptor), shape_.fault));
    first_lane_ = ir::Cell::at(word(ir::kD)).lane;
    if (first_lane_ != 0 && !(shape_.uses_half && first_lane_ == kTileRows))
      refuse(fmt::format("D cannot start at lane {}", first_lane_));
  }

  void run() {
    read_b();
    for (uint32_t member = 0; member < shape_.blocks; ++member) run_in_block(member);
  }

 private:
  uint32_t word(size_t operand) const { return call_.in<uint32_t>(operand)[lane_]; }
  uint64_t pair(size_t operand) const { return call_.in<uint64_t>(operand)[lane_]; }
  uint32_t lane_of(uint32_t part, uint32_t row) const {
    return shape_.lane_of(part, row, first_lane_);
  }
  [[noreturn]] void refuse(const std::string& cause) const {
    call_.fault(FaultKind::IllegalInstruction, lane_, "illegal instruction: " + cause + ",");
  }

  // The columns of an operand that lies in the lanes of D.
  const uint32_t* read_beside_d(const CellAccessor& cells, uint8_t operand, uint32_t offset,
                                uint32_t columns) const {
    const ir::Cell first = cells.named_by(operand);
    if (first.lane != first_lane_) refuse("A and its metadata must start at the lane that D does");
    return cells.read(operand, {shape_.lanes(first_lane_), first.column + offset, columns});
  }

  uint8_t* column_of_b(uint32_t column, uint32_t inner) {
    return b_[column / kRows * shape_.b_depth() + inner].rows[column % kRows].data();
  }

  void read_b() {
    const ZeroColumns zeros(shape_.is_stationary ? pair(call_.instruction.operands.size() - 1) : 0);
    const uint32_t tiles = shape_.n / shape_.blocks / kRows + (zeros.shift() + kRows - 1) / kRows;
    CoreMatrix* next = b_;
    for (uint32_t member = 0; member < shape_.blocks; ++member) {
      SharedMatrix source(call_, lane_, CellAccessor(call_, lane_, member).rank(), pair(ir::kB),
                          elements_of(form_.b, form_.transposes_b));
      for (uint32_t tile = 0; tile < tiles; ++tile) {
        for (uint32_t inner = 0; inner < shape_.b_depth(); ++inner)
          *next++ = source.read(tile, inner);
      }
    }
    for (uint32_t column = 0; column < shape_.n && shape_.is_stationary; ++column) {
      const bool is_zero = zeros.has(column / shape_.columns(), column % shape_.columns());
      for (uint32_t inner = 0; inner < shape_.b_depth(); ++inner) {
        uint8_t* to = column_of_b(column, inner);
        std::memmove(to, column_of_b(column + zeros.shift(), inner), CoreMatrix::kRowBytes);
        if (is_zero) std::memset(to, 0, CoreMatrix::kRowBytes);
      }
    }
  }

  CoreMatrix& matrix_of_a(uint32_t row, uint32_t inner) {
    return a_[(row / kTileRows * shape_.depth + inner) * 2 + row / kRows % 2];
  }

  void read_a_from_shared(uint32_t rank) {
    SharedMatrix source(call_, lane_, rank, pair(ir::kA), elements_of(form_.a, form_.transposes_a));
    for (uint32_t row = 0; row < shape_.rows(); row += kRows) {
      for (uint32_t inner = 0; inner < shape_.depth; ++inner)
        matrix_of_a(row, inner) = source.read(row / kRows, inner);
    }
  }

  void gather_a(const uint32_t* cells, uint32_t part) {
    for (uint32_t row = 0; row < shape_.rows(); ++row) {
      const uint32_t* from = cells + lane_of(part, row);
      for (uint32_t column = 0; column < shape_.depth * kWordsInRow; ++column) {
        auto& bytes = matrix_of_a(row, column / kWordsInRow).rows[row % kRows];
        std::memcpy(&bytes[column % kWordsInRow * sizeof *from], from + column * kCellLanes,
                    sizeof *from);
      }
    }
  }

  // With factors of 16 or 32 bits, the lanes of two rows that are 8 apart hold a half of each.
  void gather_metadata(const uint32_t* cells, uint32_t part) {
    for (uint32_t row = 0; row < shape_.rows(); ++row) {
      const uint32_t lane = lane_of(part, row);
      const auto half = [&](uint32_t of) -> uint64_t {
        return cells[of] >> (lane & 8) * 2 & 0xffff;
      };
      metadata_[row] = bits_of(form_.a) > 8
                           ? half(lane & ~8U) | half(lane | 8) << 16
                           : cells[lane] | uint64_t{cells[kCellLanes + lane]} << 32;
    }
  }

  // Each quarter has the scales for its own rows: those of row or column `i` are in its lane i % 32
  // of column i / 32. What does not fit in that word lies `further` columns on.
  void gather_scales(const CellAccessor& cells, uint8_t operand, uint32_t quarter, uint32_t first,
                     uint32_t count, uint32_t first_byte, uint32_t further, ScaleCodes* to) const {
    const uint32_t start = cells.named_by(operand).column + first / kQuarterLanes;
    const ir::Cells own{ir::lanes_from(quarter * kQuarterLanes, std::min(count, kQuarterLanes)),
                        start, (count - 1) / kQuarterLanes + 1};
    const uint32_t* low = cells.read(operand, own);
    const uint32_t* high = first_byte + form_.scale_count <= sizeof(uint32_t)
                               ? low
                               : cells.read(operand, {own.lanes, start + further, own.columns});
    const uint64_t used = (uint64_t{1} << 8 * form_.scale_count) - 1;
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t at =
          i / kQuarterLanes * kCellLanes + quarter * kQuarterLanes + i % kQuarterLanes;
      to[i] =
          std::bit_cast<ScaleCodes>((low[at] | uint64_t{high[at]} << 32) >> 8 * first_byte & used);
    }
  }

  CellLanes enabled_lanes(uint32_t member) const {
    CellLanes lanes = shape_.lanes(first_lane_);
    const size_t count = call_.instruction.options.count;
    const size_t first = shape_.scales_operand() + (form_.scale_count != 0 ? 2 : 0);
    for (uint32_t quarter = 0; quarter < ir::kQuarters && count != 0; ++quarter)
      lanes &=
          ~(CellLanes{word(first + member * ir::kQuarters + quarter)} << quarter * kQuarterLanes);
    return lanes;
  }

  void run_in_block(uint32_t member) {
    const CellAccessor cells(call_, lane_, member);
    const uint32_t* a_cells =
        form_.a_in_memory ? nullptr : read_beside_d(cells, ir::kA, 0, shape_.depth * kWordsInRow);
    if (form_.a_in_memory) read_a_from_shared(cells.rank());
    const uint32_t* metadata = !form_.is_sparse
                                   ? nullptr
                                   : read_beside_d(cells, ir::kFirstOptional, form_.selector,
                                                   bits_of(form_.a) > 8 ? 1 : 2);
    for (uint32_t quarter = 0; quarter < ir::kQuarters && form_.scale_count != 0; ++quarter) {
      const uint32_t lane = quarter * kQuarterLanes;
      gather_scales(cells, shape_.scales_operand(), quarter, lane % shape_.rows(), kQuarterLanes,
                    shape_.a_scale_byte, 4, &row_scales_[lane]);
      gather_scales(cells, shape_.scales_operand() + 1, quarter, 0, shape_.columns(),
                    shape_.b_scale_byte, shape_.columns() > 128 ? 8 : 4, column_scales_[quarter]);
    }
    const CellLanes lanes = enabled_lanes(member);
    uint32_t* d = cells.write(ir::kD, {lanes, cells.named_by(ir::kD).column, shape_.columns()},
                              accumulates());
    for (uint32_t part = 0; part < shape_.parts(); ++part) {
      if (a_cells != nullptr) gather_a(a_cells, part);
      if (metadata != nullptr) gather_metadata(metadata, part);
      if (lanes == ir::kAllCellLanes) {
        multiply_part(part, d + lane_of(part, 0), kCellLanes);
      } else {
        multiply_apart(part, d, lanes);
      }
    }
  }

  bool accumulates() const { return (*call_.in<uint32_t>(ir::kAccumulates) >> lane_ & 1) != 0; }

  // For rows that do not all lie side by side, or not all change.
  void multiply_apart(uint32_t part, uint32_t* d, CellLanes lanes) {
    const size_t rows = shape_.rows();
    std::vector<uint32_t> packed(rows * shape_.columns());
    const auto for_each_tile = [&](auto move) {
      for (uint32_t row = 0; row < rows; row += kTileRows) {
        const uint32_t lane = lane_of(part, row);
        for (size_t column = 0; column < shape_.columns(); ++column)
          move(d + column * kCellLanes + lane, &packed[column * rows + row],
               uint32_t(lanes >> lane));
      }
    };
    for_each_tile(
        [](const uint32_t* cells, uint32_t* own, uint32_t) { std::copy_n(cells, kTileRows, own); });
    multiply_part(part, packed.data(), rows);
    for_each_tile([](uint32_t* cells, const uint32_t* own, uint32_t enabled) {
      if (static_cast<uint16_t>(enabled) == UINT16_MAX)
        return void(std::copy_n(own, kTileRows, cells));
      for (uint32_t i = 0; i < kTileRows; ++i)
        cells[i] = (enabled >> i & 1) != 0 ? own[i] : cells[i];
    });
  }

  void multiply_part(uint32_t part, uint32_t* d, size_t stride) const {
    const uint32_t rows = shape_.rows(), columns = shape_.columns();
    const auto quarter_of = [&](uint32_t row) { return lane_of(part, row) / kQuarterLanes; };
    const auto shares_scales = [&](uint32_t row, uint32_t other) {
      return form_.scale_count == 0 ||
             std::memcmp(column_scales_[quarter_of(row)], column_scales_[quarter_of(other)],
                         columns * sizeof(ScaleCodes)) == 0;
    };
    // Programs give every quarter the same scales of B, and then one call does all rows.
    for (uint32_t first = 0, end = 0; first < rows; first = end) {
      do end += kQuarterLanes;
      while (end < rows && shares_scales(first, end));
      const bool is_scaled = form_.scale_count != 0;
      multiply_rows({.form = form_,
                     .rows = end - first,
                     .columns = columns,
                     .a = &a_[first / kRows * shape_.depth],
                     .b = &b_[part * columns / kRows * shape_.b_depth()],
                     .d = d + first,
                     .stride = stride,
                     .accumulates = accumulates(),
                     .d_shift = call_.instruction.options.tensor.d_shift,
                     .metadata = form_.is_sparse ? &metadata_[first] : nullptr,
                     .row_scales = is_scaled ? &row_scales_[lane_of(part, first)] : nullptr,
                     .column_scales = is_scaled ? column_scales_[quarter_of(first)] : nullptr,
                     .depth = shape_.depth});
    }
  }

  const WarpCall& call_;
  const uint32_t lane_;
  const ir::DescribedProduct shape_;
  const ir::MatrixProduct& form_;
  uint32_t first_lane_ = 0;
  CoreMatrix a_[kCellLanes / kRows * 3];
  CoreMatrix b_[(kMostColumns + kMostColumnShift) / kRows * 4];
  uint64_t metadata_[kCellLanes];
  ScaleCodes row_scales_[kCellLanes];  // by lane
  ScaleCodes column_scales_[ir::kQuarters][kMostColumns];
};

}  // namespace

void tensor_product(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) Product(call, lane).run();
}

}  // namespace softwarp::engine::intrinsics
