// From a line to its command.
#include "debug/commands/console.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "support/text.h"
#include "support/text_file.h"

namespace softwarp::debug {
namespace {

constexpr size_t kMostNestedFiles = 16;
constexpr size_t kMostMiB = 16;

void help(Console& console, const std::string& arguments);

constexpr Command kGeneral[] = {
    {"help", "h", "[COMMAND]", "List the commands, or explain one", help},
    {"source", "", "FILE", "Run the commands in a file",
     [](Console& console, const std::string& path) { console.run_file(path); }},
    {"quit", "q,exit", "[STATUS]", "Kill the program and leave",
     [](Console& console, const std::string& status) {
       console.exit_status = status.empty() ? 0 : console.session.context().integer(status);
     }},
};

struct Topic {
  const char* title;
  std::span<const Command> commands;
};

std::vector<Topic> topics() {
  return {{"Running", running_commands()}, {"Breakpoints", breakpoint_commands()},
          {"Data", data_commands()},       {"Stack and source", stack_commands()},
          {"Threads", cuda_commands()},    {"Other", kGeneral}};
}

struct Spelling {
  std::vector<std::string> words;
  const Command* command;
};

const std::vector<Spelling>& spellings() {
  static const std::vector<Spelling> all = [] {
    std::vector<Spelling> result;
    for (const Topic& topic : topics())
      for (const Command& command : topic.commands)
        for (const std::string& name :
             split(fmt::format("{},{}", command.name, command.aliases), ','))
          result.push_back({split(name, ' '), &command});
    return result;
  }();
  return all;
}

// Word by word, of which each may be cut short. Leaves the arguments in `text`.
const Command& find_command(std::string& text) {
  std::vector<const Spelling*> candidates;
  for (const Spelling& spelling : spellings()) candidates.push_back(&spelling);
  std::string taken;
  for (size_t depth = 0;; ++depth) {
    const auto whole =
        std::ranges::find(candidates, depth, [](auto* one) { return one->words.size(); });
    std::string rest = text, word = take_word(rest);
    if (depth == 0 && (word == "i" || word == "inf")) word = "info";
    std::set<std::string> names, all_names;
    std::set<const Command*> commands;
    for (const Spelling* one : candidates) {
      if (one->words.size() == depth) continue;
      all_names.insert(one->words[depth]);
      if (word.empty() || !one->words[depth].starts_with(word)) continue;
      names.insert(one->words[depth]);
      commands.insert(one->command);
    }
    // After a whole command, a word is more likely its argument than an abbreviation.
    const bool is_exact = names.contains(word);
    if (whole != candidates.end() &&
        (rest.starts_with('=') || !(is_exact || (names.size() == 1 && word.size() > 2))))
      return *(*whole)->command;
    if (names.empty() && depth == 0)
      throw Error(
          fmt::format("Undefined command: \"{}\".  Try \"help\".", word.empty() ? text : word));
    if (names.empty())
      throw Error(fmt::format("\"{}\" must be followed by one of: {}.", trimmed(taken),
                              join({all_names.begin(), all_names.end()}, ", ")));
    if (!is_exact && names.size() > 1 && commands.size() > 1)
      throw Error(fmt::format("Ambiguous command \"{}{}\": {}.", taken, word,
                              join({names.begin(), names.end()}, ", ")));
    if (!is_exact) word = *names.begin();
    std::erase_if(candidates, [&](auto* one) {
      return one->words.size() == depth || one->words[depth] != word;
    });
    taken += word + " ";
    text = rest;
  }
}

void help(Console& console, const std::string& arguments) {
  bool has_found = false;
  for (const Topic& topic : topics()) {
    if (arguments.empty()) console.print(fmt::format("{}:", topic.title));
    for (const Command& command : topic.commands) {
      const std::vector<std::string> aliases = split(command.aliases, ',');
      if (command.help.empty() ||
          (!command.name.starts_with(arguments) && std::ranges::count(aliases, arguments) == 0))
        continue;
      has_found = true;
      console.print(fmt::format("  {:<44} {}{}", fmt::format("{} {}", command.name, command.usage),
                                command.help,
                                aliases.empty() ? "" : " (" + join(aliases, ", ") + ")"));
    }
  }
  if (!has_found) throw Error(fmt::format("Undefined command: \"{}\".  Try \"help\".", arguments));
}

bool is_in_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) || letter == '_';
}

}  // namespace

