#include "check/host/graph_copies.h"

#include <fmt/core.h>
#include <unwind.h>

#include <optional>

#include "device/base/process.h"
#include "support/host/thread_hooks.h"

namespace softwarp::check {
namespace {

constexpr size_t kMostBuffers = 65536;

GraphCopies* instance = nullptr;
thread_local constinit bool is_busy = false;

bool is_pageable(const device::Box& box) {
  return !box.is_empty() && !device::memory::is_in_window(box.rows.address) &&
         !device::memory::find(box.rows.address);
}

// Of the code that made the current CUDA call, or 0.
uint64_t callers_stack_pointer() {
  uint64_t found = 0;
  const auto look = [](_Unwind_Context* frame, void* result) {
    if (_Unwind_GetIP(frame) != reinterpret_cast<uintptr_t>(device::current_call().return_address))
      return _URC_NO_REASON;
    *static_cast<uint64_t*>(result) = _Unwind_GetCFA(frame);
    return _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(look, &found);
  return found;
}

}  // namespace

// While it is held, this thread's own calls of free() pass by.
class GraphCopies::Lock {
 public:
  explicit Lock(std::mutex& mutex) : lock_(mutex) { is_busy = true; }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { is_busy = false; }

 private:
  std::scoped_lock<std::mutex> lock_;
};

void GraphCopies::kept(const device::Copy& copy) {
  for (const device::Box& box : {copy.source(), copy.target()}) {
    if (!is_pageable(box)) continue;
    const Buffer buffer{capture_call_stack(), pthread_self(), callers_stack_pointer()};
    const Lock lock(mutex_);
    if (buffers_.size() == kMostBuffers) buffers_.erase(buffers_.begin());
    buffers_.insert_or_assign(box.rows.address, buffer);
    instance = this;
    if (&softwarp_thread_hooks != nullptr) softwarp_thread_hooks.freeing = freeing;
  }
}

void GraphCopies::freeing(const void* block, size_t size, const void* caller) {
  if (is_busy || device::is_forked_child()) return;
  const auto begin = reinterpret_cast<uint64_t>(block);
  // The unwinder takes locks whose holders may call free(), so it runs without ours.
  const auto mark = [&](const Stack* stack) {
    const Lock lock(instance->mutex_);
    bool is_found = false;
    for (auto at = instance->buffers_.lower_bound(begin);
         at != instance->buffers_.end() && at->first < begin + size; ++at) {
      if (at->second.freed_at != nullptr) continue;
      at->second.freed_at = stack;
      is_found = true;
    }
    return is_found;
  };
  if (mark(nullptr)) mark(capture_stack(caller));
}

void GraphCopies::launched(const device::Copy& copy, const Stack* stack) {
  judge(copy.source(), "from", stack);
  judge(copy.target(), "to", stack);
}

void GraphCopies::judge(const device::Box& box, const char* direction, const Stack* stack) {
  const uint64_t address = box.rows.address;
  std::optional<Buffer> buffer;
  {
    const Lock lock(mutex_);
    if (const auto found = buffers_.find(address); found != buffers_.end()) buffer = found->second;
  }
  if (!buffer) return;
  // The frames that lay between the two stack pointers have returned.
  constexpr uint64_t kLargestStack = 8 << 20;
  const bool may_have_returned = pthread_equal(buffer->thread, pthread_self()) != 0 &&
                                 address - buffer->stack_pointer < kLargestStack;
  if (buffer->freed_at == nullptr) {
    const uint64_t now = may_have_returned ? callers_stack_pointer() : 0;
    if (address >= now || now - buffer->stack_pointer >= kLargestStack) return;
  }
  const Cause cause{Kind::UseAfterFree, reinterpret_cast<uintptr_t>(stack),
                    reinterpret_cast<uintptr_t>(buffer->kept_at)};
  journal_.note(cause, [&] {
    Finding finding{
        .message = fmt::format("a graph copies {} bytes {} {}", box.size(), direction,
                               buffer->freed_at != nullptr
                                   ? "host memory that has been freed"
                                   : "a local variable of a function that has returned"),
        .fix =
            "A graph keeps the address, and not the contents. Keep the memory until its last "
            "launch has ended.",
        .places = {host_place("launched", stack), host_place("copy added", buffer->kept_at)}};
    if (buffer->freed_at != nullptr)
      finding.places.push_back(host_place("freed", buffer->freed_at, true));
    return finding;
  });
}

}  // namespace softwarp::check
