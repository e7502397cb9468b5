// Preloaded under `softwarp check`. It stands before the C library's locks, to carry each thread's
// ticks to the threads that follow it, and before free().

#include <dlfcn.h>
#include <malloc.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "support/host/thread_hooks.h"

namespace softwarp::shim {
namespace {

using Word = std::uint64_t;
using Function = Word (*)(...);
using Slot = std::array<std::atomic<std::uint32_t>, host::kThreadLanes>;

// Locks that share a slot order more than they should, which can only hide a race.
constexpr int kSlotBits = 12;
constinit std::array<Slot, 1 << kSlotBits> slots{};
constinit Slot for_new_threads{};

[[gnu::tls_model("initial-exec")]] thread_local constinit host::ThreadTicks own_ticks{};
// Volatile, as the headers promise that dlsym calls nothing of ours, and it calls free().
[[gnu::tls_model("initial-exec")]] thread_local constinit volatile bool is_looking_up = false;

Slot& slot_of(Word object) { return slots[object * 0x9e3779b97f4a7c15 >> (64 - kSlotBits)]; }

void take_from(const Slot& slot) {
  for (std::uint32_t lane = softwarp_thread_hooks.lanes_in_use; lane-- > 0;) {
    const std::uint32_t tick = slot[lane].load(std::memory_order_relaxed);
    if (tick > own_ticks.seen[lane]) own_ticks.seen[lane] = tick;
  }
}

host::ThreadTicks& ticks() {
  if (!own_ticks.has_started) take_from(for_new_threads);
  own_ticks.has_started = true;
  return own_ticks;
}

void give_to(Slot& slot) {
  const host::ThreadTicks& own = ticks();
  for (std::uint32_t lane = softwarp_thread_hooks.lanes_in_use; lane-- > 0;) {
    const std::uint32_t tick = own.seen[lane];
    std::uint32_t old = slot[lane].load(std::memory_order_relaxed);
    while (old < tick && !slot[lane].compare_exchange_weak(old, tick)) {
    }
  }
}

bool is_programs(const void* caller) {
  return !softwarp_thread_hooks.device.holds(caller) &&
         !softwarp_thread_hooks.unwinder.holds(caller);
}

// The function that the program would have called without us.
class Next {
 public:
  constexpr explicit Next(const char* name) : name_(name) {}

  Function get() {
    if (function_.load(std::memory_order_relaxed) == nullptr) look_up();
    return function_.load(std::memory_order_relaxed);
  }

 private:
  // Before glibc 2.36, dlsym gives the oldest of the two kinds of condition variable.
  void look_up() {
    void* found = dlsym(RTLD_NEXT, name_);
    if (__builtin_strncmp(name_, "pthread_cond", 12) == 0 &&
        found == dlvsym(RTLD_NEXT, name_, "GLIBC_2.2.5")) {
      found = dlvsym(RTLD_NEXT, name_, "GLIBC_2.3.2");
    }
    function_ = reinterpret_cast<Function>(found);
  }

  const char* name_;
  std::atomic<Function> function_{nullptr};
};

enum Effect : std::uint8_t {
  kReleases = 1,  // before the call
  kAcquires = 2,  // after it
  kWaits = 4,     // for anything that any thread has done
  kCreates = 8,
  kSleeps = 16,
};

[[gnu::noinline]] Word forward(Next& next, unsigned effect, Word object,
                               const std::array<Word, 4>& a, const void* caller) {
  const bool counts = is_programs(caller);
  if (counts && (effect & kReleases) != 0) give_to(slot_of(object));
  if (counts && (effect & kCreates) != 0) give_to(for_new_threads);
  const bool sleeps = counts && (effect & kSleeps) != 0;
  if (sleeps) ++softwarp_thread_hooks.sleepers;
  const Word result = next.get()(a[0], a[1], a[2], a[3]);
  if (sleeps) {
    ++softwarp_thread_hooks.wakes;
    --softwarp_thread_hooks.sleepers;
  }
  if (counts && (effect & kAcquires) != 0) take_from(slot_of(object));
  if ((effect & kWaits) != 0) host::note_blind_wait(caller);
  return result;
}

// `object` is the argument that names the lock: a or b.
#define SYNCHRONISES(name, effect, object)                                                    \
  constinit Next next_##name(#name);                                                          \
  extern "C"                                                                                  \
      [[gnu::visibility("default")]] Word wrap_##name(Word, Word, Word, Word) __asm__(#name); \
  extern "C" Word wrap_##name(Word a, Word b, Word c, Word d) {                               \
    return forward(next_##name, effect, object, {a, b, c, d}, __builtin_return_address(0));   \
  }
#include "shim/threads.inc"
#undef SYNCHRONISES

constinit Next next_free("free");
constinit Next next_realloc("realloc");

// A signal handler may make the first call, and must not need the loader's lock.
[[gnu::constructor]] void find_all() {
#define SYNCHRONISES(name, effect, object) next_##name.get();
#include "shim/threads.inc"
#undef SYNCHRONISES
  next_realloc.get();
  dlerror();
}

extern "C" [[gnu::visibility("default")]] void wrap_free(void*) __asm__("free");
extern "C" void wrap_free(void* block) {
  static constinit std::atomic<Function> function{nullptr};
  if (function.load(std::memory_order_relaxed) == nullptr) {
    // dlsym may free the text of an earlier error, which is then lost.
    if (is_looking_up) return;
    is_looking_up = true;
    function = next_free.get();
    is_looking_up = false;
  }
  const auto freeing = softwarp_thread_hooks.freeing.load(std::memory_order_acquire);
  if (freeing != nullptr && block != nullptr)
    freeing(block, malloc_usable_size(block), __builtin_return_address(0));
  function.load(std::memory_order_relaxed)(block);
}

extern "C" [[gnu::visibility("default")]] Word wrap_realloc(void*, size_t) __asm__("realloc");
extern "C" Word wrap_realloc(void* block, size_t size) {
  const auto freeing = softwarp_thread_hooks.freeing.load(std::memory_order_acquire);
  const size_t old_size = freeing != nullptr && block != nullptr ? malloc_usable_size(block) : 0;
  const Word result = next_realloc.get()(block, size);
  if (old_size != 0 && result != 0 && result != reinterpret_cast<Word>(block))
    freeing(block, old_size, __builtin_return_address(0));
  return result;
}

}  // namespace
}  // namespace softwarp::shim

void softwarp::host::note_blind_wait(const void* caller) {
  if (!shim::is_programs(caller)) return;
  ThreadTicks& own = shim::ticks();
  for (std::uint32_t lane = softwarp_thread_hooks.lanes_in_use; lane-- > 0;)
    own.seen[lane] = softwarp_thread_hooks.latest[lane];
}

constinit softwarp::host::ThreadHooks softwarp_thread_hooks{softwarp::shim::ticks};
