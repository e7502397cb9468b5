#include "cli/advice/machine.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "cli/command.h"
#include "cli/toolkit_search.h"
#include "support/cache.h"
#include "support/environment.h"
#include "support/file.h"
#include "support/host/hardware.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/scratch_folder.h"
#include "support/text.h"
#include "support/text_file.h"

namespace softwarp::cli {
namespace {

namespace fs = std::filesystem;

std::string contents_or_empty(const std::string& path) {
  return access(path.c_str(), R_OK) == 0 ? read_file(path) : "";
}

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

std::string resolved(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

// Under WSL and in some containers only nvidia-smi knows the driver.
void ask_driver(Machine& machine) {
  const auto smi = find_program("nvidia-smi");
  if (!smi || resolved(*smi).starts_with(install_root() + "/libexec/")) return;
  const ProcessResult result =
      run_process({*smi, "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"},
                  {Output::capture});
  if (result.status != 0) {
    machine.driver_complaint = first_line(result.output);
    return;
  }
  for (const std::string& line : split(result.output, '\n')) {
    const auto cells = split(line, ',');
    if (cells.size() != 3 || cells[1].empty() || cells[2].empty()) continue;
    const auto target = arch::parse_target(cells[1].substr(1));
    machine.gpus.push_back({cells[0], target ? target->capability : 0});
    machine.driver = cells[2].substr(1);
  }
}

int newest_gcc(const fs::path& nvcc) {
  constexpr std::string_view kTest = "#if __GNUC__ > ";
  const std::string header =
      contents_or_empty(nvcc.parent_path().parent_path() / "include/crt/host_config.h");
  const std::size_t at = header.find(kTest);
  return at == std::string::npos ? 0 : std::atoi(header.c_str() + at + kTest.size());
}

// The whole way that a user's program takes, with their variables and limits, and nothing cached.
std::string try_a_program() try {
  const ScratchFolder scratch("softwarp");
  const std::string source = scratch.path() + "/trial.cu", output = scratch.path() + "/output";
  write_file(source, R"(#include <cstdio>
__global__ void answer(int* word) { *word = 42; }
int main() {
  int *word = nullptr, copy = 0;
  cudaMalloc(&word, sizeof copy);
  answer<<<1, 1>>>(word);
  cudaMemcpy(&copy, word, sizeof copy, cudaMemcpyDeviceToHost);
  if (copy != 42) std::printf("the kernel did not run: %s\n", cudaGetErrorName(cudaGetLastError()));
})");
  host::KeptProcess trial(scratch.path(), [&] {
    const ProcessResult result =
        run_process({install_root() + "/bin/softwarp", "run", "--engine=jit", source},
                    {Output::capture, {"CUDA_CACHE_DISABLE=1"}});
    write_file(output, result.output);
    return result.status;
  });
  const host::ProcessEnd end = trial.wait();
  if (end.signal != 0) throw Stopped{end};
  // A compiler's warnings do no harm.
  for (const std::string& line : split(contents_or_empty(output), '\n'))
    if (!trimmed(line).empty() && !contains(lower_case(line), "warning")) return line;
  return end.exit_status == 0 ? "" : "it ended with status " + std::to_string(end.exit_status);
} catch (const std::system_error& error) {
  return error.what();
}

}  // namespace

Machine survey_machine() {
  Machine machine;
  constexpr std::string_view kNvidia = "0x10de";
  machine.driver = host::kernel_module_version("nvidia").value_or("");
  machine.nouveau = host::kernel_module_version("nouveau").has_value();
  machine.cards_on_bus = host::count_graphics_cards(kNvidia);
  ask_driver(machine);

  const auto on_path = find_program("nvcc");
  for (const std::string& nvcc : find_nvccs())
    if (const auto version = nvcc_version(nvcc))
      machine.toolkits.push_back(
          {resolved(nvcc), *version, nvcc == on_path, newest_gcc(resolved(nvcc))});
  machine.gcc = arch::parse_version(
      first_line(run_process({"g++", "-dumpfullversion"}, {Output::capture}).output));
  machine.has_llvm = find_program("clang-22") || fs::exists(install_root() + "/lib/clang");

  machine.cuda_home = variable("CUDA_HOME");
  if (!machine.cuda_home.empty())
    machine.cuda_home_nvcc = resolved(machine.cuda_home + "/bin/nvcc");
  machine.library_path = split(variable("LD_LIBRARY_PATH"), ':');

  machine.install_root = install_root();
  for (const std::string part :
       {"bin/softwarp-nvcc", "lib/softwarp/libsoftwarp_shim.so", "lib/softwarp/libcuda.so.1",
        "lib/softwarp/libcudart.so.13", "lib/softwarp/libsoftwarp_core.so",
        "lib/softwarp/libcudart.so.12", "lib/softwarp/libsoftwarp_io.so",
        "lib/softwarp/libsoftwarp_nvtx.so", "libexec/softwarp/softwarp-jit",
        "libexec/softwarp/softwarp-lines", "libexec/softwarp/softwarp-status-use",
        "share/softwarp/include/prelude.h"})
    if (!fs::exists(install_root() + "/" + part)) machine.missing_parts.push_back(part);
  if (const fs::path folder = cache_directory("programs"); access(folder.c_str(), W_OK) == 0)
    machine.cache = folder.parent_path();
  if (machine.missing_parts.empty() && !machine.toolkits.empty())
    machine.trial_complaint = try_a_program();
  return machine;
}

}  // namespace softwarp::cli
