// Commands that start and move the program.
#include <fmt/core.h>
#include <wordexp.h>

#include "debug/commands/console.h"
#include "support/process.h"
#include "support/text.h"

namespace softwarp::debug {
namespace {

// As a shell splits them, with "< FILE" and "> FILE". No command is run.
void set_arguments(Console& console, const std::string& text) {
  std::string marked;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const bool is_escaped = at > 0 && text[at - 1] == '\\';
    if (!is_escaped && (quote != 0 ? letter == quote : letter == '"' || letter == '\''))
      quote = quote != 0 ? '\0' : letter;
    const bool redirects = !is_escaped && quote == 0 && (letter == '<' || letter == '>');
    marked += redirects ? fmt::format(" '\x02{}' ", letter) : std::string(1, letter);
  }
  wordexp_t expanded;
  if (wordexp(marked.c_str(), &expanded, WRDE_NOCMD) != 0)
    throw Error(
        fmt::format("Cannot split '{}' into arguments: quote its special characters.", text));
  const std::vector<std::string> words(expanded.we_wordv, expanded.we_wordv + expanded.we_wordc);
  wordfree(&expanded);
  std::vector<std::string> arguments;
  std::string input, output;
  for (size_t at = 0; at < words.size(); ++at) {
    if (!words[at].starts_with('\x02')) {
      arguments.push_back(words[at]);
    } else if (at + 1 == words.size() || words[at + 1].starts_with('\x02')) {
      throw Error("Only < FILE and > FILE can follow the program's arguments.");
    } else {
      std::string& file = words[at].ends_with('<') ? input : output;
      file = words[++at];
    }
  }
  console.session.setup().arguments = std::move(arguments);
  console.session.input = input;
  console.session.output = output;
}

template <bool kStopsAtEntry>
void run(Console& console, const std::string& arguments) {
  if (!arguments.empty()) set_arguments(console, arguments);
  console.sources.forget();
  console.report(console.session.run(kStopsAtEntry));
}

template <Motion kMotion, bool kGoesBack>
void move(Console& console, const std::string& arguments) {
  Session& session = console.session;
  const bool goes_back = kGoesBack != console.runs_in_reverse;
  if (!session.is_running()) throw Error("The program is not being run.");
  int64_t count = arguments.empty() ? 1 : session.context().integer(arguments);
  if (count < 1) throw Error("The count must be at least 1.");
  if (kMotion == Motion::Finish && session.is_stopped() && console.shows_places)
    console.print(fmt::format("Run {} #{:<3}{}", goes_back ? "back to call of" : "till exit from",
                              session.selected(), console.frame_text(session.selected())));
  for (bool goes_on = true; goes_on;) {
    const Event event = session.move(kMotion, goes_back);
    const bool is_as_expected = kMotion == Motion::Continue
                                    ? !event.triggers.empty()
                                    : event.has_arrived && event.triggers.empty();
    goes_on = --count > 0 && is_as_expected && event.stop.reason == Stop::Hits;
    if (!goes_on || kMotion != Motion::Continue)
      console.report(event, kMotion == Motion::Instruction);
  }
}

void advance(Console& console, const std::string& arguments) {
  if (arguments.empty()) throw Error("Argument required (a location).");
  console.report(console.session.advance(console.parse_spot(arguments)));
}

void until(Console& console, const std::string& arguments) {
  arguments.empty() ? move<Motion::Until, false>(console, {}) : advance(console, arguments);
}

void kill(Console& console, const std::string& /*arguments*/) {
  if (!console.session.is_running()) throw Error("The program is not being run.");
  console.session.kill();
  console.report({.kind = Event::Exited, .end = {128 + SIGKILL, SIGKILL}});
}

void set_direction(Console& console, const std::string& direction) {
  if (direction != "forward" && direction != "reverse") throw Error("Choose forward or reverse.");
  console.runs_in_reverse = direction == "reverse";
}

void set_break_on_launch(Console& console, const std::string& which) {
  if (which != "application" && which != "all" && which != "none")
    throw Error("Choose application or none.");
  console.session.stops_at_launches = which != "none";
}

void set_environment(Console& /*console*/, const std::string& arguments) {
  std::string value = arguments;
  const std::string name = take_word(value);
  if (name.empty()) throw Error("Argument required (NAME=VALUE).");
  setenv(name.c_str(), std::string(trimmed(value.substr(value.starts_with('=') ? 1 : 0))).c_str(),
         1);
}

void do_nothing(Console& /*console*/, const std::string& /*arguments*/) {}

using enum Motion;

constexpr Command kCommands[] = {
    {"run", "r", "[ARGUMENTS]", "Start the program anew", run<false>},
    {"start", "", "[ARGUMENTS]", "The same, and stop in the first kernel", run<true>},
    {"continue", "c,cont,fg", "[N]", "Go on to the next stop", move<Continue, false>, true},
    {"next", "n", "[N]", "Go to the thread's next line, over calls", move<Next, false>, true},
    {"step", "s", "[N]", "The same, but into calls", move<Step, false>, true},
    {"stepi", "si,nexti,ni", "[N]", "Run one instruction of PTX", move<Instruction, false>, true},
    {"finish", "fin", "", "Leave the function; in a kernel, go to the launch's end",
     move<Finish, false>, true},
    {"until", "u", "[LOCATION]", "Go to a later line, out of a loop", until, true},
    {"advance", "", "LOCATION", "Run the thread to that place", advance},
    {"reverse-continue", "rc", "[N]", "Go back to the last breakpoint or watched access",
     move<Continue, true>, true},
    {"reverse-next", "rn", "[N]", "Go back a line, over calls", move<Next, true>, true},
    {"reverse-step", "rs", "[N]", "The same, but into calls", move<Step, true>, true},
    {"reverse-stepi", "rsi,reverse-nexti,rni", "[N]", "Go back one instruction",
     move<Instruction, true>, true},
    {"reverse-finish", "", "", "Go back to the call of this function", move<Finish, true>, true},
    {"kill", "k", "", "End the program", kill},
    {"set args", "", "ARGUMENTS", "Set the program's arguments", set_arguments},
    {"show args", "", "", "Show them",
     [](Console& console, const std::string&) {
       console.print(quote_command(console.session.setup().arguments));
     }},
    {"set environment", "set env", "NAME=VALUE", "Set a variable for the next run",
     set_environment},
    {"set exec-direction", "", "forward|reverse", "Turn all motions round", set_direction},
    {"set cuda break_on_launch", "", "application|none", "Stop at the start of every kernel",
     set_break_on_launch},
    // What scripts for gdb ask for here is always so.
    {"record", "target record,target record-full", "", "", do_nothing},
    {"set pagination", "set confirm,set width,set height,set breakpoint pending,set verbose", "",
     "", do_nothing},
};

}  // namespace

std::span<const Command> running_commands() { return kCommands; }

}  // namespace softwarp::debug
