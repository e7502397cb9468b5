// What Softwarp's Python package needs beyond CUDA's calls, to keep tests apart in one process.
#include "api/entry/entry.h"
#include "device/context.h"
#include "device/observer.h"
#include "device/stream/polling.h"

namespace softwarp::api {

using device::all_active;
using device::Context;

// Whether all queued work has ended, after waiting for that no longer than this.
SOFTWARP_EXPORT int softwarp_wait_for_work(int milliseconds) noexcept {
  if (!device::is_initialized()) return 1;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);
  for (Context* context : all_active<Context>()) device::drain_until(*context, deadline);
  return std::chrono::steady_clock::now() < deadline;
}

// Stops the work that is left, and lets contexts with a sticky error go on, with their memory and
// modules, which no GPU can. Returns such an error if no call has yet returned it, and else 0.
SOFTWARP_EXPORT int softwarp_start_afresh() noexcept {
  if (device::is_forked_child()) return 0;
  int unnoticed = 0;
  const int noticed = forget_failures();
  for (Context* context : all_active<Context>()) {
    context->cancel();
    context->drain();
    context->output().flush();
    if (const int fault = context->clear_fault(); fault != 0 && fault != noticed) unnoticed = fault;
  }
  if (device::observer != nullptr) device::observer->started_afresh();
  return unnoticed;
}

}  // namespace softwarp::api
