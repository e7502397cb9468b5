// Turns -arch, -code and -gencode into the images to make, by nvcc's rules.
#pragma once

#include <string>
#include <vector>

#include "arch/target.h"
#include "binary/fatbin.h"
#include "compiler/options/options.h"

namespace softwarp::compiler {

inline constexpr arch::Capability kOldestCapability = 30;

struct Code {
  binary::ImageKind kind;
  arch::Target target;
  arch::Target source;  // the virtual architecture that it is compiled from

  bool operator==(const Code&) const = default;
  // "sm_90<compute_80", "compute_80" or "lto_80"
  [[nodiscard]] std::string name() const;
};

struct Targets {
  std::vector<Code> codes;

  [[nodiscard]] bool has(binary::ImageKind kind) const;
  [[nodiscard]] bool has_ptx_of(arch::Target source) const;
  // The virtual architectures, oldest first.
  [[nodiscard]] std::vector<arch::Target> sources() const;
  // The value of __CUDA_ARCH_LIST__.
  [[nodiscard]] std::string architecture_list() const;
};

// `cuda` is the toolkit's version, which decides the default and what "all" means. Throws Error.
Targets resolve_targets(const Options& options, arch::Version cuda);

// Every plain target that can be asked for, oldest first.
std::vector<arch::Target> supported_targets(arch::Version cuda);

}  // namespace softwarp::compiler
