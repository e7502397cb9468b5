// The forms of tcgen05, which we lack.
#include "ptx/lower/statement.h"

namespace softwarp::ptx::lower {
namespace {

using enum DataType;

enum Kind : uint8_t { kF16, kTf32, kF8F6F4, kI8, kScaledF8F6F4, kScaledF4, kScaledNvF4 };

void require_tensor_memory(const Statement& s) { s.require_specific({100, 101, 110}, true); }

// The blocks that work together: 1 or 2.
uint32_t take_group(Statement& s) {
  require_tensor_memory(s);
  return 1 + s.expect_one_of({"cta_group::1", "cta_group::2"});
}

void take_convergence(Statement& s) {
  s.expect("sync");
  s.expect("aligned");
}

void read_tensor_address(Statement& s, const Operand& operand) {
  if (!operand.is(OperandKind::Address) || operand.count != 1)
    s.invalid("expected an address in brackets");
  const Operand& base = operand.elements()[0];
  s.check(base.is(OperandKind::Register), "an address in tensor memory must be in a register");
  s.read(base, U32);
}

void take_scaling(Statement& s, size_t kind) {
  s.expect("block_scale");
  enum Size : uint8_t { k1X, k2X, k4X, kBlock16, kBlock32 };
  const auto size =
      s.take_one_of({"scale_vec::1X", "scale_vec::2X", "scale_vec::4X", "block16", "block32"});
  if (size >= kBlock16) s.require(100, 88);
  if (size && size < kBlock16) s.require_specific({100, 101, 103, 110});
  const bool fits = kind == kScaledNvF4
                        ? size > k1X
                        : !size || size == kBlock32 || size == (kind == kScaledF4 ? k2X : k1X);
  s.check(fits, "the scales do not fit the .kind");
}

void take_collector(Statement& s, bool is_stationary) {
  for (const std::string_view buffer : {"a", "b0", "b1", "b2", "b3"}) {
    for (const char* use : {"::fill", "::use", "::lastuse", "::discard"}) {
      if (is_stationary == (buffer != "a") && s.take("collector::" + std::string(buffer) + use))
        return;
    }
  }
}

}  // namespace

void check_tcgen05_allocation(Statement& s) {
  take_group(s);
  take_convergence(s);
  if (s.name() == "tcgen05.relinquish_alloc_permit") return s.expect_operands(0);
  s.type({B32});
  s.expect_operands(2);
  if (s.name() == "tcgen05.alloc") {
    s.address(s[0], s.take("shared::cta") ? ir::Space::Shared : ir::Space::Generic);
  } else {
    s.read(s[0], U32);
  }
  s.read(s[1], U32);
  s.check_range(s[1], 32, 512);
  s.check(!s[1].is(OperandKind::Integer) || s[1].value % 32 == 0,
          "the columns must be a multiple of 32");
}

void check_tcgen05_transfer(Statement& s) {
  require_tensor_memory(s);
  const bool loads = s.name() == "tcgen05.ld";
  s.expect("sync");
  s.check(s.take("aligned") || loads, "needs .aligned");
  const bool reduces = loads && s.take("red");
  enum Shape : uint8_t { k32x32, kHalves, k16x64, k16x128, k16x256 };
  const size_t shape = s.expect_one_of({"32x32b", "16x32bx2", "16x64b", "16x128b", "16x256b"});
  const uint32_t times =
      1U << s.expect_one_of({"x1", "x2", "x4", "x8", "x16", "x32", "x64", "x128"});
  const uint32_t count = times << (shape > k16x64 ? shape - k16x64 : 0);
  s.check(count <= 128, "moves at most 128 registers");
  s.expect_operands(2 + (reduces ? 1 : 0) + (shape == kHalves ? 1 : 0));
  const size_t address = loads ? (reduces ? 2 : 1) : 0;
  read_tensor_address(s, s[address]);
  if (shape == kHalves) s.integer(s[address + 1]);
  const DataType type = reduces ? s.type({F32, U32, S32}) : s.type({B32});
  if (reduces) {
    s.require(100, 88);
    s.require_specific({101, 103, 110}, true);
    s.check(shape <= kHalves && times > 1, "a reduction has no such shape");
    s.expect_one_of({"min", "max"});
    if (type == F32) s.take("abs");
    if (type == F32) s.take("NaN");
    s.write(s[1], type, imm32(0));
  } else {
    s.take(loads ? "pack::16b" : "unpack::16b");
  }
  const Operand& data = s[loads ? 0 : s.operand_count() - 1];
  s.check(data.is(OperandKind::Vector), "the registers stand between braces");
  if (loads) return s.write_vector(data, type, std::vector(count, imm32(0)));
  s.read_vector(data, count, type);
}

void check_tcgen05_order(Statement& s) {
  require_tensor_memory(s);
  if (s.name().starts_with("tcgen05.wait")) take_convergence(s);
  s.expect_operands(0);
}

void check_tcgen05_copy(Statement& s) {
  take_group(s);
  const size_t shape = s.expect_one_of({"64x128b", "32x128b", "128x256b", "4x256b", "128x128b"});
  if (shape == 0) s.expect_one_of({"warpx2::02_13", "warpx2::01_23"});
  if (shape == 1) s.expect("warpx4");
  if (s.take("b8x16")) s.expect_one_of({"b6x16_p32", "b4x16_p64"});
  s.expect_operands(2);
  read_tensor_address(s, s[0]);
  s.read(s[1], U64);
}

void check_tcgen05_shift(Statement& s) {
  take_group(s);
  s.require_specific({100, 101, 103, 110});
  s.expect("down");
  s.expect_operands(1);
  read_tensor_address(s, s[0]);
}

void check_tcgen05_commit(Statement& s) {
  take_group(s);
  s.expect("mbarrier::arrive::one");
  s.type({B64});
  const bool multicasts = s.take("multicast::cluster");
  s.expect_operands(multicasts ? 2 : 1);
  s.address(s[0], s.take("shared::cluster") ? ir::Space::Cluster : ir::Space::Generic);
  if (multicasts) s.read(s[1], U16);
}

void check_tcgen05_product(Statement& s) {
  const uint32_t group = take_group(s);
  const bool is_stationary = s.take("ws");
  const bool is_sparse = s.take("sp");
  const size_t kind = s.expect_one_of({"kind::f16", "kind::tf32", "kind::f8f6f4", "kind::i8",
                                       "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"});
  const bool is_scaled = kind >= kScaledF8F6F4;
  if (kind == kI8) s.require_specific({100, 101, 110});
  if (kind == kScaledNvF4) s.require(100, 87);
  if (is_sparse && kind >= kScaledF4) s.require_specific({100, 101, 103, 110});
  if (is_scaled) take_scaling(s, kind);
  s.check(!is_stationary || (group == 1 && !is_scaled), ".ws takes one block, and no scales");
  take_collector(s, is_stationary);

  read_tensor_address(s, s[0]);
  if (s[1].is(OperandKind::Address)) {
    read_tensor_address(s, s[1]);
    if (!is_stationary && !is_scaled) s.take("ashift");
  } else {
    s.read(s[1], U64);
  }
  s.read(s[2], U64);
  size_t next = 3;
  if (is_sparse) read_tensor_address(s, s[next++]);
  s.read(s[next++], U32);
  if (is_scaled) {
    read_tensor_address(s, s[next++]);
    read_tensor_address(s, s[next++]);
  } else if (!is_stationary && s[next].is(OperandKind::Vector)) {
    s.read_vector(s[next++], size_t{4} * group, U32);
  }
  s.read_predicate(s[next++]);
  if (next < s.operand_count() && is_stationary) {
    s.read(s[next++], U64);
  } else if (next < s.operand_count() && !is_scaled && kind != kF8F6F4) {
    s.require_specific({100}, true);
    s.check_range(s[next], 0, 15);
    s.integer(s[next++]);
  }
  s.expect_operands(next);
}

}  // namespace softwarp::ptx::lower
