// The debugger's part in the program's process.
#pragma once

#include <string>

#include "device/stream/supervisor.h"

namespace softwarp::debug {

// Null unless the program runs under `softwarp debug`.
device::Supervisor* agent_from_environment();

// Stops the launch that this thread runs, if any. `entry` is the line of the checker's journal.
void note_finding(const std::string& entry);

}  // namespace softwarp::debug
