#include "ptx/lower/asynchronous/operands.h"
#include "ptx/lower/frame.h"

namespace softwarp::ptx::lower {

using ir::Intrinsic;

namespace {

Value read_shared_pointer(Statement& s, DataType type) {
  const bool is_variable = s[1].is(OperandKind::Global) || s[1].is(OperandKind::Local);
  const ir::Space space = is_variable ? s.frame().space_of(s[1]) : ir::Space::Generic;
  s.check(space == ir::Space::Shared || space == ir::Space::Generic,
          "the variable is not in shared memory");
  return s.read_any(s[1], type);
}

}  // namespace

void lower_barrier_cluster(Statement& s) {
  s.kernel().has_ranked_addresses = true;
  s.expect_operands(0);
  s.take("aligned");
  if (s.expect_one_of({"arrive", "wait"}) == 0) {
    const bool is_relaxed = s.take_one_of({"release", "relaxed"}) == 1;
    s.call(Intrinsic::cluster_arrive, {});
    s.last().order = is_relaxed ? ir::Order::Relaxed : ir::Order::Release;
    s.last().scope = ir::Scope::Cluster;
    return;
  }
  s.take("acquire");
  s.repeat_until([&] {
    const Value passed = s.call(Intrinsic::cluster_wait, {})[0];
    s.last().order = ir::Order::Acquire;
    s.last().scope = ir::Scope::Cluster;
    return passed;
  });
}

void lower_mapa(Statement& s) {
  s.take("shared::cluster");
  const DataType type = s.type({DataType::U32, DataType::U64, DataType::S32, DataType::S64});
  s.expect_operands(3);
  const Value address = read_shared_pointer(s, type);
  s.write(s[0], type, in_block(s, address, s.read(s[2], DataType::U32)));
}

void lower_getctarank(Statement& s) {
  s.kernel().has_ranked_addresses = true;
  s.take("shared::cluster");
  const DataType type = s.type({DataType::U32, DataType::U64, DataType::S32, DataType::S64});
  s.expect_operands(2);
  const Value address = s.low_half(read_shared_pointer(s, type));
  s.write(s[0], DataType::U32, s.shr(address, imm32(ir::kClusterRankShift)));
}

void lower_try_cancel(Statement& s) {
  s.expect("async");
  s.expect(kCompletesOnBarrier);
  s.type({DataType::B128});
  s.expect_operands(2);
  const ir::Space space = s.take_space();
  const Value place = shared_address(s, s[0], space), barrier = shared_address(s, s[1], space);
  const std::vector<Value> words = s.call(Intrinsic::cancel_cluster, {});
  const auto respond = [&](Value mbarrier, Value to) {
    s.call(Intrinsic::store_async, {mbarrier, to, words[0], words[1], words[2], words[3]},
           {.count = 4});
    s.last().combine = ir::Combine::Exchange;
  };
  if (!s.take("multicast::cluster::all")) return respond(barrier, place);
  s.require_specific({100, 101, 110, 120}, true);
  for_each_block(s, s.sub(s.shl(imm32(1), blocks_in_cluster(s)), imm32(1)), [&](Value rank) {
    const Value mbarrier = in_block(s, barrier, rank);
    respond(mbarrier, in_block(s, place, rank));
  });
}

// A response is four words: the first block of the cancelled cluster, and whether there is one.
void lower_query_cancel(Statement& s) {
  s.expect_operands(2);
  const auto [low, high] = s.read_128(s[1]);
  const Value words[] = {s.low_half(low), s.high_half(low), s.low_half(high), s.high_half(high)};
  s.expect("b128");
  if (s.take("is_canceled")) {
    s.expect("pred");
    return s.write_predicate(s[0], s.ne(words[3], imm32(0)));
  }
  s.expect("b32");
  if (s.take("get_first_ctaid")) {
    s.expect("v4");
    return s.write_vector(s[0], DataType::B32, words);
  }
  s.write(
      s[0], DataType::B32,
      words[s.expect_one_of({"get_first_ctaid::x", "get_first_ctaid::y", "get_first_ctaid::z"})]);
}

}  // namespace softwarp::ptx::lower
