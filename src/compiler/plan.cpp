#include "compiler/plan.h"

#include <fmt/core.h>

#include "compiler/error.h"
#include "compiler/interruption.h"
#include "support/process.h"

namespace softwarp::compiler {

void Plan::add_command(Words command) {
  std::string text = quote_command(command);
  add(std::move(text), [command = std::move(command)] { run_tool(command); });
}

void Plan::add(std::string text, std::function<void()> action) {
  steps_.push_back({std::move(text), std::move(action)});
}

void Plan::execute(const Options& options) const {
  for (const Step& step : steps_) {
    stop_if_interrupted();
    if (options.verbose || options.dry_run) show_step(step.text);
    if (!options.dry_run) step.action();
  }
}

void show_step(std::string_view text) { fmt::print(stderr, "#$ {}\n", text); }

void run_tool(const Words& command) {
  const ProcessResult result = run_process(command);
  if (!result.output.empty()) throw Error(result.output);
  if (result.status != 0) throw ToolFailed{result.status};
}

}  // namespace softwarp::compiler
