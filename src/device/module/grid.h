// A kernel with its shape and arguments, and the limits that the GPU sets on those.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "device/module/module.h"

namespace softwarp::device {

struct LaunchShape {
  engine::Dim3 grid, block;
  engine::Dim3 cluster{0, 0, 0};  // zeros: none asked for
  uint32_t dynamic_shared_size = 0;
  bool is_cooperative = false;
};

// Made by make_grid.
struct Grid {
  std::shared_ptr<Function> function;
  LaunchShape shape;  // as the program gave it, but with the kernel's own cluster
  std::vector<std::byte> parameters;
  std::shared_ptr<const BoundReferences> references;
};

// What runs. A kernel may fix its block, for which a launch may then give 1, and with
// __block_size__ a launch counts clusters.
LaunchShape shape_to_run(const KernelInfo& kernel, LaunchShape given);

// Whether the dimensions are within the GPU's limits, whatever the kernel.
bool fits_device(engine::Dim3 grid, engine::Dim3 block);

// Fails unless so many multiprocessors hold all blocks at once.
void check_cooperative(Kernel& kernel, const KernelSettings& settings, const LaunchShape& shape,
                       uint32_t sms);

// Checks the shape against the GPU and the kernel, and copies the arguments: one pointer for each
// parameter, or else a buffer that is laid out already.
Grid make_grid(std::shared_ptr<Function> function, LaunchShape shape, void** arguments);
Grid make_grid(std::shared_ptr<Function> function, LaunchShape shape,
               std::span<const std::byte> buffer);

// Checks the new shape as make_grid does.
void reshape(Grid& grid, const LaunchShape& shape);

// How many of its blocks the GPU would keep alive at once.
uint32_t resident_blocks(const Grid& grid);

// The count to give to a program. If it is an estimate, that is said once.
uint32_t reported_registers(Kernel& kernel);
uint32_t max_threads_per_block(Kernel& kernel);
uint32_t max_dynamic_shared_size(Kernel& kernel, const KernelSettings& settings);
// How many such blocks one multiprocessor holds at once.
uint32_t resident_blocks_per_sm(Kernel& kernel, const KernelSettings& settings, uint32_t threads,
                                uint64_t dynamic_shared_size);
// By the kernel's code or its settings. Here and in the next, zeros stand for no cluster.
engine::Dim3 required_cluster(Kernel& kernel, const KernelSettings& settings);
// The cluster that a launch gets. Fails if the kernel or the GPU forbids it.
engine::Dim3 cluster_for(Kernel& kernel, const KernelSettings& settings, engine::Dim3 asked);
uint32_t max_cluster_size(Kernel& kernel, const KernelSettings& settings);

}  // namespace softwarp::device
