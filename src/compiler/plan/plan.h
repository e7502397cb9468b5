// A build is a list of steps, made in full before the first one runs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/options/options.h"
#include "compiler/options/targets.h"
#include "compiler/plan/toolchain.h"

namespace softwarp::compiler {

// What every step knows. It outlives the plan.
struct Build {
  Options options;
  Toolchain tools;
  Targets targets;
  std::string scratch;  // the folder of the intermediate files

  // The path, for a step that is to write there. Throws Error if that would destroy a user's file.
  [[nodiscard]] std::string writable(const std::string& path) const;

  [[nodiscard]] bool is_relocatable() const {
    return options.relocatable || targets.has(binary::ImageKind::lto);
  }
  [[nodiscard]] bool optimizes_device() const {
    return !options.device_debug || !options.device_optimization.empty();
  }
};

struct Step {
  std::string text;  // what -v and --dryrun show
  std::function<void()> action;
};

class Plan {
 public:
  void add_command(Words command);
  // Work that the compiler does itself. `text` should start with "--".
  void add(std::string text, std::function<void()> action);

  // Throws Error or ToolFailed.
  void execute(const Options& options) const;

 private:
  std::vector<Step> steps_;
};

// Shows a line as nvcc's -v does, which build systems read.
void show_step(std::string_view text);

// Throws ToolFailed.
void run_tool(const Words& command);
// Returns the exit status.
int status_of_tool(const Words& command);

Plan make_plan(const Build& build);

}  // namespace softwarp::compiler
