#include "check/host/stack.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "device/base/process.h"
#include "support/host/python_stack.h"

namespace softwarp::check {
namespace {

// Marks an entry of a stack that is the address of a PythonFrame.
constexpr uintptr_t kPython = uintptr_t{1} << 63;

// The frames of a Python program take the place of its interpreter's.
void add_python_frames(Stack& stack) {
  const std::vector<const host::PythonFrame*> frames = host::python_stack();
  if (frames.empty()) return;
  stack.erase(std::find_if(stack.begin() + 1, stack.end(), host::is_in_python_interpreter),
              stack.end());
  for (const auto* frame : frames) stack.push_back(reinterpret_cast<uintptr_t>(frame) | kPython);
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
  Stack stack = host::unwind_from(reinterpret_cast<uintptr_t>(innermost));
  add_python_frames(stack);
  return intern(std::move(stack));
}

const Stack* capture_interrupted_stack(uintptr_t instruction) {
  Stack stack = host::unwind_interrupted(instruction);
  // The interpreter may have been changing its frames.
  if (!host::is_in_python_interpreter(instruction)) add_python_frames(stack);
  return intern(std::move(stack));
}

const Stack* capture_call_stack() { return capture_stack(device::current_call().return_address); }

Place host_place(std::string role, const Stack* stack, bool is_context) {
  Place place{.role = std::move(role), .is_context = is_context};
  if (stack == nullptr) return place;
  for (const uintptr_t address : *stack) {
    if ((address & kPython) != 0) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto& [file, line, function] = *reinterpret_cast<host::PythonFrame*>(address ^ kPython);
      place.frames.push_back({file, line, function});
    } else if (const auto code = host::locate(address)) {
      place.frames.push_back({.module = code->module, .address = code->address});
    }
  }
  return place;
}

}  // namespace softwarp::check
