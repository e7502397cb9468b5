// Runs other programs, without a shell.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp {

enum class Output {
  inherit,  // the child writes where we do
  capture,  // standard output and standard error together, in ProcessResult::output
};

struct ProcessOptions {
  Output output = Output::inherit;
  // Changes to our own environment: "NAME=value" sets, and a bare "NAME" removes.
  std::vector<std::string> environment;
  void (*on_start)(int process_id) = nullptr;
};

struct ProcessResult {
  int status = 0;  // as a shell gives it: 128 + N after signal N, 127 if it could not be started
  std::string output;
};

// Runs command[0], found on PATH, and waits. If it cannot be started, `output` says why.
ProcessResult run_process(const std::vector<std::string>& command,
                          const ProcessOptions& options = {});

// The path of an executable file of this name on PATH, or the name itself if it has a slash.
std::optional<std::string> find_program(std::string_view name);

// The command as one would type it into a shell.
std::string quote_command(const std::vector<std::string>& command);

}  // namespace softwarp
