// tcgen05. Its work is complete when the instruction is, which is one of the orders that the ISA
// allows, so the fences do nothing.
#include <algorithm>
#include <iterator>

#include "ir/tensor_memory/product.h"
#include "ptx/lower/asynchronous/operands.h"
#include "ptx/lower/matrix/fragments.h"

namespace softwarp::ptx::lower {
namespace {

using enum DataType;
using ir::Intrinsic;
using ir::ProductKind;

void require_tensor_memory(const Statement& s) { s.require_specific({100, 101, 110}, true); }

// Whether two blocks work together.
bool take_pair(Statement& s) {
  require_tensor_memory(s);
  const bool is_paired = s.expect_one_of({"cta_group::1", "cta_group::2"}) == 1;
  if (is_paired) s.kernel().has_ranked_addresses = true;
  return is_paired;
}

void sync_warp(Statement& s) {
  s.emit(ir::Op::SyncWarp, ir::Type::U32, {}, {imm32(ir::kAllLanes)});
}

Value read_tensor_address(Statement& s, const Operand& operand) {
  if (!operand.is(OperandKind::Address) || operand.count != 1)
    s.invalid("expected an address in brackets");
  const Operand& base = operand.elements()[0];
  s.check(base.is(OperandKind::Register), "an address in tensor memory must be in a register");
  const Value address = s.read(base, U32);
  return operand.value == 0 ? address : s.add(address, imm32(operand.value));
}

// The least or the greatest of what a thread has loaded.
Value reduce(Statement& s, DataType type, const Fragment& values) {
  const ir::Op op = s.expect_one_of({"min", "max"}) == 0 ? ir::Op::Min : ir::Op::Max;
  const bool takes_magnitudes = type == F32 && s.take("abs");
  const bool keeps_nan = type == F32 && s.take("NaN");
  std::optional<Value> result;
  Value has_nan = ir::imm_pred(false);
  for (Value value : values) {
    if (takes_magnitudes) value = s.bit_and(value, imm32(INT32_MAX));
    if (keeps_nan)
      has_nan =
          s.bit_or(has_nan, s.compare(ir::Comparison::Unordered, ir::Type::F32, value, value));
    result = result ? s.op(op, ir_type(type), {*result, value}) : value;
  }
  return keeps_nan ? s.select(has_nan, imm32(INT32_MAX), *result) : *result;
}

ProductKind take_kind(Statement& s, bool is_sparse) {
  enum Kind : uint8_t { kI8 = 3, kScaledF8F6F4, kF4, kNvF4 };
  const size_t kind = s.expect_one_of({"kind::f16", "kind::tf32", "kind::f8f6f4", "kind::i8",
                                       "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"});
  if (kind == kI8) s.require_specific({100, 101, 110});
  if (kind < kScaledF8F6F4) return static_cast<ProductKind>(kind);
  if (kind == kNvF4) s.require(100, 87);
  if (is_sparse && kind >= kF4) s.require_specific({100, 101, 103, 110});

  s.expect("block_scale");
  enum Size : uint8_t { k1X, k2X, k4X, kBlock16, kBlock32 };
  const auto size =
      s.take_one_of({"scale_vec::1X", "scale_vec::2X", "scale_vec::4X", "block16", "block32"});
  if (size >= kBlock16) s.require(100, 88);
  if (size && size < kBlock16) s.require_specific({100, 101, 103, 110});
  const bool fits =
      kind == kNvF4 ? size > k1X : !size || size == kBlock32 || size == (kind == kF4 ? k2X : k1X);
  s.check(fits, "the scales do not fit the .kind");
  if (kind == kScaledF8F6F4) return ProductKind::ScaledF8F6F4;
  return size == k4X || size == kBlock16 ? ProductKind::F4By16 : ProductKind::F4By32;
}

// The GPU may always read a factor again, so a collector changes nothing.
void take_collector(Statement& s, bool is_stationary) {
  for (const std::string_view buffer : {"a", "b0", "b1", "b2", "b3"}) {
    for (const char* use : {"::fill", "::use", "::lastuse", "::discard"}) {
      if (is_stationary == (buffer != "a") && s.take("collector::" + std::string(buffer) + use))
        return;
    }
  }
}

}  // namespace

void lower_tcgen05_allocation(Statement& s) {
  const bool is_paired = take_pair(s);
  converge(s);
  if (s.name() == "tcgen05.relinquish_alloc_permit") {
    s.expect_operands(0);
    s.call(Intrinsic::stop_allocating, {});
    return;
  }
  s.type({B32});
  s.expect_operands(2);
  const Value columns = s.read(s[1], U32);
  s.check_range(s[1], ir::kColumnGranule, ir::kCellColumns);
  s.check(!s[1].is(OperandKind::Integer) || s[1].value % ir::kColumnGranule == 0,
          "the columns must be a multiple of 32");
  if (s.name() == "tcgen05.dealloc") {
    s.call(Intrinsic::release_cells, {s.read(s[0], U32), columns});
    return;
  }
  const Value place =
      shared_address(s, s[0], s.take("shared::cta") ? ir::Space::Shared : ir::Space::Generic);
  s.repeat_until([&] {
    return s.call(Intrinsic::allocate_cells, {place, columns},
                  {.tensor = {.is_paired = is_paired}})[0];
  });
  sync_warp(s);
}

void lower_tcgen05_transfer(Statement& s) {
  require_tensor_memory(s);
  const bool loads = s.name() == "tcgen05.ld";
  s.expect("sync");
  s.check(s.take("aligned") || loads, "needs .aligned");
  sync_warp(s);
  const bool reduces = loads && s.take("red");
  const ir::TensorMemoryForm form{.transfer = static_cast<ir::TransferShape>(s.expect_one_of(
                                      {"32x32b", "16x32bx2", "16x64b", "16x128b", "16x256b"})),
                                  .doublings = static_cast<uint8_t>(s.expect_one_of(
                                      {"x1", "x2", "x4", "x8", "x16", "x32", "x64", "x128"})),
                                  .packs = !reduces && s.take(loads ? "pack::16b" : "unpack::16b")};
  if (registers_of(form) > 128) s.invalid("moves at most 128 registers");
  const bool has_halves = form.transfer == ir::TransferShape::k16x32Twice;
  s.expect_operands(2 + (reduces ? 1 : 0) + (has_halves ? 1 : 0));
  const size_t address = loads ? (reduces ? 2 : 1) : 0;
  std::vector operands{read_tensor_address(s, s[address]),
                       imm32(has_halves ? s.integer(s[address + 1]) : 0)};
  const DataType type = reduces ? s.type({F32, U32, S32}) : s.type({B32});
  const Operand& data = s[loads ? 0 : s.operand_count() - 1];
  s.check(data.is(OperandKind::Vector), "the registers stand between braces");
  if (!loads) {
    std::ranges::copy(s.read_vector(data, registers_of(form), type), std::back_inserter(operands));
    s.call(Intrinsic::store_cells, std::move(operands), {.tensor = form});
    return;
  }
  const Fragment values = s.call(Intrinsic::load_cells, std::move(operands), {.tensor = form});
  s.write_vector(data, type, values);
  if (!reduces) return;
  s.require(100, 88);
  s.require_specific({101, 103, 110}, true);
  s.check(form.transfer <= ir::TransferShape::k16x32Twice && form.doublings > 0,
          "a reduction has no such shape");
  s.write(s[1], type, reduce(s, type, values));
}

void lower_tcgen05_order(Statement& s) {
  require_tensor_memory(s);
  s.expect_operands(0);
  if (s.name().starts_with("tcgen05.wait")) converge(s);
  if (s.name() != "tcgen05.wait::st") return;
  // Once more afterwards, so that any lane can tell others of the wait.
  s.call(Intrinsic::wait_for_cells, {});
  sync_warp(s);
}

void lower_tcgen05_copy(Statement& s) {
  using enum ir::CopyShape;
  ir::CallOptions options{.tensor = {.is_paired = take_pair(s)}};
  constexpr ir::CopyShape kShapes[] = {k128x256, k4x256, k128x128, k64x128Apart, k32x128};
  ir::CopyShape& shape = options.tensor.copy;
  shape = kShapes[s.expect_one_of({"128x256b", "4x256b", "128x128b", "64x128b", "32x128b"})];
  if (shape == k64x128Apart && s.expect_one_of({"warpx2::02_13", "warpx2::01_23"}) == 1)
    shape = k64x128Adjacent;
  if (shape == k32x128) s.expect("warpx4");
  if (s.take("b8x16"))
    options.packed_bits = s.expect_one_of({"b6x16_p32", "b4x16_p64"}) == 0 ? 6 : 4;
  s.expect_operands(2);
  const Value to = read_tensor_address(s, s[0]);
  s.call(Intrinsic::copy_to_cells, {to, s.read(s[1], U64)}, options);
}

void lower_tcgen05_shift(Statement& s) {
  const bool is_paired = take_pair(s);
  s.require_specific({100, 101, 103, 110});
  s.expect("down");
  s.expect_operands(1);
  s.call(Intrinsic::shift_cells, {read_tensor_address(s, s[0])},
         {.tensor = {.is_paired = is_paired}});
}

void lower_tcgen05_commit(Statement& s) {
  take_pair(s);
  s.expect("mbarrier::arrive::one");
  s.type({B64});
  const bool multicasts = s.take("multicast::cluster");
  s.expect_operands(multicasts ? 2 : 1);
  const Value barrier =
      shared_address(s, s[0], s.take("shared::cluster") ? ir::Space::Cluster : ir::Space::Generic);
  const auto arrive = [&](Value at) {
    s.call(Intrinsic::tensor_commit, {at});
    s.last().order = ir::Order::Release;
    s.last().scope = ir::Scope::Cluster;
  };
  if (!multicasts) return arrive(barrier);
  for_each_block(s, s.read(s[1], U16), [&](Value rank) { arrive(in_block(s, barrier, rank)); });
}

void lower_tcgen05_product(Statement& s) {
  ir::CallOptions options;
  ir::TensorMemoryForm& form = options.tensor;
  form.is_paired = take_pair(s);
  form.is_stationary = s.take("ws");
  options.product.is_sparse = s.take("sp");
  form.kind = take_kind(s, options.product.is_sparse);
  form.has_k96 = form.kind >= ProductKind::F4By32 && s.header().sm == 103;
  if (form.is_stationary && (form.is_paired || is_scaled(form.kind)))
    s.invalid(".ws takes one block, and no scales");
  take_collector(s, form.is_stationary);
  options.product.a_in_memory = !s[1].is(OperandKind::Address);
  const bool is_plain = !form.is_stationary && !is_scaled(form.kind);
  const bool shifts_a = !options.product.a_in_memory && is_plain && s.take("ashift");

  std::vector<Value> operands(ir::kFirstOptional);
  operands[ir::kD] = read_tensor_address(s, s[0]);
  operands[ir::kA] = options.product.a_in_memory ? s.read(s[1], U64) : read_tensor_address(s, s[1]);
  operands[ir::kB] = s.read(s[2], U64);
  size_t next = 3;
  if (options.product.is_sparse) operands.push_back(read_tensor_address(s, s[next++]));
  operands[ir::kDescriptor] = s.read(s[next++], U32);
  if (is_scaled(form.kind)) {
    operands.push_back(read_tensor_address(s, s[next++]));
    operands.push_back(read_tensor_address(s, s[next++]));
  } else if (is_plain && s[next].is(OperandKind::Vector)) {
    options.count = form.is_paired ? 8 : 4;
    std::ranges::copy(s.read_vector(s[next++], options.count, U32), std::back_inserter(operands));
  }
  operands[ir::kAccumulates] = s.read_predicate(s[next++]);
  if (form.is_stationary) {
    operands.push_back(next < s.operand_count() ? s.read(s[next++], U64) : imm64(0));
  } else if (next < s.operand_count() && is_plain && form.kind != ProductKind::F8F6F4) {
    s.require_specific({100}, true);
    s.check_range(s[next], 0, 15);
    const int64_t shift = s.integer(s[next++]);
    if (form.kind == ProductKind::I8) s.lack("a scale of D for integers");
    form.d_shift = shift & 15;
  }
  s.expect_operands(next);
  s.call(Intrinsic::tensor_product, operands, options);
  if (shifts_a)
    s.call(Intrinsic::shift_cells, {operands[ir::kA]}, {.tensor = {.is_paired = form.is_paired}});
}

}  // namespace softwarp::ptx::lower
