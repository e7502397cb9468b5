// What is known of a value across the lanes of a warp.
#pragma once

#include <optional>
#include <span>

#include "ir/form.h"

namespace softwarp::ir {

// What all launches that share compiled code have in common.
struct Geometry {
  std::array<uint32_t, 3> block{1, 1, 1};
  bool has_long_grid = false;  // more than kShortGrid blocks along x

  uint32_t threads() const { return block[0] * block[1] * block[2]; }
};

struct Interval {
  int64_t low = 0, high = 0;

  bool operator==(const Interval&) const = default;
};

// A base is the value in its group's first lane, so the pattern is 0 there. The default is a
// vector.
struct Shape : Form {
  std::optional<Interval> range;  // of the bases, as signed numbers

  bool is_vector() const { return groups == 0; }
  bool is_uniform() const { return flat_groups() == 1; }
  // Into how few groups the warp falls, within each of which all lanes are equal; 0 if too many.
  uint32_t flat_groups() const;
  // Of the pattern.
  Interval extent() const;
  // Whether no lane wraps around between its base and its value, as a 32-bit number.
  bool never_wraps(bool is_signed) const;

  bool operator==(const Shape&) const = default;
};

Shape uniform_shape(uint32_t groups = 1);
Shape constant_shape(Value value);
// Whether all bases are multiples of `size` once `offset` is added.
bool is_aligned(const Shape& shape, int64_t offset, uint32_t size);
// The same values, with more bases.
Shape regroup(const Shape& shape, uint32_t groups);
Shape join(const Shape& a, const Shape& b);
// Of a value that starts with `start` and gets `step` added up to so many times.
Shape after_steps(const Shape& start, int64_t step, uint32_t steps);

// The shape of an instruction's results, given those of its operands.
Shape result_shape(const Instruction& instruction, std::span<const Shape> operands,
                   const Geometry& launch);

// "vector", "base", "2 bases 0..60 + 4 * lane"
std::string describe(const Shape& shape);

}  // namespace softwarp::ir
