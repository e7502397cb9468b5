#include "check/kernel/order/asynchronous_order.h"

#include "check/kernel/code/facts.h"
#include "ir/asynchronous.h"

namespace softwarp::check {
namespace {

using engine::AccessKind;
using engine::Lanes;
using engine::Step;
using ir::Role;

constexpr uint32_t kOffsetBits = low_bits(ir::kClusterRankShift);

uint32_t with_rank(uint64_t offset, uint32_t rank) {
  return static_cast<uint32_t>(offset) | (rank + 1) << ir::kClusterRankShift;
}

}  // namespace

Mbarrier& AsynchronousOrder::mbarrier_at(uint32_t address) {
  return signals_.mbarriers[address > kOffsetBits ? address : with_rank(address, rank_)];
}

VectorClock AsynchronousOrder::released_by(const Step& step, uint32_t mask) {
  return releases(step.instruction.order) ? order_.publish(step.warp, mask)
                                          : order_.fenced(step.warp, mask);
}

// Call it right after the lanes' time has ticked.
Mbarrier::Arrival AsynchronousOrder::just_now(Actor actor, const Step& step, uint32_t mask) const {
  return {{order_.block(), actor, step.warp * ir::kWarpSize + *Lanes(mask), order_.now() - 1},
          step.instruction.origin};
}

Actor AsynchronousOrder::actor_of(const Visit& visit) {
  const Role role = visit.site.role;
  if (role == Role::Copy) return Actor::Copy;
  if (role == Role::Product) return Actor::Product;
  if (role == Role::TensorWork) return Actor::TensorCore;
  if (role == Role::CopyInGroup) {
    return visit.kind == AccessKind::Read ? Actor::BulkSource : Actor::BulkCopy;
  }
  if (role != Role::CopyToMbarrier) return Actor::Thread;
  // The read of a tensor map ends with the mbarrier or with a group, so it counts as made at once.
  if (visit.operand != 0)
    return visit.site.is_control(visit.operand) ? Actor::Thread : Actor::BulkCopy;
  Mbarrier& barrier = mbarrier_at(with_rank(visit.addresses[*Lanes(visit.mask)], visit.rank));
  barrier.arrived.join(order_.copies_so_far(Actor::BulkCopy, visit.step.warp, visit.mask));
  barrier.last = just_now(Actor::BulkCopy, visit.step, visit.mask);
  barrier.arrived.join(order_.publish(visit.step.warp, visit.mask));
  return Actor::Thread;
}

void AsynchronousOrder::after(const Step& step) {
  const ir::Instruction& instruction = step.instruction;
  switch (info_of(instruction).role) {
    case Role::CommitCopies:
      return order_.commit_copies(false, step.warp, step.mask);
    case Role::CommitBulkCopies:
      return order_.commit_copies(true, step.warp, step.mask);
    case Role::WaitForCopies:
      return order_.wait_for_copies(Actor::Copy, step.warp, step.mask,
                                    instruction.options.pending_groups);
    case Role::WaitForBulkCopies:
      order_.wait_for_copies(Actor::BulkSource, step.warp, step.mask,
                             instruction.options.pending_groups);
      if (instruction.options.sources_only) return;
      return order_.wait_for_copies(Actor::BulkCopy, step.warp, step.mask,
                                    instruction.options.pending_groups);
    case Role::InitMbarrier:
    case Role::ArriveAtMbarrier:
    case Role::CommitTensorWork:
    case Role::ArriveAfterCopies:
    case Role::TestMbarrier:
      return use_mbarriers(step);
    case Role::ArriveInCluster:
    case Role::WaitInCluster:
      return use_cluster_barrier(step);
    case Role::CommitProducts:
      return order_.commit_products(step.warp);
    case Role::WaitForProducts:
      return order_.wait_for_products(step.warp, instruction.options.pending_groups);
    case Role::FenceProxies:
      return signals_.proxy_fenced.join(order_.publish(step.warp, step.mask));
    case Role::Immediate:
    case Role::Allocate:
    case Role::Copy:
    case Role::EndMbarrier:
    case Role::CountBytes:
    case Role::CopyToMbarrier:
    case Role::CopyInGroup:
    case Role::Product:
    case Role::TensorWork:
    case Role::StoreCells:
    case Role::WaitForCells:
    case Role::WaitForGrid:
      return;
  }
}

// Calls `visit(mbarrier, lanes, key)` for each run of lanes with one mbarrier and one `key(lane)`.
template <class Key, class Visit>
void AsynchronousOrder::for_each_mbarrier(const Step& step, Key key, Visit visit) {
  const auto* addresses = lanes<uint32_t>(step, step.instruction.operands[0]);
  for (uint32_t rest = step.mask; rest != 0;) {
    const uint32_t first = *Lanes(rest);
    uint32_t run = 0;
    for (const uint32_t lane : Lanes(rest)) {
      if (addresses[lane] != addresses[first] || key(lane) != key(first)) break;
      run |= 1U << lane;
    }
    visit(mbarrier_at(addresses[first]), run, key(first));
    rest &= ~run;
  }
}

void AsynchronousOrder::for_each_test(const Step& step,
                                      const std::function<void(Mbarrier&, uint32_t, bool)>& visit) {
  const auto* parities = lanes<uint32_t>(step, step.instruction.operands[1]);
  const uint32_t passing = *lanes<uint32_t>(step, step.instruction.results[0]);
  for_each_mbarrier(
      step, [&](uint32_t lane) { return parities[lane] & 1; },
      [&](Mbarrier& barrier, uint32_t mask, uint32_t parity) {
        const bool passes = (mask & passing) != 0;
        barrier.reach(passes ? parity ^ 1 : parity);
        visit(barrier, mask, passes);
      });
}

void AsynchronousOrder::use_mbarriers(const Step& step) {
  const ir::Instruction& instruction = step.instruction;
  const Role role = info_of(instruction).role;
  const bool commits = role == Role::CommitTensorWork;
  if (role == Role::ArriveAtMbarrier || commits) {
    const auto* states = lanes<uint64_t>(step, instruction.results[0]);
    for_each_mbarrier(
        step, [&](uint32_t lane) -> uint32_t { return states[lane] >> ir::kMbarrierParityBit; },
        [&](Mbarrier& barrier, uint32_t mask, uint32_t parity) {
          barrier.reach(parity);
          if (commits)
            barrier.arrived.join(order_.copies_so_far(Actor::TensorCore, step.warp, mask));
          barrier.arrived.join(released_by(step, mask));
          const bool has_copy = barrier.last && barrier.last->event.actor == Actor::BulkCopy;
          if (releases(instruction.order) && !has_copy)
            barrier.last = just_now(Actor::Thread, step, mask);
        });
  } else if (role == Role::TestMbarrier) {
    for_each_test(step, [&](Mbarrier& barrier, uint32_t mask, bool passes) {
      if (passes) order_.learn(step.warp, mask, barrier.ended);
    });
  } else {
    for_each_mbarrier(
        step, [](uint32_t) { return 0U; },
        [&](Mbarrier& barrier, uint32_t mask, uint32_t) {
          if (role == Role::InitMbarrier) {
            barrier = {};
          } else {
            barrier.arrived.join(order_.copies_so_far(Actor::Copy, step.warp, mask));
          }
        });
  }
}

void AsynchronousOrder::use_cluster_barrier(const Step& step) {
  uint32_t& odd = odd_arrivals_[step.warp];
  const bool arrives = info_of(step.instruction).role == Role::ArriveInCluster;
  if (arrives) odd ^= step.mask;
  const uint32_t moving =
      arrives ? step.mask : step.mask & *lanes<uint32_t>(step, step.instruction.results[0]);
  for (const uint32_t parity : {0U, 1U}) {
    const uint32_t mask = moving & (parity != 0 ? odd : ~odd);
    if (mask == 0) continue;
    if (arrives) {
      signals_.arrivals[parity].join(released_by(step, mask));
      if (!releases(step.instruction.order))
        signals_.relaxed_arrivals[parity].join(order_.publish(step.warp, mask));
    } else {
      order_.learn(step.warp, mask, signals_.arrivals[parity]);
      signals_.met.join(signals_.relaxed_arrivals[parity]);
    }
  }
}

}  // namespace softwarp::check
