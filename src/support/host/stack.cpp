#include "support/host/stack.h"

#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

#include <filesystem>

namespace softwarp::host {
namespace {

// Unoptimised Thrust puts some twenty frames between a launch and the user's code.
constexpr std::size_t kMaxFrames = 40;

struct Walk {
  std::uintptr_t innermost;
  Stack stack;
};

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* data) {
  Walk& walk = *static_cast<Walk*>(data);
  const std::uintptr_t address = _Unwind_GetIP(context);
  if (address != 0 && (!walk.stack.empty() || address == walk.innermost)) {
    walk.stack.push_back(address);
  }
  return walk.stack.size() < kMaxFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

}  // namespace

Stack unwind_from(std::uintptr_t innermost) {
  Walk walk{innermost, {}};
  _Unwind_Backtrace(add_frame, &walk);
  if (walk.stack.empty()) walk.stack.push_back(innermost);
  return std::move(walk.stack);
}

Stack unwind_interrupted(std::uintptr_t instruction) {
  Stack stack = unwind_from(instruction);
  ++stack.front();  // readers step back one byte from a return address
  return stack;
}

std::optional<CodeAddress> locate(std::uintptr_t return_address) {
  dl_find_object found;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (_dl_find_object(reinterpret_cast<void*>(return_address - 1), &found) != 0)
    return std::nullopt;
  const link_map& object = *found.dlfo_link_map;
  std::error_code ignored;
  const char* name = object.l_name[0] == '\0' ? "/proc/self/exe" : object.l_name;
  return CodeAddress{std::filesystem::canonical(name, ignored), return_address - object.l_addr};
}

}  // namespace softwarp::host
