#include "engine/program.h"

#include "ir/passes/passes.h"

namespace softwarp::engine {

Executable::Executable(ir::Kernel ordered) : kernel(std::move(ordered)) {
  if (!kernel.unsupported.empty()) {
    problem = kernel.unsupported;
    return;
  }
  decoded = interp::decode(kernel);
  for (const interp::Code& code : decoded.code) polls = polls || code.op == ir::Op::Yield;
}

const Executable& Program::executable(bool is_observed) {
  std::call_once(prepared_[is_observed], [&] {
    ir::Kernel copy = kernel_;
    if (copy.unsupported.empty())
      if (const std::string fault = ir::verify(copy); !fault.empty())
        copy.unsupported = "Softwarp lowered it wrongly; please report this: " + fault;
    if (copy.unsupported.empty()) (is_observed ? ir::order_blocks : ir::optimize)(copy);
    executables_[is_observed] = std::make_unique<Executable>(std::move(copy));
  });
  return *executables_[is_observed];
}

jit::Variant& Program::variant(const jit::Specialization& specialization) {
  const std::lock_guard lock(mutex_);
  for (const auto& variant : variants_)
    if (variant->specialization() == specialization) return *variant;
  return *variants_.emplace_back(
      std::make_shared<jit::Variant>(executable(false).kernel, specialization));
}

std::shared_ptr<Program> make_program(ir::Kernel kernel) {
  return std::make_shared<Program>(std::move(kernel));
}

const ir::Kernel& kernel_of(const Program& program) { return program.kernel(); }

}  // namespace softwarp::engine
