// The attributes of kernels, and their occupancy.
#include <algorithm>

#include "api/objects/objects.h"
#include "arch/gpu.h"
#include "device/base/reasons.h"
#include "device/base/settings.h"
#include "device/module/code.h"
#include "device/module/grid.h"

namespace softwarp::api {

using device::Device;
using device::Kernel;
using device::KernelSettings;

namespace {

// A kernel, with the settings that a handle stands for.
struct Target {
  std::shared_ptr<Kernel> kernel;
  KernelSettings& settings;
};

Target of_function(const void* handle) {
  const auto found = Handles<device::Function>::get(handle);
  return {{found, &found->kernel()}, found->settings()};
}

// A CUkernel or, for the runtime, the address of a kernel's host function.
Target of_kernel(const void* handle, const Device& device) {
  require(Handles<device::Function>::find(handle) == nullptr, CUDA_ERROR_INVALID_HANDLE);
  const auto found = kernel(handle);
  return {found, found->settings(device)};
}

// The calls about occupancy take both.
Target of_either(const void* handle) {
  const Device& device = context().device();
  return Handles<device::Function>::find(handle) ? of_function(handle) : of_kernel(handle, device);
}

int along(engine::Dim3 size, int attribute) {
  const std::array sizes{size.x, size.y, size.z};
  return static_cast<int>(sizes[attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH]);
}

int64_t attribute_of(const Target& target, int attribute) {
  Kernel& kernel = *target.kernel;
  const device::KernelInfo& info = kernel.info();
  const KernelSettings& settings = target.settings;
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return device::max_threads_per_block(kernel);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
      return info.static_shared_size;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
      return kernel.library().code().program().constant_bank_size();
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
      return info.local_size;
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
      return device::reported_registers(kernel);
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
      return info.ptx_architecture;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
      return info.binary_architecture;
    case CU_FUNC_ATTRIBUTE_CACHE_MODE_CA:
      return 0;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return device::max_dynamic_shared_size(kernel, settings);
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      return settings.shared_carveout();
    case CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET:
      return info.must_have_cluster ? 1 : 0;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
      return along(device::required_cluster(kernel, settings), attribute);
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
      return settings.get(attribute);
    default:
      fail(CUDA_ERROR_INVALID_VALUE);
  }
}

void set_attribute(const Target& target, int attribute, int value) {
  const device::KernelInfo& info = target.kernel->info();
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      require(value >= 0);
      device::require_at_most(int64_t{value} + info.static_shared_size,
                              device::gpu_model().architecture->shared_per_block_optin,
                              "bytes of static and dynamic shared memory");
      break;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      require(value >= -1 && value <= 100);
      break;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
      require(info.required_cluster ? value == along(*info.required_cluster, attribute)
                                    : value >= 0);
      break;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
      value = value != 0 ? 1 : 0;
      break;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
      require(value >= 0 && value <= CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING);
      break;
    default:
      fail(CUDA_ERROR_INVALID_VALUE);
  }
  target.settings.set(attribute, value);
}

void set_cache_preference(const Target& target, int preference) {
  target.kernel->info();
  require(preference >= 0 && preference <= CU_FUNC_CACHE_PREFER_EQUAL);
}

void describe_parameter(Kernel& kernel, size_t index, size_t* offset, size_t* size) {
  const auto& parameters = kernel.info().parameters;
  require(index < parameters.size());
  out(offset) = parameters[index].offset;
  optional_out(size, parameters[index].size);
}

// The parts of a launch's configuration that decide how many clusters fit.
struct ClusterQuery {
  uint64_t threads;
  uint64_t shared_size;
  std::span<const CUlaunchAttribute> attributes;
};

ClusterQuery cluster_query(const void* configuration) {
  require(configuration != nullptr);
  ClusterQuery query{};
  const auto read = [&](engine::Dim3 block, uint64_t shared_size, const void* attributes,
                        unsigned count) {
    require(block.count() != 0 && (attributes != nullptr || count == 0));
    query = {
        block.count(), shared_size, {static_cast<const CUlaunchAttribute*>(attributes), count}};
  };
  if (device::current_call().is_runtime) {
    const auto& given = *static_cast<const cudaLaunchConfig_t*>(configuration);
    read({given.blockDim.x, given.blockDim.y, given.blockDim.z}, given.dynamicSmemBytes,
         given.attrs, given.numAttrs);
  } else {
    const auto& given = *static_cast<const CUlaunchConfig*>(configuration);
    read({given.blockDimX, given.blockDimY, given.blockDimZ}, given.sharedMemBytes, given.attrs,
         given.numAttrs);
  }
  return query;
}

uint32_t resident_blocks(const Target& target, uint64_t threads, uint64_t shared_size) {
  return device::resident_blocks_per_sm(*target.kernel, target.settings,
                                        std::min<uint64_t>(threads, UINT32_MAX), shared_size);
}

// The blocks of a cluster, or 0 if the launch would have none.
uint64_t cluster_size(const Target& target, const ClusterQuery& query) {
  device::LaunchShape shape;
  for (const auto& [id, padding, value] : query.attributes) apply_to_shape(shape, id, value);
  return device::cluster_for(*target.kernel, target.settings, shape.cluster).count();
}

}  // namespace

