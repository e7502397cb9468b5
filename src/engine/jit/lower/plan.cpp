#include "engine/jit/lower/plan.h"

#include "ir/op_table.h"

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

bool find_tangle(const ir::Kernel& kernel, const ir::Divergence& divergence) {
  constexpr size_t kMostForEachInstruction = 8;
  const size_t size = ir::block_starts(kernel).back();
  // Masks are listed where a warp may be handed over or go to another part.
  const auto may_hand_over = [](const ir::Instruction& in) {
    return in.op == ir::Op::Barrier || in.op == ir::Op::Yield ||
           (ir::traits_of(in) & ir::kCollective);
  };
  size_t listed = 0;
  for (uint32_t number = 0; number < kernel.blocks.size(); ++number) {
    const ir::Block& block = kernel.blocks[number];
    const size_t lists =
        (size >= kLongKernel ? 1 : 0) + std::ranges::count_if(block.code, may_hand_over);
    listed += lists * divergence.blocks[number].frontier.size() + block.arguments[0].size() +
              block.arguments[1].size();
  }
  return listed > kMostForEachInstruction * std::max<size_t>(size, kLongKernel);
}

// Values go from part to part through memory, so cuts keep out of loops where they can.
std::vector<uint32_t> cut_into_parts(const ir::Kernel& kernel, const ir::Loops& loops,
                                     bool is_tangled) {
  const bool is_long = ir::block_starts(kernel).back() >= kLongKernel;
  std::vector<uint32_t> parts;
  size_t size = 0;
  for (uint32_t block = 0, part = 0; block < kernel.blocks.size(); ++block) {
    const uint32_t loops_cut = is_tangled ? 0 : loops.depth(block) - (loops.is_head(block) ? 1 : 0);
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
  if (plan.specialization.enters_loops || plan.parts.back() > 0 || plan.is_tangled) return {};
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
      is_tangled(!is_serial && (specialization.is_tangled || find_tangle(kernel, divergence))),
      is_loaded(find_loaded(values, divergence)),
      parts(cut_into_parts(kernel, loops, is_tangled)),
      in_block(find_divergence_in_block(*this)) {}

}  // namespace softwarp::engine::jit::lower
