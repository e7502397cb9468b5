// Commands for frames and for the source.
#include <fmt/core.h>

#include <algorithm>

#include "debug/commands/console.h"
#include "support/text.h"

namespace softwarp::debug {
namespace {

constexpr int64_t kListSize = 10;

void require_stack(const Session& session) {
  if (!session.is_stopped()) throw Error("No stack.");
}

void backtrace(Console& console, const std::string& arguments) {
  Session& session = console.session;
  require_stack(session);
  std::string text = arguments;
  const bool is_full = text.starts_with("full") || text.starts_with("-full");
  if (is_full) take_word(text);
  const auto size = static_cast<int64_t>(session.frames().size());
  const int64_t count =
      text.empty() ? size : std::clamp(session.context().integer(text), -size, size);
  for (int64_t level = count < 0 ? size + count : 0; level < (count < 0 ? size : count); ++level) {
    console.print(fmt::format("#{:<3}{}", level, console.frame_text(level)));
    const Context context = session.context(level);
    if (!is_full) continue;
    for (const auto& [name, value] : context.locals())
      console.print(fmt::format("        {} = {}", name,
                                format_or_error(value, context.reader(), console.style)));
  }
  if (count >= 0 && count < size) console.print("(More stack frames follow...)");
}

void frame(Console& console, const std::string& arguments) {
  require_stack(console.session);
  if (!arguments.empty()) console.session.select(console.session.context().integer(arguments));
  console.print_frame(console.session.selected());
}

template <int kDirection>
void climb(Console& console, const std::string& arguments) {
  Session& session = console.session;
  require_stack(session);
  const auto from = static_cast<int64_t>(session.selected()),
             size = static_cast<int64_t>(session.frames().size());
  const int64_t count =
      arguments.empty() ? 1 : std::clamp(session.context().integer(arguments), -size, size);
  const int64_t level = std::clamp<int64_t>(from + kDirection * count, 0, size - 1);
  if (level == from && count != 0)
    throw Error(kDirection > 0 ? "Initial frame selected; you can't go up."
                               : "Bottom (innermost) frame selected; you can't go down.");
  session.select(level);
  console.print_frame(level);
}

SourcePlace place_named(Console& console, const std::string& text) {
  Session& session = console.session;
  const Spot spot = console.parse_spot(text);
  const KernelCode* code = session.is_stopped() ? &session.launch().code() : nullptr;
  if (spot.line != 0) {
    if (code != nullptr)
      for (const auto& [number, path] : code->copies()[0].symbols.paths)
        if (names_file(spot.file, path)) return {path, spot.line};
    const std::string path = session.survey().find_file(spot.file);
    return {path.empty() ? spot.file : path, spot.line};
  }
  if (const auto pcs = code != nullptr ? code->pcs_of(spot) : std::vector<uint32_t>(); !pcs.empty())
    return code->place_of(code->frames_at(pcs[0])[0]);
  for (const Survey::Match& match : session.survey().find(spot))
    if (match.place().line != 0) return match.place();
  throw Error(fmt::format("No device function \"{}\" with lines is known.", spot.function));
}

void list(Console& console, const std::string& arguments) {
  const size_t comma = contains(arguments, ">") || contains(arguments, ")") ? std::string::npos
                                                                            : arguments.find(',');
  const std::string from(trimmed(arguments.substr(0, comma)));
  const std::string to(comma == std::string::npos ? "" : trimmed(arguments.substr(comma + 1)));
  SourcePlace place = console.listed;
  if (!from.empty() && from != "-" && from != "+") {
    place = place_named(console, from == "." ? "" : from);
    console.is_list_centred = comma == std::string::npos;
  } else if (place.file.empty()) {
    place = console.session.survey().first_kernel();
    if (place.file.empty()) place = place_named(console, "1");
  }
  console.listed = place;
  int64_t first = console.is_list_centred ? int64_t{place.line} - kListSize / 2 : place.line;
  if (from == "-") first -= console.is_list_centred ? kListSize : 2 * kListSize;
  if (!to.empty() && from.empty()) first = int64_t{place_named(console, to).line} - kListSize + 1;
  first = std::max<int64_t>(first, 1);
  const int64_t last = to.empty() ? first + kListSize - 1 : place_named(console, to).line;

  const std::vector<std::string>* lines = console.sources.lines(place.file);
  if (lines == nullptr)
    throw Error(
        fmt::format("Cannot read {}; `directory FOLDER` says where it is now.", place.file));
  if (std::cmp_greater(first, lines->size()))
    throw Error(fmt::format("Line number {} out of range; \"{}\" has {} lines.", first,
                            shown_path(place.file), lines->size()));
  for (; first <= last && std::cmp_less_equal(first, lines->size()); ++first)
    console.print(fmt::format("{}\t{}", first, (*lines)[first - 1]));
  console.listed.line = first;
  console.is_list_centred = false;
}

void disassemble(Console& console, const std::string& arguments) {
  Session& session = console.session;
  require_stack(session);
  const KernelCode& code = session.launch().code();
  const Frame& own = session.frames()[session.selected()];
  const FunctionSymbols& function = code.copies()[own.copy].function;
  if (!arguments.empty() && !arguments.starts_with('/'))
    throw Error("Only the selected function can be shown.");
  console.print(fmt::format("PTX of {}:", function.scopes[0].name));
  for (uint32_t position = 0; position < function.code->code.size(); ++position) {
    const uint32_t line = function.line_at(position).number;
    console.print(fmt::format("{:<3}{:>5}  {}", position == own.position ? "=>" : "",
                              line != 0 ? std::to_string(line) : "",
                              code.ptx_at(own.copy, position)));
  }
}

constexpr Command kCommands[] = {
    {"backtrace", "bt,where,info stack,info s", "[full] [N]", "Show the thread's calls", backtrace},
    {"frame", "f,info frame,info f,info line", "[N]", "Select a frame, and show it", frame},
    {"up", "", "[N]", "Select the caller", climb<1>, true},
    {"down", "", "[N]", "Select the function that it called", climb<-1>, true},
    {"list", "l", "[LOCATION|FIRST,LAST|-]", "Show the source", list, true},
    {"directory", "", "FOLDER", "Look for source files there too",
     [](Console& console, const std::string& folder) { console.sources.add_folder(folder); }},
    {"disassemble", "disas", "", "Show the function's PTX, with its lines", disassemble},
};

}  // namespace

std::span<const Command> stack_commands() { return kCommands; }

}  // namespace softwarp::debug
