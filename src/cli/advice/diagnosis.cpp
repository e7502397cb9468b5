#include "cli/advice/diagnosis.h"

#include <fmt/core.h>

#include <stdexcept>

#include "arch/architecture.h"
#include "arch/toolkit.h"
#include "support/text.h"

namespace softwarp::cli {
namespace {

using Findings = std::vector<Finding>;
using enum Severity;

std::optional<arch::Driver> known_driver(const Machine& machine) try {
  return arch::find_driver(machine.driver);
} catch (const std::runtime_error&) {
  return std::nullopt;
}

void check_driver(const Machine& machine, Findings& findings) {
  if (const auto driver = known_driver(machine))
    findings.push_back(
        {ok, "driver", fmt::format("{}, for CUDA {}", machine.driver, driver->cuda.name())});
  if (machine.nouveau && machine.driver.empty())
    findings.push_back({problem, "driver", "nouveau is loaded, and CUDA does not work with it",
                        "install NVIDIA's driver, put `blacklist nouveau` in a file under "
                        "/etc/modprobe.d, rebuild the initramfs and reboot"});
  else if (machine.driver.empty() && machine.cards_on_bus > 0)
    findings.push_back({problem, "driver", "there is an NVIDIA card, but no driver is loaded",
                        "install NVIDIA's driver; with Secure Boot, its module must be signed"});
  else if (machine.driver.empty())
    findings.push_back({ok, "driver", "none, and Softwarp needs none"});
  else if (!machine.driver_complaint.empty())
    findings.push_back({problem, "driver", "nvidia-smi fails: " + machine.driver_complaint,
                        "after an update of the driver, reboot"});
}

void check_gpus(const Machine& machine, Findings& findings) {
  if (machine.gpus.empty() && machine.cards_on_bus == 0)
    findings.push_back({ok, "gpu", "no real GPU; `softwarp gpus` lists the virtual ones"});
  for (const RealGpu& gpu : machine.gpus) {
    const arch::Target target{gpu.capability};
    const arch::Architecture* a = arch::find_architecture(gpu.capability);
    findings.push_back({ok, "gpu", gpu.name + (a ? " (" + target.real_name() + ")" : "")});
    if (!a || machine.toolkits.empty()) continue;
    const arch::Version cuda = machine.toolkits[0].version;
    if (arch::toolkit_has_target(cuda, target)) continue;
    // A GPU that is newer than the toolkit still runs its PTX.
    const bool too_new = cuda < a->first_cuda;
    findings.push_back({too_new ? warning : problem, "gpu",
                        fmt::format("CUDA {} does not compile for {}", cuda.name(), gpu.name),
                        too_new ? fmt::format("install CUDA {} or later", a->first_cuda.name())
                                : fmt::format("install CUDA {}", a->last_cuda.value().name())});
  }
}

void check_driver_against(const InstalledToolkit& toolkit, const arch::Driver& driver,
                          Findings& findings) {
  const arch::Toolkit* listed = arch::find_toolkit(toolkit.version);
  if (!listed || driver.cuda >= listed->cuda) return;
  const bool runs = arch::driver_runs_runtime(driver, toolkit.version);
  findings.push_back(
      {runs ? warning : problem, "driver",
       fmt::format("driver {} is older than CUDA {}: {}", driver.version, toolkit.version.name(),
                   runs ? "cubins run, but PTX gives cudaErrorUnsupportedPtxVersion"
                        : "programs get cudaErrorInsufficientDriver"),
       fmt::format("install driver {} or later, or build with CUDA {}", listed->driver_branch,
                   driver.cuda.name())});
}

void check_toolkits(const Machine& machine, Findings& findings) {
  if (machine.toolkits.empty()) {
    findings.push_back({problem, "toolkit", "there is no CUDA toolkit, so .cu files do not compile",
                        "install the CUDA toolkit, or set CUDA_HOME to where it is"});
    return;
  }
  for (const InstalledToolkit& toolkit : machine.toolkits)
    findings.push_back(
        {ok, "toolkit", fmt::format("CUDA {}, {}", toolkit.version.name(), toolkit.nvcc)});
  const InstalledToolkit& used = machine.toolkits[0];
  if (!used.on_path)
    findings.push_back(
        {problem, "toolkit", "no nvcc is on PATH",
         fmt::format("export PATH=\"{}:$PATH\"", used.nvcc.substr(0, used.nvcc.rfind('/')))});
  if (const auto driver = known_driver(machine)) check_driver_against(used, *driver, findings);
}

void check_compiler(const Machine& machine, Findings& findings) {
  if (!machine.has_llvm)
    findings.push_back({warning, "compiler", "softwarp-nvcc lacks clang 22", "install clang-22"});
  if (!machine.gcc) {
    findings.push_back({problem, "compiler", "there is no g++, which nvcc needs", "install g++"});
    return;
  }
  const int newest = machine.toolkits.empty() ? 0 : machine.toolkits[0].newest_gcc;
  if (newest == 0 || machine.gcc->major <= newest)
    findings.push_back({ok, "compiler", "g++ " + machine.gcc->name()});
  else
    findings.push_back({problem, "compiler",
                        fmt::format("g++ {} is too new for CUDA {}", machine.gcc->name(),
                                    machine.toolkits[0].version.name()),
                        fmt::format("install g++-{0} and export NVCC_CCBIN=g++-{0}", newest)});
}

void check_paths(const Machine& machine, Findings& findings) {
  if (!machine.cuda_home.empty() && machine.cuda_home_nvcc.empty())
    findings.push_back({problem, "paths", "CUDA_HOME holds no bin/nvcc: " + machine.cuda_home,
                        "unset it, or set it to the toolkit's folder"});
  else if (!machine.cuda_home.empty() && !machine.toolkits.empty() &&
           machine.cuda_home_nvcc != machine.toolkits[0].nvcc)
    findings.push_back({warning, "paths", "CUDA_HOME and PATH lead to different toolkits",
                        "export PATH=\"$CUDA_HOME/bin:$PATH\""});
  for (const std::string& folder : machine.library_path)
    if (folder.ends_with("/stubs") || folder.ends_with("/stubs/"))
      findings.push_back({problem, "paths",
                          "LD_LIBRARY_PATH holds " + folder + ", whose libcuda is only for linking",
                          "remove that folder from LD_LIBRARY_PATH"});
}

void check_softwarp(const Machine& machine, Findings& findings) {
  if (machine.missing_parts.empty())
    findings.push_back({ok, "softwarp", SOFTWARP_VERSION ", in " + machine.install_root});
  else
    findings.push_back({problem, "softwarp",
                        machine.install_root + " lacks " + join(machine.missing_parts, ", "),
                        "install Softwarp again, and keep its folders together"});
  if (!machine.trial_complaint.empty())
    findings.push_back({problem, "softwarp", "a small program fails: " + machine.trial_complaint,
                        "mend that cause; `softwarp run FILE.cu` shows the whole message"});
  if (!machine.cache.empty())
    findings.push_back({ok, "softwarp", "the cache is " + machine.cache});
  else
    findings.push_back({warning, "softwarp", "there is no private cache, so every run compiles",
                        "set SOFTWARP_CACHE_DIR to a folder that only you can write to"});
}

}  // namespace

Findings diagnose(const Machine& machine) {
  Findings findings;
  for (const auto check :
       {check_driver, check_gpus, check_toolkits, check_compiler, check_paths, check_softwarp})
    check(machine, findings);
  return findings;
}

}  // namespace softwarp::cli
