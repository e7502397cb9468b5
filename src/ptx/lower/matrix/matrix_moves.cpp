// ldmatrix, stmatrix and movmatrix.
#include "ptx/lower/matrix/fragments.h"

namespace softwarp::ptx::lower {
namespace {

using ir::RowLayout;
using enum DataType;

constexpr Shape kOfHalves{8, 8};

uint8_t take_count(Statement& s) { return 1U << s.expect_one_of({"x1", "x2", "x4"}); }

void require_byte_matrices(const Statement& s) {
  s.require(100, 86);
  s.require_specific({100, 101, 110, 120}, true);
}

RowLayout take_layout_of_halves(Statement& s, Shape shape) {
  if (shape != kOfHalves) s.invalid("this instruction has no such shape");
  s.type({B16});
  return s.take("trans") ? RowLayout::TransposedHalves : RowLayout::Plain;
}

Fragment call_move(Statement& s, ir::Intrinsic intrinsic, const Operand& rows, Fragment data,
                   const ir::CallOptions& options) {
  if (s.has("shared::cta")) s.require(75, 78);
  const ir::Space space =
      s.take_one_of({"shared", "shared::cta"}) ? ir::Space::Shared : ir::Space::Generic;
  const ir::Address address = s.address(rows, space);
  data.insert(data.begin(), s.widen(s.flatten(address)));
  Fragment results = s.call(intrinsic, std::move(data), options);
  s.last().space = address.space;
  return results;
}

}  // namespace

void lower_ldmatrix(Statement& s) {
  converge(s);
  s.expect_operands(2);
  const Shape shape = take_shape(s);
  uint8_t count = take_count(s);
  RowLayout layout = RowLayout::Plain;
  uint8_t packed_bits = 0;
  if (shape == Shape{16, 16} || shape == Shape{8, 16}) {
    require_byte_matrices(s);
    if (shape.m == 8 || !s.take("b8")) {
      s.expect("b8x16");
      packed_bits = s.expect_one_of({"b6x16_p32", "b4x16_p64"}) == 0 ? 6 : 4;
    }
    if (shape.m == 16) {
      s.expect("trans");
      if (count == 4) s.invalid("the shape .m16n16 has only .x1 and .x2");
      layout = RowLayout::TransposedBytes;
      count *= 2;
    }
  } else {
    layout = take_layout_of_halves(s, shape);
  }
  const Fragment matrices =
      call_move(s, ir::Intrinsic::load_matrix, s[1], {},
                {.count = count, .layout = layout, .packed_bits = packed_bits});
  write_fragment(s, B32, matrices);
}

void lower_stmatrix(Statement& s) {
  converge(s);
  s.expect_operands(2);
  const Shape shape = take_shape(s);
  RowLayout layout = RowLayout::TransposedBytes;
  if (shape == Shape{16, 8}) {
    require_byte_matrices(s);
    s.expect("trans");
    s.type({B8});
  } else {
    layout = take_layout_of_halves(s, shape);
  }
  const uint8_t count = take_count(s);
  call_move(s, ir::Intrinsic::store_matrix, s[0], read_fragment(s, 1, count, B32),
            {.count = count, .layout = layout});
}

void lower_movmatrix(Statement& s) {
  converge(s);
  s.expect_operands(2);
  if (take_layout_of_halves(s, take_shape(s)) == RowLayout::Plain) s.expect("trans");
  s.check(!s[1].is(OperandKind::Integer), "expected a register");
  s.write(s[0], B32, s.call(ir::Intrinsic::transpose_matrix, {s.read(s[1], B32)})[0]);
}

}  // namespace softwarp::ptx::lower
