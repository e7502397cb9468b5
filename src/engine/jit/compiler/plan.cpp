#include "engine/jit/compiler/plan.h"

#include <algorithm>
#include <iterator>

namespace softwarp::engine::jit {
namespace {

using ir::Op;

// A range that has grown this often is taken to grow for ever.
constexpr uint8_t kChangesBeforeWidening = 3;

// LLVM's time grows faster than a function's size, so a long kernel becomes several.
constexpr size_t kPartSize = 300;
constexpr size_t kManyGathers = 96;

bool suspends(const ir::Instruction& in) { return in.op == Op::Barrier || in.op == Op::Yield; }

}  // namespace

void split_after_suspensions(ir::Kernel& kernel) {
  std::vector<ir::Block> blocks;
  std::vector<uint32_t> renumbered;
  std::vector<uint32_t> ends;
  uint32_t pc = 0;
  for (ir::Block& block : kernel.blocks) {
    renumbered.push_back(blocks.size());
    blocks.emplace_back();
    for (ir::Instruction& in : block.code) {
      in.origin = pc++;
      const bool is_last = &in == &block.code.back();
      blocks.back().code.push_back(std::move(in));
      const bool is_full = blocks.back().code.size() >= kPartSize && !is_last;
      if (!suspends(blocks.back().code.back()) && !is_full) continue;
      blocks.back().code.push_back(
          {.op = Op::Jump, .origin = pc, .targets = {static_cast<uint32_t>(blocks.size()), 0}});
      blocks.emplace_back();
    }
    ends.push_back(blocks.size() - 1);
  }
  for (const uint32_t end : ends)
    for (uint32_t& target : ir::targets_of(blocks[end].code.back())) target = renumbered[target];
  kernel.blocks = std::move(blocks);
}

const ir::Instruction* suspension_in(const ir::Block& block) {
  const size_t size = block.code.size();
  return size > 1 && suspends(block.code[size - 2]) ? &block.code[size - 2] : nullptr;
}

Plan::Plan(ir::Kernel split, const Specialization& specialization, bool is_hopeful)
    : kernel(std::move(split)), specialization(specialization), is_hopeful_(is_hopeful) {
  live = ir::live_in(kernel);
  blocks.resize(kernel.blocks.size());
  shapes.resize(kernel.registers.size());
  changes_.resize(kernel.registers.size());
  outlives_block.resize(kernel.registers.size());
  for (const ir::SortedSet& alive : live)
    for (const uint32_t reg : alive) outlives_block[reg] = true;
  cut_into_parts();
  blocks[0].is_reached = true;
  blocks[0].may_lack_lanes = specialization.block.count() % ir::kWarpSize != 0;

  // What has no shape after the first time is never defined, and becomes a vector.
  for (int time = 0; time < 2; ++time) {
    for (bool changed = true; changed;) {
      changed = false;
      for (uint32_t block = 0; block < blocks.size(); ++block)
        if (blocks[block].is_reached) {
          changed = infer_shapes(block) || changed;
          changed = follow_lanes(block) || changed;
        }
    }
    std::ranges::replace(changes_, 0, 1);
  }
  find_unsaved();
  trace_parameters();
  trace_gathers();
}

// Going from one part to another saves the registers, so cuts keep out of loops where they can.
void Plan::cut_into_parts() {
  const bool is_long = ir::block_starts(kernel).back() >= 3 * kPartSize;
  std::vector<int> loops_opened(blocks.size() + 1);
  for (uint32_t block = 0; block < blocks.size(); ++block)
    for (const uint32_t target : ir::successors(kernel.blocks[block]))
      if (target <= block) {
        ++loops_opened[target + 1];
        --loops_opened[block + 1];
      }
  size_t size = 0;
  int depth = 0;
  uint32_t part = 0;
  for (uint32_t block = 0; block < blocks.size(); ++block) {
    depth += loops_opened[block];
    if (is_long && size >= kPartSize * (1 + std::min(depth, 3))) {
      ++part;
      size = 0;
    }
    blocks[block].part = part;
    blocks[block].is_in_loop = depth > 0 || loops_opened[block + 1] > 0;
    size += kernel.blocks[block].code.size();
  }
}

Shape Plan::result_shape_of(const ir::Instruction& instruction) const {
  if (instruction.op == Op::Call) return {};
  Shape operands[3];
  const size_t count = std::min(instruction.operands.size(), std::size(operands));
  for (size_t i = 0; i < count; ++i) operands[i] = shape_of(instruction.operands[i]);
  return result_shape(instruction, {operands, count}, specialization);
}

bool Plan::must_blend(uint32_t block, uint32_t reg) const {
  return !is_hopeful_ && std::ranges::any_of(blocks[block].frontier, [&](uint32_t waiting) {
    return ir::contains(live[waiting], reg);
  });
}

bool Plan::infer_shapes(uint32_t block) {
  const auto has_shape = [&](ir::Value value) {
    return value.is_constant || changes_[value.reg()];
  };
  const auto is_settled = [&](ir::Value value) {
    return changes_[value.reg()] && shapes[value.reg()].is_vector();
  };
  bool changed = false;
  for (const ir::Instruction& in : kernel.blocks[block].code) {
    if (std::ranges::all_of(in.results, is_settled) || !std::ranges::all_of(in.operands, has_shape))
      continue;
    const Shape given = result_shape_of(in);
    for (const ir::Value& result : in.results) {
      const uint32_t reg = result.reg();
      Shape shape = must_blend(block, reg) ? Shape()
                    : changes_[reg]        ? join(shapes[reg], given)
                                           : given;
      // A register that is read before it is written holds anything.
      if (ir::contains(live[0], reg)) shape.range.reset();
      if (changes_[reg] && shape == shapes[reg]) continue;
      if (changes_[reg] >= kChangesBeforeWidening)
        shape.range.reset();
      else
        ++changes_[reg];
      shapes[reg] = shape;
      changed = true;
    }
  }
  return changed;
}

// The earliest of the blocks at which lanes may be waiting comes next.
bool Plan::go_on(uint32_t from, ir::SortedSet waiting, std::optional<uint32_t> certain,
                 bool may_lack_lanes) {
  if (waiting.empty()) return false;
  BlockPlan& next = blocks[waiting[0]];
  const bool may_be_skipped = certain != waiting[0];
  waiting.erase(waiting.begin());
  const bool changed = ir::unite(next.frontier, waiting) || !next.is_reached ||
                       may_be_skipped > next.may_be_skipped || may_lack_lanes > next.may_lack_lanes;
  next.is_reached = true;
  next.is_part_entry = next.is_part_entry || next.part != blocks[from].part;
  next.may_be_skipped = next.may_be_skipped || may_be_skipped;
  next.may_lack_lanes = next.may_lack_lanes || may_lack_lanes;
  return changed;
}

bool Plan::follow_lanes(uint32_t block) {
  const ir::Instruction& last = kernel.blocks[block].code.back();
  const bool lacks = blocks[block].may_lack_lanes;
  ir::SortedSet waiting = blocks[block].frontier;
  bool changed = blocks[block].may_be_skipped && go_on(block, waiting, {}, lacks);
  // Compiled code passes a barrier only with the whole warp.
  const ir::Instruction* suspension = suspension_in(kernel.blocks[block]);
  if (suspension && suspension->op == Op::Barrier) waiting.clear();
  if (last.op == Op::Exit) return go_on(block, waiting, {}, true) || changed;

  const bool is_divergent = last.op == Op::Branch && !last.operands[0].is_constant &&
                            changes_[last.operands[0].reg()] && diverges(last);
  bool some_exit = false;
  for (const uint32_t target : ir::targets_of(last)) {
    blocks[target].is_loop_head = blocks[target].is_loop_head || target <= block;
    const bool exits = is_exit(target) && !suspension;
    some_exit = some_exit || exits;
    ir::SortedSet with_target = waiting;
    if (!exits) ir::unite(with_target, {target});
    if (is_divergent)
      waiting = with_target;
    else
      changed = go_on(block, with_target, target, lacks || exits) || changed;
  }
  return (is_divergent && go_on(block, waiting, {}, lacks || some_exit)) || changed;
}

void Plan::find_unsaved() {
  std::vector<ir::SortedSet> written(blocks.size());
  for (uint32_t block = 0; block < blocks.size(); ++block) {
    const ir::Instruction* suspension = suspension_in(kernel.blocks[block]);
    const bool saves = suspension && suspension->op == Op::Barrier;
    for (const ir::Instruction& in : kernel.blocks[block].code)
      for (const ir::Value& result : in.results)
        if (!saves || &in == suspension) written[block].push_back(result.reg());
    std::ranges::sort(written[block]);
  }
  blocks[0].unsaved = live[0];
  for (bool changed = true; changed;) {
    changed = false;
    for (uint32_t block = 0; block < blocks.size(); ++block) {
      const ir::Instruction* suspension = suspension_in(kernel.blocks[block]);
      ir::SortedSet after = written[block];
      if (!suspension || suspension->op != Op::Barrier) ir::unite(after, blocks[block].unsaved);
      for (const uint32_t next : ir::successors(kernel.blocks[block])) {
        ir::SortedSet alive;
        std::ranges::set_intersection(after, live[next], std::back_inserter(alive));
        changed = ir::unite(blocks[next].unsaved, alive) || changed;
      }
    }
  }
}

void Plan::trace_gathers() {
  size_t count = 0;
  for (const ir::Block& block : kernel.blocks)
    count += std::ranges::count_if(block.code, [&](const ir::Instruction& in) {
      return (in.op == Op::Load || in.op == Op::Store) && in.space != ir::Space::Local &&
             shape_of(in.operands[0]).is_vector();
    });
  has_many_gathers = count > kManyGathers;

  may_be_run.assign(kernel.registers.size(), true);
  const auto is_gathered = [&](ir::Value value) {
    return !value.is_constant && !may_be_run[value.reg()];
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (const ir::Block& block : kernel.blocks)
      for (const ir::Instruction& in : block.code) {
        if (in.op != Op::Load && std::ranges::none_of(in.operands, is_gathered)) continue;
        for (const ir::Value& result : in.results)
          if (may_be_run[result.reg()] && shapes[result.reg()].is_vector() &&
              in.space != ir::Space::Local) {
            may_be_run[result.reg()] = false;
            changed = true;
          }
      }
  }
}

// Only speed depends on this: an access that leaves its parameter's span takes the slow path.
void Plan::trace_parameters() {
  constexpr int64_t kNone = -1;
  constexpr int64_t kUnknown = -2;
  std::vector<int64_t> source(kernel.registers.size(), kNone);
  const auto merge = [](int64_t a, int64_t b) {
    return a == kNone || a == b ? b : b == kNone ? a : kUnknown;
  };
  const auto source_of = [&](const ir::Instruction& in, size_t result) {
    if (in.op == Op::Load && in.space == ir::Space::Param && in.operands[0].is_constant) {
      const uint64_t offset = in.operands[0].bits + in.offset + 8 * result;
      return offset < kernel.parameter_size && kernel.parameter_size - offset >= 8
                 ? static_cast<int64_t>(offset)
                 : kUnknown;
    }
    if (in.op == Op::Shuffle && !in.operands[1].is_constant) return source[in.operands[1].reg()];
    if (in.op == Op::Mul || in.op == Op::Shl || in.op == Op::Convert) return kNone;
    if (in.operands.empty() || ir::traits_of(in) != ir::kPure || in.op == Op::Call) return kUnknown;
    int64_t all = kNone;
    for (const ir::Value& operand : in.operands)
      if (!operand.is_constant) all = merge(all, source[operand.reg()]);
    return all;
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (const ir::Block& block : kernel.blocks)
      for (const ir::Instruction& in : block.code)
        for (size_t i = 0; i < in.results.size(); ++i) {
          if (in.results[i].width != ir::Width::B64) continue;
          int64_t& known = source[in.results[i].reg()];
          const int64_t merged = merge(known, source_of(in, i));
          changed = changed || merged != known;
          known = merged;
        }
  }
  for (const int64_t offset : source)
    parameter_of.push_back(offset >= 0 ? std::optional<uint32_t>(offset) : std::nullopt);
}

}  // namespace softwarp::engine::jit
