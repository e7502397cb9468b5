// The limits and features of each compute capability. Sizes are in bytes.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arch/target.h"
#include "arch/tensor_sums.h"

namespace softwarp::arch {

// The same on every architecture.
inline constexpr int kWarpSize = 32;
inline constexpr int kMaxThreadsPerBlock = 1024;
inline constexpr int kMaxBlockDim[3] = {1024, 1024, 64};
inline constexpr int kMaxGridDimYZ = 65535;
inline constexpr int kSharedPerBlock = 48 * 1024;  // without opting in to more
inline constexpr int kSharedBanks = 32;
inline constexpr int kConstantMemory = 64 * 1024;

struct Architecture {
  Capability capability = 0;
  std::string family;  // "Hopper"
  Version first_cuda;
  std::optional<Version> last_cuda;  // empty while toolkits still compile for it
  Version first_ptx;
  bool has_specific_target = false;  // sm_XYa
  bool has_family_target = false;    // sm_XYf

  int max_grid_dim_x = 0;
  int threads_per_sm = 0;
  int warps_per_sm = 0;
  int blocks_per_sm = 0;
  int regs_per_sm = 0;
  int regs_per_block = 0;
  int regs_per_thread = 0;
  int reg_alloc_unit = 0;  // a warp's registers are rounded up to a multiple of this
  int reg_partitions = 0;  // equal parts of the register file; a warp lives in one
  int shared_alloc_unit = 0;
  int shared_per_sm = 0;
  int shared_per_block_optin = 0;
  int shared_reserved = 0;            // taken by the system from each resident block
  std::vector<int> shared_carveouts;  // what an SM's shared memory can be set to, ascending
  int fp32_lanes = 0;                 // fused multiply-adds a clock on one SM; 0 if not published
  int fp64_lanes = 0;
  TensorSums tensor_sums;

  bool dynamic_parallelism = false;
  bool managed_memory = false;
  bool fp16 = false;
  bool independent_threads = false;
  bool tensor_cores = false;
  bool cp_async = false;
  bool bf16_tf32 = false;
  bool fp8 = false;
  bool clusters = false;
  bool tma = false;
  bool dpx = false;
  bool wgmma = false;    // needs a target with a suffix
  bool tcgen05 = false;  // needs a target with a suffix

  [[nodiscard]] int major() const { return capability / 10; }
  [[nodiscard]] int minor() const { return capability % 10; }
};

// Oldest first.
std::span<const Architecture> architectures();

// Null if there is no such capability.
const Architecture* find_architecture(Capability capability);

}  // namespace softwarp::arch
