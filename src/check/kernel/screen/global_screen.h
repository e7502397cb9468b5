// Screens the accesses to global memory.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "check/kernel/screen/footprint.h"
#include "check/kernel/state/launch_state.h"

namespace softwarp::check {

// What the blocks of a launch share.
class Footprints {
 public:
  struct MarkedProbe : Probe {
    uint8_t mark;
  };
  // An event, for this launch.
  struct Route {
    Footprint* footprint = nullptr;   // if the code tells the object
    std::vector<MarkedProbe> probes;  // none for Roots
    bool has_roots = false;
  };

  Footprints(LaunchState& launch, std::span<const Event> events);

  const std::vector<Route>& routes() const { return routes_; }
  // May be called from many threads.
  Footprint& of(const Object& object);
  // Not while blocks run.
  const std::vector<std::unique_ptr<Footprint>>& all() const { return all_; }

 private:
  Footprint& add(const Object& object, Reachers reachers);

  std::vector<Route> routes_;  // by event
  Reachers of_any_;            // the accesses whose object only running tells
  std::mutex mutex_;
  std::vector<std::unique_ptr<Footprint>> all_;
  std::unordered_map<const Object*, Footprint*> by_object_;
};

class GlobalScreen {
 public:
  // Whether a tag has room for the launch's threads.
  static bool can_tag(const LaunchState& launch);

  GlobalScreen(LaunchState& launch, Footprints& footprints);

  void begin_block(uint32_t block) {
    const uint32_t first = (block + 1) << block_shift_;
    clock_.begin_block(first, first, first + (1U << block_shift_));
  }
  void read(std::span<const std::byte> entries);

 private:
  using MarkedProbe = Footprints::MarkedProbe;

  Footprint* footprint_at(uint64_t address);
  Footprint* footprint_of_root(uint64_t root);
  void access_anywhere(const engine::LogEntry& entry, const Footprints::Route& route,
                       uint32_t mask);
  template <bool kHasTags>
  void access(const engine::LogEntry& entry, const MarkedProbe& probe, uint32_t mask,
              Footprint& footprint);
  void access(const engine::LogEntry& entry, const Footprints::Route& route, uint32_t mask,
              Footprint& footprint);
  void hold(Footprint::Page& page);
  void release();

  LaunchState& launch_;
  Footprints& footprints_;
  const Footprints::Route* const routes_;
  const uint32_t block_shift_;
  TagClock clock_;
  Arena arena_;
  Footprint::Page* held_ = nullptr;  // at most one page is locked, and only within read()
  std::array<Footprint*, 8> recent_{};
  uint32_t next_recent_ = 0;
  std::array<uint64_t, ir::kWarpSize> roots_{};
};

}  // namespace softwarp::check
