// CUDA toolkits, and the drivers that go with them.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "arch/target.h"

namespace softwarp::arch {

struct Toolkit {
  Version cuda;
  Version ptx;                      // the PTX ISA that it writes
  int driver_branch = 0;            // the first that compiles that PTX
  std::string linux_driver;         // the driver that it asks for; empty if not known
  std::string minor_compat_driver;  // the oldest that runs its cubins; empty before 11.1
  Capability lowest = 0;
  Capability highest = 0;
};

// Oldest first.
std::span<const Toolkit> toolkits();

// The newest toolkit that is not newer than `cuda`, or null.
const Toolkit* find_toolkit(Version cuda);

// The oldest toolkit whose driver compiles this PTX version, or null.
const Toolkit* first_toolkit_for_ptx(Version ptx);

// The oldest toolkit that compiles for a target that exists.
Version first_cuda_for(Target target);

// Whether a toolkit of this version compiles for the target.
bool toolkit_has_target(Version cuda, Target target);

struct Driver {
  std::string version;  // "580.65.06"
  int branch = 0;
  Version cuda;  // what cuDriverGetVersion reports
  Version ptx;   // the newest PTX that it compiles
};

// Takes a driver ("535", "535.104.05") or its CUDA version ("12.2"). Throws std::runtime_error
// with a message for the user.
Driver find_driver(std::string_view name);

// The driver that Softwarp stands in for unless told otherwise: that of the CUDA version whose
// interface Softwarp implements.
Driver default_driver();

// The last driver that supports a GPU, or the newest in the table.
Driver newest_driver_for(Capability gpu);

// The driver that SOFTWARP_DRIVER names, or the default. Throws as find_driver does.
Driver driver_from_environment();

// False where a program gets cudaErrorInsufficientDriver.
bool driver_runs_runtime(const Driver& driver, Version runtime);

}  // namespace softwarp::arch
