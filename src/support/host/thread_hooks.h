// Between the checker and the preloaded library that sees the program's threads synchronise, and
// free memory (shim/threads.cpp). A lock may be the allocator's own, so that library only moves
// numbers.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace softwarp::host {

// Threads beyond this many share their lanes.
inline constexpr std::uint32_t kThreadLanes = 32;

// A vector clock. The checker ticks a thread's own lane, and locks carry the ticks to others.
struct ThreadTicks {
  std::array<std::uint32_t, kThreadLanes> seen;
  bool has_started;
};

struct CodeRange {
  std::atomic<std::uintptr_t> begin{0}, end{0};

  bool holds(const void* code) const {
    const auto address = reinterpret_cast<std::uintptr_t>(code);
    return address >= begin && address < end;
  }
};

struct ThreadHooks {
  // Of the calling thread.
  ThreadTicks& (*ticks)();
  std::atomic<std::uint32_t> lanes_in_use{0};
  std::array<std::atomic<std::uint32_t>, kThreadLanes> latest{};
  // The program's threads that are in a timed sleep, and the sleeps that have ended.
  std::atomic<std::uint32_t> sleepers{0}, wakes{0};
  // The locks that the device and the unwinder take order nothing of the program's.
  CodeRange device, unwinder;
  // If set, it hears of each block of the C library's heap before that is freed.
  std::atomic<void (*)(const void* block, std::size_t size, const void* caller)> freeing{nullptr};
};

// Within the library, after a call that may have waited for anything that another thread did.
void note_blind_wait(const void* caller);

}  // namespace softwarp::host

// The library's. Its address is null where that is not loaded.
extern "C"
    [[gnu::weak, gnu::visibility("default")]] softwarp::host::ThreadHooks softwarp_thread_hooks;
