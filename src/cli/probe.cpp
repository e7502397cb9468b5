#include "profile/probe/probe.h"

#include <fmt/core.h>

#include <cstdio>

#include "arch/gpu_file.h"
#include "cli/command.h"
#include "cli/launch.h"
#include "cli/outputs.h"
#include "support/message.h"
#include "support/paths.h"

namespace softwarp::cli {
namespace {

// The loader reads its search path at the start of a process, so this needs a new one.
[[noreturn]] void probe_virtual_gpu(const Arguments& arguments) {
  Arguments again{.operands = {install_root() + "/bin/softwarp", "probe", "--no-fallback"}};
  if (const auto gpu = arguments.text("--gpu")) again.options["--gpu"] = {*gpu};
  for (const char* option : {"--device", "--save"}) {
    if (const auto value = arguments.text(option)) {
      again.operands.insert(again.operands.end(), {option, *value});
    }
  }
  become_program(again);
}

void measure(const profile::Driver& driver, const Outputs& outputs,
             const std::optional<std::string>& path) {
  profile::ProbedDevice device = profile::identify(driver);
  fmt::print("{} (sm_{}, {} SMs), {}\n", device.name, device.capability, device.sms,
             device.is_virtual ? "a virtual GPU: these are the speeds of this CPU" : "a real GPU");
  profile::measure(driver, device, [](const profile::Figure& figure) {
    fmt::print("  {:<44}{:>10.1f} {}\n", figure.label, figure.value, figure.unit);
    std::fflush(stdout);
  });
  if (!path) return;
  outputs.write("--save", [&] { return profile::description_json(device); });
  fmt::print("Saved. Use it with --gpu {}{}\n", arch::names_gpu_file(*path) ? "" : "./", *path);
}

int probe(const Arguments& arguments) {
  const auto ordinal = static_cast<int>(arguments.integer("--device", 0, 1023).value_or(0));
  const Outputs outputs(arguments, {"--save"});
  if (arguments.has("--gpu")) probe_virtual_gpu(arguments);
  try {
    measure(profile::Driver(ordinal), outputs, arguments.text("--save"));
  } catch (const profile::NoDevice& reason) {
    if (arguments.has("--no-fallback")) throw;
    say(fmt::format("measuring the virtual GPU, since {}", reason.what()));
    probe_virtual_gpu(arguments);
  }
  return 0;
}

}  // namespace

Command probe_command() {
  return {
      .name = "probe",
      .summary = "Measure the bandwidth and latency of the GPU, real or virtual",
      .options = {{"--device", "N", "Which of the GPUs to measure (0)"},
                  {"--save", "FILE.json", "Save a GPU description for --gpu"},
                  {"--gpu", "ID", "Measure this virtual GPU, even if there is a real one"},
                  {"--no-fallback", "", "Fail if there is no GPU, rather than use a virtual one"}},
      .examples = {"softwarp probe", "softwarp probe --save mine.json"},
      .run = probe};
}

}  // namespace softwarp::cli
