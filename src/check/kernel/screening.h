// Spares a kernel's launches the rules, in the cheapest way that works: by an earlier launch that
// was the same, by a dry run, or by logging all accesses with as little care as will do.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "check/kernel/screen/imprint.h"
#include "check/kernel/screen/turn.h"

namespace softwarp::check {

inline constexpr uint64_t kSmallLaunch = 4096;  // threads

struct Verdict {
  std::shared_ptr<const Clearance> clearance;  // without one, the rules must watch the launch
  bool has_run = false;
};

// Of one kernel. May be used from many threads.
class Screening {
 public:
  Screening();
  ~Screening();

  // Gives why the launch is not to be screened, or null.
  const char* find_obstacle(const LaunchState& launch);
  Verdict screen(LaunchState& launch, const Turn& turn);

 private:
  struct Code;

  Code& code_for(const LaunchState& launch);
  static std::shared_ptr<const Clearance> try_logging(LaunchState& launch, Code& code);

  std::mutex mutex_;
  uint64_t threads_ = 0;                                      // of all its launches
  std::map<std::vector<bool>, std::unique_ptr<Code>> codes_;  // by ProvenancePlan::pointers
};

// For SOFTWARP_SCREEN_LOG.
void tell_outcome(const LaunchState& launch, std::string_view outcome, std::string_view why = {});

}  // namespace softwarp::check
