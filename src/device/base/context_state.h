// What every part of the device knows of a context: its identity, its limits and its sticky error.
//
// Each layer adds its own part by deriving: StreamContext, then ModuleContext, then Context
// (device/context.h), which alone can be made. So any of these is a part of a whole Context.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "device/base/device.h"
#include "device/base/error.h"
#include "device/base/kernel_output.h"

namespace softwarp::device {

// Contexts are never freed, so references to them stay good and stale handles are recognised.
class ContextState {
 public:
  static uint64_t new_id();
  static std::vector<ContextState*> active_states();

  Device& device() const { return device_; }
  uint64_t id() const { return id_; }
  bool is_active() const { return is_active_.load(std::memory_order_acquire); }

  // Fails if the context is destroyed or a kernel has faulted in it.
  void check() const {
    if (const int code = status()) fail(code);
  }
  int status() const { return status_.load(std::memory_order_acquire); }
  // Keeps the first fault, says `message` for it, and cancels the kernels that still run.
  void set_fault(int code, std::string_view message);
  // Returns the fault, or 0. No work may be queued.
  int clear_fault();
  const std::atomic<bool>& cancelled() const { return cancelled_; }
  void cancel() { cancelled_ = true; }

  KernelOutput& output() { return output_; }
  // What follows every wait of the host's: prints kernels' output and reports a fault.
  void after_waiting();

  uint64_t limit(CUlimit which) const;
  uint32_t stack_size() const { return limits_[CU_LIMIT_STACK_SIZE]; }

  // Runs `action` when the context is destroyed, unless it is forgotten first. For what the
  // program makes in a context: `key` is the object, and `action` drops its handle.
  void on_destroy(const void* key, std::function<void()> action);
  void forget(const void* key);

  std::atomic<int> cache_preference{0};

 protected:
  explicit ContextState(Device& device) : device_(device) {}
  ~ContextState() = default;

  void begin_life();
  // The end comes in these steps. `deactivate` is false if it has begun already, and `close` gives
  // the sticky error that the context had.
  bool deactivate() { return is_active_.exchange(false); }
  int close();
  void run_cleanups();
  void end_life();

  std::atomic<uint64_t> limits_[CU_LIMIT_PERSISTING_L2_CACHE_SIZE + 1];

 private:
  Device& device_;
  std::atomic<uint64_t> id_{0};  // new at each activation
  std::atomic<bool> is_active_{false};
  std::atomic<int> status_{CUDA_ERROR_CONTEXT_IS_DESTROYED};
  std::atomic<bool> cancelled_{false};
  KernelOutput output_;

  std::mutex mutex_;
  std::map<const void*, std::function<void()>> cleanups_;
};

// That part of each active context.
template <class Part>
std::vector<Part*> all_active() {
  std::vector<Part*> parts;
  for (ContextState* state : ContextState::active_states())
    parts.push_back(static_cast<Part*>(state));
  return parts;
}

}  // namespace softwarp::device
