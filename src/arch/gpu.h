// The virtual GPUs: products, their MIG instances, and those that users describe in a file.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arch/architecture.h"

namespace softwarp::arch {

inline constexpr std::string_view kDefaultGpu = "h100";

struct Gpu {
  std::string id;           // "h100", "a100:1g.10gb"
  std::string product;      // "H100 SXM5 80GB"
  std::string device_name;  // as cudaDeviceProp::name
  const Architecture* architecture = nullptr;
  int sms = 0;
  int clock_mhz = 0;
  std::uint64_t memory_bytes = 0;  // as cudaDeviceProp::totalGlobalMem
  int memory_clock_mhz = 0;
  int bus_bits = 0;
  double bandwidth_gbs = 0;
  int l2_bytes = 0;
  double nvlink_gbs = 0;    // both directions of all links; 0 without NVLink
  int mig_instances = 0;    // the most that it can be split into; 0 without MIG
  std::string mig_profile;  // "1g.10gb" if this is a MIG instance, which has no peer access
  bool integrated = false;  // shares the host's memory
  bool ecc = false;
  std::vector<std::string> estimated;  // columns whose values are not published

  [[nodiscard]] Capability capability() const { return architecture->capability; }
};

// The products, oldest architecture first.
std::span<const Gpu> gpus();

// The MIG instances that a product offers.
std::vector<Gpu> mig_instances(const Gpu& gpu);

// Takes an id ("t4"), a MIG instance ("a100:1g.10gb"), a target ("sm_86"), or the path of a JSON
// file such as {"base": "a100", "device_name": "Mine", "sms": 64}, whose other keys are columns of
// data/gpus.tsv. Throws std::runtime_error with a message for the user.
Gpu find_gpu(std::string_view name);

// The GPU that SOFTWARP_GPU names, or the default. Throws as find_gpu does.
Gpu gpu_from_environment();

}  // namespace softwarp::arch