SOFTWARP_DRIVER(cuKernelGetAttribute, int* value, int attribute, CUkernel handle,
                CUdevice ordinal) {
  out(value) =
      static_cast<int>(attribute_of(of_kernel(handle, device::device_at(ordinal)), attribute));
}

SOFTWARP_DRIVER(cuFuncGetAttribute, int* value, int attribute, CUfunction handle) {
  context();
  out(value) = static_cast<int>(attribute_of(of_function(handle), attribute));
}

SOFTWARP_RUNTIME(cudaFuncGetAttributes, cudaFuncAttributes* result, const void* handle) {
  const Device& device = context().device();
  cudaFuncAttributes& a = out(result);
  const Target target = of_kernel(handle, device);
  const auto get = [&](int attribute) { return static_cast<int>(attribute_of(target, attribute)); };
  a.sharedSizeBytes = get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  a.constSizeBytes = get(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES);
  a.localSizeBytes = get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
  a.numRegs = get(CU_FUNC_ATTRIBUTE_NUM_REGS);
  a.maxThreadsPerBlock = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  a.ptxVersion = get(CU_FUNC_ATTRIBUTE_PTX_VERSION);
  a.binaryVersion = get(CU_FUNC_ATTRIBUTE_BINARY_VERSION);
  a.cacheModeCA = get(CU_FUNC_ATTRIBUTE_CACHE_MODE_CA);
  a.maxDynamicSharedSizeBytes = get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  a.preferredShmemCarveout = get(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
  a.clusterDimMustBeSet = get(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET);
  a.requiredClusterWidth = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH);
  a.requiredClusterHeight = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT);
  a.requiredClusterDepth = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH);
  a.clusterSchedulingPolicyPreference = get(CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE);
  a.nonPortableClusterSizeAllowed = get(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
}

SOFTWARP_DRIVER(cuKernelSetAttribute, int attribute, int value, const void* handle,
                CUdevice ordinal) {
  set_attribute(of_kernel(handle, device::device_at(ordinal)), attribute, value);
}

SOFTWARP_RUNTIME(cudaKernelSetAttributeForDevice, const void* handle, int attribute, int value,
                 int ordinal) {
  do_cuKernelSetAttribute(attribute, value, handle, ordinal);
}

SOFTWARP_RUNTIME(cudaFuncSetAttribute, const void* handle, int attribute, int value) {
  do_cuKernelSetAttribute(attribute, value, handle, context().device().ordinal());
}

SOFTWARP_DRIVER(cuFuncSetAttribute, CUfunction handle, int attribute, int value) {
  context();
  set_attribute(of_function(handle), attribute, value);
}

// These are hints that no call reads back.
SOFTWARP_DRIVER(cuKernelSetCacheConfig, CUkernel handle, int preference, CUdevice ordinal) {
  set_cache_preference(of_kernel(handle, device::device_at(ordinal)), preference);
}

SOFTWARP_DRIVER(cuFuncSetCacheConfig, CUfunction handle, int preference) {
  context();
  set_cache_preference(of_function(handle), preference);
}

SOFTWARP_RUNTIME(cudaFuncSetCacheConfig, const void* handle, int preference) {
  set_cache_preference(of_either(handle), preference);
}

SOFTWARP_DRIVER(cuFuncSetSharedMemConfig, const void* handle, int width) {
  function(handle, context());
  require(width >= 0 && width <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
}
SOFTWARP_RUNTIME_ALIAS(cudaFuncSetSharedMemConfig, cuFuncSetSharedMemConfig);

SOFTWARP_DRIVER(cuFuncGetName, const char** name, CUfunction handle) {
  out(name) = of_function(handle).kernel->name().c_str();
}

SOFTWARP_DRIVER(cuKernelGetName, const char** name, const void* handle) {
  out(name) = kernel(handle)->name().c_str();
}
SOFTWARP_RUNTIME_ALIAS(cudaFuncGetName, cuKernelGetName);

SOFTWARP_DRIVER(cuFuncGetParamInfo, CUfunction handle, size_t index, size_t* offset, size_t* size) {
  describe_parameter(*of_function(handle).kernel, index, offset, size);
}

SOFTWARP_DRIVER(cuKernelGetParamInfo, const void* handle, size_t index, size_t* offset,
                size_t* size) {
  describe_parameter(*kernel(handle), index, offset, size);
}
SOFTWARP_RUNTIME_ALIAS(cudaFuncGetParamInfo, cuKernelGetParamInfo);

SOFTWARP_DRIVER(cuFuncGetModule, CUmodule* result, CUfunction handle) {
  out(result) = handle_of<CUmodule>(&Handles<device::Function>::get(handle)->module());
}

SOFTWARP_DRIVER(cuKernelGetLibrary, CUlibrary* result, CUkernel handle) {
  out(result) = handle_of<CUlibrary>(&kernel(handle)->library());
}

SOFTWARP_DRIVER(cuKernelGetFunction, CUfunction* result, CUkernel handle) {
  out(result) = handle_of<CUfunction>(function(handle, context()).get());
}

SOFTWARP_DRIVER(cuFuncLoad, CUfunction handle) { kernel(handle)->info(); }

SOFTWARP_DRIVER(cuFuncIsLoaded, CUfunctionLoadingState* state, CUfunction handle) {
  const bool is_loaded = kernel(handle)->is_loaded() || device::settings().loads_eagerly;
  out(state) = is_loaded ? CU_FUNCTION_LOADING_STATE_LOADED : CU_FUNCTION_LOADING_STATE_UNLOADED;
}

SOFTWARP_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int* blocks,
                const void* handle, int threads, size_t shared_size, unsigned flags) {
  require(threads > 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
  out(blocks) = static_cast<int>(resident_blocks(of_either(handle), threads, shared_size));
}
SOFTWARP_RUNTIME_ALIAS(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
                       cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags);

SOFTWARP_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, int* blocks, const void* handle,
                int threads, size_t shared_size) {
  do_cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, handle, threads, shared_size, 0);
}
SOFTWARP_RUNTIME_ALIAS(cudaOccupancyMaxActiveBlocksPerMultiprocessor,
                       cuOccupancyMaxActiveBlocksPerMultiprocessor);

