// The commands of gdb and cuda-gdb, on a session. Each is a row in the table of its topic's file.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "debug/commands/sources.h"
#include "debug/session/session.h"

namespace softwarp::debug {

class Console;

struct Command {
  std::string_view name;     // may be several words: "info locals"
  std::string_view aliases;  // parted by commas
  std::string_view usage;
  std::string_view help;
  void (*run)(Console& console, const std::string& arguments);
  bool repeats = false;  // on an empty line
};

std::span<const Command> running_commands();
std::span<const Command> breakpoint_commands();
std::span<const Command> data_commands();
std::span<const Command> stack_commands();
std::span<const Command> cuda_commands();

class Console {
 public:
  using Output = std::function<void(std::string_view)>;
  struct Display {
    uint32_t id;
    std::string expression;
    char format;
  };

  Console(Session& session, Output out, Output errors);

  // Throws Error.
  void execute(std::string_view line);
  // Prints the error instead, and says whether all went well.
  bool attempt(std::string_view line);
  // Whether the line starts with a command's whole name or alias.
  static bool is_command(std::string_view line);
  // The words that may end this line, from `start` on.
  std::vector<std::string> completions(std::string_view line, size_t& start);
  // What an empty line stands for now.
  const std::string& repetition() const { return repetition_; }

  // For the commands
  void print(std::string_view line) const { out_(std::string(line) + "\n"); }
  void write(std::string_view text) const { out_(text); }
  // Tells why the program has stopped, and where. Runs the commands of its breakpoints.
  void report(const Event& event, bool shows_instruction = false);
  void print_focus(std::string_view verb);
  // "name (a=1) at file:line"
  std::string frame_text(size_t level);
  void print_frame(size_t level);
  void print_line(const SourcePlace& place);
  void print_value(const Value& value, char format, std::string_view lead = {});
  void print_display(const Display& display);
  // FILE:LINE, LINE, +OFFSET, FUNCTION, or nothing for here.
  Spot parse_spot(std::string_view text);
  // The next line of whatever is being read, for commands of several lines.
  std::optional<std::string> next_line();
  void run_file(const std::string& path);

  Session& session;
  SourceFiles sources;
  Style style;
  std::vector<Display> displays;
  uint32_t last_display = 0;
  SourcePlace listed;  // the line at which `list` goes on
  bool is_list_centred = true;
  bool runs_in_reverse = false;
  std::string next_examination;    // what `x` does without an address
  std::optional<int> exit_status;  // once the user has quit

  std::function<std::optional<std::string>()> read_more = [] { return std::nullopt; };
  // An editor shows the place itself.
  bool shows_places = true;
  std::function<void(const Event&)> on_event = [](const Event&) {};

 private:
  void print_trigger(const Event::Trigger& trigger, bool went_back);
  void print_reason(const Event& event);
  void print_place(const Event& event, bool shows_instruction);
  void run_queued();

  Output out_, errors_;
  std::string repetition_;
  std::deque<std::string> queued_;  // of the breakpoint that has been hit
  std::vector<std::deque<std::string>> files_;
  bool is_running_queue_ = false;
  std::string last_focus_;
  std::pair<const Scope*, size_t> last_function_;  // and the depth of the stack
};

// Takes the first word off, or gives nothing.
std::string take_word(std::string& text);
// Takes "/x" off, and gives what follows the slash.
std::string take_format(std::string& text);
// In columns, with a first row of headings.
void print_table(const Console& console, const std::vector<std::vector<std::string>>& rows);

}  // namespace softwarp::debug
