// mma: dense, sparse and block-scaled.
#include "ptx/lower/arithmetic/operands.h"
#include "ptx/lower/matrix/fragments.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Element;
using ir::MatrixProduct;
using enum DataType;

enum class Kind : uint8_t { F8F6F4, ScaledF8F6F4, ScaledF4, ScaledNvF4 };

struct Types {
  DataType d, a, b, c;
};

void lower_quads(Statement& s, Types types, bool a_by_rows, bool b_by_rows) {
  if (types.d == F16 && types.c == F32) s.invalid("an f32 accumulator needs an f32 result");
  s.expect_operands(4);
  const MatrixProduct product{
      .c = element_for(s, types.c), .transposes_a = !a_by_rows, .transposes_b = b_by_rows};
  const Fragment a = read_fragment(s, 1, 2, types.a);
  const Fragment b = read_fragment(s, 2, 2, types.b);
  const Fragment c = read_fragment(s, 3, bits_of(types.c) / 4, types.c);
  write_fragment(s, types.d,
                 call_product(s, ir::Intrinsic::quad_matrix_product, product, bits_of(types.d) / 4,
                              {a, b, c}));
}

// `row_bits` is the size of a stored row of A.
void check_shape(const Statement& s, Shape shape, const MatrixProduct& product, uint32_t row_bits) {
  const bool is_double = product.a == Element::F64;
  const bool is_small = shape.m == 8;
  bool is_valid =
      shape.n == 8 && shape.k % 2 == 0 && (shape.m == 16 || (is_small && !product.is_sparse));
  if (is_double) {
    is_valid &=
        !product.is_sparse && (shape.k == 4 || (!is_small && (shape.k == 8 || shape.k == 16)));
  } else if (is_small) {
    is_valid &= ir::is_integer(product.a) && row_bits == 128;
  } else {
    const bool needs_full_rows =
        product.is_sparse && !ir::is_integer(product.a) && ir::bits_of(product.a) <= 8;
    is_valid &= row_bits == 256 || (row_bits == 128 && !needs_full_rows);
  }
  if (!is_valid || (product.is_sparse && product.a == Element::B1))
    s.invalid("the shape does not fit the types");

  const bool is_turing_half = product.a == Element::F16 && shape.k == 8;
  s.require(75, product.a == Element::B1 ? 70 : 65);
  if (!is_small && !is_turing_half) s.require(80, 70);
  if (is_double && !is_small) s.require(90, 78);
}

void choose_elements(Statement& s, Types types, std::optional<Kind> kind, MatrixProduct& product) {
  const auto element = [&](DataType type) {
    if (!kind && is_minifloat(type) && !is_fp8(type)) s.invalid("fp6 and fp4 need a .kind");
    if (kind) check_type(s, type, *kind < Kind::ScaledF4 ? is_minifloat(type) : type == E2M1);
    return type == E2M1 && kind < Kind::ScaledF4 ? Element::E2M1InByte : element_for(s, type);
  };
  product.a = element(types.a);
  product.b = element(types.b);
  product.c = element_for(s, types.d);
  const bool sums_sparse_halves = product.is_sparse && types.d == F16;
  if (kind == Kind::F8F6F4 && is_fp8(types.a) && is_fp8(types.b) && !sums_sparse_halves) {
    s.require(100, 87);
    s.require_specific({100, 101, 110, 120}, true);
  } else if (kind) {
    s.require(120, 87);
    s.require_specific({120, 121}, !product.is_sparse || *kind < Kind::ScaledF4);
  } else if (is_fp8(types.a)) {
    s.require(89, types.d == F16 ? 87 : 84);
    if (sums_sparse_halves) s.require(120, 87);
  }
}

