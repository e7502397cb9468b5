// The intrinsic by which an instrumented kernel reports.
#pragma once

#include "ir/intrinsic.h"
#include "ir/ir.h"

namespace softwarp::ir {

// The site and the epoch are those of the first active lane.
enum LogOperand : uint8_t { kLoggedAddress, kLoggedLanes, kLoggedSite, kLoggedEpoch };

constexpr bool is_log_event(const Instruction& in) {
  return in.op == Op::Call && in.intrinsic == Intrinsic::log_event;
}

}  // namespace softwarp::ir
