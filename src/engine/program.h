// A kernel, with what the engines have made of it so far.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/interp/decoded.h"
#include "engine/jit/variants.h"
#include "ir/ir.h"
#include "support/cache.h"

namespace softwarp::engine {

// A kernel in execution order, ready for the interpreter.
struct Executable {
  explicit Executable(ir::RegisterForm form);

  ir::Kernel kernel;
  std::string problem;  // why it cannot run
  interp::Decoded decoded;
  bool polls = false;
  mutable std::atomic<bool> is_brief = false;  // see Grid
};

class Program {
 public:
  explicit Program(ir::Kernel kernel) : kernel_(std::move(kernel)) {}
  // `key` stands for all that `lower` reads. If the cache has the optimised kernel under it,
  // `lower` is not called until kernel() is.
  Program(std::string_view key, std::function<ir::Kernel()> lower);

  // As it was lowered.
  const ir::Kernel& kernel() const;
  // That, or else the optimised one, which differs only in its code.
  const ir::Kernel& outline() const { return kernel_; }
  // How many ptxas would count. Only a program with a key knows.
  uint32_t barriers() const { return barriers_; }
  // Observers see the code as it was lowered; all other launches run it optimised.
  const Executable& executable(bool is_observed);
  jit::Variants& variants();
  // See ir::join_rows and pad_rows. Null if the kernel needs its blocks as they are.
  Program* with_rows_joined(Dim3 block);
  Program* with_rows_padded(uint32_t width);
  // See ir::split_rounds. Null if the kernel has no such loop.
  struct Rounds {
    std::unique_ptr<Program> program;
    ir::FactFinder counter;
  };
  const Rounds* with_rounds_split();

 private:
  ir::Kernel optimize(ir::Kernel kernel);
  std::unique_ptr<Program> derive(ir::Kernel optimized) const;

  ir::Kernel kernel_;
  ir::Kernel optimized_;  // in SSA form, for the compiler
  std::once_flag prepared_[2];
  std::unique_ptr<Executable> executables_[2];
  std::once_flag surveyed_;
  std::unique_ptr<jit::Variants> variants_;
  bool is_optimized_ = false;  // kernel_ is already
  CacheEntry entry_{""};
  uint32_t barriers_ = 0;
  std::function<ir::Kernel()> lower_;  // if kernel_ is from the cache
  mutable std::once_flag lowered_once_;
  mutable ir::Kernel lowered_;
  std::mutex mutex_;
  std::map<std::pair<uint32_t, uint32_t>, std::unique_ptr<Program>> joined_;
  std::map<uint32_t, std::unique_ptr<Program>> padded_;
  std::once_flag split_once_;
  std::unique_ptr<Rounds> split_;
};

}  // namespace softwarp::engine
