// Names of compilation targets, and the rules for which GPU runs which.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace softwarp::arch {

// A compute capability as targets write it: 86 for 8.6, 120 for 12.0.
using Capability = int;

// "8.6"
std::string capability_name(Capability capability);

// The version of a toolkit or of the PTX ISA.
struct Version {
  int major = 0;
  int minor = 0;

  auto operator<=>(const Version&) const = default;
  [[nodiscard]] std::string name() const;
  // As cudaDriverGetVersion writes it: 12040 for 12.4.
  [[nodiscard]] int number() const { return major * 1000 + minor * 10; }
};

// Reads "12", "12.4" or "12.4.131".
std::optional<Version> parse_version(std::string_view text);

// Each unlocks the features of those before it.
enum class Suffix { none, family, specific };

struct Target {
  Capability capability = 0;
  Suffix suffix = Suffix::none;

  auto operator<=>(const Target&) const = default;
  [[nodiscard]] std::string number() const;        // "90a"
  [[nodiscard]] std::string real_name() const;     // "sm_90a"
  [[nodiscard]] std::string virtual_name() const;  // "compute_90a"
};

// Reads "sm_90a", "compute_100f", "lto_80", "86" or "8.6". The target need not exist.
std::optional<Target> parse_target(std::string_view text);

// Throws std::runtime_error, with the right names, unless the text names a target that exists.
Target known_target(std::string_view text);

// Whether a GPU runs a cubin for this target.
bool cubin_runs_on(Target cubin, Capability gpu);

// Whether the driver compiles PTX of this target for a GPU.
bool ptx_runs_on(Target ptx, Capability gpu);

// Whether ptxas makes a cubin for `real` from PTX of the target `ptx`.
bool ptx_compiles_to(Target ptx, Target real);

}  // namespace softwarp::arch
