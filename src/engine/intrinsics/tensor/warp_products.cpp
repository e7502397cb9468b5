// mma: one warp multiplies the fragments in its registers.
#include <bit>
#include <cfenv>
#include <cmath>
#include <utility>

#include "engine/intrinsics/tensor/tile_product.h"
#include "engine/warp_call.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::Element;
using ir::MatrixProduct;

// Takes a call's operands in order.
class Operands {
 public:
  explicit Operands(const WarpCall& call) : next_(call.operands) {}

  const void* const* take(size_t count) { return std::exchange(next_, next_ + count); }
  const uint32_t* take_lanes() { return static_cast<const uint32_t*>(*take(1)); }
  CoreMatrices take_matrices(size_t count) {
    return {reinterpret_cast<const CoreMatrix* const*>(take(count)), count};
  }

 private:
  const void* const* next_;
};

// The three operands that give the block scales of A or B.
struct Scales {
  explicit Scales(Operands& operands)
      : data(operands.take_lanes()), byte(*operands.take_lanes()), thread(*operands.take_lanes()) {}

  ScaleCodes of_lane(uint32_t lane) const {
    return std::bit_cast<ScaleCodes>(
        uint64_t{std::rotr(data[lane], static_cast<int>(byte % 4 * 8))});
  }

  const uint32_t* data;
  uint32_t byte, thread;
};

// A pair of lanes in each group of four holds the scales of two rows, and one lane a column's.
void multiply_with_scales(TileProduct product, Operands& operands) {
  const Scales of_a(operands);
  const Scales of_b(operands);
  ScaleCodes rows[kTileRows], columns[kTileColumns];
  for (uint32_t row = 0; row < kTileRows; ++row)
    rows[row] = of_a.of_lane(row % 8 * 4 + of_a.thread % 2 * 2 + row / 8);
  for (uint32_t column = 0; column < kTileColumns; ++column)
    columns[column] = of_b.of_lane(column * 4 + of_b.thread % 4);
  product.row_scales = rows;
  product.column_scales = columns;
  multiply_tiles(product);
}

class RoundingMode {
 public:
  explicit RoundingMode(ir::Rounding rounding) : is_directed_(rounding != ir::Rounding::Nearest) {
    constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    if (is_directed_) std::fesetround(kModes[static_cast<size_t>(rounding)]);
  }
  RoundingMode(const RoundingMode&) = delete;
  RoundingMode& operator=(const RoundingMode&) = delete;
  ~RoundingMode() {
    if (is_directed_) std::fesetround(FE_TONEAREST);
  }

 private:
  bool is_directed_;
};

// Lanes 4q to 4q + 3, and the same plus 16, hold product q of mma.m8n8k4.
struct Quad {
  uint32_t index;

  uint32_t lane(uint32_t upper, uint32_t member) const { return upper * 16 + index * 4 + member; }

  // The lane and the element that hold (row, column) of an accumulator.
  std::pair<uint32_t, uint32_t> place(bool is_half, uint32_t row, uint32_t column) const {
    if (is_half) return {lane(row / 4, row % 4), column};
    return {lane(row / 4, (column & 2) + (row & 1)), (column & 4) + (row & 2) + (column & 1)};
  }
};

_Float16 read_half(const WarpCall& call, size_t first_register, uint32_t lane, uint32_t element) {
  return call.in<_Float16>(first_register + element / 2)[2 * lane + element % 2];
}

// One of the four products of mma.m8n8k4, as the corner of a tile that is otherwise zero.
struct QuadTile {
  static constexpr uint32_t kSide = 8, kDepth = 4;

  // The tensor cores of Volta and Turing make one fused sum.
  void fuse(arch::TensorSums sums, Element result) {
    const MatrixProduct form{.c = result};
    const bool is_half = result == Element::F16;
    uint32_t words[kSide][kTileRows]{};
    for_each_sum([&](uint32_t row, uint32_t column, float sum) {
      words[column][row] = is_half ? std::bit_cast<uint16_t>(static_cast<_Float16>(sum))
                                   : std::bit_cast<uint32_t>(sum);
    });
    const CoreMatrix left[] = {std::bit_cast<CoreMatrix>(a), {}};
    const auto right = std::bit_cast<CoreMatrix>(b);
    SumRule rule = rule_of_mma(sums, form);
    rule.terms = SumRule::kAllTerms;
    multiply_rows({.form = form,
                   .rows = kTileRows,
                   .columns = kSide,
                   .a = left,
                   .b = &right,
                   .d = words[0],
                   .stride = kTileRows,
                   .accumulates = true,
                   .depth = 1,
                   .rule = rule});
    for_each_sum([&](uint32_t row, uint32_t column, float& sum) {
      sum = is_half ? load<_Float16>(&words[column][row]) : load<float>(&words[column][row]);
    });
  }

