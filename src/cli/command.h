// What a command is: a name, a table of options, and a function.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/host/process/kept_process.h"

namespace softwarp::cli {

// Exit statuses. A command reports bad input by throwing std::runtime_error.
inline constexpr int kFoundProblem = 1;
inline constexpr int kBadInput = 2;

// Thrown to end the command as its child ended, once the stack has been cleaned up.
struct Stopped {
  host::ProcessEnd end;
};

struct Option {
  std::string name;   // "--gpu"
  std::string value;  // what the help calls its value, such as "ID"; empty for a flag
  std::string help;
  std::string variable;              // read when the option is not given; may be empty
  std::vector<std::string> choices;  // if not empty, the only values allowed
};

struct Arguments {
  std::map<std::string, std::vector<std::string>> options;  // those given, with each value
  std::vector<std::string> operands;

  [[nodiscard]] bool has(const std::string& option) const { return options.contains(option); }
  // Throws if it was given twice, with different values.
  [[nodiscard]] std::optional<std::string> text(const std::string& option) const;
  [[nodiscard]] std::vector<std::string> all(const std::string& option) const;
  // These throw unless the value is a number from `least` to `most`.
  [[nodiscard]] std::optional<long long> integer(const std::string& option, long long least,
                                                 long long most) const;
  [[nodiscard]] std::optional<double> real(const std::string& option, double least,
                                           double most) const;
};

enum class Operands {
  none,
  optional,  // at most one
  several,   // at least one
  program,   // a command line, whose own options are left alone
  optional_program,
};

struct Command {
  std::string name;
  std::string summary;
  Operands operands = Operands::none;
  std::string operand_name;  // "FILE"
  std::vector<Option> options;
  std::vector<std::string> examples;  // whole command lines
  int (*run)(const Arguments&) = nullptr;
  // Other tools' names for its options. One that stands for nothing is passed over.
  std::map<std::string, std::string> spellings;
};

// A command with the name of one of NVIDIA's tools, which `softwarp run` puts on the path. It gets
// all its words as operands.
struct StandIn {
  std::string name;
  int (*run)(const Arguments&) = nullptr;
};

const std::vector<StandIn>& stand_ins();

// In the order of the help.
const std::vector<Command>& commands();

// Parses the command line and runs its command.
int dispatch(std::vector<std::string> words);

}  // namespace softwarp::cli
