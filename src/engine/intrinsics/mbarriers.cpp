// mbarriers and the cluster's barrier. A cluster runs on one host thread, so nothing here locks.
#include <string>

#include "engine/intrinsics/asynchronous.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::MbarrierWord;

constexpr uint32_t kMaxCount = (1U << ir::kMbarrierCountBits) - 1;

MbarrierWord& barrier_at(const WarpCall& call, uint32_t lane, uint32_t address,
                         AccessKind kind = AccessKind::Atomic) {
  constexpr uint32_t kSize = sizeof(MbarrierWord);
  return *reinterpret_cast<MbarrierWord*>(shared_bytes(call, lane, address, kSize, kSize, kind));
}

void end_phase_if_complete(MbarrierWord& barrier) {
  if (barrier.pending != 0 || barrier.bytes_due != 0) return;
  barrier.parity ^= 1;
  barrier.pending = barrier.expected;
}

// Returns the state before the arrival.
MbarrierWord arrive(const WarpCall& call, uint32_t lane, uint32_t count, bool drops) {
  MbarrierWord& barrier = barrier_at(call, lane, call.in<uint32_t>(0)[lane]);
  const MbarrierWord before = barrier;
  if (count > barrier.pending) {
    call.fault(FaultKind::Trap, lane,
               std::to_string(count) + " arrived at an mbarrier that awaits " +
                   std::to_string(barrier.pending) +
                   "; is it initialised, and with the right count?");
  }
  if (drops) barrier.expected -= count;
  barrier.pending -= count;
  end_phase_if_complete(barrier);
  return before;
}

}  // namespace

void complete_transaction(const WarpCall& call, uint32_t lane, uint32_t barrier, uint32_t bytes) {
  MbarrierWord& word = barrier_at(call, lane, barrier);
  word.bytes_due -= bytes;
  end_phase_if_complete(word);
}

void mbarrier_init(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint32_t count = call.in<uint32_t>(1)[lane] & kMaxCount;
    barrier_at(call, lane, call.in<uint32_t>(0)[lane], AccessKind::Write) = {.pending = count,
                                                                             .expected = count};
  }
}

void mbarrier_inval(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    barrier_at(call, lane, call.in<uint32_t>(0)[lane], AccessKind::Write) = {};
  }
}

void mbarrier_arrive(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    const MbarrierWord state =
        arrive(call, lane, call.in<uint32_t>(1)[lane], call.instruction.index != 0);
    call.out<uint64_t>(0)[lane] = std::bit_cast<uint64_t>(state);
  }
}

void mbarrier_expect_tx(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    complete_transaction(call, lane, call.in<uint32_t>(0)[lane], -call.in<uint32_t>(1)[lane]);
  }
}

void mbarrier_complete_tx(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    complete_transaction(call, lane, call.in<uint32_t>(0)[lane], call.in<uint32_t>(1)[lane]);
  }
}

void mbarrier_test(const WarpCall& call) {
  uint32_t ended = 0;
  for (const uint32_t lane : Lanes(call.mask)) {
    const MbarrierWord& barrier = barrier_at(call, lane, call.in<uint32_t>(0)[lane]);
    if (barrier.parity != (call.in<uint32_t>(1)[lane] & 1)) ended |= 1U << lane;
  }
  *call.out<uint32_t>(0) = ended;
}

// Without .noinc the arrival is first added to those awaited, and the copies are already done.
void cp_async_mbarrier_arrive(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) arrive(call, lane, call.instruction.index, false);
}

void cluster_arrive(const WarpCall& call) { call.arrive_at_cluster_barrier(); }

void cluster_wait(const WarpCall& call) { *call.out<uint32_t>(0) = call.passed_cluster_barrier(); }

}  // namespace softwarp::engine::intrinsics
