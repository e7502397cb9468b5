#include "cli/stand_ins/options.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "support/environment.h"
#include "support/message.h"
#include "support/text.h"

namespace softwarp::cli {
namespace {

using Support = ForeignOption::Support;

struct Word {
  std::string name;
  std::optional<std::string> value;
};

Word take_apart(const std::string& word) {
  const size_t end = word.starts_with("--") ? word.find('=') : 2;
  if (end >= word.size()) return {word, std::nullopt};
  return {word.substr(0, end), word.substr(word[end] == '=' ? end + 1 : end)};
}

void check_support(std::string_view tool, const ForeignOption& option, const std::string& value) {
  if (option.support == Support::Refused) {
    throw std::runtime_error(
        fmt::format("Softwarp's {} has no {}; {}", tool, option.name, option.instead));
  }
  if (option.support == Support::Ignored)
    say_once(fmt::format("{} ignores {}: {}", tool, option.name, option.instead));
  const std::vector<std::string> choices = split(option.choices, ',');
  if (!choices.empty() && std::ranges::count(choices, value) == 0) {
    throw std::runtime_error(
        fmt::format("{} takes {}, not '{}'", option.name, join(choices, ", "), printable(value)));
  }
}

}  // namespace

Arguments parse_foreign(std::string_view tool, std::span<const ForeignOption> options,
                        const std::vector<std::string>& words) {
  Arguments arguments;
  auto next = words.begin();
  while (next != words.end() && next->starts_with('-') && *next++ != "--") {
    Word word = take_apart(next[-1]);
    const auto option = std::ranges::find_if(options, [&](const ForeignOption& known) {
      return known.name == word.name || known.alias == word.name;
    });
    if (option == options.end()) {
      throw std::runtime_error(fmt::format("{0} has no option {1}; `{0} --help` lists them", tool,
                                           printable(word.name)));
    }
    if (option->value == ForeignOption::Value::Needed && !word.value) {
      if (next == words.end()) throw std::runtime_error(word.name + " needs a value");
      word.value = *next++;
    }
    check_support(tool, *option, word.value.value_or(""));
    arguments.options[std::string(option->name)].push_back(word.value.value_or(""));
  }
  arguments.operands.assign(next, words.end());
  return arguments;
}

bool is_on(const Arguments& arguments, const std::string& option, bool usually) {
  const std::optional<std::string> value = arguments.text(option);
  if (!value) return usually;
  for (const auto& [yes, no] :
       {std::pair("yes", "no"), {"on", "off"}, {"true", "false"}, {"1", "0"}}) {
    if (value == yes || value == no) return value == yes;
  }
  throw std::runtime_error(
      fmt::format("{} takes true or false, not '{}'", option, printable(*value)));
}

std::vector<std::string> comma_list(const Arguments& arguments, const std::string& option) {
  std::vector<std::string> items;
  for (const std::string& value : arguments.all(option)) {
    for (const std::string& item : split(value, ',')) {
      if (!trimmed(item).empty()) items.emplace_back(trimmed(item));
    }
  }
  return items;
}

std::string list_foreign(std::span<const ForeignOption> options) {
  std::string text;
  for (const ForeignOption& option : options) {
    if (option.support != Support::Honoured) continue;
    text += fmt::format("  {}{}{}", option.alias, option.alias.empty() ? "" : ", ", option.name);
    if (option.value == ForeignOption::Value::Needed)
      text += " " + (option.choices.empty() ? "VALUE" : join(split(option.choices, ','), "|"));
    text += '\n';
  }
  return text;
}

std::string expand_file_macros(std::string_view pattern) {
  std::string path;
  std::string_view rest = pattern;
  for (size_t at = 0; (at = rest.find('%')) != std::string_view::npos;) {
    path += rest.substr(0, at);
    rest.remove_prefix(at);
    size_t length = 2;
    if (rest.starts_with("%%")) {
      path += '%';
    } else if (rest.starts_with("%p")) {
      path += std::to_string(getpid());
    } else if (rest.starts_with("%q{") && contains(rest, "}")) {
      length = rest.find('}') + 1;
      path += variable(std::string(rest.substr(3, length - 4)).c_str());
    } else {
      throw std::runtime_error(fmt::format(
          "in the file name '{}', % may begin only %p, %q{{NAME}} or %%", printable(pattern)));
    }
    rest.remove_prefix(length);
  }
  return path += rest;
}

}  // namespace softwarp::cli
