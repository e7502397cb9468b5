#include "check/host/threads.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "support/text.h"

namespace softwarp::check {
namespace {

// For an older tick a later one stands in, which can only hide a race.
constexpr size_t kMostTicks = 256;

bool has_hooks() { return &softwarp_thread_hooks != nullptr; }

// Leaves the range empty unless `function` is in a library of that name.
void find_library(host::CodeRange& range, void* function, std::string_view name) {
  dl_find_object library;
  if (_dl_find_object(function, &library) != 0 || !contains(library.dlfo_link_map->l_name, name))
    return;
  range.begin = reinterpret_cast<uintptr_t>(library.dlfo_map_start);
  range.end = reinterpret_cast<uintptr_t>(library.dlfo_map_end);
}

}  // namespace

void let_other_threads_overtake() {
  constexpr std::chrono::milliseconds kMoment(25);
  constexpr int kMostWaitsOfThread = 3;
  static std::atomic<int> waits_left{8}, moments_for_sleepers{80};
  static thread_local constinit int waits = 0;
  if (!has_hooks()) return;
  const host::ThreadHooks& hooks = softwarp_thread_hooks;
  const bool is_alone = hooks.lanes_in_use < 2 && gettid() == getpid() && hooks.sleepers == 0;
  if (is_alone || waits == kMostWaitsOfThread || waits_left <= 0) return;
  ++waits;
  --waits_left;
  std::this_thread::sleep_for(kMoment);
  const uint32_t wakes = hooks.wakes;
  while (hooks.sleepers != 0 && hooks.wakes == wakes && moments_for_sleepers-- > 0)
    std::this_thread::sleep_for(kMoment);
  std::this_thread::sleep_for(kMoment);
}

HostThreads::HostThreads() {
  if (!has_hooks()) return;
  find_library(softwarp_thread_hooks.device, reinterpret_cast<void*>(&has_hooks), "softwarp");
  find_library(softwarp_thread_hooks.unwinder, reinterpret_cast<void*>(&_Unwind_Backtrace),
               "libgcc_s");
}

uint32_t HostThreads::own_lane() {
  static thread_local constinit uint32_t lane = host::kThreadLanes;
  if (!has_hooks()) return 0;
  if (lane == host::kThreadLanes) {
    lane = threads_++ % host::kThreadLanes;
    softwarp_thread_hooks.lanes_in_use = std::min<uint64_t>(threads_, host::kThreadLanes);
  }
  return lane;
}

const VectorClock& HostThreads::known() {
  Lane& own = lanes_[own_lane()];
  if (std::exchange(own.lessons, lessons_) != lessons_) own.known.join(known_to_all_);
  if (threads_ < 2) return own.known;
  const host::ThreadTicks& ticks = softwarp_thread_hooks.ticks();
  for (uint32_t lane = 0; lane < host::kThreadLanes; ++lane) {
    const Lane& other = lanes_[lane];
    if (ticks.seen[lane] <= own.followed[lane]) continue;
    own.followed[lane] = ticks.seen[lane];
    const size_t age = std::min<size_t>(other.tick - ticks.seen[lane], other.past.size() - 1);
    own.known.join(other.past[age]);
  }
  return own.known;
}

void HostThreads::learn(const VectorClock& clock) {
  const uint32_t lane = own_lane();
  Lane& own = lanes_[lane];
  own.known.join(clock);
  known_to_any_.join(clock);
  if (!has_hooks()) return;
  own.past.push_front(own.known);
  if (own.past.size() > kMostTicks) own.past.pop_back();
  own.followed[lane] = ++own.tick;
  softwarp_thread_hooks.latest[lane] = softwarp_thread_hooks.ticks().seen[lane] = own.tick;
}

void HostThreads::teach_all(const VectorClock& clock) {
  known_to_all_.join(clock);
  known_to_any_.join(clock);
  ++lessons_;
}

}  // namespace softwarp::check
