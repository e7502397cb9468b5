#include "check/kernel/order/release_graph.h"

#include <algorithm>
#include <iterator>

namespace softwarp::check {
namespace {

constexpr uint64_t kQuickSteps = 12;
// So many releases of a chain are tried without its index.
constexpr uint32_t kNearest = 4;

}  // namespace

uint32_t ReleaseGraph::publish(Publication publication, uint32_t now) {
  const uint32_t block = publication.block;
  publications_.push_back({std::move(publication)});
  const auto count = static_cast<uint32_t>(publications_.size());
  if (block != kNone) blocks_[block].marks.emplace_back(now, count);
  return count - 1;
}

void ReleaseGraph::begin_block(uint32_t block) {
  blocks_[block].marks.emplace_back(0, publications_.size());
}

uint32_t ReleaseGraph::release(uint64_t location, const Release& release) {
  const auto [entry, is_new] = chains_by_location_.try_emplace(location, chains_.size());
  Chain& chain = is_new ? chains_.emplace_back() : chains_[entry->second];
  chain.releases.push_back(release);
  const VectorClock& known = publications_[release.publication].known;
  chain.epoch = std::max(chain.epoch, known.time_of(kEpochAgent));
  return entry->second;
}

uint32_t ReleaseGraph::chain_at(uint64_t location) const {
  const auto found = chains_by_location_.find(location);
  return found != chains_by_location_.end() ? found->second : kNone;
}

uint32_t ReleaseGraph::read(uint32_t chain, uint32_t latest) {
  constexpr int kMostPolled = 4;  // locations in one loop
  const auto length = static_cast<uint32_t>(chains_[chain].releases.size());
  uint32_t note = latest;
  for (int i = 0; i < kMostPolled && note != 0; ++i, note = reads_[note - 1].previous) {
    if (reads_[note - 1].chain == chain && reads_[note - 1].length == length) return 0;
  }
  reads_.push_back({chain, length, latest, static_cast<uint32_t>(publications_.size())});
  return static_cast<uint32_t>(reads_.size());
}

// Its private functions give true when it is over: it has found the event, or has run out of steps.
class ReleaseGraph::Search {
 public:
  Search(ReleaseGraph& graph, const Action& event, Effort effort)
      : graph_(graph), event_(event), effort_(effort), number_(++graph.searches_) {
    const auto& marks = graph.blocks_[event.block].marks;
    const auto next =
        std::ranges::upper_bound(marks, event.time, {}, [](auto mark) { return mark.first; });
    if (next != marks.begin()) first_publication_ = std::prev(next)->second;
  }

  bool run(const Knower& knower) {
    if (add_own(knower.block, knower.thread, knower.notes)) return is_found_;
    auto& hints = graph_.blocks_[knower.block].hints;
    for (const Lead& hint : hints) {
      if (has(knower, hint) && add(hint)) return is_found_;
    }
    const auto add_all = [&](const VectorClock* clock) { return add_from(*clock, knower.block); };
    if (std::ranges::any_of(knower.clocks, add_all) || add_earlier()) {
      if (is_found_ && steps_ > kQuickSteps / 2) hints = {last_, hints[0]};
      return is_found_;
    }
    for (size_t next = 0; next < stretches_.size() && !walk(stretches_[next]);) ++next;
    return is_found_;
  }
  uint64_t steps() const { return steps_; }

 private:
  // The releases of a chain whose own notes are still to be followed.
  struct Stretch {
    uint32_t chain, begin, end;
  };

  static bool has(const Knower& knower, const Lead& lead) {
    const auto is_own = [&](bool is_acquire) {
      return lead.agent == reader_of(knower.block, is_acquire, knower.thread) &&
             knower.notes[is_acquire] >= lead.note;
    };
    return is_own(false) || is_own(true) ||
           std::ranges::any_of(knower.clocks, [&](const VectorClock* clock) {
             return clock->time_of(lead.agent) >= lead.note;
           });
  }

  bool is_spent() { return ++steps_ > kQuickSteps && effort_ == Effort::Quick; }

