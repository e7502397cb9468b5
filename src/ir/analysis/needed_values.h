// The values on which some effect depends. A compiler drops the instructions that make the others.
#pragma once

#include <utility>
#include <vector>

#include "ir/analysis/def_use.h"

namespace softwarp::ir {

inline std::vector<bool> needed_values(const DefUse& values) {
  std::vector<Value> seeds;
  for (const Block& block : values.kernel().blocks) {
    for (const Instruction& in : block.code) {
      if (traits_of(in) != kPure) seeds.insert(seeds.end(), in.operands.begin(), in.operands.end());
    }
  }
  return values.sources(std::move(seeds), [](const Instruction&) { return true; });
}

}  // namespace softwarp::ir
