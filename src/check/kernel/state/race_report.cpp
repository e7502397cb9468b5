#include "check/kernel/state/race_report.h"

#include <fmt/core.h>

#include <string>
#include <vector>

namespace softwarp::check {
namespace {

using ir::AccessKind;
using Side = Race::Side;

constexpr const char* kAcquireFix =
    "The first access is fenced, but the side that reads the flag or counter needs a fence too, "
    "or it may use stale data. Put __threadfence() after that read.";

std::string fix_between_rounds(const KernelFacts& facts, const Side& first, const Side& second) {
  const std::vector<Frame> frames = facts.place(second.site.origin, {}).frames;
  return fmt::format(
      "The barrier orders the {0} before the {1}, but nothing orders the {1} before the {0} of the "
      "loop's next round. Put another __syncthreads() after {2}.",
      noun_of(first.kind), noun_of(second.kind),
      frames.size() == 1 ? fmt::format("line {}", frames[0].line) : "the second of the two");
}

std::string fix_for(const KernelFacts& facts, const Side& a, const Side& b) {
  if (a.actor == Actor::Product) {
    return "Wait for the wgmma (wgmma.commit_group and wgmma.wait_group), and then synchronise the "
           "threads, before its tile is written again. A barrier alone does not wait for it.";
  }
  if (a.actor == Actor::TensorCore) {
    return "Let the thread that issued it commit to an mbarrier (tcgen05.commit), and wait for "
           "that "
           "before the tile is written again. A barrier alone does not wait for the tensor core.";
  }
  if (a.actor != Actor::Thread) {
    return "Wait for the asynchronous copy (__pipeline_wait_prior, or its mbarrier), and then "
           "synchronise the threads. __syncthreads() alone does not wait for it.";
  }
  const bool are_volatile = a.site.may_be_data || b.site.may_be_data;
  if (are_volatile && a.site.line == b.site.line &&
      a.thread / ir::kWarpSize != b.thread / ir::kWarpSize) {
    return "volatile makes no update atomic. Use an atomic operation such as atomicAdd.";
  }
  if (a.site.is_strong && b.site.is_strong && a.block != b.block && !are_volatile) {
    return "Give both atomic operations a scope that holds both threads.";
  }
  if (a.site.line == b.site.line && a.kind != AccessKind::Read && b.kind != AccessKind::Read) {
    return "Give each thread a place of its own, or use an atomic operation such as atomicAdd.";
  }
  if (a.block == b.block && facts.comes_again_after(a.site, b.site))
    return fix_between_rounds(facts, a, b);
  if (a.block == b.block && facts.comes_again_after(b.site, a.site))
    return fix_between_rounds(facts, b, a);
  if (a.block != b.block) {
    return "__syncthreads() does not order blocks. Use atomic operations, a second buffer or a "
           "second launch; to pass data by a flag, put __threadfence() before setting it and "
           "after reading it.";
  }
  if (a.thread / ir::kWarpSize == b.thread / ir::kWarpSize && a.site.may_be_data) {
    return "The lanes of a warp need not run in step. Put __syncwarp() between the two accesses.";
  }
  return "Put __syncthreads() between the two accesses, or use an atomic operation.";
}

}  // namespace

void report_race(LaunchState& launch, const Race& race) {
  const Side &earlier = race.earlier, &later = race.later;
  launch.note(Kind::Race, earlier.site.origin, later.site.origin, [&](Finding& finding) {
    const auto name_of = [&](const Side& side) {
      return launch.actor_name(side.actor, side.block, side.thread);
    };
    finding.message =
        fmt::format("{} {} {}, {} {} it, and nothing orders the two", name_of(earlier),
                    verb_of(earlier.kind), launch.byte_name(race.space, race.address, race.object),
                    name_of(later), verb_of(later.kind));
    finding.fix = race.lacks_acquire ? kAcquireFix : fix_for(*launch.facts, earlier, later);
    for (const Side* side : {&earlier, &later}) {
      finding.places.push_back(launch.facts->place(
          side->site.origin, fmt::format("{} by {}", noun_of(side->kind), name_of(*side))));
    }
    if (race.object != nullptr) race.object->region->add_context(finding);
  });
}

}  // namespace softwarp::check
