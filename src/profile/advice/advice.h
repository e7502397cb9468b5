// What to change in a kernel, and what the time model expects each change to gain.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/measurement.h"
#include "profile/model/machine.h"

namespace softwarp::profile {

struct Advice {
  std::string kind;  // "uncoalesced-store", "bank-conflict"; docs/profile.md has the list
  std::string message;
  std::string remedy;
  std::optional<uint32_t> place;
  std::optional<uint32_t> site;  // in Measurement::sites
  double gain = 0;               // the share of the launch's estimated time that it would save
};

// In order of gain. The program makes launches of this shape `repeats` times.
std::vector<Advice> advise(const KernelInfo& kernel, const Measurement& measurement,
                           const Machine& machine, uint64_t repeats);

// "registers", or "warps and shared memory" where several limits are equal.
std::string occupancy_limiter(const arch::Occupancy& occupancy);

}  // namespace softwarp::profile