  bool test(const Release& release) {
    const Publication& from = graph_.publications_[release.publication];
    const bool is_own = from.block == event_.block && event_.actor == Actor::Thread &&
                        release.thread == event_.thread;
    is_found_ = (is_own && event_.time < from.time) || event_.is_in(from.known);
    return is_spent() || is_found_;
  }

  // Tries the first releases after the event, and then those of the event's own block.
  bool look_up(Chain& chain, uint32_t length) {
    const std::vector<Release>& releases = chain.releases;
    const auto is_too_early = [&](const Release& at) {
      return at.publication < first_publication_;
    };
    auto position = static_cast<uint32_t>(std::ranges::partition_point(releases, is_too_early) -
                                          releases.begin());
    for (const uint32_t end = std::min(position + kNearest, length); position < end; ++position) {
      if (test(releases[position])) return true;
    }
    if (position >= length || effort_ == Effort::Quick) return false;
    for (auto next = static_cast<uint32_t>(chain.by_block.size()); next < length; ++next)
      chain.by_block.emplace(graph_.publications_[releases[next].publication].block, next);
    for (auto entry = chain.by_block.lower_bound({event_.block, position});
         entry != chain.by_block.end() && *entry < std::pair(event_.block, length); ++entry) {
      if (test(releases[entry->second])) return true;
    }
    return false;
  }

  bool add(const Lead& lead) {
    if (lead.note == 0) return false;
    Read& read = graph_.reads_[lead.note - 1];
    if (std::exchange(read.search, number_) == number_ || read.publications <= first_publication_)
      return is_spent();
    leads_.push_back(last_ = lead);
    Chain& chain = graph_.chains_[read.chain];
    if (std::exchange(chain.search, number_) != number_) chain.reached = 0;
    if (read.length <= chain.reached) return is_spent();
    stretches_.push_back({read.chain, std::exchange(chain.reached, read.length), read.length});
    return look_up(chain, read.length) || is_spent();
  }

  bool add_own(uint32_t block, uint32_t thread, const Notes& notes) {
    return add({reader_of(block, true, thread), notes[1]}) ||
           add({reader_of(block, false, thread), notes[0]});
  }

  // A note reaches only the clocks of its own cluster.
  bool add_from(const VectorClock& clock, uint32_t block) {
    const auto add_one = [this](uint64_t agent, uint32_t note) { return add({agent, note}); };
    const uint32_t first = block - block % graph_.cluster_size_;
    for (uint32_t owner = first; owner < first + graph_.cluster_size_; ++owner) {
      for (const bool is_acquire : {true, false}) {
        if (clock.any_in(reader_of(owner, is_acquire, 0), kBlockLevel, add_one)) return true;
      }
    }
    return false;
  }

  // Who has an agent's note has its earlier ones too.
  bool add_earlier() {
    for (size_t next = 0; next < leads_.size();) {
      const Lead lead = leads_[next++];
      if (add({lead.agent, graph_.reads_[lead.note - 1].previous})) return true;
    }
    leads_.clear();
    return false;
  }

  bool walk(Stretch stretch) {
    for (uint32_t position = stretch.end; position-- > stretch.begin;) {
      const Release& release = graph_.chains_[stretch.chain].releases[position];
      if (release.publication < first_publication_) break;
      if (test(release)) return true;
      Published& from = graph_.publications_[release.publication];
      if (from.block == kNone) continue;
      const bool is_new = std::exchange(from.search, number_) != number_;
      if (add_own(from.block, release.thread, release.notes) ||
          (is_new && add_from(from.known, from.block)) || add_earlier()) {
        return true;
      }
    }
    return false;
  }

  ReleaseGraph& graph_;
  const Action& event_;
  const Effort effort_;
  const uint64_t number_;
  uint32_t first_publication_ = 0;  // that may hold the event
  uint64_t steps_ = 0;
  bool is_found_ = false;
  Lead last_;
  std::vector<Lead> leads_;  // whose earlier notes are still to be added
  std::vector<Stretch> stretches_;
};

bool ReleaseGraph::leads_to(const Action& event, const Knower& knower, Effort effort) {
  Search search(*this, event, effort);
  const bool is_found = search.run(knower);
  steps_ += search.steps();
  return is_found;
}

}  // namespace softwarp::check
