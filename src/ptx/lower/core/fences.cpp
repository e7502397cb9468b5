// membar and fence.
#include "ir/intrinsic.h"
#include "ptx/lower/statement.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Order;
using ir::Scope;

void emit_fence(Statement& s, Order order, Scope scope) {
  s.expect_operands(0);
  ir::Instruction& fence = s.emit(ir::Op::Fence, ir::Type::U32, {}, {});
  fence.order = order;
  fence.scope = scope;
}

Scope expect_scope(Statement& s) {
  const size_t before = s.modifiers().size();
  const Scope scope = s.take_scope(Scope::Device);
  if (s.modifiers().size() == before) s.invalid("needs a scope");
  return scope;
}

bool take_restriction(Statement& s) {
  const auto memory =
      s.take_one_of({"sync_restrict::shared::cta", "sync_restrict::shared::cluster"});
  if (!memory) return false;
  s.check(s.name() != "fence" || s.has(memory == 0 ? "release" : "acquire"),
          "a block's own memory is released, and its cluster's acquired");
  s.require(90, 86);
  return true;
}

}  // namespace

void lower_membar(Statement& s) {
  constexpr Scope kScopes[] = {Scope::Block, Scope::Device, Scope::System};
  emit_fence(s, Order::Sequential, kScopes[s.expect_one_of({"cta", "gl", "sys"})]);
}

void lower_fence(Statement& s) {
  const bool after_init = s.take("mbarrier_init");
  if (after_init) s.require(90, 80);
  const bool is_restricted = take_restriction(s);
  const Order order = s.take_order(Order::AcquireRelease);
  const Scope scope = expect_scope(s);
  if (order < Order::Acquire || (after_init && order != Order::Release))
    s.invalid("does not take this memory order");
  if ((after_init || is_restricted) && scope != Scope::Cluster) s.invalid("needs .cluster");
  emit_fence(s, order, scope);
}

// All proxies see the same memory here, so only observers care.
void lower_proxy_fence(Statement& s) {
  enum Kind : uint8_t { kAlias, kAsync, kAsyncToGeneric, kTensorMap };
  constexpr uint32_t kVersions[] = {75, 80, 86, 83};
  const size_t kind = s.expect_one_of({"alias", "async", "async::generic", "tensormap::generic"});
  if (kind != kAlias) s.require(90, kVersions[kind]);
  if (kind != kAlias && s.name() == "membar.proxy") s.invalid("takes only .alias; use fence.proxy");
  if (kind == kAsync) s.take_one_of({"global", "shared::cta", "shared::cluster"});
  if (kind == kAsync || kind == kAsyncToGeneric) s.call(ir::Intrinsic::proxy_fence, {});
  if (kind <= kAsync) return s.expect_operands(0);

  take_restriction(s);
  const bool acquires = s.expect_one_of({"acquire", "release"}) == 0;
  expect_scope(s);
  if (kind != kTensorMap || !acquires) return s.expect_operands(0);
  s.expect_operands(2);
  s.address(s[0], ir::Space::Generic);
  if (s.integer(s[1]) != 128) s.invalid("the size must be 128");
}

}  // namespace softwarp::ptx::lower
