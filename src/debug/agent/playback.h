// Runs a launch in the interpreter, on one thread, in a way that can be repeated.
//
// Time counts the instructions of all warps. Whenever no block is alive, global memory is all the
// state that there is, so now and then that moment becomes a checkpoint: a mark in the undo log.
// To go back is to undo the log and run on from a checkpoint. What would come out differently the
// second time (clocks, malloc, the user's assignments) is recorded, and what is printed is not
// printed again.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "debug/agent/live_block.h"
#include "debug/agent/relay.h"
#include "engine/schedule/cluster.h"
#include "engine/schedule/grid.h"
#include "engine/schedule/tracer.h"

namespace softwarp::debug {

class Playback final : engine::Tracer, Relay {
 public:
  // Lanes at an instruction.
  struct Position {
    LiveBlock* block = nullptr;
    uint32_t warp = 0, lanes = 0, pc = 0;
  };

  // Whatever these throw ends the run.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void before(const Position& next) = 0;
    virtual void access(const Position& last, const engine::Access& access) = 0;
    // Its blocks can still be looked at.
    virtual void cluster_ended() = 0;
  };

  Playback(const AgentCode& code, const engine::Launch& launch, Listener& listener,
           void (*on_stall)());
  ~Playback() override;

  // From a checkpoint to the end or the fault; the blocks then stay as they are. The launch's
  // observer sees the first run only, which must not be ended by the listener.
  std::optional<engine::Fault> run_from(size_t checkpoint);

  uint64_t time() const { return time_; }
  // The latest checkpoint that is not after `time`.
  size_t checkpoint_at(uint64_t time) const;
  uint64_t time_of(size_t checkpoint) const { return checkpoints_[checkpoint].time; }
  bool has_started_at(size_t checkpoint, uint64_t block) const;
  bool is_observed() const { return launch_.observer != nullptr; }
  bool has_diverged() const { return has_diverged_; }

  // Of the instruction that began last. After a fault that names a thread, that lane is given.
  const Position& last() const { return last_; }
  std::optional<uint32_t> faulting_lane() const { return faulting_lane_; }
  // Whether all other threads of the launch have ended.
  bool is_alone(const Position& position) const;
  LiveBlock* find_block(uint64_t number);
  // With these lanes at their instruction, wherever the scheduler has them.
  Groups groups(const Position& shown) const;
  // The future is forgotten. Throws Error.
  void assign(const Write& write);

 private:
  struct Checkpoint {
    uint64_t time = 0, cluster = 0, trail = 0;
    size_t undo_mark = 0;
    std::vector<std::string> shared;  // what the last cluster left for the next, by rank
  };

  void before(engine::Block& block, const engine::Step& step) override;
  void access(engine::Block& block, const engine::Step& step,
              const engine::Access& access) override;
  void faulting(uint32_t /*warp*/, uint32_t lane) override { faulting_lane_ = lane; }

  void print(std::string_view text) override;
  void print_assertion(std::string_view text) override;
  uint64_t allocate(uint64_t size, uint64_t alignment) override;
  bool release(uint64_t address) override;
  template <class Source>
  uint64_t recorded(Source source);
  void settle_clock();

  void run_in_order(const Checkpoint& from);
  void run_as_residents();
  void add_checkpoint(engine::Cluster& last);
  void start(engine::Cluster& cluster, uint64_t number);
  bool take_turn(engine::Cluster& cluster);
  void forget_ended();

  const AgentCode& code_;
  engine::Launch launch_;
  Listener& listener_;

  // What lasts from one run to the next
  std::vector<Checkpoint> checkpoints_{1};
  UndoLog undo_;
  std::vector<std::pair<uint64_t, uint64_t>> inputs_;  // by time
  std::multimap<uint64_t, Write> assignments_;
  uint64_t frontier_ = 0, frontier_trail_ = 0;  // how far any run has come
  uint64_t last_heap_call_ = 0;
  bool has_diverged_ = false;

  // The run under way
  std::atomic<bool> is_brief_ = false;
  std::unique_ptr<engine::Engine> engine_;
  std::unique_ptr<engine::Grid> grid_;
  std::vector<std::unique_ptr<engine::Cluster>> living_, spare_;
  std::map<const engine::Block*, LiveBlock> blocks_;
  std::vector<const engine::Block*> ended_;
  uint64_t time_ = 0, started_ = 0;
  uint64_t trail_ = 0;  // a hash of who has run what
  size_t next_input_ = 0;
  bool is_replay_ = false;  // the instruction under way has run before
  bool reads_clock_ = false;
  Position last_;
  std::optional<uint32_t> faulting_lane_;
};

}  // namespace softwarp::debug
