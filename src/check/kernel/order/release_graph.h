// Happens-before across blocks, for launches in which joining clocks costs too much.
//
// With many locks, each thread comes to know a different part of all the others, and a join takes
// time in step with the launch. So here nothing is joined. The releases at one location form a
// chain, and a read only makes a note of how long its chain was. The note's number is the reader's
// time for an agent of its own (reader_of), so barriers and later releases pass it on.
//
// To tell whether a thread knows of an event, a search goes backwards from its notes, the fewest
// hops first, and no further back than the event. Data under a lock is one hop away, and an index
// finds the release at once. Only a negative answer needs the whole search.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "check/kernel/order/agents.h"

namespace softwarp::check {

// With less than an Exact search, what is true may be denied.
enum class Effort : uint8_t { None, Quick, Exact };

// One thread's latest of its relaxed reads, and of its acquires, or 0.
using Notes = std::array<uint32_t, 2>;

class ReleaseGraph {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  explicit ReleaseGraph(uint32_t cluster_size) : cluster_size_(cluster_size) {}

  // What some lanes of one warp release: `known`, and each its own accesses before `time`.
  struct Publication {
    VectorClock known;
    uint32_t block = kNone;  // none for what was released before the graph began
    uint32_t time = 0;
  };
  // Gives its number. `now` is its block's time.
  uint32_t publish(Publication publication, uint32_t now);
  void begin_block(uint32_t block);

  // One thread's part of a publication.
  struct Release {
    uint32_t publication = 0, thread = 0;
    Notes notes{};  // which `known` lacks
  };
  // Gives the chain.
  uint32_t release(uint64_t location, const Release& release);
  // Of the releases that a read of the location would follow, or kNone.
  uint32_t chain_at(uint64_t location) const;
  void end_chain(uint64_t location) { chains_by_location_.erase(location); }
  uint32_t epoch_of(uint32_t chain) const { return chains_[chain].epoch; }

  // Gives the note of a read that follows the note `latest`, or 0 if it tells nothing new.
  uint32_t read(uint32_t chain, uint32_t latest);

  struct Knower {
    uint32_t block, thread;
    Notes notes;
    std::span<const VectorClock* const> clocks;
  };
  // Whether its notes, or those in its clocks, lead to the event.
  bool leads_to(const Action& event, const Knower& knower, Effort effort);
  // Of all searches.
  uint64_t steps() const { return steps_; }

 private:
  struct Chain {
    std::vector<Release> releases;
    std::set<std::pair<uint32_t, uint32_t>> by_block;  // with positions; made when it is searched
    uint32_t epoch = 0;
    uint32_t reached = 0;  // the length that `search` has come to know
    uint64_t search = 0;
  };
  struct Read {
    uint32_t chain, length;
    uint32_t previous;      // the note before it
    uint32_t publications;  // that there were
    uint64_t search = 0;
  };
  struct Published : Publication {
    uint64_t search = 0;
  };
  struct Lead {
    uint64_t agent = 0;
    uint32_t note = 0;
  };
  struct Block {
    // Accesses from this time on are in no publication before this one.
    std::vector<std::pair<uint32_t, uint32_t>> marks;
    std::array<Lead, 2> hints;  // have lately ended its long searches
  };
  class Search;

  const uint32_t cluster_size_;
  std::deque<Published> publications_;
  std::deque<Chain> chains_;
  std::deque<Read> reads_;  // by note, less 1
  std::unordered_map<uint64_t, uint32_t> chains_by_location_;
  std::unordered_map<uint32_t, Block> blocks_;
  uint64_t searches_ = 0, steps_ = 0;
};

}  // namespace softwarp::check
