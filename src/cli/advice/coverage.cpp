#include "cli/advice/coverage.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "arch/toolkit.h"
#include "support/text.h"

namespace softwarp::cli {
namespace {

// A cubin serves the later minor versions of discrete GPUs. Each integrated one needs its own.
std::vector<arch::Target> fewest_cubins(std::span<const arch::Gpu> gpus) {
  std::set<arch::Target> targets;
  std::map<int, std::set<arch::Capability>> discrete_by_major;
  for (const arch::Gpu& gpu : gpus) {
    if (gpu.integrated)
      targets.insert({gpu.capability()});
    else
      discrete_by_major[gpu.architecture->major()].insert(gpu.capability());
  }
  for (const auto& [major, capabilities] : discrete_by_major)
    targets.insert({*capabilities.begin()});
  return {targets.begin(), targets.end()};
}

void write_flags(Coverage& coverage) {
  std::vector<std::string> nvcc, cmake, torch;
  for (const arch::Target target : coverage.cubins) {
    const bool with_ptx = target == coverage.cubins.back();
    nvcc.push_back(
        fmt::format("-gencode arch={},code={}", target.virtual_name(), target.real_name()));
    if (with_ptx) nvcc.push_back(fmt::format("-gencode arch={0},code={0}", target.virtual_name()));
    cmake.push_back(target.number() + (with_ptx ? "" : "-real"));
    torch.push_back(arch::capability_name(target.capability) + (with_ptx ? "+PTX" : ""));
  }
  coverage.nvcc_flags = join(nvcc, " ");
  coverage.cmake_architectures = join(cmake, ";");
  coverage.torch_list = join(torch, ";");
}

}  // namespace

Coverage cover(std::span<const arch::Gpu> gpus) {
  Coverage coverage{.cubins = fewest_cubins(gpus)};
  write_flags(coverage);

  arch::Target newest, oldest;
  for (const arch::Target target : coverage.cubins) {
    const arch::Architecture& a = *arch::find_architecture(target.capability);
    if (a.first_cuda > coverage.first_cuda) {
      coverage.first_cuda = a.first_cuda;
      newest = target;
    }
    if (a.last_cuda && (!coverage.last_cuda || a.last_cuda < coverage.last_cuda)) {
      coverage.last_cuda = a.last_cuda;
      oldest = target;
    }
  }
  if (coverage.last_cuda && coverage.last_cuda < coverage.first_cuda)
    coverage.conflict = fmt::format(
        "no toolkit compiles for both {} (up to CUDA {}) and {} (from CUDA {}): make two builds",
        oldest.real_name(), coverage.last_cuda->name(), newest.real_name(),
        coverage.first_cuda.name());

  // A GPU that runs an older cubin still needs a driver that knows it.
  arch::Version driver_cuda = coverage.first_cuda;
  for (const arch::Gpu& gpu : gpus)
    driver_cuda = std::max(driver_cuda, gpu.architecture->first_cuda);
  coverage.driver = arch::find_driver(driver_cuda.name()).version;
  return coverage;
}

}  // namespace softwarp::cli
