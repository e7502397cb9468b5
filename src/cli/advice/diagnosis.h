// What on a machine does not fit together, and how to mend it.
#pragma once

#include <string>
#include <vector>

#include "cli/advice/machine.h"

namespace softwarp::cli {

enum class Severity { ok, warning, problem };

struct Finding {
  Severity severity = Severity::ok;
  std::string topic;  // "driver", "gpu", "toolkit", "compiler", "paths" or "softwarp"
  std::string message;
  std::string fix;
};

std::vector<Finding> diagnose(const Machine& machine);

}  // namespace softwarp::cli
