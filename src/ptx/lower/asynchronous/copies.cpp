// cp.async, the bulk copies without a tensor map, and st.async and red.async.
#include <algorithm>

#include "ptx/lower/asynchronous/operands.h"
#include "ptx/lower/multimem.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Combine;

using ir::Intrinsic;
using ir::Space;

// No thread has more groups in flight than the option can count.
uint8_t pending_groups(Statement& s) {
  s.expect_operands(1);
  const int64_t count = s.integer(s[0]);
  if (count < 0) s.invalid("the count of groups is negative");
  return static_cast<uint8_t>(std::min<int64_t>(count, UINT8_MAX));
}

Value read_bulk_size(Statement& s, const Operand& operand) {
  if (operand.is(OperandKind::Integer) && operand.value % 16 != 0)
    s.invalid("the size must be a multiple of 16");
  return s.read(operand, DataType::U32);
}

DataType take_reduced_type(Statement& s, Combine combine, bool to_global) {
  using enum DataType;
  switch (combine) {
    case Combine::Increment:
    case Combine::Decrement:
      return s.type({U32});
    case Combine::Add:
      return to_global ? s.type({U32, S32, U64, F16, BF16, F32, F64}) : s.type({U32, S32, U64});
    case Combine::Min:
    case Combine::Max:
      return to_global ? s.type({U32, S32, U64, S64, F16, BF16}) : s.type({U32, S32});
    default:
      return to_global ? s.type({B32, B64}) : s.type({B32});
  }
}

ir::Reduction take_bulk_reduction(Statement& s, bool to_global) {
  if (!s.name().ends_with("cp.reduce.async.bulk")) return {};
  const Combine combine = take_combine(s);
  const DataType type = take_reduced_type(s, combine, to_global);
  if (combine == Combine::Add && bits_of(type) == 16) s.expect("noftz");
  return {combine, element_in_memory(type)};
}

// From Blackwell on, st.async and red.async also release to global memory, with no barrier.
void lower_release_async(Statement& s, Space space, bool reduces) {
  using enum DataType;
  s.require(100, 87);
  s.expect_operands(2);
  s.take("mmio");
  s.expect("release");
  if (space != Space::Generic && space != Space::Global) s.invalid("releases only to .global");
  const ir::Scope scope =
      s.expect_one_of({"gpu", "sys"}) == 0 ? ir::Scope::Device : ir::Scope::System;
  if (reduces) s.expect("add");
  const DataType type =
      reduces ? s.type({U32, S32, U64, S64})
              : s.type({B8, B16, B32, B64, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64});
  const Value value = s.read(s[1], type, reduces || bits_of(type) >= 32 ? Fit::Exact : Fit::Wider);
  ir::Instruction& access =
      s.access(reduces ? ir::Op::Atomic : ir::Op::Store, ir::unsigned_type(value.width),
               bytes_of(type), s.address(s[0], space), {}, {value});
  access.order = ir::Order::Release;
  access.scope = scope;
}

}  // namespace

void lower_cp_async(Statement& s) {
  const bool skips_l1 = s.expect_one_of({"ca", "cg"}) == 1;
  if (s.take_space() != Space::Shared || s.take_space() != Space::Global) {
    s.invalid("cp.async copies from .global to .shared");
  }
  const int64_t size = s.integer(s[2]);
  if (size != 16 && (skips_l1 || (size != 4 && size != 8))) {
    s.invalid(skips_l1 ? "the size must be 16" : "the size must be 4, 8 or 16");
  }
  if (skips_l1) s.mark_skipping_l1();
  s.take_prefetch_size();
  const bool is_partial = s.operand_count() > (s.has("L2::cache_hint") ? 4U : 3U);
  expect_operands_and_policy(s, is_partial ? 4 : 3);
  Value read = imm32(size);
  if (is_partial) {
    const bool ignores = s[3].is(OperandKind::Register) && s[3].type == DataType::Pred;
    read = ignores ? s.select(s.read_predicate(s[3]), imm32(0), read) : s.read(s[3], DataType::U32);
    s.check_range(s[3], 0, size);
  }
  s.call(Intrinsic::cp_async,
         {shared_address(s, s[0], Space::Shared), global_address(s, s[1]), read});
  s.last().size = static_cast<uint8_t>(size);
}

void lower_cp_async_commit(Statement& s) {
  s.expect_operands(0);
  s.call(Intrinsic::cp_async_commit, {});
}

void lower_cp_async_wait(Statement& s) {
  s.call(Intrinsic::cp_async_wait, {}, {.pending_groups = pending_groups(s)});
}

void lower_cp_async_wait_all(Statement& s) {
  lower_cp_async_commit(s);
  s.call(Intrinsic::cp_async_wait, {});
}

