#include <fmt/core.h>

#include <stdexcept>

#include "arch/gpu.h"
#include "cli/command.h"
#include "support/text.h"

namespace softwarp::cli {
namespace {

std::string gpu_ids() {
  std::vector<std::string> ids;
  for (const arch::Gpu& gpu : arch::gpus()) ids.push_back(gpu.id);
  return join(ids, " ");
}

// The cases for one command. Where none matches, the shell completes file names.
void print_cases(const Command& command) {
  std::vector<std::string> names = {"--help"};
  for (const Option& option : command.options) {
    names.push_back(option.name);
    if (!option.choices.empty())
      fmt::print("    '{} {} '*) words='{}' ;;\n", command.name, option.name,
                 join(option.choices, " "));
  }
  fmt::print("    '{} '*' -'*) words='{}' ;;\n", command.name, join(names, " "));
}

int print_script(const Arguments& arguments) {
  const std::string shell = arguments.operands.empty() ? "bash" : arguments.operands[0];
  if (shell != "bash" && shell != "zsh")
    throw std::runtime_error("completion takes bash or zsh, not '" + shell + "'");
  if (shell == "zsh") fmt::print("autoload -U bashcompinit && bashcompinit\n");

  std::vector<std::string> names = {"--help", "--version"};
  fmt::print("{}", R"(_softwarp() {
  local current=${COMP_WORDS[COMP_CWORD]} words=
  case "${COMP_WORDS[1]} ${COMP_WORDS[COMP_CWORD-1]} $current" in
)");
  for (const Command& command : commands()) {
    names.push_back(command.name);
    print_cases(command);
  }
  fmt::print("    *' --gpu '* | 'gpus '* | 'gencode '*) words='{}' ;;\n", gpu_ids());
  fmt::print("  esac\n  ((COMP_CWORD == 1)) && words='{}'\n", join(names, " "));
  fmt::print("{}", R"(  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _softwarp softwarp
)");
  return 0;
}

}  // namespace

Command completion_command() {
  return {.name = "completion",
          .summary = "Print a script that completes these commands in a shell",
          .operands = Operands::optional,
          .operand_name = "[bash|zsh]",
          .examples = {"source <(softwarp completion bash)"},
          .run = print_script};
}

}  // namespace softwarp::cli
