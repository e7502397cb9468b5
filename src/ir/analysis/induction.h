// The counters of a loop, and how often it can run.
#pragma once

#include <optional>
#include <vector>

#include "ir/analysis/def_use.h"
#include "ir/analysis/dominators.h"
#include "ir/analysis/loops.h"

namespace softwarp::ir {

// A parameter of a loop's head to which each round adds the same constant.
struct InductionVariable {
  Value value;
  int64_t step = 0;
  std::optional<uint64_t> start;  // if all lanes come with one constant
};

struct Induction {
  std::vector<InductionVariable> variables;
  // A lane passes the head at most so often each time that it enters the loop.
  std::optional<uint32_t> most_rounds;
};

// Finds nothing in a loop that is not reducible.
Induction find_induction(const Loop& loop, const DefUse& values, const Dominators& dominators);

}  // namespace softwarp::ir
