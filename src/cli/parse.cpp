// The only file that knows CLI11.

#include <CLI/CLI.hpp>

#include "cli/command.h"

namespace softwarp::cli {
namespace {

class HelpFormatter : public CLI::Formatter {
  // Every option may be repeated, which the default marks with dots.
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_name().empty() ? "" : " " + option->get_type_name();
  }

  std::string make_usage(const CLI::App* app, std::string) const override {
    for (const Command& command : commands())
      if (app->get_name() == command.name)
        return "Usage: softwarp " + command.name + " [OPTIONS] " + command.operand_name + "\n";
    return "Usage: softwarp COMMAND [OPTIONS] ...\n";
  }

  std::string make_positionals(const CLI::App*) const override { return ""; }
};

// Removes the program and its arguments from `words`, which start with the command's name.
std::vector<std::string> take_program(const Command& command, std::vector<std::string>& words) {
  std::size_t end = 1;
  for (; end < words.size() && words[end].starts_with('-') && words[end] != "--"; ++end) {
    if (const auto other = command.spellings.find(words[end]); other != command.spellings.end()) {
      words[end] = other->second;
      if (other->second.empty()) words.erase(words.begin() + static_cast<long>(end));
      --end;
      continue;
    }
    const auto option = std::ranges::find(command.options, words[end], &Option::name);
    const auto next = words.begin() + static_cast<long>(end) + 1;
    // CLI11 sees an empty value only if it stands apart, and one with a dash only if it is joined.
    if (words[end].find('=') == words[end].size() - 1) {
      words[end++].pop_back();
      words.insert(next, "");
    } else if (option != command.options.end() && !option->value.empty() && next != words.end()) {
      if (next->empty()) {
        ++end;
      } else {
        words[end] += "=" + *next;
        words.erase(next);
      }
    }
  }
  const long start = static_cast<long>(end) + (end < words.size() && words[end] == "--" ? 1 : 0);
  std::vector<std::string> program(words.begin() + start, words.end());
  words.resize(end);
  return program;
}

std::string help_of(const Option& option) {
  std::string help = option.help;
  if (!option.choices.empty()) help += ": " + CLI::detail::join(option.choices, ", ");
  return option.variable.empty() ? help : help + " [" + option.variable + "]";
}

void describe(CLI::App& app, const Command& command, Arguments& arguments) {
  for (const Option& option : command.options) {
    if (option.value.empty()) {
      app.add_flag(option.name)->description(help_of(option));
      continue;
    }
    app.add_option(option.name, CLI::callback_t(), help_of(option))
        ->type_name(option.value)
        ->expected(1)
        ->take_all();
  }
  if (command.operands == Operands::optional || command.operands == Operands::several) {
    const bool several = command.operands == Operands::several;
    const auto keep = [&](const CLI::results_t& values) {
      arguments.operands = values;
      return true;
    };
    app.add_option("operands", CLI::callback_t(keep))
        ->expected(1, several ? -1 : 1)
        ->allow_extra_args(several);
  }
  app.footer("Examples:\n  " + CLI::detail::join(command.examples, "\n  "));
}

void collect_options(const CLI::App& app, const Command& command, Arguments& arguments) {
  for (const Option& option : command.options) {
    std::vector<std::string> values = app.get_option(option.name)->results();
    const char* variable = std::getenv(option.variable.c_str());
    const bool switched_off = variable && option.value.empty() && std::string(variable) == "0";
    if (values.empty() && variable && *variable && !switched_off) values = {variable};
    if (values.empty()) continue;
    if (!option.choices.empty() && std::ranges::count(option.choices, values.back()) == 0)
      throw std::runtime_error(option.name + " takes " + CLI::detail::join(option.choices, ", ") +
                               ", not '" + values.back() + "'");
    arguments.options[option.name] = values;
  }
}

}  // namespace

int dispatch(std::vector<std::string> words) {
  CLI::App app("Softwarp runs CUDA programs on the CPU, as any GPU from Kepler to Blackwell.",
               "softwarp");
  app.formatter(std::make_shared<HelpFormatter>());
  app.set_version_flag("--version", "Softwarp " SOFTWARP_VERSION, "Print the version and exit");
  app.footer(
      "Examples:\n  softwarp run kernel.cu\n  softwarp run --gpu t4 -- ctest\n"
      "  softwarp run --help");
  if (words.empty()) words = {"--help"};
  for (const StandIn& tool : stand_ins()) {
    if (tool.name == words[0]) return tool.run({.operands = {words.begin() + 1, words.end()}});
  }

  Arguments arguments;
  const auto command = std::ranges::find(commands(), words[0], &Command::name);
  if (command == commands().end() && !words[0].starts_with('-'))
    throw std::runtime_error("there is no command '" + words[0] +
                             "'; `softwarp --help` lists them, and `softwarp run` runs a program");
  for (const Command& each : commands()) {
    CLI::App* subcommand = app.add_subcommand(each.name, each.summary)->group("Commands");
    if (each.name == words[0]) describe(*subcommand, each, arguments);
  }
  if (command != commands().end() && command->operands >= Operands::program)
    arguments.operands = take_program(*command, words);

  try {
    app.require_subcommand(0, 1);
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw std::runtime_error(std::string(error.what()) + "; --help lists the options");
  }
  if (command == commands().end())
    throw std::runtime_error("the command comes first; `softwarp --help` lists them");
  const bool needs_operand =
      command->operands == Operands::several || command->operands == Operands::program;
  if (needs_operand && arguments.operands.empty())
    throw std::runtime_error(command->name + " needs " + command->operand_name +
                             ", as in: " + command->examples.front());
  collect_options(*app.get_subcommand(command->name), *command, arguments);
  return command->run(arguments);
}

}  // namespace softwarp::cli
