// Which GPU the process gets when the user has named none.
#pragma once

#include <string_view>

#include "arch/gpu.h"
#include "arch/toolkit.h"

namespace softwarp::device {

// The fatbin wrappers that the program registers. Those that come before the choice have a say.
void add_program_code(const void* wrapper);
void remove_program_code(const void* wrapper);
// Takes the say from those so far in files whose path holds this text: they will never run.
void disregard_program_code(std::string_view path_part);

// The GPU of SOFTWARP_GPU. Without that, the default one, unless `may_differ` and the program's
// code can run only on another, which is then said. Throws as arch::find_gpu does.
arch::Gpu choose_gpu(const arch::Driver& driver, bool may_differ);

}  // namespace softwarp::device
