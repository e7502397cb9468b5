#include "engine/jit/lower/plan.h"

namespace softwarp::engine::jit::lower {
namespace {

std::vector<bool> find_loaded(const ir::DefUse& values, const ir::Divergence& divergence) {
  const auto gives_vectors = [&](const ir::Instruction& in) {
    return !in.results.empty() && in.space != ir::Space::Local &&
           divergence.shapes[in.results[0].reg()].is_vector();
  };
  std::vector<ir::Value> loaded;
  for (const ir::Block& block : values.kernel().blocks)
    for (const ir::Instruction& in : block.code)
      if (in.op == ir::Op::Load && gives_vectors(in))
        loaded.insert(loaded.end(), in.results.begin(), in.results.end());
  return values.dependents(std::move(loaded),
                           [&](const ir::Instruction& in, ir::Value) { return gives_vectors(in); });
}

// Values go from part to part through memory, so cuts keep out of loops where they can.
std::vector<uint32_t> cut_into_parts(const ir::Kernel& kernel, const ir::Loops& loops) {
  const bool is_long = ir::block_starts(kernel).back() >= kLongKernel;
  std::vector<uint32_t> parts;
  size_t size = 0;
  for (uint32_t block = 0, part = 0; block < kernel.blocks.size(); ++block) {
    const uint32_t loops_cut = loops.depth(block) - (loops.is_head(block) ? 1 : 0);
    if (is_long && size >= kPartSize * (1 + std::min(loops_cut, 3U))) {
      ++part;
      size = 0;
    }
    parts.push_back(part);
    size += kernel.blocks[block].code.size();
  }
  return parts;
}

std::optional<ir::Divergence> find_divergence_in_block(const Plan& plan) {
  if (plan.specialization.enters_loops || plan.parts.back() > 0) return {};
  ir::Divergence found = ir::find_divergence(plan.values, plan.loops, plan.dominators,
                                             plan.geometry, ir::Parting::InBlock);
  for (uint32_t block = 0; block < found.blocks.size(); ++block)
    if (!found.blocks[block].frontier.empty() &&
        std::ranges::count(plan.kernel.blocks[block].code, ir::Op::Barrier, &ir::Instruction::op))
      return {};
  return found;
}

}  // namespace

Plan::Plan(ir::Kernel split, const Specialization& specialization, bool is_serial)
    : kernel(std::move(split)),
      specialization(specialization),
      is_serial(is_serial),
      geometry{{specialization.block.x, specialization.block.y, specialization.block.z},
               specialization.has_long_grid},
      values(kernel),
      loops(kernel),
      dominators(kernel),
      liveness(kernel, loops),
      origins(values),
      divergence(ir::find_divergence(values, loops, dominators, geometry)),
      is_loaded(find_loaded(values, divergence)),
      parts(cut_into_parts(kernel, loops)),
      in_block(find_divergence_in_block(*this)) {}

}  // namespace softwarp::engine::jit::lower
