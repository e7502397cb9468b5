#include "idioms.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/barriers.h"
#include "ir/intrinsic.h"

namespace softwarp::differential {

using namespace ir;

bool Idioms::any(const Scope& scope) {
  switch (d_.dice.below(14)) {
    case 13:
      fill_record();
      return true;
    case 10:
    case 11:
    case 12:
      count_along(false);
      return true;
    case 0:
      walk();
      return true;
    case 1:
      stride_after_remainder();
      return true;
    case 2:
      load_before_start();
      return true;
    case 3:
      return load_overhanging(scope);
    case 4:
      return relay(scope);
    case 5:
    case 6:
      return meet_across_branches(scope);
    default:
      return exchange(scope);
  }
}

Address Idioms::element(Value index, uint32_t size) {
  return {Space::Global,
          b_.add(d_.buffer, b_.mul(b_.widen(index, d_.dice.one_in(2)), imm64(size)))};
}

// Steps that keep a value's shape, or nearly, and that wrap in some lanes.
bool Idioms::index_arithmetic() {
  using enum Op;
  Value value = d_.dice.one_in(2) ? d_.dice.one_of({d_.x, d_.y, d_.thread, d_.id}) : d_.word();
  for (uint32_t steps = 1 + d_.dice.below(4); steps > 0; --steps) {
    const bool is_signed = d_.dice.one_in(2);
    if (d_.dice.one_in(4)) {
      value = value.width == Width::B32 ? b_.widen(value, is_signed) : b_.low_half(value);
      continue;
    }
    const Op op = d_.dice.one_of({Add, Add, Add, Sub, Mul, Shl, Shr, And, Or, Xor, Div, Rem, Min});
    const Type wide = is_signed ? Type::S64 : Type::U64;
    const Type type = value.width == Width::B64 ? wide : is_signed ? Type::S32 : Type::U32;
    const Value other = op == Shl || op == Shr ? imm32(d_.dice.below(7))
                        : (op == Div || op == Rem) && d_.dice.one_in(2)
                            ? b_.shl(imm_like(value, 1), b_.add(d_.block, imm32(d_.dice.below(65))))
                        : d_.dice.one_in(4) ? d_.any(type)
                                            : imm_like(value, d_.dice.integer<uint32_t>());
    value = b_.op(op, type, {value, other});
  }
  d_.offer(value);
  return true;
}

// Compilers rewrite such chains in ways that keep every number, but not every NaN.
bool Idioms::float_arithmetic() {
  using enum Op;
  Type type = d_.dice.one_of({Type::F32, Type::F64, Type::F64});
  Value value = d_.any(type);
  for (uint32_t steps = 2 + d_.dice.below(3); steps > 0; --steps) {
    const Op op =
        d_.dice.one_of({Add, Sub, Mul, Div, Fma, Fma, Min, Neg, Abs, Sqrt, Convert, Convert});
    if (op == Convert) {
      const Type from = std::exchange(type, type == Type::F32 ? Type::F64 : Type::F32);
      value = b_.convert(type, from, value);
      continue;
    }
    const auto plain = d_.dice.one_of<double>({1, -1, 2, 0.0, -0.0});
    const Value simple = type == Type::F32 ? imm_f32(static_cast<float>(plain)) : imm_f64(plain);
    std::vector<Value> operands(signature_of({.op = op, .type = type}).operands().size());
    std::ranges::generate(operands, [&] { return d_.dice.one_in(3) ? simple : d_.any(type); });
    d_.dice.among(operands) = value;
    value = b_.op(op, type, operands);
  }
  d_.offer(value);
  return true;
}

// Each lane follows its own chain, which the JIT does a lane at a time.
void Idioms::walk() {
  const Value at = b_.load(Type::U32, 4, element(d_.thread, 4));
  const Value left = b_.bit_and(d_.word(), imm32(3));
  b_.repeat_until([&] {
    const Value address = b_.add(d_.buffer, b_.widen(b_.bit_and(at, imm32(252))));
    for (int i = 0; i < 4; ++i)
      b_.assign(at, b_.add(at, b_.load(Type::U32, 4, {Space::Global, address, int64_t{4} * i})));
    b_.assign(left, b_.sub(left, imm32(1)));
    return b_.eq(left, imm32(~0U));
  });
  d_.offer(at);
}

// A counted loop whose start was loaded, for a thread or for all. The JIT checks its two ends.
void Idioms::count_along(bool goes_astray) {
  using enum Comparison;
  const bool is_own = !goes_astray && d_.dice.one_in(2);
  const auto loaded = [&](uint32_t bits) {
    const Value index = is_own ? b_.add(d_.thread, imm32(bits)) : imm32(bits);
    return b_.bit_and(b_.load(Type::U32, 4, element(index, 4)), imm32(bits));
  };
  const bool falls = d_.dice.one_in(3);
  const Value stride =
      d_.dice.one_in(3) ? b_.add(loaded(1), imm32(1)) : imm32(1 + d_.dice.below(2));
  const Value step = falls ? b_.sub(imm32(0), stride) : stride;
  const Value first = b_.add(loaded(15), imm32(64));
  const Value bias = imm32(d_.dice.one_of<uint32_t>({0, 0, 0, -70U, (1U << 31) - 200}));
  const Value rounds = b_.add(loaded(7), imm32(goes_astray ? 4 : 0));
  const Value limit = b_.add(b_.add(first, bias), b_.mul(b_.add(rounds, imm32(1)), step));
  const Comparison goes_on = falls ? d_.dice.one_of({Gt, Ge, Ne}) : d_.dice.one_of({Lt, Le, Ne});

  // It leaves the buffer by long steps, by odd ones, or by an index that wraps on the way.
  const uint32_t way = goes_astray ? d_.dice.below(3) : 3;
  const Value counter = b_.add(first, bias);
  const Value pointer = element(first, 4).base;
  const Value sum = b_.copy(imm32(0));
  const bool is_indexed = way == 2 || (way == 3 && d_.dice.one_in(2));
  const Value lanes = imm32(d_.dice.one_in(3) && !goes_astray ? 1 : 0);
  b_.assign(pointer, b_.add(pointer, b_.widen(b_.mul(d_.lane, b_.mul(lanes, imm32(4))))));
  b_.repeat_until([&] {
    Value index = b_.sub(counter, bias);
    if (way == 2) index = b_.add(first, b_.shl(b_.sub(index, first), imm32(30)));
    const Value word =
        b_.load(Type::U32, 4, is_indexed ? element(index, 4) : Address{Space::Global, pointer});
    const Value gathered = b_.load(Type::U32, 4, element(b_.bit_and(word, imm32(63)), 4));
    b_.assign(sum, b_.add(b_.mul(sum, imm32(3)), gathered));
    const uint64_t bytes = way == 0 ? kBufferSize / 2 : way == 1 ? 2 : 4;
    b_.assign(pointer, b_.add(pointer, b_.mul(b_.widen(step, true), imm64(bytes))));
    b_.assign(counter, b_.add(counter, step));
    return b_.bit_not(b_.compare(goes_on, Type::S32, counter, limit));
  });
  d_.offer(sum);
}

// The JIT joins such stores, unless a load comes between them.
void Idioms::fill_record() {
  const auto [record, bytes] = places_.own_slot();
  const uint32_t size = std::clamp(std::bit_floor(bytes) / d_.dice.one_of({2, 4, 8}), 1U, 8U);
  const Type type = size == 8 ? Type::U64 : Type::U32;
  const uint32_t fields = std::min(bytes / size, 8U);
  const uint32_t first = d_.dice.below(fields);
  for (uint32_t i = 0; i < fields; ++i) {
    Address field = record;
    field.offset += int64_t{size} * ((first + i) % fields);
    b_.store(size, field, d_.any(type));
    if (d_.dice.one_in(12)) d_.offer(b_.load(type, size, field));
  }
}

// A remainder loop leaves the lanes of a strided loop out of step.
void Idioms::stride_after_remainder() {
  const Value at = b_.copy(d_.thread);
  const Value sum = b_.copy(imm32(0));
  for (const uint32_t limit : {d_.dice.below(100), 300U})
    b_.repeat_until([&] {
      b_.assign(sum, b_.add(sum, b_.load(Type::U32, 4, element(at, 4))));
      b_.assign(at, b_.add(at, imm32(kWarpSize)));
      return b_.below(imm32(limit), at);
    });
  d_.offer(sum);
}

// The address wraps in the lanes that do not use it.
void Idioms::load_before_start() {
  const Value distance = imm32(1 + d_.dice.below(40));
  const Address address = element(b_.sub(d_.thread, distance), 4);
  b_.when(b_.bit_not(b_.below(d_.thread, distance)),
          [&] { d_.digest(b_.load(Type::U32, 4, address)); });
}

// The lanes that do not take part have addresses before or after shared memory.
bool Idioms::load_overhanging(const Scope& scope) {
  if (!scope.has_whole_block) return false;
  const Value offset = b_.mul(d_.thread, imm32(4 * (35 + d_.dice.below(10))));
  const Address address = d_.dice.one_in(2)
                              ? Address{Space::Shared, b_.sub(imm32(kSharedStart - 4), offset)}
                              : Address{Space::Shared, offset, places_.shared_end() - 1024};
  const Value takes_part = b_.below(d_.thread, imm32(1 + d_.dice.below(6)));
  const Value value = d_.word();
  b_.when(takes_part, [&] { b_.store(4, address, value); });
  d_.barrier();
  b_.when(takes_part, [&] { d_.digest(b_.load(Type::U32, 4, address)); });
  d_.barrier();
  return true;
}

bool Idioms::exchange(const Scope& scope) {
  const bool may_leave_block = scope.depth == 0 && d_.made.cluster.x > 1;
  if (!scope.has_whole_block) return false;
  const Space space = may_leave_block
                          ? Space::Cluster
                          : d_.dice.one_of({Space::Shared, Space::Shared, Space::Global});
  const auto size = d_.dice.one_of<uint32_t>({1, 2, 4, 4, 8});
  const Type type = size == 8 ? Type::U64 : Type::U32;
  const auto [own, other] = places_.neighbours(space, size);
  const auto meet = [&] { may_leave_block ? rows_.meet_cluster() : d_.barrier(); };
  b_.store(size, own, d_.any(type));
  meet();
  d_.offer(b_.load(type, size, other));
  meet();
  return true;
}

// The lanes wait apart, which compiled code leaves to the interpreter.
bool Idioms::meet_across_branches(const Scope& scope) {
  if (!scope.members || d_.made.kernel.lock_step) return false;
  const bool at_barrier = scope.has_whole_block && d_.dice.one_in(2);
  const Value result = b_.fresh(Width::B32);
  const uint32_t sides[] = {b_.add_block(), b_.add_block()};
  const uint32_t after = b_.add_block();
  b_.branch(d_.condition(), sides[0], sides[1]);
  for (const uint32_t side : sides) {
    b_.enter(side);
    const Value vote = d_.condition();
    if (at_barrier)
      b_.emit(Op::Barrier, Type::U32, {result}, {imm32(0), imm32(0), vote}).barrier =
          BarrierKind::Count;
    else
      b_.emit(Op::Ballot, Type::U32, {result}, {*scope.members, vote});
    b_.jump(after);
  }
  b_.enter(after);
  d_.offer(result);
  return true;
}

// Threads poll for a later one: a lane of their warp, or one of another warp or block.
bool Idioms::relay(const Scope& scope) {
  if (scope.depth > 0 || d_.may_exit || d_.made.kernel.lock_step || std::exchange(has_relay_, true))
    return false;
  const auto distance = d_.dice.one_of<uint32_t>({11, 32, 100});
  const auto flag = [&](Value id) { return Address{Space::Global, element(id, 4).base, kFlagsAt}; };
  const Value other = b_.add(d_.id, imm32(distance));
  const Value seen = b_.copy(imm32(0));
  const Value exists = b_.below(other, imm32(d_.threads() * d_.made.grid.x));
  b_.when(b_.bit_and(exists, b_.below(d_.id, imm32(2 * distance))), [&] {
    b_.repeat_until([&] {
      b_.access(Op::Load, Type::U32, 4, flag(other), {seen}, {}).order = Order::Acquire;
      return b_.ne(seen, imm32(0));
    });
  });
  b_.access(Op::Store, Type::U32, 4, flag(d_.id), {}, {b_.add(seen, imm32(1))}).order =
      Order::Release;
  return true;
}

void Idioms::fault(const Scope& scope) {
  if (d_.dice.one_in(4))
    return b_.when(choose_victim(), [&] {
      const size_t known = d_.offered();
      count_along(true);
      d_.close(known);
    });
  const uint32_t kind = scope.depth == 0 ? d_.dice.below(8) : 4 + d_.dice.below(4);
  if (kind > 5) return stop(d_.dice.one_in(4));
  if (kind > 3) return bad_access();
  b_.when(b_.eq(d_.block, imm32(d_.made.grid.x - 1)), [&] {
    if (kind > 1) return run_off_the_end();
    // The warps wait at different barriers, or the first of them at one that does not exist.
    d_.barrier();
    const Value number = kind == 0
                             ? b_.bit_and(d_.warp, imm32(1))
                             : b_.select(b_.eq(d_.warp, imm32(0)), imm32(kNamedBarriers), imm32(0));
    b_.emit(Op::Barrier, Type::U32, {}, {number, imm32(0)});
  });
}

Value Idioms::choose_victim() {
  return b_.eq(d_.id, imm32(d_.dice.below(d_.threads() * d_.made.grid.x)));
}

void Idioms::stop(bool asserts) {
  b_.when(choose_victim(), [&] {
    if (asserts) {
      const Value text = b_.add(d_.buffer, imm64(kTextAt));
      b_.call(Intrinsic::fail_assertion, {text, text, d_.word(), text, imm64(1)});
      return;
    }
    b_.trap(static_cast<TrapKind>(d_.dice.below(info_of(Option::trap).values.most + 1)));
    b_.enter(b_.add_block());
  });
}

void Idioms::bad_access() {
  const Value is_victim = choose_victim();
  const auto space = static_cast<Space>(d_.dice.below(info_of(Option::space).values.most + 1));
  const Op op = d_.dice.one_of({Op::Load, Op::Store, Op::Atomic});
  const Address good =
      space >= Space::Const ? places_.input(space, 4) : places_.own(space, 4, false);
  const auto access = [&](Value base) {
    const std::vector<Value> results(op == Op::Store ? 0 : 1, b_.fresh(Width::B32));
    b_.access(op, Type::U32, 4, {space, base, good.offset}, results,
              std::vector(op == Op::Load ? 0 : 1, d_.id));
    // A pass may drop a load whose result nobody reads.
    if (op == Op::Load) d_.digest(results[0]);
  };
  // The space alone may be wrong.
  if (space > (op == Op::Load ? Space::Param : op == Op::Store ? Space::Local : Space::Cluster))
    return b_.when(is_victim, [&] { access(good.base); });
  // A pass takes a generic address to stay in the space of the pointer that it came from.
  const int64_t wild =
      space == Space::Generic ? 1 << 21 : d_.dice.one_of<int64_t>({-(1 << 20), 1 << 31});
  const Value bad =
      b_.add(good.base, imm_like(good.base, d_.dice.one_of<int64_t>({1, 2, 1 << 20, wild})));
  if (d_.dice.one_in(2)) return access(b_.select(is_victim, bad, good.base));
  b_.when(is_victim, [&] { access(bad); });
}

// The last warp's addresses have a shape, and leave their memory from some lane on.
void Idioms::run_off_the_end() {
  const auto size = d_.dice.one_of<uint32_t>({1, 4, 8});
  const uint32_t last_warp = (d_.threads() - 1) / kWarpSize * kWarpSize;
  const uint32_t inside = size * (last_warp + d_.dice.below(d_.threads() - last_warp));
  const Address address =
      d_.dice.one_in(2)
          ? Address{Space::Global, element(d_.thread, size).base, kBufferSize - inside}
          : Address{Space::Shared, b_.mul(d_.thread, imm32(size)), places_.shared_end() - inside};
  const Type type = size == 8 ? Type::U64 : Type::U32;
  d_.barrier();
  if (d_.dice.one_in(2))
    b_.load(type, size, address);
  else
    b_.store(size, address, d_.any(type));
}

}  // namespace softwarp::differential
