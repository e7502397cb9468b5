// Starts CUDA in this process, and ends it at exit.
#pragma once

namespace softwarp::device {

// As cuInit. It fails again in the same way if it has failed once, in the child of a fork, and
// after the shutdown.
void initialize();

}  // namespace softwarp::device
