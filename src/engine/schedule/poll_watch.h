// Tells a cluster that only waits from one that works.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "engine/schedule/alarm.h"
#include "engine/schedule/tracer.h"

namespace softwarp::engine {

class Cluster;

// Now and then one of the cluster's turns is a *probe*: it is interpreted, and reported here. A
// probe is idle if its loops are short, compute with no float, and find in memory only what earlier
// probes found there. Registers do not count, since a wait may count its rounds or back off.
class PollWatch final : public Tracer {
 public:
  // Cluster::take_turn, as a probe if the last one was `interval` ago.
  bool take_turn(Cluster& cluster, Clock::duration interval);

  // Whether all of several recent probes were idle.
  bool is_idle() const;
  // Who waits for what.
  const std::string& description() const { return description_; }

  // What the interpreter reports of a probe.
  void before(Block& block, const Step& step) override;
  void access(Block& block, const Step& step, const Access& access) override;

 private:
  // What a thread is seen to do. The later ones say more about what the cluster waits for.
  enum class Clue : uint8_t {
    None,
    EmptyLoop,
    ClusterBarrier,
    Read,
    SharedPoll,
    GlobalPoll,
    TensorMemory
  };

  void see_work();

  Cluster* cluster_ = nullptr;
  Clock::time_point next_probe_;
  bool was_brief_ = false;  // the turn before a probe must be, as the interpreter is slow
  uint32_t idle_probes_ = 0;
  uint32_t busy_probes_ = 0;
  bool is_in_doubt_ = false;                             // since the last probe
  std::unordered_map<const std::byte*, uint32_t> seen_;  // the word at each address

  // Of the probe under way
  bool has_worked_ = false;
  bool has_found_more_ = false;
  bool has_branched_ = false;
  uint32_t instructions_ = 0;  // since the last Yield or barrier
  Clue best_clue_ = Clue::None;
  std::string description_;
};

}  // namespace softwarp::engine
