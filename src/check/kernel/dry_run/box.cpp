#include "check/kernel/dry_run/box.h"

#include <algorithm>
#include <bit>

#include "ir/analysis/range.h"

namespace softwarp::check {
namespace {

using ir::Op;
using Number = __int128;

constexpr Number kFar = Number{1} << 100;

void keep_between(Extents& box, const Affine& a, Number low, Number high) {
  Number above = high - a.value, below = a.value - low;
  for (size_t axis = 0; axis < kAxes; ++axis) {
    if (a.steps[axis] == 0) continue;
    const Number step = a.steps[axis] < 0 ? -a.steps[axis] : a.steps[axis];
    Number& room = a.steps[axis] < 0 ? below : above;
    if (step * (box[axis] - 1) > room) box[axis] = static_cast<uint32_t>(room / step) + 1;
    room -= step * (box[axis] - 1);
  }
}

void keep_still(Extents& box, const Affine& a) { keep_between(box, a, a.value, a.value); }

void keep_from_wrapping(Extents& box, const Affine& a, ir::Type type) {
  const Number count = Number{1} << (ir::width_of(type) == ir::Width::B64 ? 64 : 32);
  const Number least = ir::is_signed(type) ? -count / 2 : 0;
  keep_between(box, a, least, least + count - 1);
}

// Whether `unit` divides the steps that the box takes.
bool steps_by(const Extents& box, const Affine& a, Number unit) {
  for (size_t axis = 0; axis < kAxes; ++axis) {
    if (box[axis] > 1 && a.steps[axis] != 0 && (unit == 0 || a.steps[axis] % unit != 0))
      return false;
  }
  return true;
}

bool is_still(const Extents& box, const Affine& a) { return steps_by(box, a, 0); }

void keep_outcome(Extents& box, ir::Comparison comparison, Affine a, const Affine& b) {
  a.value -= b.value;
  for (size_t axis = 0; axis < kAxes; ++axis) a.steps[axis] -= b.steps[axis];
  // The bits of a Comparison.
  const auto holds_if = [&](int order) { return (static_cast<int>(comparison) & order) != 0; };
  const int order = a.value < 0 ? 1 : a.value == 0 ? 2 : 4;
  const bool has_zero = holds_if(order) == holds_if(2);
  const bool has_less = order == 1 || (has_zero && holds_if(1) == holds_if(2));
  const bool has_greater = order == 4 || (has_zero && holds_if(4) == holds_if(2));
  const Number nearest = has_zero ? 0 : 1;
  keep_between(box, a, has_less ? -kFar : nearest, has_greater ? kFar : -nearest);
}

// Rounded down. Along each axis either the remainder stays the same, or the quotient does.
void keep_division(Extents& box, Affine a, Number divisor) {
  for (Number& step : a.steps) step = step % divisor == 0 ? 0 : step;
  const Number first = a.value - (a.value % divisor + divisor) % divisor;
  keep_between(box, a, first, first + divisor - 1);
}

// The steps must leave alone the low bits, above which the mask is all zeros or all ones.
void keep_bits(Extents& box, const Guard& guard, const Affine& a, Number mask) {
  const uint64_t ones = ir::width_of(guard.type) == ir::Width::B64 ? ~uint64_t{0} : ~0U;
  const uint64_t bits = static_cast<uint64_t>(mask) & ones;
  const Number unit = Number{1} << std::bit_width(std::min(bits, bits ^ ones));
  if (bits == unit - 1 || (bits ^ ones) == unit - 1) return keep_division(box, a, unit);
  if (!steps_by(box, a, unit)) keep_still(box, a);
}

}  // namespace

void keep_within_guard(Extents& box, const Guard& guard, const Affine& a, const Affine& b) {
  switch (guard.op) {
    case Op::Convert:
      return keep_from_wrapping(box, a, guard.type);
    case Op::Compare:
    case Op::Min:
    case Op::Max:
      keep_from_wrapping(box, a, guard.type);
      keep_from_wrapping(box, b, guard.type);
      return keep_outcome(box, guard.op == Op::Compare ? guard.comparison : ir::Comparison::Lt, a,
                          b);
    case Op::Mul:
      if (!is_still(box, a)) keep_still(box, b);
      return;
    case Op::And:
    case Op::Or:
    case Op::Xor:
      if (is_still(box, a)) return keep_bits(box, guard, b, a.value);
      keep_still(box, b);
      return keep_bits(box, guard, a, b.value);
    case Op::Shr:
      keep_still(box, b);
      keep_from_wrapping(box, a, guard.type);
      return keep_division(box, a, Number{1} << (b.value < 0 || b.value > 64 ? 64 : b.value));
    case Op::Div:
    case Op::Rem:
      keep_still(box, b);
      if (a.value < 0 || b.value <= 0) return keep_still(box, a);
      keep_between(box, a, 0, ir::full_range(guard.type).high);
      return keep_division(box, a, b.value);
    default:
      return keep_still(box, a);
  }
}

}  // namespace softwarp::check
