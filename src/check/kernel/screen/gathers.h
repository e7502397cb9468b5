// Loads at addresses that were loaded, from objects that the launch only reads. Their lanes lie
// apart, so an entry would cost more than the load. The kernel sets their marks itself, and can
// then run a lane at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "check/kernel/screen/events.h"
#include "check/kernel/screen/imprint.h"
#include "ir/builder.h"

namespace softwarp::check {

// The loads of one size from one object. They share a plane, with a mark for each element.
struct Gather {
  ir::Derivation from;
  uint32_t size;
  std::vector<uint32_t> sites;  // by mark, from 1 on
};

// Adds to the code and the parameters of an instrumented kernel.
class GatherWriter {
 public:
  GatherWriter(const ProvenancePlan& plan, const KernelFacts& facts, ir::Builder& builder);

  // Takes an access whose address was loaded. Gives whether it needs no event.
  bool mark(uint32_t pc, const ir::Instruction& running);

  std::vector<Gather> gathers;

 private:
  const ProvenancePlan& plan_;
  const KernelFacts& facts_;
  ir::Builder& b_;
  const uint32_t first_parameter_;
  std::vector<ir::Derivation> written_;
};

// For one launch, which runs alone.
class GatherPlanes {
 public:
  // Not if an event may write to those objects, or if the planes would cost more than they save.
  static bool suit(const LaunchState& launch, std::span<const Gather> gathers,
                   std::span<const Event> events);

  GatherPlanes(const LaunchState& launch, std::span<const Gather> gathers);

  // In place of the launch's own.
  std::span<const std::byte> parameters() const { return parameters_; }
  // The kernel reaches the planes at their host addresses.
  engine::Span span() const;
  // When the launch has ended.
  void add_imprints(std::vector<Imprint>& imprints) const;

 private:
  struct Plane {
    const Gather& gather;
    const Object& object;
    size_t start;
  };

  std::vector<Plane> planes_;
  std::span<std::byte> marks_;
  std::vector<std::byte> parameters_;
};

}  // namespace softwarp::check
