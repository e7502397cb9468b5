// Values that nothing defined: loaded from unwritten memory, or shuffled from an absent lane.
//
// Correct programs load such values and drop them, so they are followed, bit by bit, through
// registers and through shared and local memory. They are reported when they decide a branch, an
// address or an atomic operation, or are stored in global memory.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "check/kernel/launch_state.h"
#include "check/kernel/visit.h"
#include "check/written_bytes.h"

namespace softwarp::check {

// Where an undefined value began.
struct Birth {
  uint64_t address = 0;  // or the absent lane
  uint32_t origin = 0;
  uint16_t thread = 0;
  ir::Space space = ir::Space::Generic;  // Generic for a shuffle
  bool may_be_padding : 1 = false;       // it lay among written bytes, and has only been moved
  bool is_computed : 1 = false;
};

// The state of one piece of memory.
struct Contents {
  WrittenBytes& written;
  std::unordered_map<uint64_t, Birth>* births = nullptr;  // by word; not in global memory
  uint64_t thread_stride = 0;                             // in local memory
};

class UndefinedValues {
 public:
  UndefinedValues(LaunchState& launch, uint32_t block, const engine::Registers& registers)
      : launch_(launch), block_(block), registers_(registers) {}

  // While this holds, `before` must see every instruction.
  bool has_any() const { return tainted_registers_ != 0; }
  void before(const engine::Step& step);
  void visit(const Visit& visit, const Contents& contents);
  // The lanes of a warp meet. `sources` has the lane that each lane of a shuffle reads, and
  // `members` each lane's mask.
  void exchange(std::span<const engine::Step> steps, const uint32_t* sources,
                const uint32_t* members);

 private:
  struct Taint {
    uint64_t bits = 0;  // the undefined ones
    Birth birth;
  };
  struct Register {
    uint32_t lanes = 0;
    std::array<Taint, ir::kWarpSize> taints;
  };

  uint64_t key_of(uint32_t warp, uint32_t reg) const {
    return warp * (launch_.kernel.registers.size() + 1) + reg;
  }
  // Holds what each lane has offered to a collective that is not yet complete.
  ir::Value offered() const { return {launch_.kernel.registers.size(), ir::Width::B64, false}; }
  uint32_t tainted_lanes(uint32_t warp, ir::Value value) const;
  Taint taint_of(uint32_t warp, ir::Value value, uint32_t lane) const;
  void set(uint32_t warp, ir::Value value, uint32_t lane, const Taint& taint);
  void clear(uint32_t warp, ir::Value value, uint32_t mask);
  uint64_t value_of(uint32_t warp, ir::Value value, uint32_t lane) const;

  Taint compute(const engine::Step& step, uint32_t lane) const;
  void demand(const engine::Step& step, ir::Value value, const char* use);
  Birth birth_at(const Visit& visit, const Contents& contents, uint32_t lane, uint32_t bytes) const;
  void load(const Visit& visit, const Contents& contents);
  void store(const Visit& visit, const Contents& contents);
  void update(const Visit& visit, const Contents& contents);
  void copy(const Visit& visit, const Contents& contents);
  void report(const Birth& birth, const engine::Step& step, const char* use);

  LaunchState& launch_;
  const uint32_t block_;
  const engine::Registers& registers_;
  std::vector<std::unique_ptr<Register>> tainted_;
  uint32_t tainted_registers_ = 0;
  std::optional<std::pair<Contents, uint64_t>> copy_target_;
};

}  // namespace softwarp::check
