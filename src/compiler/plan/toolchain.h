// The programs and the CUDA toolkit that a build uses.
#pragma once

#include <string>

#include "arch/target.h"
#include "compiler/options/options.h"

namespace softwarp::compiler {

struct Toolchain {
  std::string cuda_root;
  arch::Version cuda;
  int cuda_build = 0;         // the 88 of 13.0.88; 0 without ptxas
  std::string ptxas, nvlink;  // empty if they are not installed
  std::string library_directory;
  std::string libdevice;
  std::string llvm_directory;  // holds clang++, beside which clang's library finds its headers
  std::string helper;          // softwarp-clang
  std::string host_compiler;
  std::string gcc_directory;  // of the C++ library that -ccbin implies; empty for the default
  std::string prelude_directory;

  [[nodiscard]] std::string llvm(const std::string& tool) const {
    return llvm_directory + "/" + tool;
  }
  [[nodiscard]] bool assembles(arch::Target target) const;
  // The PTX version to write for a virtual architecture.
  [[nodiscard]] arch::Version ptx_version(arch::Target source) const;
  [[nodiscard]] Words include_flags() const;
  [[nodiscard]] Words library_flags() const;
};

// Throws Error, with what to install, if the toolkit's headers or clang are missing.
Toolchain find_toolchain(const Options& options);

}  // namespace softwarp::compiler
