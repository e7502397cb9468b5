// Where the lanes of a warp may part, and what shape each value has.
//
// A warp runs the earliest block at which it has lanes, and the others wait. A block's frontier is
// the set of blocks at which lanes may wait while it runs. Shapes decide which branches part lanes,
// and frontiers which parameters are vectors: those that get a value while other lanes wait with
// theirs. So the two are found together. They hold while a warp passes barriers only as a whole.
#pragma once

#include <vector>

#include "ir/analysis/def_use.h"
#include "ir/analysis/dominators.h"
#include "ir/analysis/loops.h"
#include "ir/analysis/shape.h"

namespace softwarp::ir {

struct BlockLanes {
  std::vector<uint32_t> frontier;  // ascending
  bool is_reached = false;
  bool may_be_skipped = false;  // it may come up with no lanes
  bool may_lack_lanes = false;  // some of the 32 may have exited, or never have been

  bool has_all_lanes() const { return frontier.empty() && !may_lack_lanes; }
};

struct Divergence {
  std::vector<BlockLanes> blocks;
  std::vector<Shape> shapes;

  Shape shape_of(Value value) const {
    return value.is_constant ? constant_shape(value) : shapes[value.reg()];
  }
  bool diverges(const Instruction& in) const {
    return in.op == Op::Branch && !in.operands[0].is_constant &&
           shapes[in.operands[0].reg()].is_vector();
  }
  // Whether facts say that no lane goes to this target of a terminator.
  bool avoids(const Instruction& in, uint32_t side) const {
    if (in.op != Op::Branch || in.operands[0].is_constant) return false;
    return shapes[in.operands[0].reg()].range == Interval{side, side};
  }
};

enum class Parting : uint8_t {
  Counts,
  Ignored,  // gives the shapes that values would have if all lanes went the same way
  InBlock,  // takes all the threads of a block for the lanes of one warp
};

// Of a kernel in SSA form.
Divergence find_divergence(const DefUse& values, const Loops& loops, const Dominators& dominators,
                           const Geometry& geometry, Parting parting = Parting::Counts);

// Marks the values that are computed from a thread's index.
std::vector<bool> find_thread_dependents(const DefUse& values);

// Whether lanes that take this edge need not wait at its end, because they only exit there.
bool leads_to_exit(const Kernel& kernel, Edge edge);

// The shape of an instruction's results.
template <class ShapeOf>
Shape result_shape(const Instruction& in, const Geometry& geometry, const ShapeOf& shape_of) {
  if (in.op == Op::Call) return {};
  Shape operands[3];
  const size_t count = std::min(in.operands.size(), std::size(operands));
  for (size_t i = 0; i < count; ++i) operands[i] = shape_of(in.operands[i]);
  return result_shape(in, {operands, count}, geometry);
}

}  // namespace softwarp::ir
