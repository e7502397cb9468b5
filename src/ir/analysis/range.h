// Interval arithmetic on the IR's integers and predicates.
#pragma once

#include <span>

#include "ir/ir.h"

namespace softwarp::ir {

// A value's bits are those of some number from `low` to `high`, which need not fit its type. So
// sums and products may wrap on the way, and only what looks at the high bits takes a view.
struct Range {
  __int128 low = 0, high = 0;
  uint32_t zero_bits = 0;  // so many low bits of the number are zero

  bool is_single() const { return low == high; }
  bool is_within(__int128 least, __int128 most) const { return least <= low && high <= most; }
};

Range range_of(Value constant);
Range full_range(Type type);
// The same values, as numbers of the type.
Range view(const Range& range, Type type);
Range sum_range(const Range& a, const Range& b, Width width);
Range hull(const Range& a, const Range& b, Width width);

// Whether result_range() knows the operation.
bool has_range(const Instruction& instruction);
Range result_range(const Instruction& instruction, std::span<const Range* const> operands);

// The integer comparison that holds if this one does not, and the one with its operands swapped.
constexpr Comparison opposite(Comparison comparison) {
  return static_cast<Comparison>(static_cast<uint8_t>(comparison) ^ 7);
}
constexpr Comparison mirrored(Comparison comparison) {
  const auto bits = static_cast<uint8_t>(comparison);
  return static_cast<Comparison>((bits & 2) | (bits & 1) << 2 | bits >> 2);
}

// The part of `range` for which `range comparison limit` can hold.
Range constrain(const Range& range, Comparison comparison, const Range& limit, Type type);

// How often at most a counter passes the test `counter comparison limit`, if it is `first` at the
// first test and then goes by `step`. Negative if it might never stop, or only by wrapping.
__int128 most_passes(const Range& first, const Range& step, Comparison comparison,
                     const Range& limit, Type type);
// Of `start` after up to so many steps; any number of them, if `steps` is negative.
Range after_steps(const Range& start, const Range& step, __int128 steps, Width width);

}  // namespace softwarp::ir
