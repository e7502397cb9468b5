// From an LLVM module to bytes that run at any address.
#pragma once

#include <llvm-c/Types.h>

#include <stdexcept>
#include <string>
#include <string_view>

#include "engine/jit/code.h"

namespace softwarp::engine::jit {

inline constexpr const char* kEntryName = "run_warps";

struct Cpu {
  std::string name, features;
  bool has_avx512 = false;
};

// The host's, unless SOFTWARP_JIT_CPU names a lesser one.
Cpu choose_cpu();

// Functions with this attribute get less of LLVM's time.
inline constexpr const char* kRunsOnce = "softwarp-runs-once";
// These run a lane at a time, and so gain from what LLVM does for ordinary loops.
inline constexpr const char* kIsScalar = "softwarp-is-scalar";

// An ELF object. With a `dump_prefix`, the optimised module and the assembly are written too.
std::string generate_object(LLVMModuleRef module, const Cpu& cpu, bool is_large,
                            const std::string& dump_prefix);

// Lays the object's sections out into image.code, and resolves the references between them.
void link_object(std::string_view object, Image& image);

// The whole way, from the kernel.
Image compile(Request request, const std::string& dump_prefix);

}  // namespace softwarp::engine::jit
