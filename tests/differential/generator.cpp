#include "generator.h"

#include <functional>
#include <utility>

#include "draft.h"
#include "idioms.h"
#include "ir/intrinsic.h"
#include "places.h"
#include "rows.h"

namespace softwarp::differential {
namespace {

using namespace ir;

constexpr int kDeepest = 3;

class Generator {
 public:
  Generator(uint32_t seed, const std::set<uint32_t>& dropped)
      : first_row_(seed % row_count()),
        is_long_(seed % 1000 == 199),
        d_(seed, needs_whole_warps(first_row_)),
        dropped_(dropped) {}

  Case run() && {
    // The compiler's time is most of the cost, so most are tiny. A few are cut into parts.
    left_ = is_long_ ? 150 : d_.dice.one_in(32) ? 8 + d_.dice.below(16) : d_.dice.below(5);
    may_fault_ = d_.dice.one_in(6);
    end_ = b_.add_block();
    statement([&] { first_statement(); });
    while (left_ > 0) random_statement({});
    b_.set_origin(0);
    d_.close(0);
    b_.jump(end_);
    b_.enter(end_);
    places_.write_results();
    b_.emit(Op::Exit, Type::U32, {}, {});
    d_.finish();
    return std::move(d_.made);
  }

 private:
  // A dropped statement is made all the same, so that the dice fall as before, and then taken back.
  void statement(const std::function<void()>& emit) {
    Kernel& kernel = d_.made.kernel;
    const uint32_t number = ++d_.made.statements;
    const uint32_t outer = b_.origin();
    const uint32_t block = b_.block();
    const size_t blocks = kernel.blocks.size();
    const size_t size = kernel.blocks[block].code.size();
    const size_t offered = d_.offered();
    kernel.origins.push_back({.ptx_line = number});
    b_.set_origin(number);
    emit();
    if (dropped_.contains(number)) {
      kernel.blocks.resize(blocks);
      kernel.blocks[block].code.resize(size);
      b_.enter(block);
      d_.replace_offers(offered);
    }
    b_.set_origin(outer);
  }

  void first_statement() {
    const bool asserts =
        first_row_ == row_of({.op = Op::Call, .intrinsic = Intrinsic::fail_assertion});
    if (!asserts && first_row_ != row_of({.op = Op::Trap})) {
      rows_.emit(first_row_, {});
      return;
    }
    may_fault_ = false;
    d_.made.planned_fault = b_.origin();
    idioms_.stop(asserts);
  }

  void random_statement(const Scope& scope) {
    --left_;
    statement([&] {
      while (!try_statement(scope)) {
      }
    });
  }

  bool try_statement(const Scope& scope) {
    const uint32_t kind = d_.dice.below(40);
    if (kind < 3) return idioms_.float_arithmetic();
    if (kind < 13) return rows_.emit(d_.dice.below(kOps.size()), scope);
    if (kind < 15) return rows_.emit(kOps.size() + d_.dice.below(kIntrinsics.size()), scope);
    if (kind < 21) {
      const Op op =
          d_.dice.one_of({Op::Load, Op::Load, Op::Store, Op::Store, Op::Atomic, Op::Barrier});
      return rows_.emit(static_cast<size_t>(op), scope);
    }
    if (kind < 24) return idioms_.index_arithmetic();
    if (kind < 27) return idioms_.any(scope);
    if (kind < 30) {
      d_.assign_variable();
      return true;
    }
    if (kind < 33) return branch(scope);
    if (kind < 36) return loop(scope);
    return kind < 38 ? leave() : fault(scope);
  }

  void body(const Scope& scope, bool keeps_results = false) {
    const size_t known = d_.offered();
    for (uint32_t count = 1 + d_.dice.below(3); count > 0; --count) {
      random_statement(scope);
      if (left_ <= 0) break;
    }
    if (!keeps_results) d_.close(known);
  }

  // Of the lanes of a scope, those in which a predicate holds.
  std::optional<Value> members_with(const Scope& scope, Value predicate) {
    if (!scope.members || !d_.dice.one_in(3)) return std::nullopt;
    return b_.op(Op::Ballot, Type::U32, {*scope.members, predicate});
  }

