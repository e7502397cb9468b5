// The command lines of NVIDIA's tools, for the commands that stand in for them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"

namespace softwarp::cli {

struct ForeignOption {
  enum class Value : uint8_t { None, Needed };
  enum class Support : uint8_t {
    Honoured,  // it does what it says, or has no meaning without a real GPU
    Ignored,   // the user is told so, and the run goes on
    Refused,   // to go on would leave a script without what it needs
  };

  std::string_view name;  // "--launch-count"
  Value value = Value::Needed;
  Support support = Support::Honoured;
  std::string_view alias;    // "-c"
  std::string_view choices;  // "yes,no"; if not empty, the only values allowed
  std::string_view instead;  // what to do about one that is not honoured
};

// Takes `--name value`, `--name=value`, `-n value` and `-nvalue`, up to `--` or the first operand.
// Options are kept under their names. Throws for one that is unknown or refused.
Arguments parse_foreign(std::string_view tool, std::span<const ForeignOption> options,
                        const std::vector<std::string>& words);

// Of an option that takes yes or no, on or off, true or false, 1 or 0. Throws for anything else.
bool is_on(const Arguments& arguments, const std::string& option, bool usually);

// The items of all its values, which commas separate.
std::vector<std::string> comma_list(const Arguments& arguments, const std::string& option);

// A line for each option that is honoured.
std::string list_foreign(std::span<const ForeignOption> options);

// Replaces %p with the process's id, %q{NAME} with a variable, and %% with %.
std::string expand_file_macros(std::string_view pattern);

}  // namespace softwarp::cli
