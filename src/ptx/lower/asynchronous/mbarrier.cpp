#include "ptx/lower/asynchronous/operands.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Intrinsic;
using ir::Order;
using ir::Scope;
using ir::Space;

Value barrier_address(Statement& s, const Operand& operand, bool may_be_remote) {
  s.type({DataType::B64});
  const Space space = s.take_space();
  if (space == Space::Cluster) {
    if (!may_be_remote) s.invalid("this mbarrier must be in the block's own shared memory");
    s.require(90, 80);
  }
  return shared_address(s, operand, space);
}

// Gives the latest instruction the statement's .sem, which is `usual` or relaxed, and its .scope.
void take_ordering(Statement& s, Order usual) {
  const size_t before = s.modifiers().size();
  const Order order = s.take_order(usual);
  const Scope scope = s.take_scope(Scope::Block);
  if (s.modifiers().size() + 1 == before) s.invalid("a memory order and a scope go together");
  if (order != usual && order != Order::Relaxed) s.invalid("this memory order is not allowed here");
  if (scope > Scope::Cluster) s.invalid("the scope must be .cta or .cluster");
  if (s.modifiers().size() != before) s.require(80, 80);
  if (order != usual) s.require(90, 86);
  s.last().order = order;
  s.last().scope = scope;
}

}  // namespace

void lower_mbarrier_init(Statement& s) {
  s.expect_operands(2);
  s.call(Intrinsic::mbarrier_init, {barrier_address(s, s[0], false), s.read(s[1], DataType::U32)});
}

void lower_mbarrier_inval(Statement& s) {
  s.expect_operands(1);
  s.call(Intrinsic::mbarrier_inval, {barrier_address(s, s[0], false)});
}

void lower_mbarrier_transaction(Statement& s) {
  s.expect_operands(2);
  s.call(s.name() == "mbarrier.expect_tx" ? Intrinsic::mbarrier_expect_tx
                                          : Intrinsic::mbarrier_complete_tx,
         {barrier_address(s, s[0], true), s.read(s[1], DataType::U32)});
  take_ordering(s, Order::Relaxed);
}

void lower_mbarrier_arrive(Statement& s) {
  const bool expects = s.take("expect_tx"), never_completes = !expects && s.take("noComplete");
  s.expect_operands(expects || never_completes ? 3 : 2, 3);
  if (s.operand_count() == 3 && !never_completes) s.require(90, expects ? 80 : 78);
  s.check(!never_completes || !(s.has("relaxed") || s.has("cluster") || s.has("shared::cluster")),
          ".noComplete releases, within the block");
  if (s.operand_count() == 3 && !expects) s.check_range(s[2], 1, INT64_MAX);
  const Value barrier = barrier_address(s, s[1], s[0].is(OperandKind::Sink));
  Value count = s.operand_count() == 3 ? s.read_vector(s[2], 1, DataType::U32)[0] : imm32(1);
  if (expects) s.call(Intrinsic::mbarrier_expect_tx, {barrier, std::exchange(count, imm32(1))});
  const Value state = s.call(Intrinsic::mbarrier_arrive, {barrier, count},
                             {.drops = s.name() == "mbarrier.arrive_drop"})[0];
  take_ordering(s, Order::Release);
  s.write_optional(s[0], DataType::U64, state);
}

// try_wait may give up at any time, so it is test_wait.
void lower_mbarrier_test(Statement& s) {
  s.expect_operands(3, s.name() == "mbarrier.try_wait" ? 4 : 3);
  if (s.operand_count() == 4) s.read(s[3], DataType::U32);
  if (s.has("parity")) s.check_range(s[2], 0, 1);
  const Value parity = s.take("parity") ? s.read(s[2], DataType::U32)
                                        : s.shr(s.high_half(s.read(s[2], DataType::U64)),
                                                imm32(ir::kMbarrierParityBit - 32));
  const Value done = s.call(Intrinsic::mbarrier_test, {barrier_address(s, s[1], false), parity})[0];
  take_ordering(s, Order::Acquire);
  s.write_predicate(s[0], done);
}

void lower_mbarrier_pending_count(Statement& s) {
  s.type({DataType::B64});
  s.expect_operands(2);
  s.write(s[0], DataType::U32,
          s.zero_extend(s.low_half(s.read(s[1], DataType::U64)), ir::kMbarrierCountBits));
}

void lower_cp_async_arrive(Statement& s) {
  s.expect_operands(1);
  s.call(Intrinsic::cp_async_mbarrier_arrive, {barrier_address(s, s[0], false)},
         {.is_expected = s.take("noinc")});
}

}  // namespace softwarp::ptx::lower
