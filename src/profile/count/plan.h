// What can be worked out about a kernel before it runs, so that counting it takes little more than
// one increment for each basic block.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/ir.h"
#include "profile/measurement.h"

namespace softwarp::profile {

// A basic block's instructions from one source line.
struct LineCost {
  uint32_t place = 0;
  Counts per_warp;
  Counts per_lane;
};

struct BlockPlan {
  std::vector<LineCost> lines;
  Path path;
  uint64_t trips_after_load = 0;  // instead of the path's, if an earlier load is still on its way
  bool leaves_load_pending = false;  // loads something that it does not use itself
};

struct StepPlan {
  uint32_t place = 0;
  uint32_t number = 0;  // among the counted accesses
  Operation operation = Operation::Load;
  bool is_counted = false;  // a branch or an access that the PTX has, not one that lowering made
  bool is_float = false;
  Form form = Form::Plain;
  uint8_t uncounted_operands = 0;  // a bit for each that is an mbarrier or a tensor map
  bool is_async_copy = false;
  bool skips_l1 = false;
  bool is_transposed = false;  // the first of the pieces that make one register of a fragment
  uint8_t parts = 1;           // lowering split the access into this many; the first stands for all
  // An integer atomic on an address that ptxas can tell is the same in all lanes. It combines their
  // values first.
  bool is_aggregated = false;
  bool is_increment = false;  // adds 1, for which shared memory counts the lanes on each word
  // One of `merged` adjacent shared loads, which ptxas joins if they are aligned.
  uint8_t merged = 1;
  uint8_t merged_position = 0;
};

struct Plan {
  KernelInfo kernel;
  std::string encoded_kernel;
  std::vector<BlockPlan> blocks;
  std::vector<StepPlan> steps;  // by engine::Step::pc
  uint32_t counted_steps = 0;
  bool has_loops = false;
  bool branches_on_data = false;
  bool needs_whole_grid = false;  // its blocks may wait for others, or take over their work
  // By origin: what a guarded f32 or f64 instruction counts in all active lanes. Its Select tells
  // in which of them the guard failed.
  std::vector<std::optional<Counter>> guarded;
};

Plan make_plan(const ir::Kernel& kernel);

}  // namespace softwarp::profile
