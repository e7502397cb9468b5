// wgmma. The product is complete when the instruction is, which is one of the orders that the ISA
// allows, so the commit and the wait are only for observers.
#include <algorithm>

#include "ir/barriers.h"
#include "ptx/lower/arithmetic/operands.h"
#include "ptx/lower/matrix/fragments.h"

namespace softwarp::ptx::lower {
namespace {

using enum DataType;

void check_shape(const Statement& s, Shape shape, DataType type, bool is_sparse) {
  const uint32_t step = is_float(type) || shape.n <= 32 ? 8 : 16;
  if (shape.m != 64 || shape.n % step != 0 || shape.n > 256 ||
      shape.k != (is_sparse ? 512 : 256) / bits_of(type)) {
    s.invalid("the shape does not fit the types");
  }
}

// True if the operand is `when_set`.
bool read_switch(const Statement& s, size_t index, int64_t when_clear, int64_t when_set) {
  const int64_t value = s.integer(s[index]);
  if (value != when_clear && value != when_set) {
    s.invalid("operand " + std::to_string(index) + " must be " + std::to_string(when_clear) +
              " or " + std::to_string(when_set));
  }
  return value == when_set;
}

// The immediates from `next` on.
void read_options(const Statement& s, size_t next, DataType type, ir::MatrixProduct& product) {
  if (is_float(type)) {
    product.negates = read_switch(s, next, 1, -1) != read_switch(s, next + 1, 1, -1);
    next += 2;
  }
  if (bits_of(type) == 16) {
    if (product.a_in_memory) product.transposes_a = read_switch(s, next++, 0, 1);
    product.transposes_b = read_switch(s, next++, 0, 1);
  }
  s.expect_operands(next);
}

// The GPU's four warps multiply together, so programs let one of them release the operands.
void wait_for_warpgroup(Statement& s) {
  constexpr uint32_t kThreads = 4 * ir::kWarpSize;
  const Value group = s.shr(s.special(ir::Special::Warp), imm32(2));
  s.emit(ir::Op::Barrier, ir::Type::U32, {}, {group, imm32(kThreads)}).index = ir::kNamedBarriers;
}

}  // namespace

void lower_wgmma(Statement& s) {
  s.require_specific({90});
  converge(s);
  const Shape shape = take_shape(s);
  const DataType d_type = s.type({F16, F32, S32});
  const DataType a_type = s.type({F16, BF16, TF32, E4M3, E5M2, S8, U8, B1});
  const DataType b_type = s.type({F16, BF16, TF32, E4M3, E5M2, S8, U8, B1});
  check_product_types(s, a_type, b_type, d_type);
  ir::MatrixProduct product{element_for(s, a_type), element_for(s, b_type), element_for(s, d_type)};
  if (d_type == S32 && a_type != b_type) s.require(90, 84);
  product.is_sparse = a_type != B1 && take_since(s, "sp", 90, 82);
  product.saturates = d_type == S32 && a_type != B1 && s.take("satfinite");
  if (a_type == B1 && take_bit_operation(s)) s.invalid("wgmma has no .xor");
  product.a_in_memory = !s[1].is(OperandKind::Vector);
  check_shape(s, shape, a_type, product.is_sparse);

  const Fragment a =
      product.a_in_memory ? Fragment{s.read(s[1], U64)} : read_fragment(s, 1, 4, a_type);
  const Value b = s.read(s[2], U64);
  size_t next = 3;
  Value metadata = imm32(0);
  if (product.is_sparse) {
    metadata = s.read(s[next++], U32);
    product.selector = read_switch(s, next++, 0, 1) ? 1 : 0;
    if (product.selector != 0 && bits_of(a_type) == 8) s.invalid("the sparsity selector must be 0");
  }
  const Fragment rest{b, s.read_predicate(s[next++]), metadata};
  read_options(s, next, a_type, product);
  const Fragment c = read_fragment(s, 0, registers_for(16 * shape.n, product.c), d_type);
  write_fragment(
      s, d_type,
      call_product(s, ir::Intrinsic::warpgroup_product, product, shape.n / 8, {a, rest, c}));
  wait_for_warpgroup(s);
}

void lower_wgmma_order(Statement& s) {
  s.require_specific({90});
  converge(s);
  const bool waits = s.name() == "wgmma.wait_group";
  s.expect_operands(waits ? 1 : 0);
  if (waits && s.integer(s[0]) < 0) s.invalid("the count of groups cannot be negative");
  if (waits) {
    const auto pending = static_cast<uint8_t>(std::min<int64_t>(s.integer(s[0]), UINT8_MAX));
    s.call(ir::Intrinsic::warpgroup_wait, {}, {.pending_groups = pending});
  } else if (s.name() == "wgmma.commit_group") {
    s.call(ir::Intrinsic::warpgroup_commit, {});
  }
}

}  // namespace softwarp::ptx::lower
