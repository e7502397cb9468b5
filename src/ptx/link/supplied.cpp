#include "ptx/link/supplied.h"

#include "ir/intrinsic.h"

namespace softwarp::ptx {
namespace {

using enum ir::Intrinsic;

constexpr SuppliedFunction kSupplied[] = {
    {"vprintf", "w", "dd", print_formatted},
    {"__assertfail", "", "ddwdd", fail_assertion},
    {"malloc", "d", "d", heap_allocate},
    {"__nv_aligned_device_malloc", "d", "dd", heap_allocate},
    {"free", "", "d", heap_release},
};

}  // namespace

const SuppliedFunction* find_supplied(std::string_view name) {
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
