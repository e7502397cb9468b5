// Screens what stays within a block: shared, local and constant memory, barriers and collectives.
//
// The verdict depends on nothing but the log, and most blocks of a launch log the very same bytes.
// So the last log is kept, and a block is examined only from where its own departs from that.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "check/kernel/screen/tags.h"
#include "check/kernel/state/launch_state.h"

namespace softwarp::check {

class BlockScreen {
 public:
  BlockScreen(const LaunchState& launch, std::span<const Event> events);

  void begin_block() {
    repeated_ = 0;
    is_repeating_ = true;
  }
  void read(std::span<const std::byte> entries);

  const ConstantReads& constant_reads() const { return constant_reads_; }

 private:
  // A run of a cp.async that has not been waited for.
  struct Copy {
    Run run;
    uint32_t size;
    uint32_t commits = 0;  // since it began
  };
  struct Warp {
    uint32_t absent = 0;  // lanes that a collective has named and not met
    std::vector<Copy> copies;
  };

  void start_afresh();
  void examine(std::span<const std::byte> entries);
  void examine(const engine::LogEntry& entry);
  Interval bounds_of(ir::Space space, uint32_t root) const;
  void access(const engine::LogEntry& entry, const Event& event, uint32_t mask, Interval bounds);
  template <ir::AccessKind kKind>
  void access_shared(const engine::LogEntry& entry, const Probe& probe, uint32_t mask,
                     Interval bounds);
  void access_table(const engine::LogEntry& entry, const Event& event);
  void begin_copies(const engine::LogEntry& entry, uint32_t size, uint32_t mask);
  void access_local(const engine::LogEntry& entry, const Probe& probe, uint32_t mask,
                    Interval bounds);
  void meet(const engine::LogEntry& entry);
  void end_copies(const engine::LogEntry& entry, const Event& event);
  std::span<uint32_t> cells_of(const Copy& copy);

  const LaunchState& launch_;
  const std::span<const Event> events_;
  std::vector<Interval> bounds_;  // by event

  std::vector<std::byte> known_;  // the start of a log that has passed
  size_t repeated_ = 0;           // of that
  bool is_repeating_ = true;
  bool is_known_whole_ = true;

  TagClock clock_;
  uint32_t shared_grain_, local_grain_;  // log2 of a cell's bytes
  std::array<std::vector<uint32_t>, kAccessKinds> tags_;
  TagPlanes planes_{};
  std::vector<uint32_t> local_written_;  // by warp and cell: the lanes
  std::array<uint32_t, ir::kWarpSize> roots_{};
  std::vector<Warp> warps_;
  // By event: the first tag of the last warp that has stood for all of its table.
  std::vector<uint32_t> table_tags_;
  uint32_t barrier_ = 0, barrier_epoch_ = 0;
  ConstantReads constant_reads_;
};

}  // namespace softwarp::check
