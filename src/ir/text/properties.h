// The lines before a kernel's first block. Those that would say 0 or false are left out.
#pragma once

#include <string_view>
#include <utility>

#include "ir/ir.h"

namespace softwarp::ir {

// ".shared 128"
inline constexpr std::pair<std::string_view, uint32_t Kernel::*> kKernelSizes[] = {
    {".parameters", &Kernel::parameter_size},
    {".shared", &Kernel::static_shared_size},
    {".local", &Kernel::local_size}};

// ".lock_step"
inline constexpr std::pair<std::string_view, bool Kernel::*> kKernelSwitches[] = {
    {".dynamic_stack", &Kernel::has_dynamic_stack},
    {".lock_step", &Kernel::lock_step},
    {".has_ranked_addresses", &Kernel::has_ranked_addresses}};

// ".symbol NAME SPACE LOCATION SIZE", in the order of their numbers
inline constexpr std::string_view kSymbolLine = ".symbol";

}  // namespace softwarp::ir
