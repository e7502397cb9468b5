#include "arch/occupancy.h"

#include <cuda_occupancy.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace softwarp::arch {
namespace {

cudaOccResult toolkit_occupancy(const Architecture& a, const BlockResources& block) {
  cudaOccDeviceProp device;
  device.computeMajor = a.major();
  device.computeMinor = a.minor();
  device.maxThreadsPerBlock = kMaxThreadsPerBlock;
  device.maxThreadsPerMultiprocessor = a.threads_per_sm;
  device.regsPerBlock = a.regs_per_block;
  device.regsPerMultiprocessor = a.regs_per_sm;
  device.warpSize = kWarpSize;
  device.sharedMemPerBlock = kSharedPerBlock;
  device.sharedMemPerMultiprocessor = a.shared_per_sm;
  device.numSms = 1;
  device.sharedMemPerBlockOptin = a.shared_per_block_optin;
  device.reservedSharedMemPerBlock = a.shared_reserved;

  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = kMaxThreadsPerBlock;
  kernel.numRegs = block.registers;
  kernel.sharedSizeBytes = block.static_shared;
  kernel.numBlockBarriers = block.barriers;
  if (block.shared_opt_in) {
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    kernel.maxDynamicSharedSizeBytes = block.dynamic_shared;
  }
  cudaOccDeviceState state;
  state.carveoutConfig = block.carveout_percent;

  cudaOccResult result{};
  EXPECT_EQ(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state,
                                                    block.threads, block.dynamic_shared),
            CUDA_OCC_SUCCESS);
  return result;
}

TEST(Occupancy, EqualsTheToolkitsOnEveryArchitecture) {
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return static_cast<int>(random() % (most + 1)); };
  for (const Architecture& a : architectures()) {
    if (a.major() < 3) continue;  // the toolkit has forgotten Fermi
    for (int i = 0; i < 20000; ++i) {
      const BlockResources block{
          .threads = 1 + (up_to(1100) >> up_to(3)),
          .registers = up_to(a.regs_per_thread) >> up_to(2),
          .static_shared = static_cast<std::size_t>(up_to(kSharedPerBlock) >> up_to(20)),
          .dynamic_shared = static_cast<std::size_t>(up_to(250000) >> up_to(20)),
          .shared_opt_in = up_to(1) == 1,
          .carveout_percent = a.major() >= 7 && up_to(1) ? up_to(100) : -1,
          .barriers = up_to(16) >> up_to(4)};
      const Occupancy ours = occupancy(a, block);
      const cudaOccResult theirs = toolkit_occupancy(a, block);
      SCOPED_TRACE("sm_" + std::to_string(a.capability) + ", case " + std::to_string(i));
      ASSERT_EQ(ours.blocks, theirs.activeBlocksPerMultiprocessor);
      ASSERT_EQ(ours.limit_registers, theirs.blockLimitRegs);
      ASSERT_EQ(ours.limit_shared, theirs.blockLimitSharedMem);
      ASSERT_EQ(ours.limit_warps, theirs.blockLimitWarps);
      ASSERT_EQ(ours.registers_per_block, theirs.allocatedRegistersPerBlock);
    }
  }
}

TEST(Occupancy, RegistersLimitTheBlock) {
  const Architecture& hopper = *find_architecture(90);
  EXPECT_EQ(max_threads_per_block(hopper, 64), 1024);
  EXPECT_EQ(max_threads_per_block(hopper, 65), 896);
  EXPECT_EQ(max_threads_per_block(hopper, 255), 256);
}

}  // namespace
}  // namespace softwarp::arch
