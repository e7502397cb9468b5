// A lock's user that lacks its acquire or its release. Happens-before shows that only if the user
// comes after, or before, another one. So this rule also judges the order that the run did not
// take: two critical sections of one lock that touch the same data must be ordered either way
// round.
//
// A section runs from a swap, an exchange or an atomic or that changes a word to the same thread's
// next strong write of that word. If that thread meets others meanwhile, and none of those holds a
// lock, they share its section until their last meeting.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "check/kernel/state/rule.h"

namespace softwarp::check {
namespace {

using engine::Lanes;
using engine::Step;
using ir::AccessKind;

// How far an acquire or a release reaches: 0 without one, else 1 more than its ir::Scope.
using Reach = uint8_t;
constexpr Reach reach_of(ir::Scope scope) { return static_cast<Reach>(scope) + 1; }

// A claim that is never given back, such as a hash table's, opens a section that never ends.
constexpr size_t kMostSections = 4, kMostAccesses = 64, kMostOfOneLine = 8;

struct GuardedAccess {
  uint64_t location;
  uint32_t origin;
  uint32_t block, thread;
  AccessKind kind;
  Reach acquired;  // between the lock and the access
  Reach released;  // between the access and the unlock
  bool is_inside;  // by the owner, or by a thread that has met it since
};

struct Section {
  uint64_t lock;
  Reach acquired;
  std::vector<GuardedAccess> accesses;
};

class Locks final : public Rule {
 public:
  struct Common {
    explicit Common(const LaunchState&) {}

    std::mutex mutex;
    // By lock and location: of the reads, and of the writes, the one that acquired least.
    std::map<std::pair<uint64_t, uint64_t>, std::array<std::optional<GuardedAccess>, 2>> earlier;
  };
  static constexpr Stage kStage = Stage::Last;

  Locks(BlockState& block, Common& common) : Rule(block), common_(common) {}

  static bool applies(const LaunchState& launch) {
    return launch.facts->has_locks && launch.facts->has_ordering;
  }
  static bool watches(const Common&, const ir::Instruction& instruction) {
    return instruction.op == ir::Op::Atomic;
  }

  void before(const Step& step) override {
    const ir::Instruction& fence = step.instruction;
    if (fence.op != ir::Op::Fence || open_.empty()) return;
    for (const uint32_t lane : Lanes(step.mask)) {
      const auto found = sections_of(step.warp * ir::kWarpSize + lane);
      if (found == open_.end()) continue;
      for (Section& section : found->second) {
        if (acquires(fence.order))
          section.acquired = std::max(section.acquired, reach_of(fence.scope));
        if (releases(fence.order)) release(section, fence.scope);
      }
    }
  }

  void visit(const Visit& visit) override {
    if (visit.shadow == nullptr || visit.site.role != ir::Role::Immediate) return;
    for (const uint32_t lane : Lanes(visit.mask)) {
      const uint64_t location = block_.location_of(visit, lane);
      const auto found = sections_of(visit.thread(lane));
      if (found != open_.end() && use(*found, visit, lane, location)) continue;
      if (!visit.site.takes_lock) continue;
      claiming_ |= 1U << lane;
      claims_[lane] = {location,
                       block_.value_of(visit.step.warp, visit.step.instruction.operands[1], lane)};
    }
  }

  void after(const Step& step) override {
    const ir::Instruction& claim = step.instruction;
    for (const uint32_t lane : Lanes(std::exchange(claiming_, 0))) {
      const uint64_t found = block_.value_of(step.warp, claim.results[0], lane);
      const uint64_t operand = claims_[lane].operand;
      const bool has_won = claim.combine == ir::Combine::Or
                               ? (found & operand) == 0
                               : (found == operand) == (claim.combine == ir::Combine::Cas);
      if (!has_won) continue;
      std::vector<Section>& sections = open_[step.warp * ir::kWarpSize + lane];
      if (sections.size() == kMostSections) sections.erase(sections.begin());
      sections.push_back(
          {claims_[lane].location, acquires(claim.order) ? reach_of(claim.scope) : Reach{0}});
    }
  }

  void meet_in_warp(std::span<const Step> steps) override {
    if (open_.empty()) return;
    std::array<uint32_t, ir::kWarpSize> present{};
    for (const Step& step : steps) present[step.warp] |= step.mask;
    const auto is_present = [&](uint32_t thread) {
      return (present[thread / ir::kWarpSize] >> thread % ir::kWarpSize & 1) != 0;
    };
    const auto owns_here = [&](const auto& entry) {
      return !entry.second.empty() && is_present(entry.first);
    };
    // Among several owners, one may fence for another.
    if (std::ranges::count_if(open_, owns_here) != 1) {
      std::erase_if(open_, [&](const auto& entry) { return is_present(entry.first); });
      return;
    }
    auto& [owner, sections] = *std::ranges::find_if(open_, owns_here);
    has_shared_ = true;
    for (const Step& step : steps) owners_[step.warp] = owner;
    for (GuardedAccess& access : sections[0].accesses)
      access.is_inside |= is_present(access.thread);
  }
  void meet_at_barrier(uint32_t, std::span<const Step> steps) override { meet_in_warp(steps); }

