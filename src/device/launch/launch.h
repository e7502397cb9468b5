// Kernel launches: the limits that the GPU sets, and the way to the engine.
#pragma once

#include <span>

#include "device/launch/kernel_launch.h"
#include "device/module/module.h"

namespace softwarp::device {

// Whether the dimensions are within the GPU's limits, whatever the kernel.
bool fits_device(engine::Dim3 grid, engine::Dim3 block);

// Fails unless so many multiprocessors hold all blocks at once.
void check_cooperative(Kernel& kernel, const Device& device, const LaunchShape& shape,
                       uint32_t sms);

// Checks the shape against the GPU and the kernel, and copies the arguments: one pointer for each
// parameter, or else a buffer that is laid out already.
KernelLaunch make_launch(std::shared_ptr<Function> function, LaunchShape shape, void** arguments);
KernelLaunch make_launch(std::shared_ptr<Function> function, LaunchShape shape,
                         std::span<const std::byte> buffer);

// Checks the new shape as make_launch does.
void reshape(KernelLaunch& launch, const LaunchShape& shape);

// The count to give to a program. If it is an estimate, that is said once.
uint32_t reported_registers(Kernel& kernel);
uint32_t max_threads_per_block(Kernel& kernel);
uint32_t max_dynamic_shared_size(Kernel& kernel, const Device& device);
// How many such blocks one multiprocessor holds at once.
uint32_t resident_blocks_per_sm(Kernel& kernel, const Device& device, uint32_t threads,
                                uint64_t dynamic_shared_size);
uint32_t max_cluster_size(Kernel& kernel, const Device& device);

}  // namespace softwarp::device
