// Commands for breakpoints and watchpoints.
#include "debug/commands/breaking.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "support/text.h"

namespace softwarp::debug {
namespace {

std::optional<uint32_t> number_in(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

// Takes "if CONDITION" off the end.
std::string take_condition(std::string& text) {
  const std::string padded = " " + text;
  const size_t at = std::min(padded.find(" if "), padded.find(" if("));
  if (padded.ends_with(" if")) throw Error("Argument required (boolean expression).");
  if (at == std::string::npos) return {};
  text = trimmed(padded.substr(0, at));
  return std::string(trimmed(padded.substr(at + 3)));
}

// What names will mean at a place that no thread has come to yet. It has their types only.
class SurveyedNames final : public Names {
 public:
  SurveyedNames(const Survey::Match& match, Session& session) : match_(match), session_(session) {}

  Value find(const std::string& name) const override {
    const FunctionSymbols& function = match_.function;
    for (uint32_t scope = function.scope_at[match_.position]; scope != kNone;
         scope = function.scopes[function.scopes[scope].function].parent) {
      if (const Variable* variable = function.find_variable(scope, name))
        return Value::at(variable->type, 0);
      if (const Variable* self = function.find_variable(scope, "this");
          self && self->type->is(Type::Pointer))
        if (auto member = find_member(Value::at(self->type->real().target, 0), name))
          return *member;
    }
    if (const auto global = match_.module.globals.find(name); global != match_.module.globals.end())
      return Value::at(global->second.type, 0);
    if (auto built_in = find_built_in(name, session_.types())) return *built_in;
    if (auto kept = name[0] == '$' ? session_.history().find(name) : std::nullopt) return *kept;
    if (name[0] == '$' || name[0] == '%') return Value::at(session_.types().of(kInt), 0);
    throw Error(fmt::format("No symbol \"{}\" in current context.", name));
  }
  const Type* find_type(const std::string& name) const override {
    const auto found = match_.module.named_types.find(name);
    return found != match_.module.named_types.end() ? found->second : session_.types().find(name);
  }

 private:
  const Survey::Match& match_;
  Session& session_;
};

// Calls `check` for each place that is known, and throws if it has thrown for all.
template <class Places, class Check>
void require_any(const Places& places, Check check) {
  std::optional<Error> failure;
  for (const auto& place : places) {
    try {
      return check(place);
    } catch (const Error& error) {
      failure = error;
    }
  }
  if (failure) throw Error(*failure);
}

void locate(Session& session, Breakpoint& breakpoint) {
  const Spot& spot = breakpoint.spot;
  const Syntax condition =
      parse_expression(breakpoint.condition.empty() ? "1" : breakpoint.condition);
  if (session.is_stopped()) {
    const KernelCode& code = session.launch().code();
    const std::vector<uint32_t> pcs = code.pcs_of(spot);
    require_any(pcs, [&](uint32_t pc) {
      const std::vector<Frame> frames = code.frames_at(pc);
      const Frame& frame = frames[frame_for(spot, frames, code)];
      Context(session.types(), session.history(), session.launch(), frame, std::nullopt)
          .compiler()
          .condition(condition);
      breakpoint.place = code.place_of(frame);
      breakpoint.function = code.function_of(frame).name;
    });
    if (!pcs.empty()) return;
  }
  require_any(session.survey().find(spot), [&](const Survey::Match& match) {
    const SurveyedNames names(match, session);
    if (match.module.has_variables)
      Compiler(session.types(), names, session.history().reader({})).condition(condition);
    breakpoint.place = match.place(spot);
    breakpoint.function = match.function.scopes[0].name;
  });
}

void announce(Console& console, const Breakpoint& breakpoint) {
  const Survey& survey = console.session.survey();
  const Spot& spot = breakpoint.spot;
  if (!breakpoint.function.empty()) {
    const SourcePlace& place = breakpoint.place;
    return console.print(fmt::format("{} at {}.", breakpoint.title(),
                                     place.line != 0
                                         ? fmt::format("{}:{}", shown_path(place.file), place.line)
                                         : breakpoint.function));
  }
  const bool has_lines =
      std::ranges::any_of(survey.modules(), [](auto& module) { return !module.paths.empty(); });
  if (spot.function == "main" || (spot.line != 0 && !survey.find_file(spot.file).empty()))
    console.print(fmt::format(
        "No device code at {}. Host code is for gdb; `start` stops in the first kernel.",
        spot.text()));
  else if (!survey.is_empty() && spot.line != 0 && !has_lines)
    console.print("The program's kernels have no lines. Build it with -G, or with -lineinfo.");
  else if (!survey.is_empty())
    console.print(spot.line != 0 ? fmt::format("No source file named {}.", spot.file)
                                 : fmt::format("Function \"{}\" not defined.", spot.function));
  console.print(fmt::format("{} ({}) pending on code that is loaded later.", breakpoint.title(),
                            spot.text()));
}

template <bool kIsTemporary>
void set_break(Console& console, const std::string& arguments) {
  std::string text = arguments;
  const std::string condition = take_condition(text);
  Breakpoint breakpoint = make_breakpoint(console, console.parse_spot(text), condition);
  breakpoint.is_temporary = kIsTemporary;
  announce(console, console.session.breakpoints().add(std::move(breakpoint)));
}

void set_dprintf(Console& console, const std::string& arguments) {
  const size_t comma = arguments.find(',');
  if (comma == std::string::npos)
    throw Error("Format string required: dprintf LOCATION,\"FORMAT\",VALUES");
  Breakpoint breakpoint =
      make_breakpoint(console, console.parse_spot(arguments.substr(0, comma)), {});
  breakpoint.is_silent = true;
  breakpoint.commands = {"printf " + arguments.substr(comma + 1)};
  announce(console, console.session.breakpoints().add(std::move(breakpoint)));
}

template <Breakpoint::Kind kKind>
void set_watch(Console& console, const std::string& arguments) {
  Session& session = console.session;
  std::string text = arguments;
  for (const std::string_view option : {"-location ", "-l "})
    if (text.starts_with(option)) text.erase(0, option.size());
  const std::string condition = take_condition(text);
  if (!condition.empty()) parse_expression(condition);
  if (!session.is_stopped())
    throw Error("A watchpoint needs an address, so stop in a kernel first: try `start`.");
  Breakpoint watch = session.breakpoints().make_watch(
      kKind, text, session.launch(), session.frames()[session.selected()], session.focus());
  watch.condition = condition;
  console.print(session.breakpoints().add(std::move(watch)).title() + ": " + text);
}

// "1 3-5", or all of them.
std::vector<uint32_t> ids_in(Console& console, std::string text) {
  Breakpoints& breakpoints = console.session.breakpoints();
  std::vector<uint32_t> ids;
  if (text.empty())
    for (const auto& [id, breakpoint] : breakpoints.all()) ids.push_back(id);
  while (!text.empty()) {
    const std::string word = take_word(text);
    const size_t dash = word.find('-');
    const auto first = number_in(word.substr(0, dash)), last = number_in(word.substr(dash + 1));
    if (!first || !last) throw Error("Arguments must be the numbers of breakpoints.");
    ids.push_back(breakpoints.at(*first).id);
    for (const auto& [id, breakpoint] : breakpoints.all())
      if (id > *first && id <= *last) ids.push_back(id);
  }
  return ids;
}

void delete_breakpoints(Console& console, const std::string& arguments) {
  for (const uint32_t id : ids_in(console, arguments))
    console.session.breakpoints().all().erase(id);
}

template <bool kIsEnabled>
void enable(Console& console, const std::string& arguments) {
  for (const uint32_t id : ids_in(console, arguments))
    console.session.breakpoints().at(id).is_enabled = kIsEnabled;
}

void clear(Console& console, const std::string& arguments) {
  const Spot spot = console.parse_spot(arguments);
  const size_t count = std::erase_if(console.session.breakpoints().all(), [&](const auto& entry) {
    const Breakpoint& one = entry.second;
    const auto is_at = [&](const std::string& file, uint32_t line) {
      return line == spot.line && (names_file(spot.file, file) || names_file(file, spot.file));
    };
    const bool is_there = spot.line == 0 ? one.spot.function == spot.function
                                         : is_at(one.spot.file, one.spot.line) ||
                                               is_at(one.place.file, one.place.line);
    if (is_there) console.print(fmt::format("Deleted breakpoint {}", one.id));
    return is_there;
  });
  if (count == 0) throw Error(fmt::format("No breakpoint at {}.", spot.text()));
}

Breakpoint& take_breakpoint(Console& console, std::string& text) {
  const auto id = number_in(take_word(text));
  if (!id) throw Error("Argument required (breakpoint number).");
  return console.session.breakpoints().at(*id);
}

void set_condition(Console& console, const std::string& arguments) {
  std::string text = arguments;
  Breakpoint& breakpoint = take_breakpoint(console, text);
  if (!text.empty()) parse_expression(text);
  if (breakpoint.kind == Breakpoint::AtCode) make_breakpoint(console, breakpoint.spot, text);
  breakpoint.condition = text;
  if (text.empty()) console.print(fmt::format("Breakpoint {} now unconditional.", breakpoint.id));
}

void ignore(Console& console, const std::string& arguments) {
  std::string text = arguments;
  Breakpoint& breakpoint = take_breakpoint(console, text);
  breakpoint.ignored = std::max<int64_t>(console.session.context().integer(text), 0);
  console.print(fmt::format("Will ignore next {} crossings of breakpoint {}.", breakpoint.ignored,
                            breakpoint.id));
}

void set_commands(Console& console, const std::string& arguments) {
  std::string text = arguments;
  auto& all = console.session.breakpoints().all();
  if (all.empty()) throw Error("No breakpoints specified.");
  Breakpoint& breakpoint = text.empty() ? all.rbegin()->second : take_breakpoint(console, text);
  breakpoint.commands.clear();
  breakpoint.is_silent = false;
  for (std::optional<std::string> line; (line = console.next_line()) && trimmed(*line) != "end";)
    breakpoint.commands.emplace_back(trimmed(*line));
}

void list_breakpoints(Console& console, const std::string& arguments) {
  const std::vector<uint32_t> ids = ids_in(console, arguments);
  if (ids.empty()) return console.print("No breakpoints or watchpoints.");
  constexpr const char* kKinds[] = {"breakpoint", "watchpoint", "read watchpoint",
                                    "acc watchpoint"};
  console.print("Num     Type            Disp Enb What");
  for (const uint32_t id : ids) {
    const Breakpoint& one = console.session.breakpoints().at(id);
    std::string what =
        one.kind == Breakpoint::AtCode ? "<PENDING> " + one.spot.text() : one.expression;
    if (!one.function.empty()) what = "in " + one.function;
    if (one.place.line != 0)
      what += fmt::format(" at {}:{}", shown_path(one.place.file), one.place.line);
    console.print(fmt::format("{:<8}{:<16}{:<5}{:<4}{}", id,
                              one.is_silent ? "dprintf" : kKinds[one.kind],
                              one.is_temporary ? "del" : "keep", one.is_enabled ? "y" : "n", what));
    if (!one.condition.empty()) console.print("\tstop only if " + one.condition);
    if (one.hits != 0)
      console.print(
          fmt::format("\tbreakpoint already hit {} time{}", one.hits, one.hits == 1 ? "" : "s"));
    if (one.ignored != 0)
      console.print(fmt::format("\tWill ignore next {} crossings.", one.ignored));
    for (const std::string& line : one.commands) console.print("        " + line);
  }
}

constexpr Command kCommands[] = {
    {"break", "b,br", "[LOCATION] [if CONDITION]", "Stop at FILE:LINE, LINE or a function",
     set_break<false>},
    {"tbreak", "tb", "[LOCATION] [if CONDITION]", "The same, once", set_break<true>},
    {"watch", "wa", "EXPRESSION [if CONDITION]", "Stop when any thread writes it",
     set_watch<Breakpoint::OnWrite>},
    {"rwatch", "", "EXPRESSION", "Stop when one reads it", set_watch<Breakpoint::OnRead>},
    {"awatch", "", "EXPRESSION", "Stop at both", set_watch<Breakpoint::OnAccess>},
    {"dprintf", "", "LOCATION,\"FORMAT\",VALUES", "Print there for each thread, and go on",
     set_dprintf},
    {"condition", "", "NUMBER [CONDITION]", "Set or remove a condition", set_condition},
    {"ignore", "", "NUMBER COUNT", "Pass it so many times", ignore},
    {"commands", "", "[NUMBER]", "Run the lines up to `end` at each hit", set_commands},
    {"delete", "d,del,delete breakpoints", "[NUMBERS]", "Delete these, or all", delete_breakpoints},
    {"clear", "", "[LOCATION]", "Delete those at a place", clear},
    {"enable", "en,enable breakpoints", "[NUMBERS]", "Turn them on", enable<true>},
    {"disable", "dis,disa,disable breakpoints", "[NUMBERS]", "Turn them off", enable<false>},
    {"info breakpoints", "info b,info watchpoints", "", "List them", list_breakpoints},
};

}  // namespace

std::span<const Command> breakpoint_commands() { return kCommands; }

Breakpoint make_breakpoint(Console& console, const Spot& spot, const std::string& condition) {
  Breakpoint breakpoint{.condition = condition, .spot = spot};
  locate(console.session, breakpoint);
  if (!breakpoint.function.empty() || spot.line == 0) return breakpoint;
  const std::string path = console.session.survey().find_file(spot.file);
  const std::vector<std::string>* lines = console.sources.lines(path.empty() ? spot.file : path);
  if (lines != nullptr && spot.line > lines->size())
    throw Error(fmt::format("No line {} in file \"{}\".", spot.line, shown_path(spot.file)));
  return breakpoint;
}

Spot Console::parse_spot(std::string_view given) {
  std::string text(trimmed(given));
  std::erase_if(text, [](char letter) { return letter == '"' || letter == '\''; });
  const auto here = [&] {
    if (session.is_stopped())
      return session.launch().code().place_of(session.frames()[session.selected()]);
    return SourcePlace();
  };
  const auto checked = [&](std::string file, int64_t line) {
    if (line < 1) throw Error("Lines count from 1.");
    if (file.empty()) file = !listed.file.empty() ? listed.file : session.setup().source;
    if (file.empty()) file = session.survey().first_kernel().file;
    if (file.empty())
      throw Error("No source file is known yet. Write FILE:LINE; and build with -G or -lineinfo.");
    return Spot{shown_path(file), static_cast<uint32_t>(line)};
  };
  const auto offset = number_in(text.empty() ? "0" : text.substr(1));
  if (text.empty() || (offset && (text[0] == '+' || text[0] == '-'))) {
    if (here().line == 0) throw Error("No default location: give FILE:LINE or a function.");
    return checked(here().file,
                   here().line + (text[0] == '-' ? -int64_t{*offset} : int64_t{*offset}));
  }
  if (const auto line = number_in(text)) return checked({}, *line);
  if (const size_t colon = text.rfind(':');
      colon != std::string::npos && colon > 0 && text[colon - 1] != ':') {
    const std::string rest(trimmed(text.substr(colon + 1)));
    if (const auto line = number_in(rest)) return checked(text.substr(0, colon), *line);
    text = rest;
  }
  const std::string head = text.substr(0, text.find_first_of("<("));
  if (head.empty() || std::isdigit(static_cast<unsigned char>(text[0])) ||
      (head.find_first_of(" *+-=") != std::string::npos && !contains(head, "operator")))
    throw Error(
        fmt::format("\"{}\" is no location. Write FILE:LINE, LINE or a function.", trimmed(given)));
  return {.function = text};
}

}  // namespace softwarp::debug
