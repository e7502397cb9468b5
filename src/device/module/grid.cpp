#include "device/module/grid.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "arch/gpu.h"
#include "arch/occupancy.h"
#include "device/base/reasons.h"
#include "device/module/module_context.h"
#include "engine/program.h"
#include "support/message.h"

namespace softwarp::device {
namespace {

constexpr uint32_t kPortableClusterSize = 8;
constexpr uint32_t kLocalMemoryOfThread = 512 * 1024;

const arch::Architecture& architecture() { return *gpu_model().architecture; }

uint32_t blocks_per_sm(Kernel& kernel, const KernelSettings& settings, uint32_t threads,
                       uint64_t dynamic_size, uint32_t registers) {
  const arch::BlockResources block{
      .threads = static_cast<int>(threads),
      .registers = static_cast<int>(registers),
      .static_shared = kernel.info().static_shared_size,
      .dynamic_shared = dynamic_size,
      .shared_opt_in = true,
      .carveout_percent = settings.shared_carveout(),
      .barriers = static_cast<int>(kernel.info().barriers),
  };
  return arch::occupancy(architecture(), block).blocks;
}

uint32_t threads_with(uint32_t registers) {
  return arch::max_threads_per_block(architecture(), static_cast<int>(registers));
}

std::string text_of(engine::Dim3 size) {
  return fmt::format("{} x {} x {}", size.x, size.y, size.z);
}

// Throws, with the reason, where fits_device is false.
void check_dimensions(engine::Dim3 grid, engine::Dim3 block) {
  require_because(std::min({grid.x, grid.y, grid.z}) != 0, CUDA_ERROR_INVALID_VALUE,
                  "its grid has no block");
  require_because(std::min({block.x, block.y, block.z}) != 0, CUDA_ERROR_INVALID_VALUE,
                  "its blocks have no thread");
  require_at_most(block.count(), arch::kMaxThreadsPerBlock, "threads in a block");
  require_at_most(block.x, arch::kMaxBlockDim[0], "threads along x");
  require_at_most(block.y, arch::kMaxBlockDim[1], "threads along y");
  require_at_most(block.z, arch::kMaxBlockDim[2], "threads along z");
  require_at_most(grid.x, architecture().max_grid_dim_x, "blocks along x");
  require_at_most(grid.y, arch::kMaxGridDimYZ, "blocks along y");
  require_at_most(grid.z, arch::kMaxGridDimYZ, "blocks along z");
}

void check_shared_memory(Kernel& kernel, const KernelSettings& settings, uint64_t dynamic_size) {
  const uint64_t fixed = kernel.info().static_shared_size;
  const uint64_t most = architecture().shared_per_block_optin;
  require_at_most(fixed, most, "bytes of static shared memory");
  const uint64_t allowed = max_dynamic_shared_size(kernel, settings);
  require_at_most(dynamic_size, allowed, "bytes of dynamic shared memory",
                  fixed + dynamic_size <= most ? ", which cudaFuncSetAttribute can raise "
                                                 "(cudaFuncAttributeMaxDynamicSharedMemorySize)"
                                               : ", and more than this GPU can give a block");
}

// ptxas keeps a kernel that has launch bounds within them. An estimate refuses nothing.
void check_registers(Kernel& kernel, uint32_t threads) {
  if (threads <= threads_with(architecture().regs_per_thread)) return;
  if (kernel.info().max_threads != 0 || kernel.info().required_block) return;
  if (threads <= threads_with(kernel.at_most_registers())) return;
  const RegisterCount registers = kernel.registers();
  if (threads <= threads_with(registers.count)) return;
  if (!registers.is_estimate) {
    require_at_most(threads, threads_with(registers.count), "threads in a block",
                    fmt::format(" for a kernel with {} registers a thread", registers.count),
                    CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  }
  say_once(fmt::format(
      "{} needs an estimated {} registers a thread, so a GPU may refuse its blocks of {} threads. "
      "With a ptxas for sm_{} on PATH, Softwarp would know.",
      kernel.name(), registers.count, threads, architecture().capability));
}

void settle_cluster(Kernel& kernel, const KernelSettings& settings, LaunchShape& shape) {
  const engine::Dim3 cluster = shape.cluster = cluster_for(kernel, settings, shape.cluster);
  const bool fits = cluster.count() == 0
                        ? !kernel.info().must_have_cluster
                        : shape.grid.x % cluster.x == 0 && shape.grid.y % cluster.y == 0 &&
                              shape.grid.z % cluster.z == 0;
  if (fits) return;
  if (cluster.count() == 0)
    fail_because(CUDA_ERROR_INVALID_CLUSTER_SIZE, "the kernel must be given the size of a cluster");
  fail_because(CUDA_ERROR_INVALID_CLUSTER_SIZE,
               "a grid of {} blocks cannot be divided into clusters of {}", text_of(shape.grid),
               text_of(cluster));
}

// Null unless the kernel names one.
std::shared_ptr<const BoundReferences> references_for(const Module& module,
                                                      const KernelInfo& kernel) {
  auto all = module.bound_references();
  const auto is_reference = [&](const ir::Symbol& symbol) {
    return symbol.space == ir::Space::Global &&
           all->contains(module.variable_addresses()[symbol.location]);
  };
  return all && std::ranges::any_of(kernel.program->outline().symbols, is_reference) ? all
                                                                                     : nullptr;
}

Grid check_grid(std::shared_ptr<Function> function, LaunchShape given) {
  Kernel& kernel = function->kernel();
  const KernelSettings& settings = function->settings();
  const KernelInfo& info = kernel.info();
  LaunchShape shape = shape_to_run(info, given);
  check_dimensions(shape.grid, shape.block);
  const uint32_t threads = shape.block.count();
  if (info.max_threads != 0)
    require_at_most(threads, info.max_threads, "threads in a block", " in its __launch_bounds__");
  if (info.required_block && *info.required_block != shape.block) {
    fail_because(CUDA_ERROR_INVALID_VALUE, "its blocks are {}, and the kernel needs {}",
                 text_of(shape.block), text_of(*info.required_block));
  }
  require_at_most(info.parameter_size, architecture().capability >= 70 ? 32764 : 4096,
                  "bytes of parameters", {}, CUDA_ERROR_INVALID_PTX);
  check_shared_memory(kernel, settings, shape.dynamic_shared_size);
  require_at_most(info.local_size, kLocalMemoryOfThread - 1, "bytes of local memory for a thread");
  check_registers(kernel, threads);
  settle_cluster(kernel, settings, shape);
  if (shape.is_cooperative) check_cooperative(kernel, settings, shape, gpu_model().sms);

  const std::string& missing = info.program->outline().unsupported;
  if (!missing.empty()) {
    say_once(fmt::format("cannot launch {}: {}", kernel.name(), missing));
    fail(CUDA_ERROR_NOT_SUPPORTED);
  }
  given.cluster = shape.cluster;
  auto references = references_for(function->module(), info);
  return {std::move(function), given, std::vector<std::byte>(info.parameter_size),
          std::move(references)};
}

}  // namespace

LaunchShape shape_to_run(const KernelInfo& kernel, LaunchShape given) {
  if (kernel.required_block && given.block == engine::Dim3{1, 1, 1})
    given.block = *kernel.required_block;
  if (kernel.grid_counts_clusters) {
    const engine::Dim3 cluster = kernel.required_cluster.value();
    const auto blocks = [](uint64_t clusters, uint32_t size) {
      return static_cast<uint32_t>(std::min<uint64_t>(clusters * size, UINT32_MAX));
    };
    given.grid = {blocks(given.grid.x, cluster.x), blocks(given.grid.y, cluster.y),
                  blocks(given.grid.z, cluster.z)};
  }
  return given;
}

bool fits_device(engine::Dim3 grid, engine::Dim3 block) {
  try {
    check_dimensions(grid, block);
  } catch (const Error&) {
    return false;
  }
  return true;
}

void check_cooperative(Kernel& kernel, const KernelSettings& settings, const LaunchShape& shape,
                       uint32_t sms) {
  require(device_at(0).attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH) != 0,
          CUDA_ERROR_NOT_SUPPORTED);
  const auto room = [&](uint32_t registers) {
    return uint64_t{sms} * blocks_per_sm(kernel, settings, shape.block.count(),
                                         shape.dynamic_shared_size, registers);
  };
  if (shape.grid.count() <= room(kernel.at_most_registers())) return;
  require_at_most(shape.grid.count(), room(kernel.registers().count), "blocks",
                  " that can be resident at once", CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
}

Grid make_grid(std::shared_ptr<Function> function, LaunchShape shape, void** arguments) {
  Grid grid = check_grid(std::move(function), shape);
  for (const Parameter& parameter : grid.function->kernel().info().parameters) {
    require(arguments != nullptr && *arguments != nullptr);
    std::memcpy(grid.parameters.data() + parameter.offset, *arguments++, parameter.size);
  }
  return grid;
}

Grid make_grid(std::shared_ptr<Function> function, LaunchShape shape,
               std::span<const std::byte> buffer) {
  Grid grid = check_grid(std::move(function), shape);
  require(buffer.size() <= grid.parameters.size(), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  std::ranges::copy(buffer, grid.parameters.begin());
  return grid;
}

void reshape(Grid& grid, const LaunchShape& shape) {
  grid.shape = check_grid(grid.function, shape).shape;
}

uint32_t resident_blocks(const Grid& grid) {
  Kernel& kernel = grid.function->kernel();
  const KernelSettings& settings = grid.function->settings();
  const LaunchShape shape = shape_to_run(kernel.info(), grid.shape);
  const uint32_t per_sm = blocks_per_sm(kernel, settings, shape.block.count(),
                                        shape.dynamic_shared_size, kernel.known_registers());
  return std::max(per_sm, 1U) * gpu_model().sms;
}

uint32_t reported_registers(Kernel& kernel) {
  const RegisterCount registers = kernel.registers();
  if (registers.is_estimate) {
    say_once(
        fmt::format("register counts and occupancy are estimates: the program has no cubin "
                    "for sm_{}, and no ptxas on PATH compiles it for that GPU.",
                    architecture().capability));
  }
  return registers.count;
}

uint32_t max_threads_per_block(Kernel& kernel) {
  if (const uint32_t bound = kernel.info().max_threads) return bound;
  if (threads_with(kernel.at_most_registers()) == arch::kMaxThreadsPerBlock) {
    return arch::kMaxThreadsPerBlock;
  }
  return threads_with(reported_registers(kernel));
}

uint32_t max_dynamic_shared_size(Kernel& kernel, const KernelSettings& settings) {
  const int chosen = settings.get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, -1);
  if (chosen >= 0) return chosen;
  return std::max(arch::kSharedPerBlock - static_cast<int>(kernel.info().static_shared_size), 0);
}

uint32_t resident_blocks_per_sm(Kernel& kernel, const KernelSettings& settings, uint32_t threads,
                                uint64_t dynamic_shared_size) {
  if (threads > arch::kMaxThreadsPerBlock) return 0;
  if (dynamic_shared_size > max_dynamic_shared_size(kernel, settings)) return 0;
  const auto with = [&](uint32_t registers) {
    return blocks_per_sm(kernel, settings, threads, dynamic_shared_size, registers);
  };
  const uint32_t fewest = with(kernel.at_most_registers());
  return fewest == with(0) ? fewest : with(reported_registers(kernel));
}

engine::Dim3 required_cluster(Kernel& kernel, const KernelSettings& settings) {
  const auto size = [&](int attribute) { return static_cast<uint32_t>(settings.get(attribute)); };
  return kernel.info().required_cluster.value_or(
      engine::Dim3{size(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
                   size(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
                   size(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)});
}

engine::Dim3 cluster_for(Kernel& kernel, const KernelSettings& settings, engine::Dim3 asked) {
  constexpr engine::Dim3 kNone{0, 0, 0};
  const engine::Dim3 required = required_cluster(kernel, settings);
  const engine::Dim3 cluster = asked == kNone ? required : asked;
  if (cluster == kNone) return kNone;
  const uint32_t most = max_cluster_size(kernel, settings);
  require_because(required == kNone || cluster == required, CUDA_ERROR_INVALID_CLUSTER_SIZE,
                  "its clusters differ from the kernel's {} x {} x {}", required.x, required.y,
                  required.z);
  require_at_most(std::max<uint64_t>({cluster.x, cluster.y, cluster.z, cluster.count()}), most,
                  "blocks in a cluster", {}, CUDA_ERROR_INVALID_CLUSTER_SIZE);
  require(cluster.count() != 0, CUDA_ERROR_INVALID_CLUSTER_SIZE);
  return cluster;
}

uint32_t max_cluster_size(Kernel& kernel, const KernelSettings& settings) {
  if (!architecture().clusters) return 1;
  const bool is_large = settings.get(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) != 0;
  const uint32_t most = is_large ? 2 * kPortableClusterSize : kPortableClusterSize;
  const uint32_t bound = kernel.info().max_cluster_size;
  return bound == 0 ? most : std::min(bound, most);
}

}  // namespace softwarp::device
