// mbarriers, and what a cluster does as a whole. It runs on one host thread, so nothing here locks.
#include <string>

#include "engine/intrinsics/asynchronous.h"
#include "engine/schedule/cluster.h"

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

// With no commit still on its way there.
MbarrierWord& settled_barrier(const WarpCall& call, std::byte* place) {
  call.block.cluster().signal_now(place);
  return barrier_at(place);
}

void check_arrival(const WarpCall& call, uint32_t lane, MbarrierWord barrier, uint32_t count) {
  if (count > barrier.pending) {
    call.fault(FaultKind::Trap, lane,
               std::to_string(count) + " arrived at an mbarrier that awaits " +
                   std::to_string(barrier.pending) +
                   "; is it initialised, and with the right count?");
  }
}

// Returns the state before the arrival.
MbarrierWord arrive(const WarpCall& call, uint32_t lane, MbarrierWord& barrier, uint32_t count) {
  const MbarrierWord before = barrier;
  check_arrival(call, lane, barrier, count);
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
    settled_barrier(call, place(lane)) = {.pending = count, .expected = count};
  }
}

void mbarrier_inval(const WarpCall& call) {
  Accessor place(call, 0);
  for (const uint32_t lane : Lanes(call.mask)) {
    settled_barrier(call, place(lane)) = {};
  }
}

void mbarrier_arrive(const WarpCall& call) {
  Accessor place(call, 0);
  for (const uint32_t lane : Lanes(call.mask)) {
    const MbarrierWord state =
        arrive(call, lane, settled_barrier(call, place(lane)), call.in<uint32_t>(1)[lane]);
    call.out<uint64_t>(0)[lane] = std::bit_cast<uint64_t>(state);
  }
}

void tensor_commit(const WarpCall& call) {
  Accessor places(call, 0);
  for (const uint32_t lane : Lanes(call.mask)) {
    std::byte* const place = places(lane);
    const MbarrierWord state = settled_barrier(call, place);
    check_arrival(call, lane, state, 1);
    call.out<uint64_t>(0)[lane] = std::bit_cast<uint64_t>(state);
    call.block.cluster().signal_later(place, [](std::byte* later) {
      --barrier_at(later).pending;
      end_phase_if_complete(barrier_at(later));
    });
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
    arrive(call, lane, settled_barrier(call, place(lane)),
           call.instruction.options.is_expected ? 1 : 0);
  }
}

void cancel_cluster(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    const std::optional<Dim3> block = call.cancel_cluster();
    const Dim3 index = block.value_or(Dim3{0, 0, 0});
    const uint32_t words[] = {index.x, index.y, index.z, block.has_value()};
    for (size_t i = 0; i < std::size(words); ++i) call.out<uint32_t>(i)[lane] = words[i];
  }
}

void cluster_arrive(const WarpCall& call) { call.arrive_at_cluster_barrier(); }

void cluster_wait(const WarpCall& call) { *call.out<uint32_t>(0) = call.passed_cluster_barrier(); }

}  // namespace softwarp::engine::intrinsics