 private:
  struct Claim {
    uint64_t location;
    uint64_t operand;  // what a swap expects, or an exchange writes
  };

  using Open = std::unordered_map<uint32_t, std::vector<Section>>;  // by thread

  // Its own, or else those that it shares.
  Open::iterator sections_of(uint32_t thread) {
    const auto own = open_.find(thread);
    const std::optional<uint32_t> owner = owners_[thread / ir::kWarpSize];
    return own == open_.end() && owner ? open_.find(*owner) : own;
  }

  static void release(Section& section, ir::Scope scope) {
    for (GuardedAccess& access : section.accesses)
      access.released = std::max(access.released, reach_of(scope));
  }

  // True if the access ends a section.
  bool use(Open::value_type& open, const Visit& visit, uint32_t lane, uint64_t location) {
    const uint32_t owner = open.first;
    std::vector<Section>& sections = open.second;
    const bool is_owner = owner == visit.thread(lane);
    for (auto section = sections.begin(); section != sections.end(); ++section) {
      if (section->lock != location) continue;
      if (visit.kind == AccessKind::Read || !visit.site.is_strong) return false;
      if (releases(visit.step.instruction.order)) release(*section, visit.site.scope);
      std::erase_if(section->accesses,
                    [](const GuardedAccess& access) { return !access.is_inside; });
      if (is_owner) judge(*section);
      sections.erase(section);
      if (sections.empty()) open_.erase(owner);
      std::ranges::replace(owners_, std::optional(owner), std::optional<uint32_t>());
      return true;
    }
    // Under several locks, the fences of any may be meant.
    if (visit.is_strong || sections.size() != 1 || (!is_owner && visit.object == nullptr))
      return false;
    std::vector<GuardedAccess>& accesses = sections[0].accesses;
    if (accesses.size() < kMostAccesses &&
        std::cmp_less(std::ranges::count(accesses, visit.site.origin, &GuardedAccess::origin),
                      kMostOfOneLine)) {
      accesses.push_back({location, visit.site.origin, block_.number, visit.thread(lane),
                          visit.kind, sections[0].acquired, 0, is_owner});
    }
    return false;
  }

  void judge(const Section& section) {
    const std::scoped_lock lock(common_.mutex);
    for (const GuardedAccess& access : section.accesses) {
      auto& earlier = common_.earlier[{section.lock, access.location}];
      const bool writes = access.kind != AccessKind::Read;
      if (earlier[1]) compare(*earlier[1], access);
      if (earlier[0] && writes) compare(*earlier[0], access);
    }
    for (const GuardedAccess& access : section.accesses) {
      auto& kept =
          common_.earlier[{section.lock, access.location}][access.kind != AccessKind::Read];
      if (!kept || access.acquired <= kept->acquired) kept = access;
    }
  }

  void compare(const GuardedAccess& first, const GuardedAccess& second) const {
    // Threads that have met may be ordered by that.
    if (first.block == second.block && (first.thread == second.thread || has_shared_)) return;
    const uint32_t size = launch_.cluster_size();
    Reach needed = reach_of(first.block == second.block ? ir::Scope::Block : ir::Scope::Cluster);
    if (first.block / size != second.block / size) needed = reach_of(ir::Scope::Device);
    if (first.acquired < needed) {
      report(first, second, "after it takes the lock");
    } else if (second.released < needed) {
      report(second, first, "before it gives the lock back");
    }
  }

  void report(const GuardedAccess& faulty, const GuardedAccess& other, const char* where) const {
    launch_.note(Kind::Race, faulty.origin, other.origin, [&](Finding& finding) {
      const auto name_of = [&](const GuardedAccess& access) {
        return launch_.thread_name(access.block, access.thread);
      };
      finding.message = fmt::format(
          "{} {} data under a lock, and has no fence {} that reaches {}, which {} it under the "
          "same lock; only their order in this run hid the race",
          name_of(faulty), verb_of(faulty.kind), where, name_of(other), verb_of(other.kind));
      finding.fix =
          "Put __threadfence() after taking the lock and before giving it back, on every path, or "
          "take it with acquire order and give it back with release order.";
      for (const GuardedAccess* side : {&faulty, &other}) {
        finding.places.push_back(block_.facts().place(
            side->origin, fmt::format("{} by {}", noun_of(side->kind), name_of(*side))));
      }
    });
  }

  Common& common_;
  Open open_;
  std::array<std::optional<uint32_t>, ir::kWarpSize> owners_;  // by warp: whose section it shares
  bool has_shared_ = false;
  uint32_t claiming_ = 0;  // the lanes of the current instruction
  std::array<Claim, ir::kWarpSize> claims_{};
};

const Registration<Locks> registration("locks");

}  // namespace
}  // namespace softwarp::check
