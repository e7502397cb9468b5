// What the host's processor can do, as this process sees it. Under valgrind that is less.
#pragma once

#include <string>

namespace softwarp::host {

// AVX2, FMA and the rest of x86-64-v3, which the engines are compiled for.
bool has_baseline();

// All of x86-64-v4, unless SOFTWARP_ISA=avx2 forbids its use.
bool has_avx512();

// LLVM's name for the level that has_avx512() tells.
inline const char* cpu_level() { return has_avx512() ? "x86-64-v4" : "x86-64-v3"; }

// Equal in processes that can run each other's native code.
const std::string& cpu_signature();

// For the body of a loop that spins.
inline void relax() { __builtin_ia32_pause(); }

}  // namespace softwarp::host
