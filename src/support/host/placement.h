// Which CPU a thread runs on.
#pragma once

namespace softwarp::host {

// Negative if that is not known.
int current_cpu();

// Linux tends to wake a thread on the CPU of its waker, and takes milliseconds to part two busy
// ones.
void move_away_from(int cpu);

}  // namespace softwarp::host