std::string take_word(std::string& text) {
  const auto end =
      std::ranges::find_if(text, [](char letter) { return !is_in_name(letter) && letter != '-'; });
  std::string word(text.begin(), end);
  text = std::string(trimmed(text.substr(word.size())));
  return word;
}

std::string take_format(std::string& text) {
  if (!text.starts_with('/')) return {};
  text.erase(0, 1);
  return take_word(text);
}

void print_table(const Console& console, const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t at = 0; at + 1 < row.size(); ++at)
      widths[at] = std::max(widths[at], row[at].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t at = 0; at < row.size(); ++at)
      line += fmt::format("{:<{}}{}", row[at], widths[at], widths[at] > 1 ? "  " : " ");
    console.print(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

Console::Console(Session& own_session, Output out, Output errors)
    : session(own_session), out_(std::move(out)), errors_(std::move(errors)) {
  session.on_silent_hit = [this](const Breakpoint& breakpoint) {
    for (const std::string& line : breakpoint.commands) attempt(line);
  };
}

void Console::execute(std::string_view line) {
  std::string text(trimmed(line));
  if (text.empty() || text[0] == '#') return;
  repetition_.clear();
  const Command& command = find_command(text);
  command.run(*this, text);
  const bool goes_on = command.name == "list" || command.name == "x";
  if (command.repeats) repetition_ = goes_on && text != "-" ? command.name : line;
  run_queued();
}

// A command that resumes the program ends the list, and may bring another.
void Console::run_queued() {
  if (is_running_queue_) return;
  is_running_queue_ = true;
  while (!queued_.empty() && !exit_status) {
    const std::string line = std::move(queued_.front());
    queued_.pop_front();
    if (!attempt(line)) queued_.clear();
  }
  is_running_queue_ = false;
}

bool Console::attempt(std::string_view line) {
  try {
    execute(line);
    return true;
  } catch (const std::exception& error) {
    errors_(printable(error.what()) + "\n");
    return false;
  }
}

bool Console::is_command(std::string_view line) {
  std::string text(trimmed(line));
  const std::string word = take_word(text);
  return std::ranges::any_of(spellings(),
                             [&](const Spelling& one) { return one.words[0] == word; });
}

std::optional<std::string> Console::next_line() {
  if (files_.empty()) return read_more();
  if (files_.back().empty()) return std::nullopt;
  std::string line = std::move(files_.back().front());
  files_.back().pop_front();
  return line;
}

void Console::run_file(const std::string& path) {
  if (path.empty()) throw Error("source needs the name of a file.");
  if (files_.size() == kMostNestedFiles)
    throw Error(fmt::format("Files of commands may be nested at most {} deep.", kMostNestedFiles));
  const std::vector<std::string> lines = split(read_text_file(path, kMostMiB), '\n');
  files_.emplace_back(lines.begin(), lines.end());
  try {
    for (std::optional<std::string> line; !exit_status && (line = next_line());) execute(*line);
  } catch (const std::runtime_error& error) {
    const size_t number = lines.size() - files_.back().size();
    files_.pop_back();
    if (!files_.empty()) throw;
    throw Error(fmt::format("{}:{}: {}", path, number, error.what()));
  }
  files_.pop_back();
}

std::vector<std::string> Console::completions(std::string_view line, size_t& start) {
  std::set<std::string> found;
  line.remove_prefix(start = std::min(line.find_first_not_of(' '), line.size()));
  for (const Topic& topic : topics())
    for (const Command& command : topic.commands)
      if (command.name.starts_with(line) && !command.help.empty()) found.emplace(command.name);
  if (!found.empty() || !session.is_stopped()) return {found.begin(), found.end()};

  const size_t length =
      std::ranges::find_if_not(line.rbegin(), line.rend(), is_in_name) - line.rbegin();
  start += line.size() - length;
  const Context context = session.context();
  for (const auto& all : {context.locals(), context.parameters(), context.built_ins()})
    for (const NamedValue& variable : all)
      if (variable.name.starts_with(line.substr(line.size() - length))) found.insert(variable.name);
  return {found.begin(), found.end()};
}

}  // namespace softwarp::debug
