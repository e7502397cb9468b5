#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <utility>

#include "check/report/formats.h"
#include "cli/command.h"
#include "cli/launch.h"
#include "debug/commands/terminal.h"
#include "debug/dap/adapter.h"
#include "support/file.h"
#include "support/process.h"
#include "support/text_file.h"

namespace softwarp::cli {
namespace {

std::string journals_in(const std::string& folder) { return folder + "/journals"; }

std::string report_on(const std::string& journals, int exit_status) {
  return as_text(check::make_report(check::gather(journals), {}, exit_status), false);
}

std::string describe_finding(const std::string& entry) {
  const ScratchFolder folder("softwarp");
  write_file(folder.path() + "/one.jsonl", entry);
  const check::Report report{check::gather(folder.path()).findings};
  // The debugger tells of a fault itself.
  if (report.findings.empty() || is_gap(report.findings[0].kind)) return {};
  const std::string text = as_text(report, false);
  return text.substr(0, text.rfind("\n\n") + 1);
}

// As in gdb, a program in the working folder needs no "./".
std::string find_executable(const std::string& name) {
  if (has_ending(name, {".cu"})) return name;
  if (const auto path = find_program(name); path && std::filesystem::exists(*path)) return *path;
  if (!std::filesystem::exists(name)) throw std::runtime_error("there is no program " + name);
  return std::filesystem::absolute(name);
}

debug::Setup make_setup(Arguments arguments) {
  if (arguments.operands.empty())
    throw std::runtime_error("debug needs PROGRAM or FILE.cu, as in: softwarp debug kernel.cu");
  const std::string name = find_executable(arguments.operands[0]);
  const bool checks = arguments.has("--check");
  debug::Setup setup{.arguments = {arguments.operands.begin() + 1, arguments.operands.end()},
                     .source = has_ending(name, {".cu"}) ? name : ""};
  arguments.options["--compile-flags"].emplace_back("-G");
  setup.prepare = [=](const std::vector<std::string>& words) mutable {
    arguments.operands = words;
    arguments.operands.insert(arguments.operands.begin(), name);
    const PreparedProgram program = prepare_program(arguments, checks ? "libsoftwarp_io.so" : "");
    const auto execute = [=](const std::string& folder) {
      setenv(debug::kFolderVariable, folder.c_str(), 1);
      if (checks) {
        std::filesystem::create_directory(journals_in(folder));
        setenv(check::kJournalVariable, journals_in(folder).c_str(), 1);
      }
      return program.execute();
    };
    return debug::Setup::Program{program.path, execute};
  };
  setup.describe_finding = describe_finding;
  if (checks)
    setup.report = [](const std::string& folder, int status) {
      return report_on(journals_in(folder), status);
    };
  return setup;
}

// gdb takes its options after the program too. An -ex there shows that the user means them so.
Arguments with_late_options(Arguments arguments) {
  if (std::ranges::count(arguments.operands, "-ex") == 0) return arguments;
  const std::vector<std::string> words = std::exchange(arguments.operands, {});
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "-ex" && word + 1 != words.end())
      arguments.options["--ex"].push_back(*++word);
    else if (*word == "--batch" || *word == "-batch" || *word == "--check")
      arguments.options[*word == "--check" ? *word : "--batch"] = {"1"};
    else
      arguments.operands.push_back(*word);
  }
  return arguments;
}

int run_debug(const Arguments& given) {
  const Arguments arguments = with_late_options(given);
  if (arguments.has("--dap")) {
    if (arguments.has("--batch") || arguments.has("--ex") || arguments.has("--command"))
      throw std::runtime_error(
          "with --dap the editor gives the commands; leave out --batch, -ex and -x");
    return debug::run_adapter([&](const debug::LaunchRequest& request) {
      Arguments own = arguments;
      if (!request.program.empty()) own.operands = {request.program};
      if (request.arguments && !own.operands.empty()) {
        own.operands.resize(1);
        own.operands.insert(own.operands.end(), request.arguments->begin(),
                            request.arguments->end());
      }
      for (const auto& [name, value] : request.options) own.options[name] = {value};
      return make_setup(own);
    });
  }
  std::vector<std::string> commands;
  for (const std::string& path : arguments.all("--command")) commands.push_back("source " + path);
  for (const std::string& command : arguments.all("--ex")) commands.push_back(command);
  return debug::run_terminal(make_setup(arguments), commands, arguments.has("--batch"));
}

}  // namespace

Command debug_command() {
  std::vector<Option> options = launch_options({
      {"--check", "", "Stop at each finding of `softwarp check`"},
      {"--ex", "COMMAND", "Run this first; as often as you like (-ex)"},
      {"--command", "FILE", "Run the commands in a file, before those (-x)"},
      {"--batch", "", "Leave after them"},
      {"--dap", "", "Speak the Debug Adapter Protocol, for an editor"},
  });
  // A kernel may stand at a breakpoint for any time, and Ctrl-C stops one that does not end.
  std::erase_if(options, [](const Option& option) { return option.name == "--timeout"; });
  return {.name = "debug",
          .summary = "Step through a program's kernels, backwards too",
          .operands = Operands::optional_program,
          .operand_name = kProgramOperands,
          .options = options,
          .examples = {"softwarp debug kernel.cu", "softwarp debug --check ./a.out",
                       "softwarp debug --batch -ex 'break 7 if threadIdx.x == 5' -ex run -ex 'info "
                       "locals' k.cu"},
          .run = run_debug,
          // gdb's
          .spellings = {{"-ex", "--ex"},
                        {"--eval-command", "--ex"},
                        {"-x", "--command"},
                        {"-batch", "--batch"},
                        {"--args", "--"},
                        {"-q", ""},
                        {"--quiet", ""},
                        {"-nx", ""}}};
}

}  // namespace softwarp::cli
