// Starts a user's program on the virtual GPU. `run`, `check` and `profile` share this.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arch/gpu.h"
#include "cli/command.h"
#include "support/host/process/kept_process.h"
#include "support/scratch_folder.h"

namespace softwarp::cli {

inline constexpr const char* kProgramOperands = "[--] PROGRAM|FILE.cu|FILE.py [ARGUMENTS...]";

// The options of `softwarp run`, followed by a command's own.
std::vector<Option> launch_options(const std::vector<Option>& more = {});

// The GPU that --gpu names, or the default.
arch::Gpu chosen_gpu(const Arguments& arguments);

// Replaces this process with the program.
[[noreturn]] void become_program(const Arguments& arguments);

// The program, compiled if it is a source file, for a child to become.
struct PreparedProgram {
  std::string path;
  std::function<int()> execute;  // returns only if it fails, with a shell's status
};
PreparedProgram prepare_program(const Arguments& arguments, const std::string& preload = {});

// A run of the program under an observer, which leaves its results in a folder. Killing this
// process kills the program and removes the folder.
class ObservedRun {
 public:
  // `folder_variable` tells the program the folder. `environment` is "NAME=value", and `preload` a
  // library of ours. Throws Stopped if the program could not be started.
  ObservedRun(const Arguments& arguments, const char* folder_variable,
              const std::vector<std::string>& environment, const std::string& preload = {});

  [[nodiscard]] const std::string& folder() const { return folder_->path(); }
  [[nodiscard]] const host::ProcessEnd& end() const { return end_; }

 private:
  std::optional<ScratchFolder> folder_;
  std::optional<host::KeptProcess> process_;
  host::ProcessEnd end_;
};

}  // namespace softwarp::cli
