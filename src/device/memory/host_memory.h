// How much memory the host has for this process. A virtual GPU may well have more.
#pragma once

#include <cstdint>

namespace softwarp::device {

// The machine's, or less under a container's limit or `ulimit -m`, which batch systems set.
uint64_t host_memory_size();

// From now on, a program that is about to use up the host's memory gets a sticky "out of memory"
// and a message, before Linux kills it without either.
void guard_host_memory();

}  // namespace softwarp::device