// Of the block sizes that keep the most threads resident, the largest.
SOFTWARP_DRIVER(cuOccupancyMaxPotentialBlockSizeWithFlags, int* grid_size, int* block_size,
                const void* handle, CUoccupancyB2DSize shared_size_for, size_t shared_size,
                int limit, unsigned flags) {
  require(limit >= 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
  const Target target = of_either(handle);
  const int most = static_cast<int>(device::max_threads_per_block(*target.kernel));
  out(grid_size) = out(block_size) = 0;
  int best = 0;
  for (int threads = limit == 0 ? most : std::min(limit, most); threads > 0;
       threads = (threads - 1) / arch::kWarpSize * arch::kWarpSize) {
    const size_t size = shared_size_for != nullptr ? shared_size_for(threads) : shared_size;
    const int blocks = static_cast<int>(resident_blocks(target, threads, size));
    if (blocks * threads <= best) continue;
    best = blocks * threads;
    *block_size = threads;
    *grid_size = blocks * device::gpu_model().sms;
  }
}

SOFTWARP_DRIVER(cuOccupancyMaxPotentialBlockSize, int* grid_size, int* block_size,
                const void* handle, CUoccupancyB2DSize shared_size_for, size_t shared_size,
                int limit) {
  do_cuOccupancyMaxPotentialBlockSizeWithFlags(grid_size, block_size, handle, shared_size_for,
                                               shared_size, limit, 0);
}

// Like the driver, this forgets the bytes that the system reserves in each block.
SOFTWARP_DRIVER(cuOccupancyAvailableDynamicSMemPerBlock, size_t* size, const void* handle,
                int blocks, int threads) {
  require(blocks > 0 && threads > 0);
  const Target target = of_either(handle);
  require(resident_blocks(target, threads, 0) >= static_cast<uint32_t>(blocks));
  const arch::Architecture& architecture = *device::gpu_model().architecture;
  const int unit = architecture.shared_alloc_unit;
  const size_t share = architecture.shared_per_sm / blocks / unit * unit;
  out(size) = std::min<size_t>(share - target.kernel->info().static_shared_size,
                               device::max_dynamic_shared_size(*target.kernel, target.settings));
}
SOFTWARP_RUNTIME_ALIAS(cudaOccupancyAvailableDynamicSMemPerBlock,
                       cuOccupancyAvailableDynamicSMemPerBlock);

// Like the driver, this checks a size that is required or asked for, but does not answer with it.
SOFTWARP_DRIVER(cuOccupancyMaxPotentialClusterSize, int* size, const void* handle,
                const void* configuration) {
  const Target target = of_either(handle);
  const ClusterQuery query = cluster_query(configuration);
  cluster_size(target, query);
  const bool fits = resident_blocks(target, query.threads, query.shared_size) != 0;
  out(size) =
      fits ? static_cast<int>(device::max_cluster_size(*target.kernel, target.settings)) : 0;
}
SOFTWARP_RUNTIME_ALIAS(cudaOccupancyMaxPotentialClusterSize, cuOccupancyMaxPotentialClusterSize);

// An upper bound: a real card fits a few less, as a cluster must lie within one group of SMs.
SOFTWARP_DRIVER(cuOccupancyMaxActiveClusters, int* count, const void* handle,
                const void* configuration) {
  const Target target = of_either(handle);
  const ClusterQuery query = cluster_query(configuration);
  const uint64_t size = cluster_size(target, query);
  constexpr uint32_t kMostClusteredBlocksPerSm = 8;
  const uint32_t blocks = std::min(resident_blocks(target, query.threads, query.shared_size),
                                   kMostClusteredBlocksPerSm);
  out(count) = size == 0 ? 0 : static_cast<int>(device::gpu_model().sms / size * blocks);
}
SOFTWARP_RUNTIME_ALIAS(cudaOccupancyMaxActiveClusters, cuOccupancyMaxActiveClusters);

}  // namespace softwarp::api
