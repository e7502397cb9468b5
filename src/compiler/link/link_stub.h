#pragma once

#include <string>

#include "compiler/text.h"

namespace softwarp::compiler {

// C source for the host's half of a device link: it holds the linked fatbin, and registers it once
// the constructors of all these modules have run.
std::string link_stub_source(const Words& module_ids, const std::string& fatbin_path);

}  // namespace softwarp::compiler
