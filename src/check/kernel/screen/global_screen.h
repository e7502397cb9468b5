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

// What the blocks of a launch share. It is also the memory that they see, so no store gets through
// before it can be undone.
class Footprints final : public engine::GlobalMemory {
 public:
  struct MarkedProbe : Probe {
    uint8_t mark;
    bool must_be_written;
    bool is_signal;  // a strong load or store, in a kernel that polls
  };
  // All that an event does with each address, if that is one range of an object without tags.
  struct Shortcut {
    Footprint::Page* pages = nullptr;
    const std::atomic<uint64_t>* read_so_far = nullptr;
    uint64_t start = 0;   // the address at which the range would start with the object
    uint64_t size = 0;    // of the object
    uint32_t skew = 0;    // of the object in its first page
    uint32_t length = 0;  // of the range; 0 if there is no shortcut
    uint8_t grain = 0;
    uint8_t read_mark = 0, write_mark = 0;  // or 0
  };
  // An event, for this launch.
  struct Route {
    Shortcut shortcut;
    Footprint* footprint = nullptr;   // if the code tells the object
    std::vector<MarkedProbe> probes;  // none for Roots
    bool has_roots = false;
  };

  Footprints(LaunchState& launch, std::span<const Event> events, const Tactics& tactics);

  const std::vector<Route>& routes() const { return routes_; }
  // These may be called from many threads.
  engine::Span find(uint64_t address, bool for_writing) override;
  bool has_margins(uint64_t address) override {
    return address - scratch.begin >= scratch.size && launch_.launch.memory->has_margins(address);
  }
  Footprint* at(uint64_t address);
  void measure_reads();
  // Of entries that have not all been marked.
  void keep_for_undoing(std::span<const std::byte> entries);

  // These not while blocks run.
  const std::vector<std::unique_ptr<Footprint>>& all() const { return all_; }
  void undo();

  engine::Span scratch;  // for the instrumented kernel's own use

 private:
  Footprint& add(const Object& object, Reachers reachers);

  LaunchState& launch_;
  const Tactics tactics_;
  std::vector<Route> routes_;      // by event
  std::vector<Footprint*> named_;  // by the code
  Reachers of_any_;                // the accesses whose object only running tells
  std::mutex mutex_;
  std::vector<std::unique_ptr<Footprint>> all_;
  std::unordered_map<const Object*, Footprint*> by_object_;
  std::vector<std::byte> unmarked_;
};

class GlobalScreen {
 public:
  // Whether a tag has room for the launch's threads.
  static bool can_tag(const LaunchState& launch);

  GlobalScreen(LaunchState& launch, Footprints& footprints);

  void begin_block(engine::Dim3 index) {
    const engine::Dim3 grid = launch_.launch.grid;
    const uint32_t block = (index.z * grid.y + index.y) * grid.x + index.x;
    const uint32_t first = (block + 1) << block_shift_;
    clock_.begin_block(first, first, first + (1U << block_shift_));
  }
  void read(std::span<const std::byte> entries);

 private:
  using MarkedProbe = Footprints::MarkedProbe;

  void examine(std::span<const std::byte> entries);
  template <bool kWrites>
  uint32_t take_shortcut(const engine::LogEntry& entry, const Footprints::Shortcut& shortcut);
  template <bool kWrites>
  bool add_row(const Footprints::Shortcut& shortcut, uint64_t base, uint32_t bytes,
               uint32_t cells = 0);
  void examine(const engine::LogEntry& entry, uint32_t mask);
  Footprint* footprint_at(uint64_t address);
  Footprint* footprint_of_root(uint64_t root);
  void access_anywhere(const engine::LogEntry& entry, const Footprints::Route& route,
                       uint32_t mask);
  void access(const engine::LogEntry& entry, const Footprints::Route& route, uint32_t mask,
              Footprint& footprint);
  template <Proof kProof>
  void access_all(const engine::LogEntry& entry, const Footprints::Route& route, uint32_t mask,
                  Footprint& footprint);
  template <Proof kProof>
  void access_with(const engine::LogEntry& entry, const MarkedProbe& probe, uint32_t mask,
                   Footprint& footprint);
  template <Proof kProof>
  void add_in_page(const engine::LogEntry& entry, const MarkedProbe& probe, Footprint& footprint,
                   Footprint::Page& page, const Run& run, uint32_t cell, uint32_t spread);
  template <Proof kProof>
  void add_slowly(const engine::LogEntry& entry, const MarkedProbe& probe, Footprint& footprint,
                  Run run);
  void add_beside_signals(const engine::LogEntry& entry, const MarkedProbe& probe,
                          Footprint& footprint, Footprint::Page& page, const Run& run,
                          uint32_t first, uint32_t spread);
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
