// Makes one control-flow graph of a kernel and all that it can call.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "ir/builder.h"
#include "ptx/code_map.h"
#include "ptx/link/shared_layout.h"
#include "ptx/lower/call_plan.h"

namespace softwarp::ptx::lower {

ir::Kernel lower_kernel(const Linked& linked, size_t kernel, CodeMap* map = nullptr);

class Frame;
class FunctionCopy;

// What the copies of functions in one kernel share.
class KernelLowering {
 public:
  KernelLowering(const Linked& linked, size_t kernel, ir::Kernel& output);
  KernelLowering(const KernelLowering&) = delete;
  KernelLowering& operator=(const KernelLowering&) = delete;
  ~KernelLowering();

  // Throws Refusal.
  void run();
  CodeMap code_map() const;

  const Linked& linked() const { return linked_; }
  ir::Builder& builder() { return builder_; }

  // The copy that a call at `origin` goes to. Its body is lowered later.
  FunctionCopy& copy_to_call(uint32_t routine, std::optional<uint32_t> origin);
  uint32_t add_origin(const Frame& frame, const Instruction& instruction,
                      std::optional<uint32_t> call);
  // Throws Refusal once there are too many.
  void count_operations(uint64_t count) { check_kernel_size(operations_ += count); }

  ir::Value address_of(ir::Builder& at, Entity entity);
  // Of a variable of a routine that is not recursive.
  ir::Value address_of(ir::Builder& at, const Plan& plan, uint32_t local);

  ir::Value stack_pointer();
  ir::Value push(ir::Builder& at, ir::Value size, uint32_t alignment);

 private:
  ir::SourceLine source_line(const Module& module, const Location& location);
  ir::Value name(ir::Builder& at, std::tuple<int, uint32_t, uint32_t> key,
                 const ir::Symbol& symbol);
  void start_stack();

  const Linked& linked_;
  ir::Kernel& kernel_;
  ir::Builder builder_;
  CallGraph graph_;
  SharedLayout shared_;
  std::vector<Plan> plans_;                 // by node
  std::vector<FunctionCopy*> only_copies_;  // by node, of those that are not inlined
  std::deque<std::unique_ptr<FunctionCopy>> copies_;
  std::map<std::tuple<int, uint32_t, uint32_t>, uint32_t> symbols_;
  std::map<std::string_view, uint32_t> files_;
  ir::Value stack_pointer_, stack_limit_;
  uint64_t operations_ = 0;
};

}  // namespace softwarp::ptx::lower
