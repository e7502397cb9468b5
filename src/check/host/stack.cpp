#include "check/host/stack.h"

#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

#include <filesystem>
#include <mutex>
#include <set>

#include "device/base/process.h"

namespace softwarp::check {
namespace {

// Unoptimised Thrust puts some twenty frames between a launch and the user's code.
constexpr size_t kMaxFrames = 40;

struct Walk {
  uintptr_t innermost;
  Stack stack;
};

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* data) {
  Walk& walk = *static_cast<Walk*>(data);
  const uintptr_t address = _Unwind_GetIP(context);
  if (address != 0 && (!walk.stack.empty() || address == walk.innermost)) {
    walk.stack.push_back(address);
  }
  return walk.stack.size() < kMaxFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

Stack unwind_from(uintptr_t innermost) {
  Walk walk{innermost, {}};
  _Unwind_Backtrace(add_frame, &walk);
  if (walk.stack.empty()) walk.stack.push_back(innermost);
  return std::move(walk.stack);
}

const Stack* intern(Stack stack) {
  static auto& mutex = *new std::mutex;
  static auto& stacks = *new std::set<Stack>;
  const std::scoped_lock lock(mutex);
  return &*stacks.insert(std::move(stack)).first;
}

}  // namespace

const Stack* capture_stack(const void* innermost) {
  if (innermost == nullptr) return nullptr;
  return intern(unwind_from(reinterpret_cast<uintptr_t>(innermost)));
}

const Stack* capture_interrupted_stack(uintptr_t instruction) {
  Stack stack = unwind_from(instruction);
  ++stack.front();  // readers step back one byte from a return address
  return intern(std::move(stack));
}

const Stack* capture_call_stack() { return capture_stack(device::current_call().return_address); }

Place host_place(std::string role, const Stack* stack, bool is_context) {
  Place place{.role = std::move(role), .is_context = is_context};
  if (stack == nullptr) return place;
  for (const uintptr_t address : *stack) {
    Dl_info info{};
    link_map* object = nullptr;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (dladdr1(reinterpret_cast<void*>(address - 1), &info, reinterpret_cast<void**>(&object),
                RTLD_DL_LINKMAP) == 0) {
      continue;
    }
    std::error_code ignored;
    const char* name = object->l_name[0] == '\0' ? "/proc/self/exe" : object->l_name;
    place.frames.push_back({.module = std::filesystem::canonical(name, ignored).string(),
                            .address = address - object->l_addr});
  }
  return place;
}

}  // namespace softwarp::check
