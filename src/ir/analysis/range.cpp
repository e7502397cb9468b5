#include "ir/analysis/range.h"

#include <algorithm>
#include <bit>

namespace softwarp::ir {
namespace {

using Wide = __int128;

constexpr uint32_t kAllZero = 64;

constexpr int bits_in(Width width) {
  return width == Width::Pred ? 1 : width == Width::B32 ? 32 : 64;
}

constexpr Type signed_type(Width width) { return width == Width::B32 ? Type::S32 : Type::S64; }

uint32_t zeros_of(Wide number) { return std::countr_zero(static_cast<uint64_t>(number)); }

Range between(Wide low, Wide high, uint32_t zero_bits = 0) {
  return {low, high, low == high ? zeros_of(low) : std::min(zero_bits, kAllZero)};
}

Range anything(Type type, uint32_t zero_bits) {
  Range all = full_range(type);
  all.zero_bits = std::min<uint32_t>(zero_bits, bits_in(width_of(type)));
  return all;
}

// Moves the range by whole wraps, until it starts within the type.
Range starting_in(const Range& range, Type type) {
  const int bits = bits_in(width_of(type));
  const Wide moved = (range.low - full_range(type).low) >> bits << bits;
  if (moved == 0) return range;
  return between(range.low - moved, range.high - moved, std::min<uint32_t>(range.zero_bits, bits));
}

// Keeps the numbers small.
Range reduced(const Range& range, Width width) {
  if ((range.high - range.low) >> bits_in(width) != 0)
    return anything(signed_type(width), range.zero_bits);
  return starting_in(range, signed_type(width));
}

Range sum(const Range& a, const Range& b) {
  return between(a.low + b.low, a.high + b.high, std::min(a.zero_bits, b.zero_bits));
}

Range negated(const Range& a) { return {-a.high, -a.low, a.zero_bits}; }

Range product(const Range& a, const Range& b) {
  const auto fits = [](const Range& factor) { return factor.is_within(INT64_MIN, INT64_MAX); };
  const uint32_t zero_bits = a.zero_bits + b.zero_bits;
  if (!fits(a) || !fits(b)) return anything(Type::S64, zero_bits);
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  // Their difference must fit too.
  return low < -(Wide{1} << 125) ? anything(Type::S64, zero_bits) : between(low, high, zero_bits);
}

Range compare(Comparison comparison, const Range& a, const Range& b) {
  const int possible = (a.low < b.high ? 1 : 0) | (a.low <= b.high && b.low <= a.high ? 2 : 0) |
                       (a.high > b.low ? 4 : 0);
  const auto wanted = static_cast<int>(comparison);
  return {(possible & ~wanted) == 0 ? 1 : 0, (possible & wanted) != 0 ? 1 : 0};
}

// Of numbers without sign.
Range bitwise(Op op, const Range& a, const Range& b, Width width) {
  if (a.is_single() && b.is_single()) {
    const Wide bits = op == Op::And ? a.low & b.low : op == Op::Or ? a.low | b.low : a.low ^ b.low;
    return between(bits, bits);
  }
  const Wide ones = (Wide{1} << bits_in(width)) - 1;
  if (op == Op::And) {
    // A mask of the high bits keeps the order, and one that has all of a number's bits the number.
    const auto free = static_cast<uint64_t>(ones - b.low);
    const bool keeps_order =
        b.is_single() && ((free & (free + 1)) == 0 || a.high >> std::countr_zero(free) == 0);
    const uint32_t zero_bits = std::max(a.zero_bits, b.zero_bits);
    return keeps_order ? between(a.low & b.low, a.high & b.low, zero_bits)
                       : between(0, std::min(a.high, b.high), zero_bits);
  }
  if (op == Op::Xor && b.low == ones) return between(ones - a.high, ones - a.low);
  const Wide filled = (Wide{1} << std::bit_width(static_cast<uint64_t>(a.high | b.high))) - 1;
  return between(op == Op::Or ? std::max(a.low, b.low) : 0, std::min(filled, a.high + b.high),
                 std::min(a.zero_bits, b.zero_bits));
}

Range shift(const Instruction& in, const Range& value, const Range& count) {
  if (count.high >= std::min(bits_in(width_of(in.type)), 63)) return full_range(in.type);
  const auto least = static_cast<uint32_t>(count.low);
  const auto most = static_cast<uint32_t>(count.high);
  if (in.op == Op::Shl) return product(value, {Wide{1} << least, Wide{1} << most, least});
  const Range a = view(value, in.type);
  return between(std::min(a.low >> least, a.low >> most), std::max(a.high >> least, a.high >> most),
                 a.zero_bits - std::min(a.zero_bits, most));
}

Range divide(const Instruction& in, const Range& a, const Range& b) {
  if (b.low <= 0) return full_range(in.type);
  if (in.op == Op::Div)
    return between(std::min(a.low / b.low, a.low / b.high),
                   std::max(a.high / b.low, a.high / b.high));
  const uint32_t zero_bits = std::min(a.zero_bits, b.zero_bits);
  if (b.is_single() && a.low / b.low == a.high / b.low)
    return between(a.low % b.low, a.high % b.low, zero_bits);
  return between(std::clamp<Wide>(a.low, 1 - b.high, 0), std::clamp<Wide>(a.high, 0, b.high - 1),
                 zero_bits);
}

Range unreduced_range(const Instruction& in, std::span<const Range* const> operands) {
  const Width width = width_of(in.type);
  const Range& first = *operands.front();
  const Range& last = *operands.back();
  switch (in.op) {
    case Op::Add:
      return sum(first, last);
    case Op::Sub:
      return sum(first, negated(last));
    case Op::Neg:
      return negated(first);
    case Op::Mul:
      return product(first, last);
    case Op::Convert:
      return width_of(in.source_type) == Width::B32 ? view(first, in.source_type) : first;
    case Op::Shl:
    case Op::Shr:
      return shift(in, first, view(last, Type::U32));
    case Op::And:
    case Op::Or:
    case Op::Xor:
      return bitwise(in.op, view(first, unsigned_type(width)), view(last, unsigned_type(width)),
                     width);
    default:
      break;
  }
  const Range a = view(first, in.type);
  const Range b = view(last, in.type);
  const uint32_t zero_bits = std::min(a.zero_bits, b.zero_bits);
  switch (in.op) {
    case Op::Compare:
      return compare(in.comparison, a, b);
    case Op::Min:
      return between(std::min(a.low, b.low), std::min(a.high, b.high), zero_bits);
    case Op::Max:
      return between(std::max(a.low, b.low), std::max(a.high, b.high), zero_bits);
    case Op::Abs:
      return between(std::max({a.low, -a.high, Wide{0}}), std::max(a.high, -a.low), zero_bits);
    case Op::MulHigh:
      return between(product(a, b).low >> 32, product(a, b).high >> 32);
    default:
      return divide(in, a, b);
  }
}

}  // namespace

Range range_of(Value constant) {
  const Range bits = between(constant.bits, constant.bits);
  return constant.width == Width::Pred ? bits : reduced(bits, constant.width);
}

Range full_range(Type type) {
  const Wide count = Wide{1} << bits_in(width_of(type));
  return is_signed(type) ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

Range view(const Range& range, Type type) {
  const Range moved = starting_in(range, type);
  return moved.high <= full_range(type).high ? moved : anything(type, range.zero_bits);
}

Range sum_range(const Range& a, const Range& b, Width width) { return reduced(sum(a, b), width); }

Range hull(const Range& a, const Range& b, Width width) {
  const Range both =
      between(std::min(a.low, b.low), std::max(a.high, b.high), std::min(a.zero_bits, b.zero_bits));
  return width == Width::Pred ? both : reduced(both, width);
}

bool has_range(const Instruction& in) {
  constexpr Op kKnown[] = {Op::Add, Op::Sub, Op::Neg, Op::Mul, Op::Shl, Op::Shr, Op::And,
                           Op::Or,  Op::Xor, Op::Min, Op::Max, Op::Abs, Op::Div, Op::Rem};
  if (in.op == Op::Select) return true;
  if (is_float(in.type)) return false;
  if (in.op == Op::Convert) return !is_float(in.source_type);
  if (in.op == Op::MulHigh) return width_of(in.type) == Width::B32;
  return in.op == Op::Compare || std::ranges::count(kKnown, in.op) > 0;
}

Range result_range(const Instruction& in, std::span<const Range* const> operands) {
  const Width width = in.results[0].width;
  if (in.op == Op::Select)
    return operands[0]->is_single() ? *operands[operands[0]->low != 0 ? 1 : 2]
                                    : hull(*operands[1], *operands[2], width);
  const Range result = unreduced_range(in, operands);
  return width == Width::Pred ? result : reduced(result, width);
}

Range constrain(const Range& range, Comparison comparison, const Range& limit, Type type) {
  const auto allowed = static_cast<int>(comparison);
  const int gap = allowed & 2 ? 0 : 1;
  const Range bound = view(limit, type);
  Range part = view(range, type);
  if (!(allowed & 4)) part.high = std::min(part.high, bound.high - gap);
  if (!(allowed & 1)) part.low = std::max(part.low, bound.low + gap);
  if (comparison == Comparison::Ne && bound.is_single()) {
    if (part.low == bound.low) ++part.low;
    if (part.high == bound.low) --part.high;
  }
  // Code that cannot be reached may have any range.
  if (part.low > part.high || part.high - part.low > range.high - range.low) return range;
  return reduced(part, width_of(type));
}

__int128 most_passes(const Range& first, const Range& step, Comparison comparison,
                     const Range& limit, Type type) {
  const Type own = signed_type(width_of(type));
  const bool rises = view(step, own).low > 0;
  const Range stride = rises ? view(step, own) : negated(view(step, own));
  if (stride.low <= 0) return -1;
  if (comparison == Comparison::Ne) {
    const Range way = view(rises ? sum(limit, negated(first)) : sum(first, negated(limit)), own);
    const bool hits = way.is_single() ? way.low % stride.low == 0
                                      : stride.low == Wide{1} << stride.zero_bits &&
                                            way.zero_bits >= stride.zero_bits;
    return stride.is_single() && hits && way.low >= 0 ? way.high / stride.low : -1;
  }
  const auto allowed = static_cast<int>(rises ? comparison : mirrored(comparison));
  if ((allowed & 5) != 1) return -1;
  const auto rising = [&](const Range& range) { return rises ? range : negated(range); };
  const Wide last = rising(view(limit, type)).high - (allowed & 2 ? 0 : 1);
  const Wide start = rising(view(first, type)).low;
  if (start > last) return 0;
  if (last + stride.high > rising(full_range(type)).high) return -1;
  return (last - start) / stride.low + 1;
}

Range after_steps(const Range& start, const Range& step, __int128 steps, Width width) {
  if (steps < 0) return anything(signed_type(width), std::min(start.zero_bits, step.zero_bits));
  return reduced(sum(start, product(step, between(0, steps))), width);
}

}  // namespace softwarp::ir
