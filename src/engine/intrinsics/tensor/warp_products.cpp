// mma: one warp multiplies the fragments in its registers.
#include <bit>
#include <cfenv>
#include <cmath>
#include <utility>

#include "engine/intrinsics/tensor/tile_product.h"
#include "engine/warp_call.h"
#include "ir/number_format.h"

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

  float read(const MatrixProduct& product, uint32_t lane, uint32_t block) const {
    const uint32_t code = data[lane] >> ((byte + block) % 4 * 8) & 0xff;
    if (product.has_ue4m3_scales) return static_cast<float>(ir::decode(ir::kE4M3, code & 0x7f));
    return code == 0xff ? NAN : std::ldexp(1.0F, static_cast<int>(code) - ir::kSingle.bias());
  }

  const uint32_t* data;
  uint32_t byte, thread;
};

// A pair of lanes in each group of four holds the scales of two rows, and one lane a column's.
BlockScales read_scales(const MatrixProduct& form, Operands& operands) {
  const Scales of_a(operands);
  const Scales of_b(operands);
  BlockScales scales{};
  for (uint32_t block = 0; block < form.scale_count; ++block) {
    for (uint32_t row = 0; row < kTileRows; ++row) {
      scales.of_rows[row][block] =
          of_a.read(form, row % 8 * 4 + of_a.thread % 2 * 2 + row / 8, block);
    }
    for (uint32_t column = 0; column < kTileColumns; ++column) {
      scales.of_columns[column][block] = of_b.read(form, column * 4 + of_b.thread % 4, block);
    }
  }
  return scales;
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

float read_half(const WarpCall& call, size_t first_register, uint32_t lane, uint32_t element) {
  return call.in<_Float16>(first_register + element / 2)[2 * lane + element % 2];
}

}  // namespace

void matrix_product(const WarpCall& call) {
  const MatrixProduct form = call.instruction.options.product;
  Operands operands(call);
  TileProduct product{
      form, operands.take_matrices(form.a_registers),
      operands.take_matrices(form.is_sparse ? form.a_registers : form.a_registers / 2),
      operands.take(accumulator_registers(form.c)), call.results};
  if (form.is_sparse) product.metadata = operands.take_lanes();
  if (form.scale_count == 0) return multiply_tiles(product);
  const BlockScales scales = read_scales(form, operands);
  product.scales = &scales;
  multiply_tiles(product);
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

// The H100 has no unit for this shape. It sums the products in f32, and adds C last.
void quad_matrix_product(const WarpCall& call) {
  constexpr size_t kA = 0;
  constexpr size_t kB = 2;
  constexpr size_t kC = 4;
  const MatrixProduct product = call.instruction.options.product;
  const bool c_is_half = product.c == Element::F16;
  const bool d_is_half = call.instruction.options.count == 4;
  for (uint32_t index = 0; index < 4; ++index) {
    const Quad quad{index};
    const auto factor = [&](size_t first, bool transposed, uint32_t outer, uint32_t k) {
      return read_half(call, first, quad.lane(outer / 4, transposed ? k : outer % 4),
                       transposed ? outer % 4 : k);
    };
    for (uint32_t at = 0; at < 64; ++at) {
      const uint32_t row = at / 8;
      const uint32_t column = at % 8;
      float sum = d_is_half ? -0.0F : 0.0F;
      for (uint32_t k = 0; k < 4; ++k) {
        sum +=
            factor(kA, product.transposes_a, row, k) * factor(kB, product.transposes_b, column, k);
      }
      const auto [from, held] = quad.place(c_is_half, row, column);
      sum += c_is_half ? read_half(call, kC, from, held) : call.in<float>(kC + held)[from];
      if (std::isnan(sum)) sum = std::bit_cast<float>(INT32_MAX);
      const auto [lane, element] = quad.place(d_is_half, row, column);
      if (d_is_half) {
        call.out<_Float16>(element / 2)[2 * lane + element % 2] = static_cast<_Float16>(sum);
      } else {
        call.out<float>(element)[lane] = sum;
      }
    }
  }
}

}  // namespace softwarp::engine::intrinsics
