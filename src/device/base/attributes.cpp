// The values of cuDeviceGetAttribute.
#include "arch/gpu.h"
#include "device/base/device.h"
#include "device/base/error.h"
#include "device/base/settings.h"

namespace softwarp::device {
namespace {

struct FixedAttribute {
  int id;
  int value;
  arch::Capability since = 0;
  int earlier_value = 0;
};

constexpr FixedAttribute kFixedAttributes[] = {
#include "device/base/attributes.inc"
};

}  // namespace

int Device::attribute(int which) const {
  const arch::Gpu& model = gpu();
  const arch::Architecture& architecture = *model.architecture;
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
      return architecture.max_grid_dim_x;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
      return architecture.regs_per_block;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
      return model.clock_mhz * 1000;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return model.sms;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
      return model.integrated;
    case CU_DEVICE_ATTRIBUTE_ECC_ENABLED:
      return model.ecc;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
      return pci_bus();
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE:
      return model.memory_clock_mhz * 1000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH:
      return model.bus_bits;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE:
      return model.l2_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
      return architecture.threads_per_sm;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return architecture.major();
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return architecture.minor();
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return architecture.shared_per_sm;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR:
      return architecture.regs_per_sm;
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
      return architecture.managed_memory;
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
      // Jetsons before Thor do not page on demand.
      return model.capability() >= (model.integrated ? 110 : 60) ? 1 : 0;
    case CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED:
      // It takes NVLink's switches, which a machine with one GPU lacks.
      return settings().gpu_count > 1 && model.capability() >= 90 && model.nvlink_gbs != 0 &&
                     model.mig_profile.empty()
                 ? 1
                 : 0;
    case CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD_GROUP_ID:
      return ordinal_;
    case CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO:
      return architecture.fp64_lanes == 0 ? 64 : architecture.fp32_lanes / architecture.fp64_lanes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return architecture.shared_per_block_optin;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:
      return architecture.blocks_per_sm;
    case CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE:
      return model.capability() >= 80 && model.mig_profile.empty() ? model.l2_bytes / 8 * 5 : 0;
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK:
      return architecture.shared_reserved;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH:
      return architecture.clusters;
    case CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED:
      return architecture.tma;
    default:
      break;
  }
  for (const FixedAttribute& fixed : kFixedAttributes) {
    if (fixed.id == which)
      return model.capability() >= fixed.since ? fixed.value : fixed.earlier_value;
  }
  fail(CUDA_ERROR_INVALID_VALUE);
}

}  // namespace softwarp::device
