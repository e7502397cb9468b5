// What CUDA remembers for each host thread.
#pragma once

#include <memory>
#include <vector>

#include "device/base/green_context.h"
#include "device/context.h"
#include "support/per_thread.h"

namespace softwarp::api {

// What a CUcontext names.
struct ContextView {
  device::Context* context = nullptr;
  std::shared_ptr<device::GreenContext> green;

  CUcontext handle() const {
    return green != nullptr ? reinterpret_cast<CUcontext>(green.get())
                            : reinterpret_cast<CUcontext>(context);
  }
};

// Null means the calling thread's. Fails if there is no such context; it may be destroyed.
ContextView view_of(CUcontext handle);

struct ThreadState {
  std::vector<ContextView> contexts;  // the last is current
  int device = 0;                     // the runtime's, while no context is current

  device::Context* current() const { return contexts.empty() ? nullptr : contexts.back().context; }
  // Replaces the top of the stack; a view of nothing pops it.
  void set_current(ContextView view) {
    if (!contexts.empty()) contexts.pop_back();
    if (view.context != nullptr) contexts.push_back(std::move(view));
  }
};

inline ThreadState& thread_state() { return per_thread<ThreadState>(); }

}  // namespace softwarp::api
