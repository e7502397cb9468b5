// A name for all that linking and lowering make of some sources, which needs neither.
#pragma once

#include "ptx/program.h"

namespace softwarp::ptx {

// For the arguments of a Program. It changes with the front end's own sources too.
std::string link_key(const std::vector<Source>& sources, const std::set<std::string>& provided);

}  // namespace softwarp::ptx