void lower_bulk_copy(Statement& s) {
  const Space to = s.take_space(), from = s.take_space();
  const ir::Reduction reduction = take_bulk_reduction(s, to == Space::Global);
  const Value bytes = read_bulk_size(s, s[2]);
  const bool is_multicast = s.name().starts_with("multimem");
  if (to == Space::Global && from == Space::Shared) {
    s.expect("bulk_group");
    const bool is_masked = s.take("cp_mask");
    const size_t count = !is_multicast && s.take_cache_policy() ? 4 : 3;
    s.expect_operands(count + (is_masked ? 1 : 0));
    if (count == 4) s.read(s[3], DataType::U64);
    if (is_masked) s.require(100, 86);
    const auto store = [&](Value address, Value /*is_first*/) {
      s.call(Intrinsic::bulk_store,
             {address, shared_address(s, s[1], from), bytes,
              is_masked ? s.read(s[count], DataType::U16) : imm32(0xffff)},
             {.element = reduction.type});
      s.last().combine = reduction.combine;
    };
    const Value address = global_address(s, s[0]);
    return is_multicast ? for_each_member(s, address, store) : store(address, {});
  }
  if (is_multicast) s.invalid("copies only from .shared::cta to .global");
  s.expect(kCompletesOnBarrier);
  const Value barrier = shared_address(s, s[3]);
  if (to == Space::Cluster && from == Space::Shared) {
    s.expect_operands(4);
    s.call(Intrinsic::bulk_copy_shared,
           {barrier, shared_address(s, s[0]), shared_address(s, s[1], from), bytes},
           {.element = reduction.type});
    s.last().combine = reduction.combine;
  } else if (is_shared(to) && from == Space::Global && reduction.combine == Combine::Exchange) {
    if (to == Space::Shared) s.require(90, 86);
    size_t next = 4;
    const Value blocks = take_multicast(s, next);
    expect_operands_and_policy(s, next);
    s.call(Intrinsic::bulk_load,
           {barrier, shared_address(s, s[0]), global_address(s, s[1]), bytes, blocks});
  } else {
    s.invalid("there is no bulk copy between these state spaces");
  }
}

void lower_bulk_commit(Statement& s) {
  s.expect_operands(0);
  s.call(Intrinsic::bulk_commit, {});
}

void lower_bulk_wait(Statement& s) {
  s.call(Intrinsic::bulk_wait, {},
         {.pending_groups = pending_groups(s), .sources_only = s.take("read")});
}

// A prefetch changes no result.
void lower_bulk_prefetch(Statement& s) {
  s.expect("L2");
  s.expect("global");
  expect_operands_and_policy(s, 2);
  global_address(s, s[0]);
  read_bulk_size(s, s[1]);
}

void lower_store_async(Statement& s) {
  using enum DataType;
  const bool reduces = s.name() == "red.async";
  const Space space = s.take_space();
  if (s.has("release") && !s.has(kCompletesOnBarrier))
    return lower_release_async(s, space, reduces);
  s.expect(kCompletesOnBarrier);
  if (s.operand_count() == 2 && s.has("weak")) s.unsupported("a store with no mbarrier");
  s.expect_operands(3);
  s.take(reduces ? "relaxed" : "weak");
  s.take("cluster");
  const Combine combine = reduces ? take_combine(s) : Combine::Exchange;
  const uint32_t count = reduces ? 1 : s.take_vector_size();
  const DataType type = reduces ? take_reduced_type(s, combine, false)
                                : s.type({B32, B64, U32, U64, S32, S64, F32, F64});
  if (count * bytes_of(type) > 16) s.invalid("st.async stores at most 16 bytes");
  std::vector<Value> operands{shared_address(s, s[2], space), shared_address(s, s[0], space)};
  for (const Value value : s.read_vector(s[1], count, type)) {
    operands.push_back(s.low_half(value));
    if (value.width == ir::Width::B64) operands.push_back(s.high_half(value));
  }
  s.call(Intrinsic::store_async, operands,
         {.count = static_cast<uint8_t>(operands.size() - 2), .element = element_in_memory(type)});
  s.last().combine = combine;
}

void lower_st_bulk(Statement& s) {
  s.take("weak");
  s.expect_operands(3);
  if (s.integer(s[2]) != 0) s.invalid("st.bulk stores only zeros");
  s.check_range(s[1], 0, 1 << 24);
  const bool is_narrow = s[1].is(OperandKind::Register) && bits_of(s[1].type) == 32;
  s.call(Intrinsic::bulk_clear,
         {shared_address(s, s[0], s.take_space()),
          s.low_half(s.read(s[1], is_narrow ? DataType::U32 : DataType::U64))});
}

}  // namespace softwarp::ptx::lower
