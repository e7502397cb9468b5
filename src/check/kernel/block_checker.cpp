#include "check/kernel/block_checker.h"

#include <bit>
#include <utility>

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

BlockChecker::BlockChecker(LaunchState& launch, std::span<const std::unique_ptr<LaunchRule>> rules,
                           std::shared_ptr<ClusterState> cluster, uint32_t block,
                           const engine::Registers& registers)
    : launch_(launch),
      block_(launch, std::move(cluster), block, registers),
      order_(block_.order),
      finder_(launch.objects),
      pointers_(*launch.plan, launch.objects, launch.parameters, finder_, registers,
                launch.warps_per_block()),
      living_threads_(launch.threads_per_block()) {
  rules_.reserve(rules.size());
  for (const auto& rule : rules) rules_.push_back({rule->begin_block(block_), rule->events});
  update_attention();
}

bool BlockChecker::watches(const ir::Instruction& instruction) {
  return is_collective(instruction.op) || is_arrival(instruction) || instruction.op == Op::Fence ||
         info_of(instruction).role != Role::Immediate;
}

void BlockChecker::before(const Step& step) {
  const ir::Instruction& instruction = step.instruction;
  if (is_collective(instruction.op)) note_collective(step);
  for (const auto& [rule, events] : rules_) {
    if (events.before) rule->before(step);
  }
  update_attention();
  pointers_.before(step);
  if (instruction.op == Op::Fence) {
    order_.fence(step.warp, step.mask, instruction.order, instruction.scope);
  } else if (is_arrival(instruction)) {
    const uint64_t number = block_.value_of(step.warp, instruction.operands[0], *Lanes(step.mask));
    arrivals_[number % ir::kNamedBarriers].join(order_.publish(step.warp, step.mask));
  }
}

void BlockChecker::note_collective(const Step& step) {
  const ir::Instruction& instruction = step.instruction;
  block_.collectives.resize(launch_.warps_per_block());
  CollectiveOperands& operands = block_.collectives[step.warp];
  const auto lanes_of = [&](size_t operand) {
    return block_.lanes<uint32_t>(step.warp, instruction.operands[operand]);
  };
  const uint32_t* members = (instruction.flags & ir::kActiveOnly) != 0 ? nullptr : lanes_of(0);
  const uint32_t* sources = instruction.op == Op::Shuffle ? lanes_of(2) : nullptr;
  for (const uint32_t lane : Lanes(step.mask)) {
    operands.members[lane] = members != nullptr ? members[lane] : step.mask;
    operands.sources[lane] = sources != nullptr ? sources[lane] : lane;
  }
}

void BlockChecker::after(const Step& step) {
  for (const auto& [rule, events] : rules_) {
    if (events.after) rule->after(step);
  }
  update_attention();
  pointers_.after(step);
  if (step.instruction.op != Op::Call) return;
  block_.asynchronous.after(step);
  if (info_of(step.instruction).role == Role::Allocate) sign_allocations(step);
}

void BlockChecker::sign_allocations(const Step& step) {
  const auto* addresses = block_.lanes<uint64_t>(step.warp, step.instruction.results[0]);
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
  SharedMemory& memory = block_.cluster->shared[block_.rank];
  memory.has_exited = true;
  if (memory.has_visitors) order_.sync_block();
  for (const ActiveRule& active : rules_) active.rule->end();
  launch_.add_constant_reads(constant_reads_);
}

void BlockChecker::deadlock(std::span<const Step> steps) {
  if (steps.empty()) return;
  for (const ActiveRule& active : rules_) active.rule->deadlock(steps);
}

