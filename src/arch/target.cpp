#include "arch/target.h"

#include <fmt/core.h>

#include <charconv>
#include <stdexcept>

#include "arch/architecture.h"

namespace softwarp::arch {
namespace {

// Removes a leading number of at most four digits.
std::optional<int> take_number(std::string_view& text) {
  unsigned value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || value > 9999) return std::nullopt;
  text.remove_prefix(end - text.data());
  return static_cast<int>(value);
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// CUDA 13 renamed Thor from 10.1 to 11.0.
Capability canonical(Capability capability) { return capability == 101 ? 110 : capability; }

bool same_family_or_later(Capability code, Capability gpu) {
  return canonical(code) / 10 == canonical(gpu) / 10 && canonical(gpu) >= canonical(code);
}

std::string target_list() {
  std::string list;
  for (const Architecture& architecture : architectures())
    list += (list.empty() ? "sm_" : ", sm_") + std::to_string(architecture.capability);
  return list;
}

}  // namespace

std::string capability_name(Capability capability) {
  return fmt::format("{}.{}", capability / 10, capability % 10);
}

std::string Version::name() const { return fmt::format("{}.{}", major, minor); }

std::optional<Version> parse_version(std::string_view text) {
  const auto major = take_number(text);
  const auto minor = take(text, ".") ? take_number(text) : 0;
  if (take(text, ".") && !take_number(text)) return std::nullopt;
  if (!major || !minor || !text.empty()) return std::nullopt;
  return Version{*major, *minor};
}

std::string Target::number() const {
  const char* letter = suffix == Suffix::specific ? "a" : suffix == Suffix::family ? "f" : "";
  return std::to_string(capability) + letter;
}

std::string Target::real_name() const { return "sm_" + number(); }

std::string Target::virtual_name() const { return "compute_" + number(); }

std::optional<Target> parse_target(std::string_view text) {
  const bool has_prefix = take(text, "sm_") || take(text, "compute_") || take(text, "lto_");
  const auto number = take_number(text);
  if (!number) return std::nullopt;
  Target target{*number};
  if (!has_prefix && take(text, ".")) {
    const auto minor = take_number(text);
    if (!minor || *minor > 9) return std::nullopt;
    target.capability = *number * 10 + *minor;
  }
  if (take(text, "a"))
    target.suffix = Suffix::specific;
  else if (take(text, "f"))
    target.suffix = Suffix::family;
  return text.empty() ? std::optional(target) : std::nullopt;
}

Target known_target(std::string_view text) {
  const auto target = parse_target(text);
  const Architecture* architecture = target ? find_architecture(target->capability) : nullptr;
  if (target && target->capability == 95)
    throw std::runtime_error(fmt::format(
        "there is no target '{}', although tutorials give it for Blackwell: use sm_100 (B100, "
        "B200), sm_103 (B300), sm_110 (Jetson Thor), sm_120 (RTX 50) or sm_121 (DGX Spark)",
        text));
  if (!target || !architecture)
    throw std::runtime_error(
        fmt::format("there is no target '{}'; the targets are {}", text, target_list()));
  if ((target->suffix == Suffix::specific && !architecture->has_specific_target) ||
      (target->suffix == Suffix::family && !architecture->has_family_target))
    throw std::runtime_error(fmt::format("there is no target '{}': sm_{} has no '{}' variant", text,
                                         target->capability, text.back()));
  return *target;
}

bool cubin_runs_on(Target cubin, Capability gpu) {
  if (cubin.suffix == Suffix::specific) return canonical(cubin.capability) == canonical(gpu);
  return same_family_or_later(cubin.capability, gpu);
}

bool ptx_runs_on(Target ptx, Capability gpu) {
  if (ptx.suffix != Suffix::none) return cubin_runs_on(ptx, gpu);
  return canonical(ptx.capability) <= canonical(gpu);
}

bool ptx_compiles_to(Target ptx, Target real) {
  if (ptx.suffix == Suffix::specific && real.suffix != Suffix::specific) return false;
  return ptx_runs_on(ptx, real.capability);
}

}  // namespace softwarp::arch
