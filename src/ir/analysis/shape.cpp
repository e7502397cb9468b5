#include "ir/analysis/shape.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "ir/analysis/facts.h"
#include "ir/fold.h"
#include "ir/op_table.h"

namespace softwarp::ir {
namespace {

constexpr uint32_t kAllZero = 64;
// Beyond these, sums and products of the analysis's own numbers could overflow.
constexpr int64_t kPatternLimit = int64_t{1} << 29;
constexpr int64_t kRangeLimit = int64_t{1} << 31;

uint32_t zeros_of(int64_t value) { return std::countr_zero(static_cast<uint64_t>(value)); }

std::optional<Interval> checked(int64_t low, int64_t high) {
  if (low < -kRangeLimit || high >= kRangeLimit) return {};
  return Interval{low, high};
}

std::optional<int64_t> known_base(const Shape& shape) {
  if (shape.is_vector() || shape.jump || !shape.range || shape.range->low != shape.range->high)
    return {};
  return shape.range->low;
}

std::optional<int64_t> known_value(const Shape& shape) {
  return shape.is_uniform() ? known_base(shape) : std::nullopt;
}

// Moves what the pattern has in each group's first lane into the base.
Shape normalize(Shape shape) {
  const uint32_t run = kWarpSize / shape.groups;
  Interval moved{shape.pattern[0], shape.pattern[0]};
  for (uint32_t first = 0; first < kWarpSize; first += run) {
    const int64_t lead = shape.pattern[first];
    moved = {std::min(moved.low, lead), std::max(moved.high, lead)};
    shape.zero_bits = std::min(shape.zero_bits, zeros_of(lead));
    for (uint32_t lane = first; lane < first + run; ++lane) shape.pattern[lane] -= lead;
  }
  if (shape.range)
    shape.range = checked(shape.range->low + moved.low, shape.range->high + moved.high);
  if (shape.range && shape.range->low == shape.range->high)
    shape.zero_bits = zeros_of(shape.range->low);
  const Interval extent = shape.extent();
  return extent.low > -kPatternLimit && extent.high < kPatternLimit ? shape : Shape();
}

template <class Function>
Shape with_pattern(Shape shape, const Function& of_lane) {
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) shape.pattern[lane] = of_lane(lane);
  return normalize(shape);
}

Shape with_bases(uint32_t zero_bits, std::optional<Interval> range, uint32_t groups = 1) {
  return {{.groups = groups, .zero_bits = std::min(zero_bits, kAllZero)}, range};
}

// Lanes and base have no bits in common, so a bitwise operation treats them apart.
bool is_disjoint(const Shape& shape) {
  const Interval extent = shape.extent();
  return !shape.jump && extent.low == 0 && extent.high >> std::min(shape.zero_bits, 31U) == 0;
}

Shape thread_index(int dimension, const Geometry& launch) {
  const auto& extents = launch.block;
  const uint32_t divisors[] = {1, extents[0], extents[0] * extents[1]};
  const uint32_t threads = launch.threads();
  const auto index = [&](uint32_t thread) -> int64_t {
    const uint32_t quotient = thread / divisors[dimension];
    return divisors[dimension] * extents[dimension] == threads ? quotient
                                                               : quotient % extents[dimension];
  };
  if (extents[dimension] == 1) return constant_shape(constant(Width::B32, 0));
  for (uint32_t groups = 1; groups <= kMaxGroups; groups *= 2) {
    const uint32_t run = kWarpSize / groups;
    Shape shape = with_bases(kAllZero, Interval{}, groups);
    bool repeats = true;
    for (uint32_t thread = 0; thread < (threads + kWarpSize - 1) / kWarpSize * kWarpSize;
         ++thread) {
      const int64_t base = index(thread / run * run);
      if (thread < kWarpSize) shape.pattern[thread] = index(thread) - base;
      repeats = repeats && shape.pattern[thread % kWarpSize] == index(thread) - base;
      shape.zero_bits = std::min(shape.zero_bits, zeros_of(base));
      shape.range = Interval{0, std::max(shape.range.value_or(Interval()).high, base)};
    }
    if (repeats) return shape;
  }
  return {};
}

Shape special_shape(Special special, const Geometry& launch) {
  constexpr int64_t kTallestGrid = 65535;
  const auto fixed = [](uint32_t value) { return constant_shape(constant(Width::B32, value)); };
  using enum Special;
  if (special <= ThreadZ) return thread_index(static_cast<int>(special), launch);
  if (special == Lane) return with_pattern(fixed(0), [](uint32_t lane) { return lane; });
  if (special == Warp) return with_bases(0, Interval{0, (launch.threads() - 1) / kWarpSize});
  if ((special == BlockX || special == GridSizeX) && !launch.has_long_grid)
    return with_bases(0, Interval{0, kShortGrid});
  if (special == BlockY || special == BlockZ || special == GridSizeY || special == GridSizeZ)
    return with_bases(0, Interval{0, kTallestGrid});
  if (special == SharedBase)
    return with_bases(kClusterRankShift, Interval{0, int64_t{kMostRanks - 1} << kClusterRankShift});
  if (special == BlockSizeX) return fixed(launch.block[0]);
  if (special == BlockSizeY) return fixed(launch.block[1]);
  return special == BlockSizeZ ? fixed(launch.block[2]) : uniform_shape();
}

Shape scale(const Shape& shape, int64_t factor) {
  if (factor <= -kPatternLimit || factor >= kPatternLimit)
    return shape.extent() == Interval() && !shape.jump
               ? with_bases(shape.zero_bits + zeros_of(factor), {}, shape.groups)
               : Shape();
  Shape result = with_bases(shape.zero_bits + zeros_of(factor), {}, shape.groups);
  if (shape.range) {
    const auto [low, high] = std::minmax({shape.range->low * factor, shape.range->high * factor});
    result.range = checked(low, high);
  }
  result.jump = static_cast<int64_t>(static_cast<uint64_t>(shape.jump) * factor);
  return with_pattern(result, [&](uint32_t lane) { return shape.pattern[lane] * factor; });
}

Shape sum(const Shape& first, const Shape& second) {
  if (first.is_vector() || second.is_vector() || (first.jump && second.jump)) return {};
  const uint32_t groups = std::max(first.groups, second.groups);
  const Shape a = regroup(first, groups);
  const Shape b = regroup(second, groups);
  if (a.is_vector() || b.is_vector()) return {};
  Shape result = with_bases(std::min(a.zero_bits, b.zero_bits), {}, groups);
  if (a.range && b.range)
    result.range = checked(a.range->low + b.range->low, a.range->high + b.range->high);
  result.jump = a.jump + b.jump;
  return with_pattern(result, [&](uint32_t lane) { return a.pattern[lane] + b.pattern[lane]; });
}

Shape widen(const Shape& shape, bool is_signed, bool is_small) {
  Shape result = shape;
  result.zero_bits = std::min(shape.zero_bits, 32U);
  if (!is_signed && shape.range && shape.range->low < 0) result.range.reset();
  if (is_small || shape.never_wraps(is_signed)) return result;
  const Interval extent = shape.extent();
  if (extent.low < 0 && extent.high > 0) return {};
  result.jump = (extent.high > 0 ? -1 : 1) * (int64_t{1} << 32);
  return result;
}

Shape bitwise(const Instruction& in, const Shape& shape, int64_t bits) {
  const int64_t low_bits = (int64_t{1} << std::min(shape.zero_bits, 31U)) - 1;
  const auto apply = [&](int64_t value, int64_t with) {
    return in.op == Op::And ? value & with : in.op == Op::Or ? value | with : value ^ with;
  };
  const bool is_mask = in.op == Op::And && bits >= 0;
  // A carry out of the pattern cannot matter if the high bits are all dropped or all kept.
  const bool ignores_carry =
      !shape.jump &&
      ((is_mask && bits <= low_bits) || (bits | low_bits) == (in.op == Op::And ? -1 : low_bits));
  if (!ignores_carry && !is_disjoint(shape)) return {};
  Shape result = with_bases(std::min(shape.zero_bits, 31U), {}, shape.groups);
  if (in.op == Op::And) result.zero_bits = std::max(result.zero_bits, zeros_of(bits));
  if (is_mask)
    result.range = checked(0, bits & ~low_bits);
  else if (ignores_carry)
    result.range = shape.range;
  else if (shape.range && shape.range->low >= 0 && (bits >= 0 || in.op == Op::And))
    result.range = checked(0, shape.range->high + std::max<int64_t>(bits, 0));
  const int64_t lane_bits = ignores_carry ? bits : bits & low_bits;
  return with_pattern(result, [&](uint32_t lane) { return apply(shape.pattern[lane], lane_bits); });
}

Shape shift_right(const Instruction& in, const Shape& shape, int64_t count) {
  const bool is_exact = shape.never_wraps(is_signed(in.type)) && count <= shape.zero_bits &&
                        width_of(in.type) == Width::B32;
  if (count < 0 || count > 31 || (!is_exact && !is_disjoint(shape))) return {};
  Shape result =
      with_bases(shape.zero_bits - std::min<uint32_t>(shape.zero_bits, count), {}, shape.groups);
  if (shape.range && (shape.range->low >= 0 || is_signed(in.type)))
    result.range = Interval{shape.range->low >> count, shape.range->high >> count};
  return with_pattern(result, [&](uint32_t lane) { return shape.pattern[lane] >> count; });
}

// Such as by warpSize, which compilers leave as a division.
Shape divide(const Instruction& in, const Shape& shape, int64_t divisor) {
  if (divisor <= 0 || !std::has_single_bit(static_cast<uint64_t>(divisor))) return {};
  const bool is_natural = shape.range && !shape.jump &&
                          shape.range->low + shape.extent().low >= 0 && shape.never_wraps(true);
  if (is_signed(in.type) && !is_natural) return {};
  return in.op == Op::Div ? shift_right(in, shape, zeros_of(divisor))
                          : bitwise({.op = Op::And}, shape, divisor - 1);
}

// By a multiple of 32, which cannot fall between the lanes of a run. No operand is negative.
Shape divide_by_warps(const Instruction& in, const Shape& shape) {
  if (!is_disjoint(shape) || shape.extent().high >= kWarpSize) return {};
  if (in.op == Op::Div) return uniform_shape(shape.groups);
  Shape result =
      with_bases(std::min<uint32_t>(shape.zero_bits, zeros_of(kWarpSize)), {}, shape.groups);
  result.pattern = shape.pattern;
  return result;
}

// x < c is the same for all lanes if c cannot fall between them.
bool is_uniform_comparison(const Instruction& in, const Shape& a, const Shape& b) {
  using enum Comparison;
  const auto is_boundary = [](const Shape& lanes, const Shape& limit, bool is_inclusive) {
    if (lanes.groups != 1 || !is_disjoint(lanes) || !limit.is_uniform()) return false;
    const auto known = known_value(limit);
    const uint32_t zeros = !is_inclusive ? limit.zero_bits : known ? zeros_of(*known + 1) : 0;
    return lanes.extent().high >> std::min(zeros, 31U) == 0;
  };
  if (in.comparison == Eq || in.comparison == Ne) return false;
  const bool is_inclusive = in.comparison == Le || in.comparison == Gt;
  return is_boundary(a, b, is_inclusive) || is_boundary(b, a, !is_inclusive);
}

// When every lane's operands are known, so is its result.
Shape evaluate_lanes(const Instruction& in, std::span<const Shape> operands) {
  if (!std::ranges::all_of(operands, [](const Shape& one) { return known_base(one).has_value(); }))
    return {};
  Pattern results{};
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    uint64_t values[3];
    for (size_t i = 0; i < operands.size(); ++i)
      values[i] = known_base(operands[i]).value_or(0) + operands[i].pattern[lane];
    const auto bits = evaluate(in, {values, operands.size()});
    if (!bits) return {};
    results[lane] = as_signed(in.results[0].width, *bits);
    if (!checked(results[lane], results[lane])) return {};
  }
  return with_pattern(with_bases(kAllZero, Interval{}),
                      [&](uint32_t lane) { return results[lane]; });
}

