#include "compiler/plan/toolchain.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "arch/toolkit.h"
#include "compiler/error.h"
#include "support/environment.h"
#include "support/file.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/toolkits.h"

namespace softwarp::compiler {
namespace {

namespace fs = std::filesystem;

constexpr arch::Version kNewestPtxOfLlvm{9, 0};
// Has all that targets before Volta can use, and the last drivers for Kepler read it.
constexpr arch::Version kPtxBeforeVolta{6, 5};

bool is_toolkit(const std::string& root) {
  return fs::exists(root + "/include/cuda_runtime.h") &&
         fs::exists(root + "/nvvm/libdevice/libdevice.10.bc");
}

std::string find_cuda_root() {
  const Words candidates = toolkit_folders();
  const auto found = std::ranges::find_if(candidates, is_toolkit);
  if (found == candidates.end()) {
    throw Error(
        "no CUDA toolkit was found. Install its headers and libdevice, and set CUDA_HOME "
        "to the folder that holds include/ and nvvm/");
  }
  return fs::absolute(*found);
}

// The clang-22 on PATH may be ccache in disguise.
std::string find_llvm_directory() {
  // The wheel holds clang's headers.
  if (fs::exists(install_root() + "/lib/clang/22/include")) return install_root() + "/bin";
  const Words candidates{find_program("clang-22").value_or(""), SOFTWARP_LLVM_BINARIES "/clang"};
  for (const std::string& clang : candidates) {
    std::error_code ignored;
    const fs::path folder = fs::canonical(clang, ignored).parent_path();
    if (!folder.empty() && fs::exists(folder / "../lib/clang/22/include")) return folder;
  }
  throw Error("clang 22 was not found. Install the package clang-22");
}

int number_after(std::string_view text, std::string_view label) {
  const size_t at = text.find(label);
  if (at == std::string_view::npos) return 0;
  return std::atoi(std::string(text.substr(at + label.size(), 16)).c_str());
}

std::string if_exists(const std::string& path) { return fs::exists(path) ? path : ""; }

void choose_host_compiler(const Options& options, Toolchain& tools) {
  std::string name = options.host_compiler.empty() ? variable("NVCC_CCBIN") : options.host_compiler;
  const bool is_default = name.empty();
  if (is_default) name = find_program("g++") ? "g++" : if_exists(tools.llvm("clang++"));
  if (name.empty()) throw Error("no host compiler was found. Install the package g++");
  if (!is_default && fs::is_directory(name)) name += "/g++";
  if (!find_program(name)) throw Error(fmt::format("the host compiler '{}' was not found", name));
  tools.host_compiler = name;
  if (is_default) return;
  const Words lines = split(
      run_process({name, "-print-libgcc-file-name"}, {.output = Output::capture}).output, '\n');
  if (!lines.empty() && lines[0].ends_with("/libgcc.a")) {
    tools.gcc_directory = fs::path(lines[0]).parent_path();
  }
}

}  // namespace

bool Toolchain::assembles(arch::Target target) const {
  return !ptxas.empty() && arch::toolkit_has_target(cuda, target);
}

arch::Version Toolchain::ptx_version(arch::Target source) const {
  if (source.capability < 70) return kPtxBeforeVolta;
  const arch::Version needed = std::max(cuda, arch::first_cuda_for(source));
  return std::min(arch::find_toolkit(needed)->ptx, kNewestPtxOfLlvm);
}

Words Toolchain::include_flags() const {
  return {"-isystem", cuda_root + "/include", "-isystem", cuda_root + "/include/cccl"};
}

Words Toolchain::library_flags() const {
  Words flags{"-L" + library_directory + "/stubs", "-L" + library_directory};
  // NVIDIA's pip packages lack libcuda.so, libcudart.so and the other plain names.
  if (!fs::exists(library_directory + "/libcudart.so"))
    flags.push_back("-L" + install_root() + "/lib/softwarp");
  return flags;
}

Toolchain find_toolchain(const Options& options) {
  Toolchain tools;
  tools.cuda_root = find_cuda_root();
  const MappedFile header(tools.cuda_root + "/include/cuda_runtime_api.h");
  const int version = number_after(header.bytes(), "#define CUDART_VERSION");
  tools.cuda = {version / 1000, version % 1000 / 10};
  if (tools.cuda.major < 12) {
    throw Error(
        fmt::format("the toolkit in {} is CUDA {}; set CUDA_HOME to one of version 12 or 13",
                    tools.cuda_root, tools.cuda.name()));
  }
  tools.ptxas = if_exists(tools.cuda_root + "/bin/ptxas");
  tools.nvlink = if_exists(tools.cuda_root + "/bin/nvlink");
  if (!tools.ptxas.empty()) {
    const ProcessResult about =
        run_process({tools.ptxas, "--version"}, {.output = Output::capture});
    tools.cuda_build = number_after(about.output, fmt::format(" V{}.", tools.cuda.name()));
  }
  tools.library_directory =
      tools.cuda_root + (fs::exists(tools.cuda_root + "/lib64") ? "/lib64" : "/lib");

  tools.llvm_directory = find_llvm_directory();
  tools.libdevice = (options.libdevice_directory.empty() ? tools.cuda_root + "/nvvm/libdevice"
                                                         : options.libdevice_directory) +
                    "/libdevice.10.bc";
  tools.helper = install_root() + "/libexec/softwarp/softwarp-clang";
  tools.prelude_directory = install_root() + "/share/softwarp/include";
  choose_host_compiler(options, tools);
  return tools;
}

}  // namespace softwarp::compiler
