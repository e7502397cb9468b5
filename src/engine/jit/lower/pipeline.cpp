#include "engine/interp/decoded.h"
#include "engine/jit/lower/passes.h"
#include "ir/analysis/facts.h"
#include "ir/register_form.h"

namespace softwarp::engine::jit::lower {
namespace {

constexpr Pass kAll[] = {
    {"test_for_tiny_doubles", test_for_tiny_doubles},
    {"guess_shifts", guess_shifts},
    {"fold_negations", fold_negations},
    {"inline_accesses", inline_accesses},
    {"use_patterns", use_patterns},
    {"flatten_stack", flatten_stack},
    {"guess_runs", guess_runs},
    {"trust_facts", trust_facts},
    {"hoist_checks", hoist_checks},
    {"insert_checks", insert_checks},
    {"follow_parameters", follow_parameters},
    {"prove_checks", prove_checks},
    {"shorten_slow_paths", shorten_slow_paths},
    {"promote_arrays", promote_arrays},
    {"narrow_gathers", narrow_gathers},
    {"join_stores", join_stores},
    {"add_prefetches", add_prefetches},
    {"defer_atomics", defer_atomics},
    {"compare_runs", compare_runs},
    {"round_by_error", round_by_error, false},
    {"shorten_exp2", shorten_exp2, false},
    {"loop_over_warps", loop_over_warps},
    {"chain_warps", chain_warps},
};

std::vector<Part> list_parts(const Function& function, const Effort& effort) {
  std::vector<Part> parts(function.blocks.back().part + 1);
  for (uint32_t part = 0; part < parts.size(); ++part)
    parts[part].is_quick = !effort.optimizes(part);
  for (const Block& block : function.blocks)
    if (block.starts_source)
      parts[block.part].size += function.kernel->blocks[block.source].code.size();
  return parts;
}

RegisterFile file_of(const ir::RegisterForm& form, const ir::Correspondence& interpreted) {
  const interp::Decoded decoded = interp::decode(form);
  RegisterFile file{.size = decoded.register_file_size};
  for (const uint32_t reg : interpreted.registers)
    file.offsets.push_back(reg == ir::kNone ? reg : decoded.register_offsets[reg]);
  return file;
}

}  // namespace

constinit const std::span<const Pass> kPasses = kAll;

Lowered lower(ir::Kernel kernel, const Specialization& specialization, std::span<const Pass> passes,
              const Effort& effort) {
  // The interpreter has made the same of the kernel.
  ir::Correspondence interpreted;
  const ir::RegisterForm form = ir::leave_ssa(kernel, &interpreted);
  uint32_t pc = 0;
  for (ir::Block& block : kernel.blocks)
    for (ir::Instruction& in : block.code) in.origin = interpreted.pcs[pc++];

  ir::assume(kernel, specialization.facts);
  split_blocks(kernel);
  auto plan = std::make_unique<const Plan>(std::move(kernel), specialization);
  if (auto wrapped = plan->is_tangled ? nullptr : serialize_regions(*plan);
      wrapped && !wrapped->is_tangled)
    plan = std::move(wrapped);
  Function function =
      lower_masks(*plan, plan->is_tangled ? file_of(form, interpreted) : RegisterFile());
  function.image.parts = list_parts(function, effort);
  if (plan->is_serial) confine_masks(function, *plan);
  if (std::ranges::count(passes, &loop_over_warps, &Pass::run) > 0)
    function.image.extent = widest_extent(function, *plan);
  lay_out_frame(function, *plan, interpreted.registers);
  for (const Pass& pass : passes) pass.run(function, *plan);
  return {std::move(plan), std::move(function)};
}

}  // namespace softwarp::engine::jit::lower
