// Moves an interpreted launch as the debugger says, forward or back, and answers its questions.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "debug/agent/playback.h"
#include "debug/agent/trap_table.h"
#include "debug/wire/channel.h"

namespace softwarp::debug {

// What a launch has of the agent.
struct Link {
  const Channel& channel;
  std::atomic<bool>& is_interrupted;
  void (*on_stall)();
  std::function<Message(const Question&)> answer;  // those about the kernel's code
};

// To go back to the last hit before now takes two runs from a checkpoint: one to find it, and one
// to get there. If there is none, the stretch before that checkpoint is searched next.
class Controller final : Playback::Listener {
 public:
  Controller(const AgentCode& code, const engine::Launch& launch, Link link);

  // With `patience`, it stops as if interrupted after so many instructions, or at its end.
  std::optional<engine::Fault> run(const Resume& plan, uint64_t patience = 0);
  // Of the checker, about the instruction under way.
  void note_finding(std::string entry);

 private:
  using Position = Playback::Position;
  enum class Mode : uint8_t {
    Forward,
    Seeking,    // `goal_`
    Searching,  // for the last hit before `search_end_`
    Leaving,    // this run, for one from `restart_`
  };
  struct Restart {};
  struct Finding {
    uint64_t time;  // after its instruction
    std::string entry;
  };

  void before(const Position& next) override;
  void access(const Position& last, const engine::Access& access) override;
  void cluster_ended() override;

  void look_back();
  void look_ahead(const Position& next);
  void search(const Position& next);
  void end_search();
  std::vector<std::string> take_findings();
  void stop_at_fault(const engine::Fault& fault);
  // Serves the debugger until it moves the launch.
  void stop(Stop stop, const Position& shown);
  Message answer(const Message& request, const Position& shown);
  void resume(const Resume& plan);
  void seek(Stop goal);
  void restart(size_t checkpoint, Mode mode);
  void require_past() const;

  const AgentCode& code_;
  Link link_;
  Playback playback_;
  TrapTable traps_;
  Resume plan_;
  Mode mode_ = Mode::Forward;
  bool has_thread_ended_ = false;
  uint64_t patience_ = 0;
  bool is_between_instructions_ = false;

  Stop goal_;
  std::optional<Stop> found_;
  uint64_t search_start_ = 0, search_end_ = 0;  // the first is where the search began
  size_t restart_ = 0;
  Mode mode_after_restart_ = Mode::Forward;

  std::vector<Finding> findings_;
  size_t next_finding_ = 0;
};

}  // namespace softwarp::debug
