// The sites and watches of a Resume, tested against what the launch does.
#pragma once

#include <map>
#include <vector>

#include "debug/agent/playback.h"

namespace softwarp::debug {

class TrapTable {
 public:
  using Position = Playback::Position;

  void set(const Resume& plan, size_t pc_count);
  // Takes the watched values as they are at the instruction from which a plan starts.
  void note_values(const Position& next, uint64_t time);

  bool has_site_at(uint32_t pc) const { return pc < has_site_.size() && has_site_[pc]; }
  // `since` becomes the time after which a watched value has changed, if one has.
  std::vector<Hit> test_sites(const Position& next, uint64_t time, uint64_t& since);

  void test_watches(const Position& last, const engine::Access& access);
  bool has_touches() const { return !touches_.empty(); }
  // Once the instruction has run.
  std::vector<Hit> take_touches(const Position& last);

 private:
  struct Seen {
    uint64_t value, time;
  };

  std::vector<Site> sites_;
  std::vector<Watch> watches_;
  std::vector<bool> has_site_;
  std::multimap<uint32_t, const Site*> by_pc_;
  std::map<uint32_t, Seen> values_;  // by id
  std::vector<std::pair<Watch, Hit>> touches_;
};

}  // namespace softwarp::debug