void BlockChecker::warp_meeting(std::span<const Step> steps) {
  for (const ActiveRule& active : rules_) active.rule->meet_in_warp(steps);
  update_attention();
  const uint32_t warp = steps[0].warp;
  const auto& members = block_.collectives[warp].members;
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
  for (const ActiveRule& active : rules_) active.rule->meet_at_barrier(number, steps);
  if (number >= ir::kNamedBarriers) order_.issue_product(steps[0].warp);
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

void BlockChecker::access(const Step& step, const engine::Access& access) {
  if (access.size == 0) return;
  Visit visit{step,
              launch_.facts->site_at(step.pc),
              access.space,
              access.kind,
              access.size,
              access.mask,
              access.addresses,
              access.operand};
  visit.rank = block_.rank;
  if (visit.operand != ir::kNoOperand) visit.provenance = pointers_.of_operand(step, visit.operand);
  if (visit.space == Space::Cluster) return visit_cluster(visit);
  visit.measure();
  if (visit.space == Space::Global) return visit_global(visit);
  if (!screen(visit)) return;
  if (visit.space == Space::Shared) visit_shared(visit);
  if (visit.space == Space::Local) visit_local(visit);
  if (visit.space == Space::Const && visit.mask == access.mask) {
    constant_reads_[step.instruction.origin].add({visit.lowest, visit.lowest + visit.extent});
  }
}

void BlockChecker::access_cells(const Step& step, const engine::CellAccess& access) {
  for (const ActiveRule& active : rules_) active.rule->access_cells(step, access);
  update_attention();
}

// False if no lane is left.
bool BlockChecker::screen(Visit& visit) {
  for (const auto& [rule, events] : rules_) {
    if (events.screen && visit.mask != 0) visit.mask = rule->screen(visit);
  }
  return visit.mask != 0;
}

void BlockChecker::visit_global(Visit& visit) {
  for (uint32_t rest = visit.mask; rest != 0;) {
    const uint32_t first = *Lanes(rest);
    const Object* object = visit.provenance[first];
    if (object == nullptr || !object->region || !object->holds(visit.addresses[first], 1)) {
      object = finder_.global_at(visit.addresses[first]);
    }
    visit.object = object;
    visit.mask = object != nullptr ? lanes_inside(*object, visit, rest) : 0;
    visit.is_stray = (visit.mask >> first & 1) == 0 || object->region->is_freed;
    if (visit.is_stray) visit.mask = 1U << first;
    rest &= ~visit.mask;
    if (!screen(visit) || visit.is_stray) continue;
    // The device orders the uses of its own memory, such as a child launch's parameters.
    if (!visit.site.is_strong && object->region->kind == device::MemoryKind::Internal) continue;
    visit.shadow = object->shadow.get();
    visit.contents = {&object->region->written};
    judge(visit);
  }
}

void BlockChecker::visit_cluster(Visit& visit) {
  const uint64_t* remote = visit.addresses;
  std::array<uint64_t, ir::kWarpSize> offsets{};
  for (const uint32_t lane : Lanes(visit.mask)) {
    offsets[lane] = remote[lane] & low_bits(ir::kClusterRankShift);
  }
  visit.space = Space::Shared;
  visit.addresses = offsets.data();
  visit.measure();
  for (const uint32_t lane : Lanes(visit.mask)) {
    visit.rank = static_cast<uint32_t>(remote[lane] >> ir::kClusterRankShift) - 1;
    visit.mask = 1U << lane;
    // The engine faults where there is no such block.
    if (visit.rank < launch_.cluster_size() && screen(visit)) visit_shared(visit);
  }
}

void BlockChecker::visit_shared(Visit& visit) {
  SharedMemory& memory = block_.cluster->shared[visit.rank];
  memory.has_visitors |= visit.rank != block_.rank;
  visit.shadow = &memory.shadow;
  visit.contents = {&memory.written, &memory.sources};
  judge(visit);
}

void BlockChecker::visit_local(Visit& visit) {
  const uint64_t stride = (launch_.local_end() + 31) / 32 * 32;
  if (!local_written_) local_written_.emplace(0, stride * launch_.threads_per_block(), false);
  visit.contents = {&*local_written_, &local_sources_, stride};
  tell_rules(visit);
}

void BlockChecker::tell_rules(const Visit& visit) {
  for (const auto& [rule, events] : rules_) {
    if (events.visit) rule->visit(visit);
  }
  update_attention();
}

void BlockChecker::judge(Visit& visit) {
  const uint32_t warp = visit.step.warp;
  const Site& site = visit.site;
  const bool meets = site.moves_matrix && *Lanes(visit.mask) == *Lanes(visit.step.mask);
  if (launch_.kernel.lock_step || meets || std::exchange(has_stored_matrix_[warp], false)) {
    order_.sync_lanes(warp, ir::kAllLanes);
  }
  has_stored_matrix_[warp] = site.moves_matrix && visit.kind != AccessKind::Read;
  if (visit.kind != AccessKind::Read) visit.shadow->note_write();
  if (site.role != Role::Immediate) {
    visit.actor = block_.asynchronous.actor_of(visit);
    // cuda::pipeline ends its mbarriers with no more order than a count of the threads that quit.
    visit.is_strong = visit.kind == AccessKind::Atomic || site.role == Role::EndMbarrier;
    return tell_rules(visit);
  }
  visit.is_strong =
      site.is_strong &&
      (!site.may_be_data || launch_.flags.may_overlap(visit.space, visit.lowest, visit.extent));
  if (site.is_strong && launch_.facts->has_ordering) return judge_in_order(visit);
  tell_rules(visit);
}

// An access that can order others. Volatile data still does, so that one mistake gives one finding.
void BlockChecker::judge_in_order(const Visit& visit) {
  const ir::Instruction& instruction = visit.step.instruction;
  const uint32_t warp = visit.step.warp;
  std::array<uint64_t, ir::kWarpSize> locations{};
  for (const uint32_t lane : Lanes(visit.mask)) locations[lane] = block_.location_of(visit, lane);
  const bool is_acquire = acquires(instruction.order);
  const auto read = [&] {
    if (visit.kind == AccessKind::Write || !(is_acquire || launch_.facts->has_fence)) return;
    order_.read_strongly(warp, visit.mask, locations.data(), is_acquire, visit.site.scope);
  };
  read();
  tell_rules(visit);
  if (visit.kind == AccessKind::Read) return;
  const bool has_released = order_.write_strongly(warp, visit.mask, locations.data(), visit.size,
                                                  visit.kind == AccessKind::Write,
                                                  releases(instruction.order), visit.site.scope);
  // Each lane of an atomic operation may come after the others.
  if (has_released) read();
}

}  // namespace softwarp::check
