// What single instructions do not add up to by chance: patterns that the JIT looks for, threads
// that talk to each other, and faults.
#pragma once

#include "draft.h"
#include "places.h"
#include "rows.h"

namespace softwarp::differential {

// A function that gives false has emitted nothing, as its idiom does not fit the scope.
class Idioms {
 public:
  Idioms(Draft& draft, Places& places, Rows& rows)
      : d_(draft), b_(draft.b), places_(places), rows_(rows) {}

  bool any(const Scope& scope);
  bool index_arithmetic();
  bool float_arithmetic();
  // Only one warp faults, so every engine must name the same thread.
  void fault(const Scope& scope);
  // One thread traps, or fails an assertion.
  void stop(bool asserts);

 private:
  void walk();
  void count_along(bool goes_astray);
  void fill_record();
  void stride_after_remainder();
  void load_before_start();
  bool load_overhanging(const Scope& scope);
  bool exchange(const Scope& scope);
  bool meet_across_branches(const Scope& scope);
  bool relay(const Scope& scope);
  Value choose_victim();
  void bad_access();
  void run_off_the_end();
  ir::Address element(Value index, uint32_t size);

  Draft& d_;
  ir::Builder& b_;
  Places& places_;
  Rows& rows_;
  bool has_relay_ = false;
};

}  // namespace softwarp::differential
