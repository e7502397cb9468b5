#include "ptx/link/supplied.h"

#include <initializer_list>

#include "ir/intrinsic.h"

namespace softwarp::ptx {
namespace {

using enum ir::Intrinsic;

// Such as {"vprintf", "w", "dd", INTRINSIC}.
constexpr std::initializer_list<SuppliedFunction> kSupplied = {};

}  // namespace

const SuppliedFunction* find_supplied(std::string_view name) {
  for (const SuppliedFunction& function : kSupplied) {
    if (function.name == name) return &function;
  }
  return nullptr;
}

bool belongs_to_device(std::string_view name) {
  for (const std::string_view prefix :
       {"__cuda", "cuda", "cnp", "__nv_aligned_device_malloc", "__assertfail"}) {
    if (name.starts_with(prefix)) return true;
  }
  return find_supplied(name) != nullptr;
}

}  // namespace softwarp::ptx