// What keeps a pattern. Gives a vector otherwise.
Shape linear_shape(const Instruction& in, std::span<const Shape> operands) {
  const Shape& a = operands.front();
  const Shape& b = operands.back();
  const auto known_a = known_value(a);
  const auto known_b = known_value(b);
  switch (in.op) {
    case Op::Add:
      return sum(a, b);
    case Op::Sub:
      return sum(a, scale(b, -1));
    case Op::Neg:
      return scale(a, -1);
    case Op::Mul:
      return known_b ? scale(a, *known_b) : known_a ? scale(b, *known_a) : Shape();
    case Op::Shl:
      return known_b && *known_b >= 0 && *known_b < 31 ? scale(a, int64_t{1} << *known_b) : Shape();
    case Op::Shr:
      return known_b ? shift_right(in, a, *known_b) : Shape();
    case Op::Div:
    case Op::Rem:
      if (const Shape known = known_b ? divide(in, a, *known_b) : Shape(); !known.is_vector())
        return known;
      return in.fact == Fact::IsAligned && b.is_uniform() ? divide_by_warps(in, a) : Shape();
    case Op::Or:
      // Compilers write a sum like this when its terms have no bits in common.
      for (const auto& [high, low] : {std::pair(&a, &b), std::pair(&b, &a)})
        if (high->extent() == Interval() && !high->jump && low->range && !low->jump &&
            low->range->low + low->extent().low >= 0 &&
            (low->range->high + low->extent().high) >> std::min(high->zero_bits, 31U) == 0)
          return sum(a, b);
      [[fallthrough]];
    case Op::And:
    case Op::Xor:
      return known_b ? bitwise(in, a, *known_b) : known_a ? bitwise(in, b, *known_a) : Shape();
    case Op::Convert: {
      if (is_float(in.source_type)) return {};
      if (width_of(in.source_type) == width_of(in.type)) return a;
      if (width_of(in.type) == Width::B64)
        return widen(a, is_signed(in.source_type), in.fact == Fact::IsSmall);
      Shape cut = a;
      cut.jump = 0;
      return cut;
    }
    default:
      return {};
  }
}

