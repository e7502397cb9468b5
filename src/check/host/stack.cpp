#include "check/host/stack.h"

#include <mutex>
#include <set>

#include "device/base/process.h"

namespace softwarp::check {
namespace {

const Stack* intern(Stack stack) {
  static auto& mutex = *new std::mutex;
  static auto& stacks = *new std::set<Stack>;
  const std::scoped_lock lock(mutex);
  return &*stacks.insert(std::move(stack)).first;
}

}  // namespace

const Stack* capture_stack(const void* innermost) {
  if (innermost == nullptr) return nullptr;
  return intern(host::unwind_from(reinterpret_cast<uintptr_t>(innermost)));
}

const Stack* capture_interrupted_stack(uintptr_t instruction) {
  return intern(host::unwind_interrupted(instruction));
}

const Stack* capture_call_stack() { return capture_stack(device::current_call().return_address); }

Place host_place(std::string role, const Stack* stack, bool is_context) {
  Place place{.role = std::move(role), .is_context = is_context};
  if (stack == nullptr) return place;
  for (const uintptr_t address : *stack) {
    if (const auto code = host::locate(address))
      place.frames.push_back({.module = code->module, .address = code->address});
  }
  return place;
}

}  // namespace softwarp::check
