// softwarp-nvcc: compiles CUDA with clang, and takes nvcc's options.
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>

#include "compiler/error.h"
#include "compiler/plan.h"
#include "support/process.h"

namespace softwarp::compiler {
namespace {

namespace fs = std::filesystem;

// The folder of the intermediate files.
class Scratch {
 public:
  explicit Scratch(const Options& options) : is_kept_(options.keep) {
    if (is_kept_) {
      path_ = options.keep_directory.empty() ? "." : options.keep_directory;
      if (!options.dry_run) fs::create_directories(path_);
      return;
    }
    path_ = fs::temp_directory_path() / "softwarp-nvcc-XXXXXX";
    if (mkdtemp(path_.data()) == nullptr) {
      throw Error(fmt::format("cannot make {}; set TMPDIR to a folder that can be written", path_));
    }
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    if (!is_kept_) fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  bool is_kept_;
  std::string path_;
};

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
  const Scratch scratch(options);
  const Build build{options, tools, resolve_targets(options, tools.cuda), scratch.path()};
  make_plan(build).execute(options);
}

}  // namespace
}  // namespace softwarp::compiler

int main(int count, char** arguments) {
  try {
    softwarp::compiler::compile({arguments + 1, arguments + count});
    return 0;
  } catch (const softwarp::compiler::ToolFailed& failure) {
    return failure.status;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "softwarp-nvcc fatal   : %s\n", error.what());
    return 1;
  }
}
