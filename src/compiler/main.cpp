// softwarp-nvcc: compiles CUDA with clang, and takes nvcc's options.
#include <fmt/core.h>

#include <csignal>
#include <filesystem>
#include <optional>

#include "compiler/error.h"
#include "compiler/plan/interruption.h"
#include "compiler/plan/plan.h"
#include "support/process.h"
#include "support/scratch_folder.h"

namespace softwarp::compiler {
namespace {

// The folder of the intermediate files, if they are to stay.
std::string kept_folder(const Options& options) {
  const std::string path = options.keep_directory.empty() ? "." : options.keep_directory;
  if (!options.dry_run) std::filesystem::create_directories(path);
  return path.starts_with('-') ? "./" + path : path;
}

void print_version(const Toolchain& tools) {
  fmt::print(
      "softwarp-nvcc {0}: Softwarp's CUDA compiler, on clang 22. It is not NVIDIA's.\n"
      "Build systems know a CUDA compiler by the next two lines, which name the toolkit in use.\n"
      "nvcc: NVIDIA (R) Cuda compiler driver\n"
      "Cuda compilation tools, release {1}, V{1}.{2}\n",
      SOFTWARP_VERSION, tools.cuda.name(), tools.cuda_build);
}

// CMake finds the toolkit by these lines.
void show_toolkit(const Toolchain& tools) {
  show_step("TOP=" + tools.cuda_root);
  show_step(fmt::format("NVVMIR_LIBRARY_DIR={}/nvvm/libdevice", tools.cuda_root));
  show_step(fmt::format("INCLUDES=\"-I{}/include\"", tools.cuda_root));
  show_step(fmt::format(R"(SYSTEM_INCLUDES="-isystem" "{}/include/cccl")", tools.cuda_root));
  show_step("LIBRARIES=" + quote_command(tools.library_flags()));
}

void compile(const Words& arguments) {
  const Options options = parse_options(with_environment_flags(arguments));
  if (options.help) return fmt::print("{}", options_help());
  const Toolchain tools = find_toolchain(options);
  if (options.version) return print_version(tools);
  if (options.list_real || options.list_virtual) {
    for (const arch::Target target : supported_targets(tools.cuda)) {
      if (options.list_virtual) fmt::print("{}\n", target.virtual_name());
      if (options.list_real) fmt::print("{}\n", target.real_name());
    }
    return;
  }
  if (options.verbose || options.dry_run) show_toolkit(tools);
  std::optional<ScratchFolder> scratch;
  const Build build{options, tools, resolve_targets(options, tools.cuda),
                    options.keep ? kept_folder(options) : scratch.emplace("softwarp-nvcc").path()};
  make_plan(build).execute(options);
}

int exit_status_of(const Words& arguments) try {
  compile(arguments);
  return 0;
} catch (const ToolFailed& failure) {
  return failure.status;
} catch (const std::exception& error) {
  std::fprintf(stderr, "softwarp-nvcc fatal   : %s\n", error.what());
  return 1;
}

}  // namespace
}  // namespace softwarp::compiler

int main(int count, char** arguments) {
  using namespace softwarp::compiler;
  std::signal(SIGCHLD, SIG_DFL);  // were it ignored, every tool would seem to succeed
  defer_interruption();
  const int status = exit_status_of({arguments + 1, arguments + count});
  deliver_interruption();
  return status;
}
