#include "check/kernel/block_checker.h"

namespace softwarp::check {
namespace {

using engine::AccessKind;
using engine::Lanes;
using engine::Step;
using ir::Op;
using ir::Role;
using ir::Space;

bool is_arrival(const ir::Instruction& instruction) {
  return instruction.op == Op::Barrier && instruction.barrier == ir::BarrierKind::Arrive;
}

bool is_collective(Op op) { return (info_of(op).traits & ir::kCollective) != 0; }

uint32_t lanes_inside(const Object& object, const Visit& visit, uint32_t mask) {
  if (visit.is_inside(object)) return mask;
  uint32_t inside = 0;
  for (const uint32_t lane : Lanes(mask)) {
    inside |= uint32_t{object.holds(visit.addresses[lane], visit.size)} << lane;
  }
  return inside;
}

}  // namespace

BlockChecker::BlockChecker(GridState& grid, std::shared_ptr<ClusterState> cluster, uint32_t block,
                           const engine::Registers& registers)
    : launch_(grid.launch),
      cluster_(std::move(cluster)),
      registers_(registers),
      rank_(block % launch_.cluster_size()),
      finder_(launch_.objects),
      pointers_(*grid.plan, launch_.objects, grid.parameters, finder_, registers,
                launch_.warps_per_block()),
      order_(block, launch_.threads_per_block(),
             {launch_.cluster_size() > 1 ? &cluster_->releases : nullptr,
              launch_.facts->orders_across_blocks ? &grid.releases : nullptr}),
      bounds_(launch_, block),
      races_(launch_, order_, registers, grid.polled),
      undefined_(launch_, block, registers),
      convergence_(launch_, block, registers),
      asynchronous_(order_, registers, cluster_->signals, rank()),
      living_threads_(launch_.threads_per_block()) {}

bool BlockChecker::watches(const ir::Instruction& instruction) {
  return is_collective(instruction.op) || is_arrival(instruction) || instruction.op == Op::Fence ||
         info_of(instruction).role != Role::Immediate;
}

void BlockChecker::before(const Step& step) {
  const ir::Instruction& instruction = step.instruction;
  if (undefined_.has_any()) {
    undefined_.before(step);
    sees_everything = undefined_.has_any();
  }
  pointers_.before(step);
  if (is_collective(instruction.op)) {
    convergence_.reach_collective(step);
  } else if (instruction.op == Op::Fence) {
    order_.fence(step.warp, step.mask, instruction.order, instruction.scope);
  } else if (is_arrival(instruction)) {
    const auto* numbers =
        static_cast<const uint32_t*>(registers_.lanes(step.warp, instruction.operands[0]));
    arrivals_[numbers[*Lanes(step.mask)] % ir::kNamedBarriers].join(
        order_.publish(step.warp, step.mask));
  }
}

void BlockChecker::after(const Step& step) {
  pointers_.after(step);
  if (step.instruction.op != Op::Call) return;
  asynchronous_.after(step);
  if (info_of(step.instruction).role == Role::Allocate) sign_allocations(step);
}

void BlockChecker::sign_allocations(const Step& step) {
  const auto* addresses =
      static_cast<const uint64_t*>(registers_.lanes(step.warp, step.instruction.results[0]));
  for (const uint32_t lane : Lanes(step.mask)) {
    if (const RegionRef region = launch_.regions.find(addresses[lane])) {
      region->kernel = launch_.facts;
      region->kernel_origin = step.instruction.origin;
    }
  }
}

void BlockChecker::exit(const Step& step) {
  living_threads_ -= std::popcount(step.mask);
  if (living_threads_ != 0) return;
  SharedMemory& memory = cluster_->shared[rank()];
  memory.has_exited = true;
  if (memory.has_visitors) {
    order_.sync_block();
    races_.check_exit(memory.shadow);
  }
  launch_.add_constant_reads(constant_reads_);
}

void BlockChecker::warp_meeting(std::span<const Step> steps) {
  convergence_.meet_in_warp(steps);
  const uint32_t warp = steps[0].warp;
  const auto& [members, sources] = convergence_.operands_of(warp);
  undefined_.exchange(steps, sources.data(), members.data());
  sees_everything = undefined_.has_any();

  uint32_t syncing = 0;
  uint32_t present = 0;
  for (const Step& step : steps) {
    present |= step.mask;
    if (step.instruction.op == Op::SyncWarp) syncing |= step.mask;
  }
  while (present != 0) {
    const uint32_t lane = *Lanes(present);
    const uint32_t group = (members[lane] & present) | 1U << lane;
    if ((group & syncing) != 0) {
      order_.sync_lanes(warp, group);
    } else {
      order_.exchange(warp, group);
    }
    present &= ~group;
  }
}

void BlockChecker::barrier_meeting(uint32_t number, std::span<const Step> steps) {
  convergence_.meet_at_barrier(number, steps);
  VectorClock clock = std::exchange(arrivals_[number], {});
  uint32_t waiting = 0;
  for (const Step& step : steps) {
    if (!is_arrival(step.instruction)) waiting += std::popcount(step.mask);
  }
  if (waiting == living_threads_ && clock.is_empty()) return order_.sync_block();
  for (const Step& step : steps) {
    order_.pass_fences_to_block(step.warp);
    if (!is_arrival(step.instruction)) clock.join(order_.publish(step.warp, step.mask));
  }
  for (const Step& step : steps) {
    if (!is_arrival(step.instruction)) order_.learn(step.warp, step.mask, clock);
  }
}

Provenance BlockChecker::provenance_of(const Visit& visit) const {
  if (visit.operand == ir::kNoOperand) return {};
  return pointers_.of(visit.step.warp, visit.step.instruction.operands[visit.operand]);
}

void BlockChecker::access(const Step& step, const engine::Access& access) {
  Visit visit{step,        access.space,     access.kind,   access.size,
              access.mask, access.addresses, access.operand};
  if (visit.size == 0) return;
  if (visit.space == Space::Cluster) return visit_cluster(visit);
  visit.measure();
  const Provenance provenance = provenance_of(visit);
  if (step.instruction.op != Op::Call) visit.mask = bounds_.aligned(visit);
  visit.mask = bounds_.within_pointee(visit, provenance);
  if (visit.space == Space::Global) return visit_global(visit, provenance);
  if (provenance.common == nullptr || provenance.common->space != visit.space) {
    visit.mask = bounds_.within_space(visit);
  }
  if (visit.mask == 0) return;
  if (visit.space == Space::Shared) visit_shared(visit, rank());
  if (visit.space == Space::Local) visit_local(visit);
  if (visit.space == Space::Const && visit.mask == access.mask) {
    constant_reads_[step.instruction.origin].add({visit.lowest, visit.lowest + visit.extent});
  }
}

void BlockChecker::visit_global(Visit visit, Provenance provenance) {
  for (uint32_t rest = visit.mask; rest != 0;) {
    const uint32_t first = *Lanes(rest);
    const Object* object = provenance[first];
    if (object == nullptr || !object->region || !object->holds(visit.addresses[first], 1)) {
      object = finder_.global_at(visit.addresses[first]);
    }
    visit.object = object;
    visit.mask = object != nullptr ? lanes_inside(*object, visit, rest) : 0;
    const bool needs_judging = (visit.mask >> first & 1) == 0 || object->region->is_freed;
    if (needs_judging) visit.mask = 1U << first;
    rest &= ~visit.mask;
    if (needs_judging) {
      bounds_.report_stray(visit);
    } else {
      judge(visit, *object->shadow, {object->region->written});
    }
  }
}

void BlockChecker::visit_cluster(Visit visit) {
  const uint64_t* remote = visit.addresses;
  std::array<uint64_t, ir::kWarpSize> offsets{};
  for (const uint32_t lane : Lanes(visit.mask)) {
    offsets[lane] = remote[lane] & low_bits(ir::kClusterRankShift);
  }
  visit.space = Space::Shared;
  visit.addresses = offsets.data();
  visit.measure();
  if (visit.step.instruction.op != Op::Call) visit.mask = bounds_.aligned(visit);
  if (visit.mask != 0) visit.mask = bounds_.within_pointee(visit, provenance_of(visit));
  for (const uint32_t lane : Lanes(bounds_.within_space(visit))) {
    const auto owner = static_cast<uint32_t>(remote[lane] >> ir::kClusterRankShift) - 1;
    visit.mask = 1U << lane;
    if (owner >= launch_.cluster_size()) continue;  // the engine faults
    if (cluster_->shared[owner].has_exited) {
      bounds_.report_exited_block(visit, order_.block() - rank() + owner);
    } else {
      visit_shared(visit, owner);
    }
  }
}

void BlockChecker::visit_shared(Visit visit, uint32_t rank) {
  SharedMemory& memory = cluster_->shared[rank];
  visit.rank = rank;
  memory.has_visitors |= rank != rank_;
  judge(visit, memory.shadow, {memory.written, &memory.births});
}

void BlockChecker::visit_local(const Visit& visit) {
  const uint64_t stride = (launch_.local_end() + 31) / 32 * 32;
  if (!local_written_) local_written_.emplace(0, stride * launch_.threads_per_block(), false);
  undefined_.visit(visit, {*local_written_, &local_births_, stride});
  sees_everything = undefined_.has_any();
}

void BlockChecker::judge(const Visit& visit, Shadow& shadow, const Contents& contents) {
  const uint32_t warp = visit.step.warp;
  const Site& site = launch_.facts->site_at(visit.step.pc);
  // The device orders the uses of its own memory, such as a child launch's parameters.
  if (!site.is_strong && visit.object != nullptr &&
      visit.object->region->kind == device::MemoryKind::Internal) {
    return;
  }
  undefined_.visit(visit, contents);
  sees_everything = undefined_.has_any();
  const bool meets = site.moves_matrix && *Lanes(visit.mask) == *Lanes(visit.step.mask);
  if (launch_.kernel.lock_step || meets || std::exchange(has_stored_matrix_[warp], false)) {
    order_.sync_lanes(warp, ir::kAllLanes);
  }
  has_stored_matrix_[warp] = site.moves_matrix && visit.kind != AccessKind::Read;
  if (site.role != Role::Immediate) {
    // cuda::pipeline ends its mbarriers with no more order than a count of the threads that quit.
    const bool is_strong = visit.kind == AccessKind::Atomic || site.role == Role::EndMbarrier;
    return races_.visit(visit, shadow, asynchronous_.actor_of(visit), is_strong);
  }
  if (!site.is_strong || !launch_.facts->has_ordering) {
    return races_.visit(visit, shadow, Actor::Thread, site.is_strong);
  }
  visit_in_order(visit, shadow);
}

// A strong access in a kernel where those can order others.
void BlockChecker::visit_in_order(const Visit& visit, Shadow& shadow) {
  const ir::Instruction& instruction = visit.step.instruction;
  const uint32_t warp = visit.step.warp;
  const Site& site = launch_.facts->site_at(visit.step.pc);
  const uint64_t owner = order_.block() - rank() + visit.rank;
  const uint64_t location_base =
      visit.space == Space::Shared ? uint64_t{1} << 63 | owner << ir::kClusterRankShift : 0;
  std::array<uint64_t, ir::kWarpSize> locations{};
  for (const uint32_t lane : Lanes(visit.mask)) {
    locations[lane] = location_base + visit.addresses[lane];
  }
  const bool is_acquire = acquires(instruction.order);
  const auto read = [&] {
    if (visit.kind == AccessKind::Write || !(is_acquire || launch_.facts->has_fence)) return;
    order_.read_strongly(warp, visit.mask, locations.data(), is_acquire, site.scope);
  };
  read();
  races_.visit(visit, shadow, Actor::Thread, true);
  if (visit.kind == AccessKind::Read) return;
  const bool has_released = order_.write_strongly(warp, visit.mask, locations.data(),
                                                  releases(instruction.order), site.scope);
  // Each lane of an atomic operation may come after the others.
  if (has_released && !std::has_single_bit(visit.mask)) read();
}

}  // namespace softwarp::check
