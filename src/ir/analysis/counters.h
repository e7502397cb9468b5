// The values that a loop steps, and the tests of them that end it.
#pragma once

#include <vector>

#include "ir/analysis/def_use.h"
#include "ir/analysis/dominators.h"
#include "ir/analysis/loops.h"

namespace softwarp::ir {

// A parameter of the loop's head to which each round adds the same invariant values.
struct Counter {
  Value value;
  std::vector<Value> steps;
};

// A test that every round passes. The loop goes on only if `tested goes_on limit` holds, where
// `tested` is a counter plus `offsets`. Those and the limit are invariant.
struct CountedExit {
  const Instruction* test = nullptr;
  size_t counter = 0;
  Value tested;
  std::vector<Value> offsets;
  Comparison goes_on = Comparison::Lt;
  Value limit;
};

struct Counters {
  std::vector<Counter> all;
  std::vector<CountedExit> exits;  // the last in the loop first
};

// Finds nothing in a loop that is not reducible.
Counters find_counters(const Loop& loop, const DefUse& values, const Dominators& dominators);

// Whether a value is from before the loop, or a few instructions make it from such values.
bool is_invariant(Value value, const Loop& loop, const DefUse& values);

}  // namespace softwarp::ir
