// What the console says of a stop, a frame and a value.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "debug/commands/console.h"
#include "support/source_names.h"
#include "support/text.h"
#include "support/text_file.h"

namespace softwarp::debug {
namespace {

constexpr size_t kLongestName = 200;

std::string end_text(const host::ProcessEnd& end) {
  if (end.signal != 0)
    return fmt::format("[Program terminated with signal {}, {}]", end.signal,
                       strsignal(end.signal));
  return end.exit_status == 0 ? "[Program exited normally]"
                              : fmt::format("[Program exited with code {}]", end.exit_status);
}

}  // namespace

void Console::print_focus(std::string_view verb) {
  const Launch& launch = session.launch();
  const Thread focus = session.focus();
  last_focus_ =
      fmt::format("CUDA kernel {}, grid {}, {}, warp {}, lane {}", launch.info().grid_id - 1,
                  launch.info().grid_id, launch.describe(focus), focus.warp(), focus.lane());
  print(fmt::format("[{} {}]", verb, last_focus_));
}

std::string Console::frame_text(size_t level) {
  const Launch& launch = session.launch();
  const Frame& frame = session.frames()[level];
  std::string text = shortened_function(launch.code().function_of(frame).name, kLongestName);
  if (level + 1 == session.frames().size())
    text += fmt::format("<<<{},{}>>>", text_of(launch.info().grid), text_of(launch.info().block));
  const Context context = session.context(level);
  std::vector<std::string> arguments;
  for (const auto& [name, value] : context.parameters())
    arguments.push_back(name + "=" + format_or_error(value, context.reader(), {.is_brief = true}));
  text += " (" + join(arguments, ", ") + ")";
  const SourcePlace place = launch.code().place_of(frame);
  return place.line == 0 ? text
                         : fmt::format("{} at {}:{}", text, shown_path(place.file), place.line);
}

void Console::print_line(const SourcePlace& place) {
  if (place.line == 0) return;
  if (place.file == kPtxFile)
    sources.set_text(kPtxFile, session.launch().code().copies()[0].symbols.text);
  const std::vector<std::string>* lines = sources.lines(place.file);
  print(lines != nullptr && place.line <= lines->size()
            ? fmt::format("{}\t{}", place.line, (*lines)[place.line - 1])
            : fmt::format("{}\tin {}", place.line, printable(place.file)));
  listed = place;
  is_list_centred = true;
}

void Console::print_frame(size_t level) {
  print(fmt::format("#{:<3}{}", level, frame_text(level)));
  print_line(session.launch().code().place_of(session.frames()[level]));
}

void Console::print_value(const Value& value, char format, std::string_view lead) {
  const Reader read = session.context().reader();
  Style own = style;
  own.format = format;
  own.names_pointer_type = true;
  const Value frozen = session.history().freeze(value, read);
  const std::string text = format_value(frozen, read, own);
  print(fmt::format("{}${} = {}", lead, session.history().add(frozen), text));
}

// As in gdb, one whose variables are not in scope is left out.
void Console::print_display(const Display& display) {
  const Context context = session.context();
  Value value;
  try {
    value = context.compiler().compile(parse_expression(display.expression));
  } catch (const Error&) {
    return;
  }
  Style own = style;
  own.format = display.format;
  own.names_pointer_type = true;
  print(fmt::format("{}: {}{} = {}", display.id, own.format ? fmt::format("/{} ", own.format) : "",
                    display.expression, format_or_error(value, context.reader(), own)));
}

void Console::print_trigger(const Event::Trigger& trigger, bool went_back) {
  const auto& [breakpoint, hit] = trigger;
  if (!hit.error.empty())
    errors_(fmt::format("Error in testing the condition of {}: {}\n",
                        lower_case(breakpoint.title()), hit.error));
  if (breakpoint.kind == Breakpoint::AtCode) return;
  const auto text = [&](const std::string& bytes) {
    if (bytes.empty()) return std::string("<unreadable>");
    return format_or_error(session.history().keep(breakpoint.value.type, bytes),
                           session.context().reader(), style);
  };
  print(fmt::format("\n{}: {}\n", breakpoint.title(), breakpoint.expression));
  // Going back, gdb calls the value that it leaves the old one.
  if (hit.earlier == hit.later)
    print(fmt::format("Value = {}", text(hit.later)));
  else
    print(fmt::format("Old value = {}\nNew value = {}", text(went_back ? hit.later : hit.earlier),
                      text(went_back ? hit.earlier : hit.later)));
  const int others = std::popcount(hit.lanes) - 1;
  print(fmt::format(
      "{} by {}{}", hit.writes ? "Written" : "Read", session.launch().describe(session.focus()),
      others == 0 ? ""
                  : fmt::format(", and {} more of its warp (mask {:#010x})", others, hit.lanes)));
}

void Console::print_reason(const Event& event) {
  const Stop& stop = event.stop;
  if (stop.has_diverged)
    errors_(
        "warning: the launch does not repeat itself: it reads memory that something else has "
        "changed.\n");
  for (const std::string& entry : stop.findings) write(session.setup().describe_finding(entry));
  if (stop.reason == Stop::Fault) print("\nCUDA Exception: " + printable(stop.message));
  if (stop.reason == Stop::Interrupted) print("\nInterrupted.");
  if (stop.reason == Stop::LaunchEnds)
    print("\nThe launch is at its end: this is its last thread.");
  if (stop.reason == Stop::NoHistory) print("\nNo more reverse-execution history.");
}

void Console::print_place(const Event& event, bool shows_instruction) {
  const KernelCode& code = session.launch().code();
  const size_t level = session.selected();
  const Frame& frame = session.frames()[level];
  const std::pair function{&code.function_of(frame), session.frames().size() - level};
  const auto at_code =
      std::ranges::find(event.triggers, Breakpoint::AtCode,
                        [](const Event::Trigger& one) { return one.breakpoint.kind; });
  const bool is_plain_step =
      event.has_arrived && event.triggers.empty() && event.stop.reason == Stop::Hits;
  if (at_code != event.triggers.end())
    print(fmt::format("\n{}, {}", at_code->breakpoint.title(), frame_text(level)));
  else if (event.stop.reason == Stop::Arrived || level != 0)
    print(fmt::format("#{:<3}{}", level, frame_text(level)));
  else if (!is_plain_step || function != last_function_)
    print(frame_text(level));
  last_function_ = function;
  print_line(code.place_of(frame));
  if (shows_instruction && code.has_lines()) print("=> " + code.ptx_at(frame.copy, frame.position));
}

void Console::report(const Event& event, bool shows_instruction) {
  queued_.clear();
  for (const std::string& note : event.notes)
    print(note.substr(0, note.find_last_not_of('\n') + 1));
  if (event.kind != Event::Stopped) {
    print(event.kind == Event::Exited
              ? end_text(event.end)
              : "\nThe program is in host code, and runs on. `continue` stops in its next kernel.");
    last_focus_.clear();
    last_function_ = {};
    return on_event(event);
  }
  print_reason(event);
  const Launch& launch = session.launch();
  if (event.stop.reason == Stop::Arrived ||
      !contains(last_focus_, fmt::format("grid {}, {},", launch.info().grid_id,
                                         launch.describe(session.focus())))) {
    last_function_ = {};
    print_focus("Switching focus to");
  }
  for (const Event::Trigger& trigger : event.triggers) {
    print_trigger(trigger, event.went_back);
    queued_.insert(queued_.end(), trigger.breakpoint.commands.begin(),
                   trigger.breakpoint.commands.end());
  }
  // A store in atomicAdd, or a fault there, is shown where the user's code calls it.
  const std::span<const Frame> frames = session.frames();
  const auto own = std::ranges::find_if(frames, [&](const Frame& frame) {
    const SourcePlace place = launch.code().place_of(frame);
    return place.line != 0 && !is_system_source(place.file);
  });
  const bool is_asked_for =
      event.has_arrived ||
      (!event.triggers.empty() && event.triggers[0].breakpoint.kind == Breakpoint::AtCode);
  if (!is_asked_for && own != frames.end()) session.select(own - frames.begin());

  const bool is_silent = !queued_.empty() && trimmed(queued_.front()) == "silent";
  if (is_silent) queued_.pop_front();
  if (shows_places && !is_silent) print_place(event, shows_instruction);
  if (event.result) print_value(*event.result, 0, "Value returned is ");
  for (const Display& display : displays) print_display(display);
  on_event(event);
}

}  // namespace softwarp::debug
