// Tells a wait that can never end from one that is only long.
//
// A rank that finds nothing to do posts whom it waits for, with the clique's epoch at which it
// looked. If all whom it waits for, directly or not, have posted so at the present epoch, none of
// them can ever move. A rank also waits for another communicator's, if its next operation is queued
// behind that one's in a stream.
#pragma once

#include "libraries/nccl/exchange.h"

namespace softwarp::libraries::nccl {

// `epoch` is from before the exchange last looked. Makes the clique fail if this is a deadlock.
void post_stall(const Clique& clique, int rank, uint64_t epoch, const Exchange& exchange);
void end_stall(const Clique& clique, int rank);

// Makes the clique fail if the exchange waits for a rank that is gone.
void look_for_absence(const Clique& clique, int rank, Exchange& exchange);

}  // namespace softwarp::libraries::nccl