  // Later GPUs have no unit for this shape. They sum the products in f32, and add C last.
  void add_in_turn(Element result) {
    for_each_sum([&](uint32_t row, uint32_t column, float& sum) {
      float products = result == Element::F16 ? -0.0F : 0.0F;
      for (uint32_t k = 0; k < kDepth; ++k)
        products += static_cast<float>(a[row][k]) * static_cast<float>(b[column][k]);
      sum += products;
      if (std::isnan(sum)) sum = std::bit_cast<float>(INT32_MAX);
    });
  }

  template <class Visit>
  void for_each_sum(Visit visit) {
    for (uint32_t row = 0; row < kSide; ++row) {
      for (uint32_t column = 0; column < kSide; ++column) visit(row, column, d[row][column]);
    }
  }

  _Float16 a[kSide][kSide]{}, b[kSide][kSide]{};  // by rows, and by columns
  float d[kSide][kSide]{};
};

}  // namespace

void matrix_product(const WarpCall& call) {
  const MatrixProduct form = call.instruction.options.product;
  Operands operands(call);
  TileProduct product{
      form,
      rule_of_mma(call.launch().tensor_sums, form),
      operands.take_matrices(form.a_registers),
      operands.take_matrices(form.is_sparse ? form.a_registers : form.a_registers / 2),
      operands.take(accumulator_registers(form.c)),
      call.results};
  if (form.is_sparse) product.metadata = operands.take_lanes();
  form.scale_count == 0 ? multiply_tiles(product) : multiply_with_scales(product, operands);
}

void joined_products(const WarpCall& call) {
  const MatrixProduct form = call.instruction.options.product;
  const size_t tiles = call.instruction.options.count;
  Operands operands(call);
  multiply_tiles({form, rule_of_mma(call.launch().tensor_sums, form),
                  operands.take_matrices(form.a_registers),
                  operands.take_matrices(tiles * form.a_registers / 2),
                  operands.take(tiles * accumulator_registers(form.c)), call.results});
}

// A chain of fused multiply-adds from C on. A register holds four values of k for each row or
// column.
void double_matrix_product(const WarpCall& call) {
  using Doubles = Vector<double, 4>;
  const size_t halves = call.instruction.options.count;
  const size_t a_registers = call.instruction.options.product.a_registers;
  const size_t b_registers = a_registers / halves;
  const RoundingMode mode(call.instruction.rounding);
  for (size_t reg = 0; reg < 2 * halves; ++reg) {
    auto sums = load<std::array<Doubles, 8>>(call.operands[a_registers + b_registers + reg]);
    for (size_t k = 0; k < 4 * b_registers; ++k) {
      const double* a = call.in<double>(k / 4 * halves + reg / 2) + k % 4;
      const double* b = call.in<double>(a_registers + k / 4) + reg % 2 * 4 + k % 4;
      const Doubles columns{b[0], b[8], b[16], b[24]};
      for (size_t row = 0; row < sums.size(); ++row) {
        const double factor = a[4 * row];
        sums[row] =
            __builtin_elementwise_fma(Doubles{factor, factor, factor, factor}, columns, sums[row]);
      }
    }
    std::memcpy(call.results[reg], &sums, sizeof sums);
  }
}

void quad_matrix_product(const WarpCall& call) {
  constexpr size_t kA = 0;
  constexpr size_t kB = 2;
  constexpr size_t kC = 4;
  const MatrixProduct product = call.instruction.options.product;
  const arch::TensorSums sums = call.launch().tensor_sums;
  const bool c_is_half = product.c == Element::F16;
  const bool d_is_half = call.instruction.options.count == 4;
  const Element result = d_is_half ? Element::F16 : Element::F32;
  for (uint32_t index = 0; index < 4; ++index) {
    const Quad quad{index};
    const auto factor = [&](size_t first, bool transposed, uint32_t outer, uint32_t k) {
      return read_half(call, first, quad.lane(outer / 4, transposed ? k : outer % 4),
                       transposed ? outer % 4 : k);
    };
    QuadTile tile;
    for (uint32_t outer = 0; outer < QuadTile::kSide; ++outer) {
      for (uint32_t k = 0; k < QuadTile::kDepth; ++k) {
        tile.a[outer][k] = factor(kA, product.transposes_a, outer, k);
        tile.b[outer][k] = factor(kB, product.transposes_b, outer, k);
      }
    }
    tile.for_each_sum([&](uint32_t row, uint32_t column, float& sum) {
      const auto [lane, element] = quad.place(c_is_half, row, column);
      sum = c_is_half ? read_half(call, kC, lane, element) : call.in<float>(kC + element)[lane];
    });
    sums.fuses_m8n8k4 ? tile.fuse(sums, result) : tile.add_in_turn(result);
    tile.for_each_sum([&](uint32_t row, uint32_t column, float sum) {
      const auto [lane, element] = quad.place(d_is_half, row, column);
      if (d_is_half) {
        call.out<_Float16>(element / 2)[2 * lane + element % 2] = static_cast<_Float16>(sum);
      } else {
        call.out<float>(element)[lane] = sum;
      }
    });
  }
}

}  // namespace softwarp::engine::intrinsics
