// SIGINT, SIGTERM and SIGHUP end the tool that is running. The compiler then removes its
// intermediate files, and ends by the same signal.
#pragma once

namespace softwarp::compiler {

void defer_interruption();

// Takes the process id of the tool that has started, or 0 when it has ended.
void watch_tool(int process);

// Throws ToolFailed if there has been one.
void stop_if_interrupted();

// Ends the process by the signal, if there has been one.
void deliver_interruption();

}  // namespace softwarp::compiler
