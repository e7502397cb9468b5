// For a tool that wants the event log of one block, in its general form.
#pragma once

#include <optional>

#include "engine/launch.h"

namespace softwarp::engine {

// Runs only that block, on this thread. The launch has neither clusters nor an observer.
std::optional<Fault> interpret_block(const Launch& launch, Dim3 block);

}  // namespace softwarp::engine
