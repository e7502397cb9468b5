// A launch with programmatic stream serialization may overlap the kernel before it. An access is
// ordered after that kernel only if it follows a griddepcontrol.wait, its own thread's or another's
// of the block. A load through the read-only path never is: the compiler may move it anywhere.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "check/kernel/state/rule.h"

namespace softwarp::check {
namespace {

using engine::Lanes;

// As far as the code tells, with any byte of its object.
bool may_conflict(const LaunchState& launch, uint32_t pc) {
  const ir::Instruction& in = launch.plan->code().at(pc);
  if (in.op == ir::Op::Call) {
    const ir::Signature signature = signature_of(in);
    return signature.indirect.kinds != 0 ||
           std::ranges::any_of(signature.operands(), &ir::Parameter::is_address);
  }
  if (in.space > ir::Space::Global) return false;
  const Object* object = launch.object_of(launch.plan->of(in.operands[0]));
  const Use use{launch.operation, in.op == ir::Op::Load ? Use::Kind::Read : Use::Kind::Write};
  return object == nullptr || launch.history.conflict_with_previous_kernel(
                                  *object->region, object->begin, object->size, use) != nullptr;
}

class DependentLaunches final : public Rule {
 public:
  using Rule::Rule;

  static bool applies(const LaunchState& launch) {
    return launch.settings.may_start_early &&
           std::ranges::any_of(launch.facts->early_accesses,
                               [&](uint32_t pc) { return may_conflict(launch, pc); });
  }

  void after(const engine::Step& step) override {
    if (info_of(step.instruction).role != ir::Role::WaitForGrid) return;
    Warp& warp = warps_[step.warp];
    if (warp.first_waiters == 0) warp = {warp.ready, step.mask, block_.order.now()};
    warp.ready |= step.mask;
  }

  void visit(const Visit& visit) override {
    if (visit.space != ir::Space::Global) return;
    const bool is_read_only = (visit.step.instruction.flags & ir::kReadOnly) != 0;
    uint32_t& ready = warps_[visit.step.warp].ready;
    const uint32_t early = is_read_only ? visit.mask : visit.mask & ~ready;
    if (early == 0 || (visit.extent <= kPageBytes && !conflict(visit, visit.lowest, visit.extent)))
      return;
    for (const uint32_t lane : Lanes(early)) {
      if (!is_read_only && knows_of_a_wait(visit.thread(lane))) {
        ready |= 1U << lane;
      } else if (const UseRef use = conflict(visit, visit.addresses[lane], visit.size)) {
        report(visit, lane, *use, is_read_only);
      }
    }
  }

 private:
  struct Warp {
    uint32_t ready = 0;  // the lanes that are known to follow a wait
    uint32_t first_waiters = 0;
    uint32_t first_wait_time = 0;
  };

  UseRef conflict(const Visit& visit, uint64_t address, uint64_t size) const {
    Use use{launch_.operation,
            visit.kind == ir::AccessKind::Read ? Use::Kind::Read : Use::Kind::Write};
    if (visit.is_strong) use.atomicity = Atomicity::Device;
    return launch_.history.conflict_with_previous_kernel(*visit.object->region, address, size, use);
  }

  bool knows_of_a_wait(uint32_t thread) const {
    for (uint32_t warp = 0; warp < launch_.warps_per_block(); ++warp) {
      for (const uint32_t lane : Lanes(warps_[warp].first_waiters)) {
        if (block_.order.knows(thread, {block_.number, Actor::Thread, warp * ir::kWarpSize + lane,
                                        warps_[warp].first_wait_time})) {
          return true;
        }
      }
    }
    return false;
  }

  void report(const Visit& visit, uint32_t lane, const Use& earlier, bool is_read_only) const {
    const uint64_t identity = earlier.kernel->identity_of(earlier.origin);
    launch_.note_between(
        Kind::Race, identity, block_.facts().identity_of(visit.site.origin), [&](Finding& finding) {
          const std::string thread =
              launch_.actor_name(visit.actor, block_.number, visit.thread(lane));
          finding.message = fmt::format(
              "{} {} {} {}, and the kernel before it, which this launch may overlap, {} it", thread,
              verb_of(visit.kind),
              launch_.byte_name(visit.space, visit.addresses[lane], visit.object),
              is_read_only ? "through the read-only cache" : "before it has waited",
              earlier.writes() ? "writes" : "reads");
          finding.fix =
              is_read_only
                  ? "cudaGridDependencySynchronize() does not order a read-only load. Drop "
                    "__restrict__ or __ldg for what the kernel before this one writes."
                  : "Put cudaGridDependencySynchronize() before this access.";
          finding.places.push_back(block_.facts().place(
              visit.site.origin, fmt::format("{} by {}", noun_of(visit.kind), thread)));
          finding.places.push_back(earlier.kernel->place(
              earlier.origin,
              fmt::format("{} by the kernel before", earlier.writes() ? "write" : "read")));
          visit.object->region->add_context(finding);
        });
  }

  std::array<Warp, ir::kWarpSize> warps_{};
};

const Registration<DependentLaunches> registration("dependent launches");

}  // namespace
}  // namespace softwarp::check