  bool branch(const Scope& scope) {
    if (scope.depth == kDeepest) return false;
    const bool is_uniform = d_.dice.one_in(5);
    const bool has_else = d_.dice.one_in(3);
    const Value holds = is_uniform ? b_.eq(d_.block, imm32(d_.dice.below(2))) : d_.any(Type::Pred);
    Scope sides[2] = {scope, scope};
    for (int side = 0; side < 2; ++side) {
      ++sides[side].depth;
      if (is_uniform || (side == 1 && !has_else)) continue;
      sides[side].has_whole_block = false;
      sides[side].members = members_with(scope, side == 0 ? holds : b_.bit_not(holds));
      sides[side].has_siblings = scope.has_siblings || has_else;
    }
    const uint32_t blocks[] = {b_.add_block(), b_.add_block()};
    const uint32_t after = b_.add_block();
    b_.branch(holds, blocks[0], blocks[1]);
    for (int side = 0; side < 2; ++side) {
      b_.enter(blocks[side]);
      if (side == 0 || has_else) body(sides[side]);
      b_.jump(after);
    }
    b_.enter(after);
    return true;
  }

  bool loop(const Scope& scope) {
    if (scope.depth == kDeepest) return false;
    const bool is_uniform = d_.dice.one_in(3);
    // Entering in the middle as well makes a loop irreducible.
    const bool is_irreducible = !is_uniform && d_.dice.one_in(4);
    const bool breaks = !is_uniform && d_.dice.one_in(3);
    Value limit = b_.bit_and(is_uniform ? d_.block : d_.word(), imm32(3));
    // So many rounds take a loop that polls back to the scheduler.
    if (scope.depth == 0 && d_.dice.one_in(8))
      limit = b_.add(limit, imm32(d_.dice.one_of({70, 270})));
    const Value counter = b_.copy(imm32(0));
    Scope inner = scope;
    ++inner.depth;
    if (!is_uniform) {
      inner.has_whole_block = false;
      const bool counts_members = scope.members && !is_irreducible && !breaks && d_.dice.one_in(2);
      inner.members = counts_members ? std::optional(b_.copy(*scope.members)) : std::nullopt;
    }

    const uint32_t head = b_.add_block(), latch = b_.add_block(), after = b_.add_block();
    if (is_irreducible)
      b_.branch(d_.condition(), head, latch);
    else
      b_.jump(head);
    b_.enter(head);
    const size_t known = d_.offered();
    d_.offer(b_.copy(counter));
    body(inner, true);
    const Value goes_on = breaks ? d_.any(Type::Pred) : imm_pred(true);
    // Otherwise lanes take results out of the loop at different times.
    if (is_irreducible || d_.dice.one_in(2)) d_.close(known);
    b_.branch(goes_on, latch, after);
    b_.enter(latch);
    b_.assign(counter, b_.add(counter, imm32(1)));
    const Value ends = b_.below(limit, counter);
    if (!is_uniform && inner.members)
      b_.assign(*inner.members, b_.op(Op::Ballot, Type::U32, {*inner.members, b_.bit_not(ends)}));
    b_.branch(ends, after, head);
    b_.enter(after);
    d_.offer(counter);
    return true;
  }

  // Some lanes exit, at once or through the end of the kernel.
  bool leave() {
    if (!d_.may_exit) return false;
    const uint32_t away = b_.add_block(), stay = b_.add_block();
    b_.branch(d_.condition(), away, stay);
    b_.enter(away);
    if (d_.dice.one_in(2) || d_.made.kernel.lock_step)
      b_.emit(Op::Exit, Type::U32, {}, {});
    else
      b_.jump(end_);
    b_.enter(stay);
    return true;
  }

  bool fault(const Scope& scope) {
    if (!std::exchange(may_fault_, false)) return false;
    d_.made.planned_fault = b_.origin();
    idioms_.fault(scope);
    return true;
  }

  const size_t first_row_;
  const bool is_long_;
  Draft d_;
  Builder& b_ = d_.b;
  Places places_{d_};
  Rows rows_{d_, places_};
  Idioms idioms_{d_, places_, rows_};
  const std::set<uint32_t>& dropped_;
  int64_t left_ = 0;  // statements
  bool may_fault_ = false;
  uint32_t end_ = 0;
};

}  // namespace

Case generate(uint32_t seed, const std::set<uint32_t>& dropped) {
  return Generator(seed, dropped).run();
}

}  // namespace softwarp::differential
