#include "arch/toolkit.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <vector>

#include "arch/architecture.h"
#include "arch/table.h"

namespace softwarp::arch {
namespace {

constexpr std::string_view kTable =
#include "toolkits.tsv.inc"
    ;

constexpr Version kImplementedCuda{13, 0};
constexpr Version kFirstWithSpecificTargets{12, 0};
constexpr Version kFirstWithFamilyTargets{12, 9};
constexpr Version kFirstWithMinorCompatibility{11, 0};

// The last branch for the capabilities below each of these.
constexpr std::pair<Capability, const char*> kLastDrivers[] = {
    {30, "390"}, {50, "470"}, {75, "580"}};

Toolkit from_row(const Row& row) {
  const auto text_or_empty = [&](const char* name) { return row.has(name) ? row.text(name) : ""; };
  return {.cuda = parse_version(row.text("cuda")).value(),
          .ptx = parse_version(row.text("ptx_isa")).value(),
          .driver_branch = row.integer("ptx_driver_branch"),
          .linux_driver = text_or_empty("linux_driver"),
          .minor_compat_driver = text_or_empty("minor_compat_driver"),
          .lowest = parse_target(row.text("lowest_sm")).value().capability,
          .highest = parse_target(row.text("highest_sm")).value().capability};
}

Driver driver_of(const Toolkit& toolkit) {
  const std::string branch = std::to_string(toolkit.driver_branch);
  return {toolkit.linux_driver.empty() ? branch : toolkit.linux_driver, toolkit.driver_branch,
          toolkit.cuda, toolkit.ptx};
}

}  // namespace

std::span<const Toolkit> toolkits() {
  // Never destroyed: modules may still load while the program exits.
  static const auto* const all = [] {
    auto* list = new std::vector<Toolkit>;
    for (const Row& row : read_table(kTable)) list->push_back(from_row(row));
    return list;
  }();
  return *all;
}

const Toolkit* find_toolkit(Version cuda) {
  const Toolkit* found = nullptr;
  for (const Toolkit& toolkit : toolkits())
    if (toolkit.cuda <= cuda) found = &toolkit;
  return found;
}

const Toolkit* first_toolkit_for_ptx(Version ptx) {
  for (const Toolkit& toolkit : toolkits())
    if (toolkit.ptx >= ptx) return &toolkit;
  return nullptr;
}

Version first_cuda_for(Target target) {
  const Version plain = find_architecture(target.capability)->first_cuda;
  if (target.suffix == Suffix::none) return plain;
  return std::max(
      plain, target.suffix == Suffix::family ? kFirstWithFamilyTargets : kFirstWithSpecificTargets);
}

bool toolkit_has_target(Version cuda, Target target) {
  const Architecture* architecture = find_architecture(target.capability);
  return architecture && cuda >= first_cuda_for(target) &&
         cuda <= architecture->last_cuda.value_or(cuda);
}

Driver find_driver(std::string_view name) {
  const auto version = parse_version(name);
  const Toolkit* match = nullptr;
  for (const Toolkit& toolkit : toolkits())
    if (version && (toolkit.cuda == *version || toolkit.driver_branch <= version->major))
      match = &toolkit;
  if (!version || !match)
    throw std::runtime_error(fmt::format(
        "there is no driver '{}': give a driver version such as 535 or 535.104.05, or a CUDA "
        "release such as 12.2",
        name));
  Driver driver = driver_of(*match);
  if (match->cuda == *version) return driver;
  if (name.find('.') != std::string_view::npos || version->major != driver.branch)
    driver.version = name;
  driver.branch = version->major;
  return driver;
}

Driver default_driver() { return driver_of(*find_toolkit(kImplementedCuda)); }

Driver newest_driver_for(Capability gpu) {
  for (const auto& [below, branch] : kLastDrivers)
    if (gpu < below) return find_driver(branch);
  return driver_of(toolkits().back());
}

Driver driver_from_environment() {
  const char* name = std::getenv("SOFTWARP_DRIVER");
  return name && *name ? find_driver(name) : default_driver();
}

bool driver_runs_runtime(const Driver& driver, Version runtime) {
  if (runtime >= kFirstWithMinorCompatibility) return driver.cuda.major >= runtime.major;
  return driver.cuda >= runtime;
}

}  // namespace softwarp::arch