Shape pure_shape(const Instruction& in, std::span<const Shape> operands) {
  if (in.op == Op::Move) return operands[0];
  if (in.fact == Fact::IsFormer) return operands[operands.size() - 2];
  if (in.fact == Fact::IsLatter) return operands.back();
  if (const std::optional<Value> known = known_result(in)) {
    const auto truth = static_cast<int64_t>(known->bits);
    return with_bases(0, Interval{truth, truth});
  }
  if (std::ranges::any_of(operands, &Shape::is_vector)) return {};
  if (in.op == Op::Select) return join(operands[1], operands[2]);
  // These have no scalar code.
  if (in.op == Op::Rsqrt || (in.rounding != Rounding::Nearest && in.op != Op::RoundToInteger))
    return {};
  const bool is_predicate = in.results[0].width == Width::Pred;
  if (!is_float(in.type) && !is_predicate) {
    if (Shape known = evaluate_lanes(in, operands); !known.is_vector()) return known;
    if (Shape linear = linear_shape(in, operands); !linear.is_vector()) return linear;
  }
  if (in.op == Op::Compare && !is_float(in.type) &&
      is_uniform_comparison(in, operands[0], operands[1]))
    return uniform_shape();

  uint32_t groups = 1;
  for (const Shape& operand : operands) {
    if (operand.flat_groups() == 0) return {};
    groups = std::max(groups, operand.flat_groups());
  }
  if (is_predicate && groups > 1) return {};
  Shape result = uniform_shape(groups);
  if (!is_float(in.type) && (in.op == Op::Mul || in.op == Op::Shl))
    result.zero_bits =
        std::min(kAllZero, regroup(operands[0], groups).zero_bits +
                               (in.op == Op::Mul ? regroup(operands[1], groups).zero_bits : 0));
  return result;
}

}  // namespace

