// What a launch that has passed the screen does to an object in global memory: the bytes that each
// of its lines touches.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "check/history.h"
#include "check/kernel/state/launch_state.h"

namespace softwarp::check {

class Imprint {
 public:
  template <class Bytes>
  struct PartIn {
    uint32_t site;
    ir::AccessKind kind;
    Bytes bytes{};

    bool operator==(const PartIn&) const = default;
  };
  using Draft = PartIn<PageBytes>;
  using Part = PartIn<ByteSet>;
  // Pages side by side that are touched alike.
  struct Pages {
    uint64_t index, count;
    std::vector<Part> parts;
  };

  explicit Imprint(const RegionRef& touched) : region(touched) {}

  // In ascending order.
  void add(uint64_t index, uint64_t count, std::span<const Draft> drafts);

  const std::vector<Pages>& runs() const { return runs_; }
  bool has(ir::AccessKind kind) const { return (kinds_ >> static_cast<int>(kind) & 1) != 0; }
  bool is_all_written(const Region& touched) const;
  // What is stored or updated.
  void mark_written(Region& touched) const;

  std::weak_ptr<Region> region;  // a launch keeps it alive

 private:
  template <class Visit>
  void for_each_range(uint64_t origin, uint32_t kinds, Visit visit) const;

  std::vector<Pages> runs_;
  uint32_t kinds_ = 0;  // a bit for each
};

// All that the history needs of a launch in which no rule would find anything.
struct Clearance {
  std::vector<Imprint> imprints;
  ConstantReads constant_reads;
};

// Not if it is freed, or if it is not the program's alone.
bool can_screen(const Region& region, bool has_atomics);

}  // namespace softwarp::check
