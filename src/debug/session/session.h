// A debugging session, which the terminal and the Debug Adapter Protocol both drive.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "debug/session/breakpoints.h"
#include "debug/session/inferior.h"
#include "debug/symbols/survey.h"

namespace softwarp::debug {

// What the command line knows about starting the program.
struct Setup {
  struct Program {
    std::string path;
    // In the child. Returns only if it fails.
    std::function<int(const std::string& folder)> execute;
  };

  std::vector<std::string> arguments;
  std::string source;  // if the program is FILE.cu
  // Compiles it, if it has changed.
  std::function<Program(const std::vector<std::string>& arguments)> prepare;
  // For --check: a line of the journal, and the whole report at the end, as text.
  std::function<std::string(const std::string& entry)> describe_finding;
  std::function<std::string(const std::string& folder, int exit_status)> report;
};

// Why control has come back to the user.
struct Event {
  enum Kind : uint8_t { Stopped, InHostCode, Exited };
  struct Trigger {
    Breakpoint breakpoint;
    Hit hit;
  };

  Kind kind = Stopped;
  Stop stop;
  std::vector<Trigger> triggers;
  bool has_arrived = false;  // where the command was to go
  bool went_back = false;
  std::vector<std::string> notes;
  std::optional<Value> result;  // of a function that has finished
  host::ProcessEnd end;
};

enum class Motion : uint8_t { Continue, Step, Next, Until, Finish, Instruction };

// Methods throw Error, and then the program is where it was.
class Session {
 public:
  explicit Session(Setup setup);

  Setup& setup() { return setup_; }
  Types& types() { return types_; }
  History& history() { return history_; }
  Breakpoints& breakpoints() { return breakpoints_; }
  const Survey& survey();

  bool is_running() const { return inferior_ != nullptr; }
  bool is_stopped() const { return current_ != nullptr; }
  // Starts the program anew.
  Event run(bool stops_at_entry);
  void kill();
  Event move(Motion motion, bool goes_back);
  // To that spot, or out of the function.
  Event advance(const Spot& spot);
  // May move in time, to when that thread is where the last one stopped.
  Event set_focus(Thread thread);

  // These need a stop in a kernel.
  const Launch& launch() const;
  Thread focus() const { return focus_; }
  uint32_t pc() const { return pc_; }
  // Innermost first.
  std::span<const Frame> frames() const { return std::span(frames_).subspan(hidden_); }
  size_t selected() const { return selected_; }
  void select(size_t level);
  Context context(size_t level);
  // Of the selected frame, or of none if the program is not stopped.
  Context context();
  // The user has changed something, so there is no going on from another moment.
  void note_assignment() { home_.reset(); }

  Attention attention;
  bool stops_at_launches = false;
  std::string input, output;  // files for the program
  // For a breakpoint that only runs commands.
  std::function<void(const Breakpoint&)> on_silent_hit;

 private:
  // Where the last stop was, for other threads to be shown at.
  struct Anchor {
    uint32_t pc = 0;
    std::optional<uint64_t> visits;  // of a breakpoint or step
    size_t hidden = 0;
  };

  // In session.cpp
  void prepare();
  Event drive(Resume motion, bool heeds_breakpoints = true);
  Event seek(uint64_t time);
  void resume(Launch& launch);
  Event await();
  void begin_launch(Inferior::Peer& peer, Launching info);
  void end_launch(const Inferior::Peer& peer, Event& event);
  void end_program(host::ProcessEnd end, Event& event);
  bool take_stop(Launch& launch, Event& event);
  bool is_wanted(Breakpoint& breakpoint, Hit& hit, const Event& event);
  void look_at(Thread thread);
  Event settled(Event event);

  // In stepping.cpp
  Resume following() const;
  Resume step_plan(Motion motion, std::span<const Frame> from, bool wants_new_line) const;
  void hide_entered(std::span<const Frame> from);
  Event go_on(bool goes_back);
  Event step(Motion motion);
  Event step_back(Motion motion);
  Event finish(bool goes_back);
  Event reach_line(Event event);
  std::optional<Event> travel(Thread thread, bool is_alive, bool has_started);

  Setup setup_;
  Setup::Program program_;
  Types types_;
  History history_;
  Breakpoints breakpoints_{types_, history_};
  std::optional<Survey> survey_;

  std::unique_ptr<Inferior> inferior_;
  CodeCache code_{types_};
  std::map<const Inferior::Peer*, Launch> launches_;
  bool stops_at_entry_ = false, is_interrupting_ = false;

  Launch* current_ = nullptr;
  Stop stop_;
  Thread focus_;
  uint32_t pc_ = 0;
  std::vector<Frame> frames_;
  // At the start of an inlined function, a thread is first shown at the call.
  size_t hidden_ = 0, selected_ = 0;
  Anchor anchor_;
  std::optional<uint64_t> home_;  // the time from which a change of focus has led away
};

}  // namespace softwarp::debug
