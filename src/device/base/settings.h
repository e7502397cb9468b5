// What the environment says about the virtual machine.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "arch/gpu.h"
#include "arch/toolkit.h"

namespace softwarp::device {

struct Settings {
  arch::Gpu gpu;
  arch::Driver driver;
  int gpu_count = 1;
  uint64_t total_memory = 0;  // of each GPU, within SOFTWARP_MEMORY_LIMIT
  bool launches_block = false;
  bool forces_ptx = false;        // CUDA_FORCE_PTX_JIT
  bool forbids_ptx = false;       // CUDA_DISABLE_PTX_JIT
  bool allows_other_ptx = false;  // SOFTWARP_OTHER_PTX
  bool loads_eagerly = false;     // CUDA_MODULE_LOADING
};

// Read once. A bad value is explained on standard error, and fails with "no device".
const Settings& settings();

std::array<uint8_t, 16> uuid_of(int physical_index);
// "GPU-736f6674-..."
std::string uuid_text(int physical_index);

// The physical indices that a value of CUDA_VISIBLE_DEVICES selects, in order. The list ends at the
// first entry that names no device; naming one twice fails with "invalid device".
std::vector<int> select_devices(std::string_view list, int gpu_count);
std::vector<int> visible_devices();

}  // namespace softwarp::device
