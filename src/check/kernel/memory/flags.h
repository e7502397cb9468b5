// The memory that some loop of a launch polls. A volatile access there is a signal, and elsewhere
// it is data.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "check/kernel/code/facts.h"
#include "check/kernel/code/provenance_plan.h"
#include "check/kernel/memory/object.h"

namespace softwarp::check {

class Flags {
 public:
  Flags() = default;
  // `parameters` has the object that each 8-byte word of `words` points at.
  Flags(const KernelFacts& facts, const ProvenancePlan& plan, const Objects& objects,
        std::span<const Object* const> parameters, std::span<const std::byte> words);

  // Where the code does not say what it polls, all memory of that space may be a flag.
  bool may_overlap(ir::Space space, uint64_t address, uint64_t size) const;
  // Only the words that it names count here.
  bool surely_overlap(ir::Space space, uint64_t address, uint64_t size) const;
  bool has_unsure() const { return has_unsure_; }

 private:
  struct Range {
    ir::Space space;
    uint64_t begin, end;
    bool is_sure = false;

    bool overlaps(ir::Space in, uint64_t address, uint64_t size) const {
      return space == in && address < end && begin < address + size;
    }
    auto operator<=>(const Range&) const = default;
  };

  std::vector<Range> ranges_;
  bool has_unsure_ = false;
};

}  // namespace softwarp::check
