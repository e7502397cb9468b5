// What CUDA remembers for each host thread.
#pragma once

#include <vector>

#include "device/context.h"
#include "device/per_thread.h"

namespace softwarp::api {

struct ThreadState {
  std::vector<device::Context*> contexts;  // the last is current
  int device = 0;                          // the runtime's, while no context is current

  device::Context* current() const { return contexts.empty() ? nullptr : contexts.back(); }
  // Replaces the top of the stack; null pops it.
  void set_current(device::Context* context) {
    if (!contexts.empty()) contexts.pop_back();
    if (context != nullptr) contexts.push_back(context);
  }
};

inline ThreadState& thread_state() { return device::per_thread<ThreadState>(); }

}  // namespace softwarp::api
