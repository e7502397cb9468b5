// Races within a launch.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "check/kernel/block_order.h"
#include "check/kernel/launch_state.h"
#include "check/kernel/shadow.h"
#include "check/kernel/visit.h"

namespace softwarp::check {

// The shared variables that some loop polls. They are flags, and not data that lanes pass.
struct PolledVariables {
  std::vector<const Object*> known;
  bool has_unknown = false;
};

class RaceRules {
 public:
  RaceRules(LaunchState& launch, const BlockOrder& order, const engine::Registers& registers,
            const PolledVariables& polled)
      : launch_(launch),
        format_(launch.format),
        order_(order),
        registers_(registers),
        polled_(polled) {}

  // Checks the visit against what `shadow` remembers, and adds it.
  void visit(const Visit& visit, Shadow& shadow, Actor actor, bool is_strong);
  // The block exits, and all that its threads knew is known to the first.
  void check_exit(Shadow& shared_memory);

 private:
  // The access to one word that is being judged.
  struct Current {
    const Visit* visit = nullptr;
    bool writes = false;
    bool stores = false;            // its value is known
    bool may_pass_in_warp = false;  // it is volatile, and in shared memory
    bool takes_ticket = false;
    bool was_judged = false;  // against a record that may race with some lanes and not with others
    uint32_t lane = 0;
    uint64_t address = 0;  // of the word
    uint32_t value = 0;
  };

  // What the lanes store, side by side.
  const std::byte* gather_values(const Visit& visit);
  template <bool kWrites>
  void visit_lanes(const Visit& visit, Shadow& shadow, Record stamp, const std::byte* values);
  bool is_plainly_ordered(Record old, Record record) const {
    return old - first_ < span_ || ((old ^ record) & format_.identity()) == 0;
  }
  uint32_t unordered_bytes(Record old, Record record, bool is_read) const;
  void check_against(ShadowPage& page, const Planes& planes, uint32_t word, Record record);
  void judge(ShadowPage& page, uint32_t word, Record old, Record record, bool is_read);
  bool are_atomic_together(Record old, Record record) const;
  bool pass_data_in_warp(Record old, bool is_read) const;
  void remember(const ShadowPage& page, Planes& planes, uint32_t word, Record record);
  bool follows_in_count(Record old, Record record) const;
  uint32_t distance(Record a, Record b) const;
  void check_visitor(Record record);
  void report(Record old, Record record, bool is_read, uint32_t byte);

  LaunchState& launch_;
  const RecordFormat format_;
  const BlockOrder& order_;
  const engine::Registers& registers_;
  const PolledVariables& polled_;
  Record first_ = 0, span_ = 0;
  Current current_;
  std::array<std::byte, size_t{32} * ir::kWarpSize> values_;
};

}  // namespace softwarp::check
