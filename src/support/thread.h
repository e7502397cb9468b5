// Threads of our own inside the user's program.
#pragma once

#include <functional>

namespace softwarp {

// Starts a detached thread that leaves asynchronous signals to the program's threads. `name` has at
// most 15 characters. False if the system refuses another thread.
bool start_thread(const char* name, std::function<void()> body);

// The same, and waits for its end.
bool run_in_thread(const char* name, std::function<void()> body);

}  // namespace softwarp
