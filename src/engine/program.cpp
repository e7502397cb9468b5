#include "engine/program.h"

#include <set>
#include <utility>

#include "engine/jit/stored_kernel.h"
#include "ir/barriers.h"
#include "ir/flow.h"
#include "ir/intrinsic.h"
#include "ir/passes/passes.h"
#include "ir/passes/reshape.h"
#include "ir/register_form.h"

namespace softwarp::engine {
namespace {

// Of lowered instructions. With fewer, an entry would cost about as much as it saves.
constexpr uint32_t kSmallestStored = 500;

// As ptxas counts: all 16 if one is named by a register that holds no known constant.
uint32_t count_barriers(const ir::Kernel& kernel) {
  std::set<uint32_t> naming;  // registers
  uint32_t count = 1;
  const auto for_each_instruction = [&](auto visit) {
    for (const ir::Block& block : kernel.blocks) std::ranges::for_each(block.code, visit);
  };
  for_each_instruction([&](const ir::Instruction& in) {
    if (in.op != ir::Op::Barrier || in.index != 0) return;
    const ir::Value number = in.operands[0];
    if (number.is_constant) count = std::max<uint32_t>(count, number.bits + 1);
    if (!number.is_constant) naming.insert(number.reg());
  });
  if (naming.empty()) return count;
  for_each_instruction([&](const ir::Instruction& in) {
    if (in.results.empty() || !naming.contains(in.results[0].reg())) return;
    const bool is_known = in.op == ir::Op::Move && in.operands[0].is_constant;
    count = std::max<uint64_t>(count, is_known ? in.operands[0].bits + 1 : ir::kNamedBarriers);
  });
  return std::min(count, ir::kNamedBarriers);
}

}  // namespace

Executable::Executable(ir::RegisterForm form) : problem(form.kernel.unsupported) {
  if (problem.empty()) decoded = interp::decode(form);
  kernel = std::move(form.kernel);
  for (const interp::Code& code : decoded.code) {
    // Only the clusters of such a kernel start one by one, and so can be cancelled.
    const bool cancels =
        code.op == ir::Op::Call && code.instruction->intrinsic == ir::Intrinsic::cancel_cluster;
    polls = polls || code.op == ir::Op::Yield || cancels;
  }
}

Program::Program(std::string_view key, std::function<ir::Kernel()> lower)
    : entry_(CacheKind::kernels, {jit::generator_id(), key}) {
  if (const std::optional<std::string> bytes = entry_.read())
    if (std::optional<jit::StoredKernel> stored = jit::decode_stored_kernel(*bytes)) {
      kernel_ = std::move(stored->kernel);
      barriers_ = stored->barriers;
      is_optimized_ = true;
      lower_ = std::move(lower);
      return;
    }
  kernel_ = lower();
  barriers_ = count_barriers(kernel_);
}

const ir::Kernel& Program::kernel() const {
  if (!lower_) return kernel_;
  std::call_once(lowered_once_, [&] { lowered_ = lower_(); });
  return lowered_;
}

// Keeps a copy, without the source lines that only the interpreter's messages need.
ir::Kernel Program::optimize(ir::Kernel kernel) {
  if (!is_optimized_) ir::optimize(kernel);
  ir::renumber_values(kernel);
  if (!is_optimized_ && !entry_.path().empty() &&
      ir::block_starts(kernel_).back() >= kSmallestStored)
    entry_.write(jit::encode_stored_kernel(kernel, barriers_));
  std::vector<ir::Origin> origins = std::exchange(kernel.origins, {});
  optimized_ = kernel;
  kernel.origins = std::move(origins);
  return kernel;
}

const Executable& Program::executable(bool is_observed) {
  std::call_once(prepared_[is_observed], [&] {
    ir::Kernel copy = is_observed ? kernel() : kernel_;
    if (copy.unsupported.empty())
      if (const std::string fault = ir::verify(copy); !fault.empty())
        copy.unsupported = "Softwarp lowered it wrongly; please report this: " + fault;
    executables_[is_observed] =
        std::make_unique<Executable>(!copy.unsupported.empty() ? ir::RegisterForm{std::move(copy)}
                                     : is_observed ? ir::as_lowered(std::move(copy))
                                                   : ir::leave_ssa(optimize(std::move(copy))));
  });
  return *executables_[is_observed];
}

jit::Variants& Program::variants() {
  executable(false);
  std::call_once(surveyed_, [&] { variants_ = std::make_unique<jit::Variants>(optimized_); });
  return *variants_;
}

Program* Program::with_rows_joined(Dim3 block) {
  executable(false);
  const std::lock_guard lock(mutex_);
  const auto [place, is_new] = joined_.try_emplace({block.x, block.z});
  if (is_new)
    if (std::optional<ir::Kernel> joined = ir::join_rows(optimized_, block.x, block.z))
      place->second = derive(std::move(*joined));
  return place->second.get();
}

Program* Program::with_rows_padded(uint32_t width) {
  executable(false);
  const std::lock_guard lock(mutex_);
  const auto [place, is_new] = padded_.try_emplace(width);
  if (is_new)
    if (std::optional<ir::Kernel> padded = ir::pad_rows(optimized_, width))
      place->second = derive(std::move(*padded));
  return place->second.get();
}

const Program::Rounds* Program::with_rounds_split() {
  std::call_once(split_once_, [&] {
    executable(false);
    if (const std::optional<uint32_t> head = ir::find_grid_loop(optimized_))
      split_ = std::make_unique<Rounds>(derive(ir::split_rounds(optimized_, *head)),
                                        ir::FactFinder(optimized_, *head));
  });
  return split_.get();
}

std::unique_ptr<Program> Program::derive(ir::Kernel optimized) const {
  optimized.origins = kernel_.origins;
  auto derived = std::make_unique<Program>(std::move(optimized));
  derived->is_optimized_ = true;
  return derived;
}

std::shared_ptr<Program> make_program(ir::Kernel kernel) {
  return std::make_shared<Program>(std::move(kernel));
}

const ir::Kernel& kernel_of(const Program& program) { return program.kernel(); }

}  // namespace softwarp::engine