uint32_t Shape::flat_groups() const {
  if (is_vector() || jump) return 0;
  for (uint32_t count = groups; count <= kMaxGroups; count *= 2) {
    const uint32_t run = kWarpSize / count;
    bool is_flat = true;
    for (uint32_t lane = 0; lane < kWarpSize && is_flat; ++lane)
      is_flat = pattern[lane] == pattern[lane & ~(run - 1)];
    if (is_flat) return count;
  }
  return 0;
}

Interval Shape::extent() const {
  const auto [low, high] = std::ranges::minmax(pattern);
  return {low, high};
}

bool Shape::never_wraps(bool is_signed) const {
  const Interval spread = extent();
  if (is_disjoint(*this)) return true;
  return range && !jump && checked(range->low + spread.low, range->high + spread.high) &&
         (is_signed || range->low + spread.low >= 0);
}

Shape uniform_shape(uint32_t groups) { return with_bases(0, {}, groups); }

Shape constant_shape(Value value) {
  if (value.width == Width::Pred) return uniform_shape();
  const int64_t number = as_signed(value.width, value.bits);
  return with_bases(zeros_of(number), checked(number, number));
}

bool is_aligned(const Shape& shape, int64_t offset, uint32_t size) {
  return shape.zero_bits >= zeros_of(size) && offset % size == 0;
}

