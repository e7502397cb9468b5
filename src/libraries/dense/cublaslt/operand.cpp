#include "libraries/dense/cublaslt/operand.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

namespace softwarp::libraries::dense::cublas {
namespace {

constexpr int64_t kTileColumns = 32;

int64_t round_up(int64_t value, int64_t step) { return (value + step - 1) / step * step; }

// The memory as a column-major matrix: of columns, of rows, or of groups of 32 columns.
Extent lines_of(const Layout& layout) {
  const auto rows = static_cast<int64_t>(layout.rows),
             columns = static_cast<int64_t>(layout.columns);
  if (layout.order == CUBLASLT_ORDER_COL) return matrix(rows, columns, layout.ld);
  if (layout.order == CUBLASLT_ORDER_ROW) return matrix(columns, rows, layout.ld);
  const int64_t tile_rows = layout.order == CUBLASLT_ORDER_COL32         ? 1
                            : layout.order == CUBLASLT_ORDER_COL4_4R2_8C ? 8
                                                                         : 32;
  return matrix(kTileColumns * round_up(rows, tile_rows),
                round_up(columns, kTileColumns) / kTileColumns, layout.ld)
      .only(Part::Some);
}

int64_t offset_in(const Layout& layout, int64_t row, int64_t column) {
  const int64_t group = column / kTileColumns * layout.ld, c = column % kTileColumns;
  switch (layout.order) {
    case CUBLASLT_ORDER_COL:
      return row + column * layout.ld;
    case CUBLASLT_ORDER_ROW:
      return column + row * layout.ld;
    case CUBLASLT_ORDER_COL32:
      return group + row * 32 + c;
    case CUBLASLT_ORDER_COL4_4R2_8C:
      return group + row / 8 * 256 + row % 2 * 128 + c / 4 * 16 + row % 8 / 2 * 4 + c % 4;
    default:
      return group + row / 32 * 1024 + ((row % 8 / 2 * 4 + row % 32 / 8) * 2 + row % 2) * 32 + c;
  }
}

// Two 4-bit numbers share a byte, the first in its low half.
Batch declare(Job& job, const char* name, Role role, const void* pointer, const Layout& layout,
              int64_t count, bool needed) {
  const int packing = layout.type == kE2M1 ? 2 : 1;
  Extent lines = needed ? lines_of(layout) : matrix(0, 0, layout.ld);
  lines.rows /= packing, lines.ld /= packing;
  const Members members{pointer, layout.count > 1 ? layout.stride / packing : 0,
                        layout.has_pointers != 0};
  return {job, name, role, members, packing == 2 ? CUDA_R_8U : layout.type, lines, count};
}

}  // namespace

void check_layout(const char* name, const Layout& layout, char operation, int64_t rows,
                  int64_t columns) {
  if (operation != 'N') std::swap(rows, columns);
  if (layout.rows > INT32_MAX || layout.columns > INT32_MAX)
    refuse("a matrix may have at most 2^31 - 1 rows and columns");
  if (std::cmp_not_equal(layout.rows, rows) || std::cmp_not_equal(layout.columns, columns)) {
    reject(fmt::format("{} is {} x {}, but must be {} x {}", name, layout.rows, layout.columns,
                       rows, columns));
  }
  option_letter("the order", layout.order, "CR123");
  check_least(fmt::format("{}'s leading dimension", name).c_str(), layout.ld,
              lines_of(layout).rows);
  if (layout.plane_offset != 0) unsupported("a planar complex matrix");
}

View::View(const Matrix& stored, const Layout& layout, Role role)
    : Matrix(stored), stored_(stored), layout_(layout) {
  if (is_tiled(layout) || layout.type == kE2M1) {
    Matrix::operator=(
        copy_.emplace(layout.type == kE2M1 ? kS : layout.type, layout.rows, layout.columns));
    if (role != Role::Write) exchange(true);
  } else if (layout.order == CUBLASLT_ORDER_ROW) {
    Matrix::operator=(stored.under('T'));
  }
}

void View::flush() const {
  if (copy_) exchange(false);
}

void View::exchange(bool reads) const {
  constexpr float kNibbles[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0F, -0.5, -1, -1.5, -2, -3, -4, -6};
  const int size = size_of(type);
  auto* const bytes = static_cast<uint8_t*>(stored_.data);
  auto* own = static_cast<uint8_t*>(data);
  for (uint64_t j = 0; j < layout_.columns; ++j) {
    for (uint64_t i = 0; i < layout_.rows; ++i, own += size) {
      const int64_t offset = offset_in(layout_, i, j);
      if (layout_.type == kE2M1) {
        std::memcpy(own, &kNibbles[bytes[offset / 2] >> offset % 2 * 4 & 15], size);
      } else {
        std::memcpy(reads ? own : bytes + offset * size, reads ? bytes + offset * size : own, size);
      }
    }
  }
}

Operand::Operand(Job& job, const char* name, Role role, const void* pointer, const Layout& layout,
                 int64_t count, bool needed)
    : layout_(layout),
      role_(needed ? role : Role::Write),
      batch_(declare(job, name, role, pointer, layout, count, needed)) {}

std::vector<View> Operand::resolve(Accesses& late) const {
  std::vector<View> views;
  for (const Matrix& stored : batch_.resolve(late)) views.emplace_back(stored, layout_, role_);
  return views;
}

BlockScales::BlockScales(Job& job, const char* name, const void* pointer, int scaling,
                         int64_t outer, int64_t k, int64_t count)
    : scaling_(scaling),
      outer_(outer),
      k_(k),
      block_(scaling == kBlocksOf16   ? 16
             : scaling == kBlocksOf32 ? 32
                                      : 128),
      blocks_(round_up(k, block_) / block_) {
  if (scaling == kOneScale || scaling == kOuterVector) return;
  if (scaling != kBlocksOf128) blocks_ = round_up(blocks_, 4);
  size_ = blocks_ * (scaling == kBlocksOf128
                         ? outer
                         : round_up(outer, 128) / (scaling == kSquaresOf128 ? 128 : 1));
  view_ = job.reads(name, pointer,
                    vector(size_ * count).of(block_ == 128 ? kS : CUDA_R_8U).only(Part::Some));
}

float BlockScales::at(int64_t member, int64_t row, int64_t block) const {
  if (block_ == 128) {
    const int64_t index =
        scaling_ == kBlocksOf128 ? row + block * outer_ : block + row / 128 * blocks_;
    return static_cast<const float*>(view_)[member * size_ + index];
  }
  // Bytes, in tiles of 128 rows and 4 blocks.
  const int64_t tile = row / 128 * blocks_ * 128 + block / 4 * 512;
  const uint8_t code = static_cast<const uint8_t*>(
      view_)[member * size_ + tile + row % 32 * 16 + row % 128 / 32 * 4 + block % 4];
  if (scaling_ == kBlocksOf16) return std::abs(load<float>(kE4M3, &code));
  return code == 0xff ? NAN : std::ldexp(1.0F, code - 127);
}

Temporary BlockScales::apply(const Matrix& operand, int64_t member) const {
  Temporary scaled(kS, k_, outer_);
  copy(operand.under('T'), scaled, k_, outer_);
  for_each_member(outer_, 16.0 * k_, [&](int64_t row) {
    auto* line = static_cast<float*>(scaled.at(0, row));
    for (int64_t first = 0; first < k_; first += block_) {
      const float factor = at(member, row, first / block_);
      for (int64_t i = first; i < std::min(k_, first + block_); ++i) line[i] *= factor;
    }
  });
  static_cast<Matrix&>(scaled) = scaled.under('T');
  return scaled;
}

}  // namespace softwarp::libraries::dense::cublas
