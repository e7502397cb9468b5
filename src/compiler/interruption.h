// Ctrl-C ends the tool that is running. The compiler first removes its intermediate files.
#pragma once

namespace softwarp::compiler {

void defer_interruption();

// Throws ToolFailed if there has been one.
void stop_if_interrupted();

// Ends the process by the signal, if there has been one.
void deliver_interruption();

}  // namespace softwarp::compiler
