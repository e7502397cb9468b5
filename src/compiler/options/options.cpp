#include "compiler/options/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "compiler/error.h"
#include "compiler/options/option_table.h"
#include "support/environment.h"
#include "support/file.h"

namespace softwarp::compiler {
namespace {

constexpr int kMaxFileNesting = 16;

struct Match {
  const Option* option = nullptr;
  std::optional<std::string> value;
};

bool is_choice(const Option& option, const std::string& value) {
  return option.choices.empty() ||
         contains(fmt::format("|{}|", option.choices), fmt::format("|{}|", value));
}

Match find_option(const std::string& argument) {
  const bool is_long = argument.starts_with("--");
  const size_t equals = argument.find('=');
  const std::string name = argument.substr(0, equals).substr(is_long ? 2 : 1);
  for (const Refusal& refusal : refused_options()) {
    if (name == (is_long ? refusal.name : refusal.short_name))
      throw Error(fmt::format("--{} is not supported; {}", refusal.name, refusal.advice));
  }
  for (const Option& option : option_table()) {
    if (name != (is_long ? option.name : option.short_name)) continue;
    if (equals == std::string::npos) return {&option};
    if (option.takes != Takes::nothing) return {&option, argument.substr(equals + 1)};
  }
  // A value may follow a single letter directly, as in -O2 and -Iinclude.
  if (is_long || !contains("DUILlOot", argument.substr(1, 1))) return {};
  const std::string value = argument.substr(2);
  if (argument[1] == 't' && value.find_first_not_of("0123456789") != std::string::npos) return {};
  for (const Option& option : option_table()) {
    if (option.short_name == argument.substr(1, 1)) return {&option, value};
  }
  return {};
}

Words values_of(const Option& option, const std::string& text) {
  if (option.takes == Takes::nothing || option.takes == Takes::value) return {text};
  Words values;
  for (std::string& item : split_list(text)) {
    if (option.takes == Takes::words) {
      // Quotes around a whole item only protect its commas.
      if (item.starts_with("\"-") && item.find('"', 1) == item.size() - 1) {
        item = item.substr(1, item.size() - 2);
      }
      append(values, split_words(item));
    } else {
      const bool is_quoted = item.size() > 1 && item.starts_with('"') && item.ends_with('"');
      if (is_quoted && option.short_name != "D") std::erase(item, '"');
      values.push_back(item);
    }
  }
  return values;
}

class Parser {
 public:
  void read(const Words& arguments, int nesting) {
    for (size_t index = 0; index < arguments.size(); ++index) {
      const std::string& argument = arguments[index];
      if (argument.starts_with('@')) {
        read_file_of_options(argument.substr(1), nesting);
      } else if (argument.size() < 2 || argument[0] != '-') {
        if (!argument.empty()) options_.inputs.push_back(argument);
      } else if (Match match = find_option(argument); match.option == nullptr) {
        unknown_.push_back(argument);
        if (argument.starts_with("-Wl,")) options_.add_linker_word(argument);
      } else {
        if (!match.value && match.option->takes != Takes::nothing) {
          if (++index == arguments.size()) throw Error(fmt::format("'{}' needs a value", argument));
          match.value = arguments[index];
        }
        for (const std::string& value : values_of(*match.option, match.value.value_or(""))) {
          apply(*match.option, value, nesting);
        }
      }
    }
  }

  Options finish() {
    for (const std::string& argument : unknown_) {
      if (!forwards_) {
        throw Error(fmt::format(
            "Unknown option '{0}'. If it is for the host compiler, write -Xcompiler {0}",
            argument));
      }
      if (!argument.starts_with("-Wl,")) options_.host_flags.push_back(argument);
    }
    if (options_.max_registers.find_first_not_of("0123456789") != std::string::npos) {
      throw Error(fmt::format("--maxrregcount takes a number, not '{}'", options_.max_registers));
    }
    if (options_.max_registers == "0") options_.max_registers.clear();
    if (links_device_ && options_.linked_product != Phase::link)
      options_.phase = Phase::device_link;
    return options_;
  }

 private:
  void read_file_of_options(const std::string& path, int nesting) {
    if (nesting == kMaxFileNesting) {
      throw Error(fmt::format("option files nest more than {} deep at '{}'", nesting, path));
    }
    options_.option_files.push_back(path);
    read(split_words(read_file(path)), nesting + 1);
  }

  void apply(const Option& option, const std::string& value, int nesting) {
    if (!is_choice(option, value)) {
      throw Error(fmt::format("--{} takes {}, not '{}'", option.name, option.choices, value));
    }
    if (option.name == "options-file") read_file_of_options(value, nesting);
    if (option.name.starts_with("forward-unknown")) forwards_ = true;
    if (option.short_name == "arch" && !options_.architecture.empty() &&
        options_.architecture != value) {
      warn(fmt::format(
          "incompatible redefinition for option 'gpu-architecture': the last, '{}', is used",
          value));
    }
    if (option.apply != nullptr) option.apply(options_, value);
    if (option.name == "device-link") links_device_ = true;
    if (option.name == "cubin" || option.name == "fatbin") options_.linked_product = options_.phase;
  }

  Options options_;
  Words unknown_;
  bool forwards_ = false, links_device_ = false;
};

}  // namespace

Options parse_options(const Words& arguments) {
  Parser parser;
  parser.read(arguments, 0);
  return parser.finish();
}

std::optional<Language> known_language(const std::string& input, const Options& options) {
  const std::string file = input.substr(input.rfind('/') + 1);
  const std::string ending = file.substr(std::min(file.rfind('.'), file.size()));
  if (ending == ".o" || ending == ".a" || ending == ".so" || ending == ".obj" ||
      contains(file, ".so.")) {
    return Language::linker_input;
  }
  const std::string name = options.language.empty() ? ending : "." + options.language;
  if (name == ".cu") return Language::cuda;
  if (name == ".c") return Language::c;
  if (name == ".cpp" || name == ".cc" || name == ".cxx" || name == ".c++") return Language::cpp;
  if (name == ".ptx") return Language::ptx;
  return std::nullopt;
}

Language language_of(const std::string& input, const Options& options) {
  if (const auto language = known_language(input, options)) return *language;
  throw Error(
      fmt::format("Don't know what to do with '{}'. If it is CUDA source, add -x cu", input));
}

Words with_environment_flags(const Words& arguments) {
  Words all = split_words(variable("NVCC_PREPEND_FLAGS"));
  append(all, arguments);
  append(all, split_words(variable("NVCC_APPEND_FLAGS")));
  return all;
}

std::string options_help() {
  std::string text = "Usage: softwarp-nvcc [options] FILE...\n\n";
  for (const Option& option : option_table()) {
    if (option.help.empty()) continue;
    const std::string_view value = option.takes == Takes::nothing ? ""
                                   : option.choices.empty()       ? "VALUE"
                                                                  : option.choices;
    text += fmt::format("  --{} (-{}) {}\n      {}\n", option.name, option.short_name, value,
                        option.help);
  }
  text += "\nThese options of nvcc's are refused:\n";
  for (const Refusal& refusal : refused_options())
    text += fmt::format("  --{} (-{})\n", refusal.name, refusal.short_name);
  return text;
}

}  // namespace softwarp::compiler
