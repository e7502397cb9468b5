#include "ptx/link/supplied.h"

#include <cstring>
#include <string>

#include "ir/intrinsic.h"
#include "ir/runtime_call.h"

namespace softwarp::ptx {
namespace {

using enum ir::Intrinsic;

constexpr SuppliedFunction kSupplied[] = {
    {"vprintf", "w", "dd", print_formatted},
    {"__assertfail", "", "ddwdd", fail_assertion},
    {"malloc", "d", "d", heap_allocate},
    {"__cuda_syscall_aligned_malloc", "d", "dd", heap_allocate, {.count = 1}},
    {"__nv_aligned_device_malloc", "d", "dd", heap_allocate, {.count = 1}},
    {"free", "", "d", heap_release},
    {"cudaGraphSetConditional", "", "dw", set_graph_condition},
#define SOFTWARP_RUNTIME_CALL(name, result, operands) \
  {"__cudaCDP2" #name, result, operands, call_device_runtime, {.function = ir::RuntimeCall::name}},
#include "ir/runtime_calls.inc"
#undef SOFTWARP_RUNTIME_CALL
};

}  // namespace

const SuppliedFunction* find_supplied(std::string_view name) {
  // A kernel's work runs in the order of its calls, so a stream for each thread changes nothing.
  constexpr std::string_view kPerThread = "_ptsz";
  if (name.starts_with("__cuda") && name.ends_with(kPerThread))
    name.remove_suffix(kPerThread.size());
  // Compilers other than nvcc launch through the names that the Programming Guide gives.
  if (name.starts_with("cudaGetParameterBuffer") || name.starts_with("cudaLaunchDevice"))
    return find_supplied(std::string(name).replace(0, std::strlen("cuda"), "__cudaCDP2"));
  for (const SuppliedFunction& function : kSupplied) {
    if (function.name == name) return &function;
  }
  return nullptr;
}

bool belongs_to_device(std::string_view name) {
  for (const std::string_view prefix : {"__cuda", "cuda", "cnp"}) {
    if (name.starts_with(prefix)) return true;
  }
  return find_supplied(name) != nullptr;
}

}  // namespace softwarp::ptx
