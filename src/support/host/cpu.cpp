#include "support/host/cpu.h"

#include <cpuid.h>
#include <fmt/core.h>

#include "support/environment.h"

namespace softwarp::host {

bool has_baseline() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("x86-64-v3") != 0;
}

bool has_avx512() {
  static const bool is_usable = has_baseline() && __builtin_cpu_supports("x86-64-v4") != 0 &&
                                variable("SOFTWARP_ISA") != "avx2";
  return is_usable;
}

const std::string& cpu_signature() {
  // Never destroyed: worker threads may ask while the program exits.
  static const auto* const signature = [] {
    auto* text = new std::string(cpu_level());
    for (const unsigned leaf : {1U, 7U, 0x80000001U}) {
      unsigned a = 0, b = 0, c = 0, d = 0;
      __get_cpuid_count(leaf, 0, &a, &b, &c, &d);
      *text += fmt::format(" {} {} {} {}", a, leaf == 7 ? b : 0, c, d);  // leaf 1's b is the core
    }
    return text;
  }();
  return *signature;
}

}  // namespace softwarp::host
