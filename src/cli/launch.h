// Starts a user's program on the virtual GPU. `run`, `check` and `profile` share this.
#pragma once

#include <string>
#include <vector>

#include "arch/gpu.h"
#include "cli/command.h"

namespace softwarp::cli {

inline constexpr const char* kProgramOperands = "[--] PROGRAM|FILE.cu [ARGUMENTS...]";

// The options of `softwarp run`, followed by a command's own.
std::vector<Option> launch_options(const std::vector<Option>& more = {});

// The GPU that --gpu names, or the default.
arch::Gpu chosen_gpu(const Arguments& arguments);

struct LaunchExtras {
  std::vector<std::string> compile_flags;  // for FILE.cu, which always gets -lineinfo
  std::vector<std::string> environment;    // "NAME=value", set after those of the options
};

// Replaces this process with the program.
[[noreturn]] void become_program(const Arguments& arguments, const LaunchExtras& extras = {});

struct ProgramEnd {
  int exit_status = 0;  // 128 + signal, if a signal ended it
  int signal = 0;
};

// Runs the program as a child, passes on the signals that ask it to stop, and waits for it.
ProgramEnd wait_for_program(const Arguments& arguments, const LaunchExtras& extras = {});

// Ends this process by the program's signal, if there was one; otherwise returns its status.
int end_like(const ProgramEnd& end);

}  // namespace softwarp::cli
