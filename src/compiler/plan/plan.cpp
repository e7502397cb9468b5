#include "compiler/plan/plan.h"

#include <fmt/core.h>

#include <chrono>
#include <fstream>

#include "compiler/error.h"
#include "compiler/plan/interruption.h"
#include "support/process.h"

namespace softwarp::compiler {
namespace {

void record_time(const std::string& path, std::string step,
                 std::chrono::duration<double, std::milli> time) {
  std::ofstream file(path == "-" ? "/dev/stdout" : path, std::ios::app | std::ios::ate);
  if (file.tellp() == 0) file << "step,milliseconds\n";
  for (size_t at = 0; (at = step.find('"', at)) != std::string::npos; at += 2)
    step.insert(at, 1, '"');
  file << fmt::format("\"{}\",{:.1f}\n", step, time.count()) << std::flush;
  if (!file) throw Error("cannot write " + path);
}

}  // namespace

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
    if (options.dry_run) continue;
    const auto start = std::chrono::steady_clock::now();
    step.action();
    if (!options.time_file.empty())
      record_time(options.time_file, step.text, std::chrono::steady_clock::now() - start);
  }
}

void show_step(std::string_view text) { fmt::print(stderr, "#$ {}\n", text); }

int status_of_tool(const Words& command) {
  stop_if_interrupted();
  const ProcessResult result = run_process(command, {.on_start = watch_tool});
  watch_tool(0);
  if (!result.output.empty()) throw Error(result.output);
  return result.status;
}

void run_tool(const Words& command) {
  if (const int status = status_of_tool(command); status != 0) throw ToolFailed{status};
}

}  // namespace softwarp::compiler
