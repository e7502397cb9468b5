// The threads that do streams' work. A stream holds one only while it is busy.
#pragma once

#include <functional>

namespace softwarp::device {

// Gives the job to an idle thread, or to a new one: jobs may wait for each other. While the system
// refuses more threads, the caller waits.
void run_on_stream_thread(std::function<void()> job);

// True on those threads, and so in the program's host functions.
bool is_stream_thread();

}  // namespace softwarp::device
