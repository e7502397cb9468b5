// Asks ptxas how many registers a kernel gets.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "device/module/module.h"
#include "ptx/program.h"

namespace softwarp::device {

// Nothing if there is no ptxas, or none that compiles for this GPU. Answers are cached on disk.
std::optional<RegisterCount> registers_from_ptxas(const ptx::Source& source,
                                                  const std::string& kernel, bool is_relocatable);

}  // namespace softwarp::device
