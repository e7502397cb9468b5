#include "libraries/nccl/stalls.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace softwarp::libraries::nccl {
namespace {

struct Stalled {
  const Seat& seat() const { return clique->seat(rank); }

  const Clique* clique;
  int rank;
  uint64_t epoch;
};

// All whom a rank waits for, from itself on. Empty if one of them may yet move.
class Deadlock {
 public:
  Deadlock(const Clique& clique, int rank) {
    bool is_certain = add(&clique, rank);
    for (size_t i = 0; is_certain && i < members.size(); ++i) {
      const Stalled member = members[i];
      for (int other = 0; is_certain && other < member.clique->size(); ++other)
        if (member.seat().awaits[other]) is_certain = add(member.clique, other);
    }
    // What was read belongs together only if nothing has happened since.
    for (const Stalled& member : members)
      is_certain &=
          member.seat().stalled_at == member.epoch && member.clique->epoch() == member.epoch;
    if (!is_certain) members.clear();
  }

  std::vector<Stalled> members;

 private:
  bool add(const Clique* clique, int rank) {
    if (const uint64_t token = clique->seat(rank).behind_clique; token != 0) {
      rank = clique->seat(rank).behind_rank;
      clique = others_.emplace_back(Clique::find(token)).get();
      if (clique == nullptr || rank >= clique->size()) return false;
    }
    for (const Stalled& member : members)
      if (member.clique == clique && member.rank == rank) return true;
    members.push_back({clique, rank, clique->seat(rank).stalled_at});
    return members.back().epoch != 0 && members.back().epoch == clique->epoch();
  }

  std::vector<std::shared_ptr<Clique>> others_;
};

std::string describe(const Deadlock& deadlock) {
  constexpr size_t kMostShown = 4;
  std::vector<Stalled> members = deadlock.members;
  const Clique* const own = members[0].clique;
  members.resize(std::min(members.size(), kMostShown));
  std::sort(members.begin(), members.end(),
            [](const Stalled& a, const Stalled& b) { return a.rank < b.rank; });
  std::string text = "deadlock";
  for (const Stalled& member : members) {
    const Seat& seat = member.seat();
    text +=
        fmt::format("{} rank {}{} waits in {}", &member == &members[0] ? ":" : ";", member.rank,
                    member.clique == own ? "" : " of another communicator",
                    std::string_view(seat.activity, strnlen(seat.activity, sizeof seat.activity)));
  }
  return text +
         ". On GPUs this hangs. Make the ranks call in the same order, and put sends and receives "
         "that need each other between ncclGroupStart and ncclGroupEnd.";
}

}  // namespace

void post_stall(const Clique& clique, int rank, uint64_t epoch, const Exchange& exchange) {
  if (exchange.waits().empty()) return;
  Seat& own = clique.seat(rank);
  if (own.stalled_at != epoch) {
    own.stalled_at = 0;
    for (int other = 0; other < clique.size(); ++other) own.awaits[other] = false;
    for (const Exchange::Wait& wait : exchange.waits()) own.awaits[wait.rank] = true;
    const Exchange::Wait& first = exchange.waits()[0];
    const std::string activity = fmt::format("{} for rank {}", first.call->describe(), first.rank);
    own.activity[activity.copy(own.activity, sizeof own.activity - 1)] = '\0';
    own.stalled_at = epoch;
  }
  const Deadlock deadlock(clique, rank);
  if (deadlock.members.empty()) return;
  const Failure failure{kInvalidUsage, describe(deadlock)};
  for (const Stalled& member : deadlock.members) member.clique->set_failure(failure);
}

void end_stall(const Clique& clique, int rank) { clique.seat(rank).stalled_at = 0; }

void look_for_absence(const Clique& clique, int rank, Exchange& exchange) {
  for (const Exchange::Wait wait : exchange.waits()) {
    if (!clique.is_gone(wait.rank)) continue;
    // It may have done its part just before it went.
    if (exchange.advance()) return;
    clique.set_failure(
        {kRemoteError, fmt::format("rank {} waits in {} for rank {}, {}. On GPUs this hangs.", rank,
                                   wait.call->describe(), wait.rank,
                                   clique.has_died(wait.rank)
                                       ? "whose process has ended"
                                       : "which has destroyed or aborted its communicator")});
    return;
  }
}

}  // namespace softwarp::libraries::nccl