Shape regroup(const Shape& shape, uint32_t groups) {
  if (shape.groups == groups) return shape;
  Shape result = shape;
  result.groups = groups;
  return normalize(result);
}

Shape join(const Shape& first, const Shape& second) {
  if (first.is_vector() || second.is_vector()) return {};
  if (first.jump && second.jump && first.jump != second.jump) return {};
  for (uint32_t groups = std::max(first.groups, second.groups); groups <= kMaxGroups; groups *= 2) {
    Shape a = regroup(first, groups);
    const Shape b = regroup(second, groups);
    if (a.is_vector() || b.is_vector() || a.pattern != b.pattern) continue;
    a.zero_bits = std::min(a.zero_bits, b.zero_bits);
    a.jump = a.jump ? a.jump : b.jump;
    if (a.range && b.range)
      a.range =
          Interval{std::min(a.range->low, b.range->low), std::max(a.range->high, b.range->high)};
    else
      a.range.reset();
    return a;
  }
  return {};
}

Shape after_steps(const Shape& start, int64_t step, uint32_t steps) {
  const bool is_small = step > -kPatternLimit && step < kPatternLimit;
  const int64_t total = is_small ? step * steps : 0;
  return sum(start, with_bases(zeros_of(step), is_small ? checked(std::min<int64_t>(total, 0),
                                                                  std::max<int64_t>(total, 0))
                                                        : std::nullopt));
}

Shape result_shape(const Instruction& in, std::span<const Shape> operands, const Geometry& launch) {
  const auto uniform_if = [](bool holds) { return holds ? uniform_shape() : Shape(); };
  // The runtime gives a predicate only as a mask.
  if ((in.flags & kKeepsDenormals) && in.op == Op::Compare) return {};
  if (in.flags & kOneLane) {
    Instruction plain = in;
    plain.flags &= ~kOneLane;
    const Shape shape = result_shape(plain, operands, launch);
    return shape.is_uniform() ? shape : uniform_shape();
  }
  switch (in.op) {
    case Op::ReadSpecial:
      return special_shape(in.special, launch);
    case Op::AddressOf:
    case Op::ActiveMask:
    case Op::Barrier:
      return uniform_shape();
    case Op::FirstLane:
      return operands[0].is_uniform() ? operands[0] : uniform_shape();
    case Op::Load:
      // A generic address may be a local one, which means another word for each lane.
      if (in.space == Space::Local || in.space == Space::Generic) return {};
      return operands[0].flat_groups() ? uniform_shape(operands[0].flat_groups()) : Shape();
    case Op::Shuffle:
      return uniform_if(operands[1].is_uniform() || operands[2].is_uniform());
    case Op::Ballot:
    case Op::Reduce:
      return uniform_if(operands[0].is_uniform() || (in.flags & kActiveOnly));
    default:
      return info_of(in.op).traits == kPure ? pure_shape(in, operands) : Shape();
  }
}

std::string describe(const Shape& shape) {
  if (shape.is_vector()) return "vector";
  const uint32_t run = kWarpSize / shape.groups;
  bool is_linear = true;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane)
    is_linear = is_linear && shape.pattern[lane] == shape.pattern[1] * (lane % run);
  std::string text = shape.groups == 1 ? "base" : fmt::format("{} bases", shape.groups);
  if (shape.range) text += fmt::format(" {}..{}", shape.range->low, shape.range->high);
  if (!is_linear)
    text += fmt::format(" + [{}]", fmt::join(shape.pattern, " "));
  else if (shape.pattern[1] != 0)
    text += fmt::format(" + {} * lane", shape.pattern[1]);
  return shape.jump ? text + ", may wrap" : text;
}

}  // namespace softwarp::ir