void take_scaling(Statement& s, Kind kind, MatrixProduct& product) {
  s.expect("block_scale");
  const auto size = s.take_one_of({"scale_vec::1X", "scale_vec::2X", "scale_vec::4X"});
  const size_t usual = kind == Kind::ScaledF8F6F4 ? 0 : 1;
  product.scale_count = 1 << size.value_or(usual);
  product.has_ue4m3_scales = s.type({UE8M0, UE4M3}) == UE4M3;
  const bool is_usual = size.value_or(usual) == usual && !product.has_ue4m3_scales;
  const bool is_valid = kind == Kind::ScaledNvF4 ? size && (is_usual || size == 2) : is_usual;
  if (is_valid && size == 2 && !product.has_ue4m3_scales) s.require(120, 91);
  if (!is_valid || product.c != Element::F32) s.invalid("the scales do not fit the .kind");
}

// The metadata and the scales, which follow C.
Fragment read_extras(Statement& s, MatrixProduct& product, uint32_t row_bits) {
  s.expect_operands(4 + (product.is_sparse ? 2 : 0) + (product.scale_count != 0 ? 4 : 0));
  Fragment extras;
  size_t next = 4;
  if (product.is_sparse) {
    s.check(s[next].is(OperandKind::Register), "the metadata must be in a register");
    extras.push_back(s.read(s[next++], U32));
    const int64_t selector = s.integer(s[next++]);
    const int64_t choices = (ir::bits_of(product.a) <= 8 ? 256 : 512) / row_bits;
    if (selector < 0 || selector >= choices) s.invalid("the sparsity selector is out of range");
    product.selector = static_cast<uint8_t>(selector);
  }
  for (; next < s.operand_count(); next += 2) {
    extras.push_back(s.read(s[next], U32));
    for (const Value id : s.read_vector(s[next + 1], 2, U16)) extras.push_back(id);
  }
  return extras;
}

}  // namespace

void lower_mma(Statement& s) {
  converge(s);
  const Shape shape = take_shape(s);
  const bool a_by_rows = take_row_major(s);
  const bool b_by_rows = take_row_major(s);
  const Types types{s.type(), s.type(), s.type(), s.type()};
  check_product_types(s, types.a, types.b, types.c);
  check_product_types(s, types.a, types.b, types.d);
  if (shape == Shape{8, 8, 4} && types.a == F16) return lower_quads(s, types, a_by_rows, b_by_rows);
  if (!a_by_rows || b_by_rows) s.invalid("this shape has only the layouts .row.col");
  if (types.c != types.d) s.invalid("the accumulator and the result need the same type");
  require_for_type(s, types.a);

  MatrixProduct product;
  product.is_sparse = take_since(s, "sp", 80, 71) || take_since(s, "sp::ordered_metadata", 80, 85);
  std::optional<Kind> kind;
  if (const auto choice =
          s.take_one_of({"kind::f8f6f4", "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"})) {
    kind = static_cast<Kind>(*choice);
  }
  choose_elements(s, types, kind, product);
  if (kind > Kind::F8F6F4) take_scaling(s, *kind, product);
  const uint32_t stored_k = std::min(product.is_sparse ? shape.k / 2 : shape.k, 1024U);
  const uint32_t row_bits = stored_k * ir::bits_of(product.a);
  check_shape(s, shape, product, row_bits);
  if (kind && row_bits != 256) s.invalid("the shape does not fit the .kind");
  if (is_fp8(types.a) && row_bits == 128) s.require(89, 87);
  product.uses_xor = types.a == B1 && take_bit_operation(s);
  product.saturates = types.d == S32 && types.a != B1 && s.take("satfinite");
  const auto rounding = types.d == F64 ? take_rounding(s) : std::nullopt;

  const Fragment extras = read_extras(s, product, row_bits);
  const Fragment a = read_fragment(s, 1, registers_for(shape.m * stored_k, product.a), types.a);
  const Fragment b = read_fragment(s, 2, registers_for(shape.k * shape.n, product.b), types.b);
  const Fragment c = read_fragment(s, 3, registers_for(shape.m * shape.n, product.c), types.c);
  write_fragment(
      s, types.d,
      multiply_tile(s, product, rounding.value_or(ir::Rounding::Nearest), a, b, c, extras));
}

}  // namespace softwarp::ptx::lower
