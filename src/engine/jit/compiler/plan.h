// What the code generator needs to know of a kernel, worked out before it starts.
//
// A warp runs the earliest block at which it has lanes, and the others wait as masks. A block's
// frontier is the set of blocks at which lanes may wait while it runs. A register can stay scalar
// unless it is written while lanes that still need it wait.
#pragma once

#include <optional>
#include <vector>

#include "engine/jit/code.h"
#include "engine/jit/compiler/shape.h"
#include "ir/flow.h"

namespace softwarp::engine::jit {

struct BlockPlan {
  ir::SortedSet frontier;
  ir::SortedSet unsaved;  // registers alive on entry that may differ from their copy in the frame
  uint32_t part = 0;
  bool is_part_entry = false;  // lanes come here from another part
  bool is_reached = false;
  bool may_be_skipped = false;  // it may come up with no lanes
  bool may_lack_lanes = false;  // some of the 32 may have exited, or never have been
  bool is_loop_head = false;
  bool is_in_loop = false;
};

class Plan {
 public:
  // For a kernel that has been through split_after_suspensions().
  // A hopeful plan has the shapes that hold while no lanes part, and is not for generating code.
  Plan(ir::Kernel split, const Specialization& specialization, bool is_hopeful = false);

  Shape shape_of(ir::Value value) const {
    return value.is_constant ? constant_shape(value) : shapes[value.reg()];
  }
  Shape result_shape_of(const ir::Instruction& instruction) const;
  // Lanes that go there exit at once.
  bool is_exit(uint32_t block) const { return kernel.blocks[block].code[0].op == ir::Op::Exit; }
  bool diverges(const ir::Instruction& terminator) const {
    return terminator.op == ir::Op::Branch && shape_of(terminator.operands[0]).is_vector();
  }
  // Whether a write in `block` must leave the inactive lanes alone.
  bool must_blend(uint32_t block, uint32_t reg) const;
  bool has_all_lanes(uint32_t block) const {
    return blocks[block].frontier.empty() && !blocks[block].may_lack_lanes;
  }

  ir::Kernel kernel;
  Specialization specialization;
  std::vector<ir::SortedSet> live;
  std::vector<BlockPlan> blocks;
  std::vector<Shape> shapes;
  std::vector<bool> outlives_block;  // for each register
  // For each register, the offset of the one pointer parameter that it derives from.
  std::vector<std::optional<uint32_t>> parameter_of;

  // For each register, whether its lanes may be consecutive: they hold nothing that was gathered.
  std::vector<bool> may_be_run;
  // With very many, each gets one path only, or they would take too long to compile.
  bool has_many_gathers = false;

 private:
  bool infer_shapes(uint32_t block);
  bool follow_lanes(uint32_t block);
  bool go_on(uint32_t from, ir::SortedSet waiting, std::optional<uint32_t> certain,
             bool may_lack_lanes);
  void cut_into_parts();
  void find_unsaved();
  void trace_parameters();
  void trace_gathers();

  bool is_hopeful_;
  std::vector<uint8_t> changes_;  // of each register's shape; 0 until it has one
};

// Ends a block after each barrier and Yield or when it is very long, and makes each instruction's
// origin its pc.
void split_after_suspensions(ir::Kernel& kernel);

// The barrier or Yield that a block ends with, before its jump.
const ir::Instruction* suspension_in(const ir::Block& block);

}  // namespace softwarp::engine::jit
