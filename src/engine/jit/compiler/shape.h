// What is known of a value across the lanes of a warp.
#pragma once

#include <optional>
#include <span>

#include "engine/jit/code.h"
#include "ir/ir.h"

namespace softwarp::engine::jit {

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
Shape constant_shape(ir::Value value);
// The same values, with more bases.
Shape regroup(const Shape& shape, uint32_t groups);
Shape join(const Shape& a, const Shape& b);

// The shape of an instruction's results, given those of its operands.
Shape result_shape(const ir::Instruction& instruction, std::span<const Shape> operands,
                   const Specialization& launch);

}  // namespace softwarp::engine::jit
