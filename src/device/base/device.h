// The virtual GPUs of this process, as the SOFTWARP_* and CUDA_* variables describe them.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace softwarp::arch {
struct Gpu;
}

namespace softwarp::device {

inline constexpr int kMaxDevices = 16;

class Device {
 public:
  Device(int ordinal, int physical_index);

  int ordinal() const { return ordinal_; }
  // Its number before CUDA_VISIBLE_DEVICES applies, as nvidia-smi shows it.
  int physical_index() const { return physical_index_; }
  const arch::Gpu& gpu() const;
  uint64_t total_memory() const;
  std::array<uint8_t, 16> uuid() const;
  int pci_bus() const { return physical_index_ + 1; }
  // By CUdevice_attribute; fails on an unknown one.
  int attribute(int which) const;
  bool can_access(const Device& peer) const;

  // Set when a context ends after a kernel's fault. No other can be made then.
  std::atomic<bool> is_lost{false};

 private:
  const int ordinal_;
  const int physical_index_;
};

// At start-up: one for each of the visible GPUs.
void create_devices();
int device_count();
// Fails with "invalid device".
Device& device_at(int ordinal);

// These work before initialize(). All devices are of one model.
const arch::Gpu& gpu_model();
int driver_version();   // as cuDriverGetVersion: 13000
bool launches_block();  // CUDA_LAUNCH_BLOCKING

}  // namespace softwarp::device
