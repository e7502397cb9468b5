#include "engine/program.h"

#include <utility>

#include "ir/intrinsic.h"
#include "ir/passes/passes.h"
#include "ir/passes/reshape.h"
#include "ir/register_form.h"

namespace softwarp::engine {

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

// Keeps a copy, without the source lines that only the interpreter's messages need.
ir::Kernel Program::optimize(ir::Kernel kernel) {
  if (!is_optimized_) ir::optimize(kernel);
  ir::renumber_values(kernel);
  std::vector<ir::Origin> origins = std::exchange(kernel.origins, {});
  optimized_ = kernel;
  kernel.origins = std::move(origins);
  return kernel;
}

const Executable& Program::executable(bool is_observed) {
  std::call_once(prepared_[is_observed], [&] {
    ir::Kernel copy = kernel_;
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
