// From an LLVM module to bytes that run at any address.
#pragma once

#include <llvm-c/Types.h>

#include <stdexcept>
#include <string>
#include <string_view>

#include "engine/jit/code.h"
#include "engine/jit/compiler/object.h"

namespace softwarp::engine::jit {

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

// With a `dump_prefix`, the optimised module and the assembly are written too.
Object generate_optimized(LLVMModuleRef module, const Cpu& cpu, bool is_large,
                          const std::string& dump_prefix);
// For a module that was written for AVX2. A dump has the module and the bytes.
Object generate_quickly(LLVMModuleRef module, bool is_long, const std::string& dump_prefix);

// The whole way, from the kernel.
Image compile(Request request, const Effort& effort, const std::string& dump_prefix);

}  // namespace softwarp::engine::jit
