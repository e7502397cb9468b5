// What a cubin says about itself. Its machine code is never decoded.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "arch/target.h"
#include "binary/error.h"

namespace softwarp::binary {

// Where softwarp-nvcc keeps the PTX of a cubin: one such section for each module.
inline constexpr std::string_view kKeptPtxSection = ".softwarp.ptx";

struct KernelResources {
  std::string name;  // mangled
  int registers = 0;
  std::size_t local_bytes = 0;   // one thread's stack frame: local arrays and spills
  std::size_t shared_bytes = 0;  // static, without the system's reserve
  int barriers = 0;
};

struct Cubin {
  arch::Target target;
  arch::Capability virtual_capability = 0;  // of the PTX that it was made from; 0 if not recorded
  arch::Version toolkit;                    // that made it; 0.0 if not recorded
  bool is_relocatable = false;              // it has yet to be linked
  std::vector<KernelResources> kernels;
  // With -lineinfo or -G, the PTX that it was made from: one text for each module that was linked.
  std::vector<std::string> ptx;
  bool keeps_all_ptx = false;  // softwarp-nvcc put it there, for every module
  std::string options;         // those given to ptxas, where it recorded them
};

// Whether the bytes start as an ELF file for an NVIDIA GPU.
bool is_cubin(std::string_view bytes);

// The extent of a cubin that is known only by its address.
std::string_view cubin_at(const void* address);

Cubin read_cubin(std::string_view bytes);

}  // namespace softwarp::binary
