// mbarriers and the cluster's barrier. A cluster runs on one host thread, so nothing here locks.
#include <string>

#include "engine/intrinsics/asynchronous.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::MbarrierWord;

constexpr uint32_t kMaxCount = (1U << ir::kMbarrierCountBits) - 1;

MbarrierWord& barrier_at(std::byte* place) { return *reinterpret_cast<MbarrierWord*>(place); }

void end_phase_if_complete(MbarrierWord& barrier) {
  if (barrier.pending != 0 || barrier.bytes_due != 0) return;
  barrier.parity ^= 1;
  barrier.pending = barrier.expected;
}

// Returns the state before the arrival.
MbarrierWord arrive(const WarpCall& call, uint32_t lane, MbarrierWord& barrier, uint32_t count) {
  const MbarrierWord before = barrier;
  if (count > barrier.pending) {
    call.fault(FaultKind::Trap, lane,
               std::to_string(count) + " arrived at an mbarrier that awaits " +
                   std::to_string(barrier.pending) +
                   "; is it initialised, and with the right count?");
  }
  if (call.instruction.options.drops) barrier.expected -= count;
  barrier.pending -= count;
  end_phase_if_complete(barrier);
  return before;
}

}  // namespace

void complete_transaction(std::byte* place, uint32_t bytes) {
  MbarrierWord& word = barrier_at(place);
  word.bytes_due -= bytes;
  end_phase_if_complete(word);
}

void mbarrier_init(const WarpCall& call) {
  Accessor place(call, 0);
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint32_t count = call.in<uint32_t>(1)[lane] & kMaxCount;
    barrier_at(place(lane)) = {.pending = count, .expected = count};
  }
}

void mbarrier_inval(const WarpCall& call) {
  Accessor place(call, 0);
  for (const uint32_t lane : Lanes(call.mask)) {
    barrier_at(place(lane)) = {};
  }
}

void mbarrier_arrive(const WarpCall& call) {
  Accessor place(call, 0);
  for (const uint32_t lane : Lanes(call.mask)) {
    const MbarrierWord state =
        arrive(call, lane, barrier_at(place(lane)), call.in<uint32_t>(1)[lane]);
    call.out<uint64_t>(0)[lane] = std::bit_cast<uint64_t>(state);
  }
}

void mbarrier_expect_tx(const WarpCall& call) {
  Accessor place(call, 0);
  for (const uint32_t lane : Lanes(call.mask)) {
    complete_transaction(place(lane), -call.in<uint32_t>(1)[lane]);
  }
}

void mbarrier_complete_tx(const WarpCall& call) {
  Accessor place(call, 0);
  for (const uint32_t lane : Lanes(call.mask)) {
    complete_transaction(place(lane), call.in<uint32_t>(1)[lane]);
  }
}

void mbarrier_test(const WarpCall& call) {
  Accessor place(call, 0);
  uint32_t ended = 0;
  for (const uint32_t lane : Lanes(call.mask)) {
    const MbarrierWord& barrier = barrier_at(place(lane));
    if (barrier.parity != (call.in<uint32_t>(1)[lane] & 1)) ended |= 1U << lane;
  }
  *call.out<uint32_t>(0) = ended;
}

// Without .noinc the arrival is first added to those awaited, and the copies are already done.
void cp_async_mbarrier_arrive(const WarpCall& call) {
  Accessor place(call, 0);
  for (const uint32_t lane : Lanes(call.mask)) {
    arrive(call, lane, barrier_at(place(lane)), call.instruction.options.is_expected ? 1 : 0);
  }
}

void cluster_arrive(const WarpCall& call) { call.arrive_at_cluster_barrier(); }

void cluster_wait(const WarpCall& call) { *call.out<uint32_t>(0) = call.passed_cluster_barrier(); }

}  // namespace softwarp::engine::intrinsics
