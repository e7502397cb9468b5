// The virtual GPUs of this process, as the SOFTWARP_* and CUDA_* variables describe them.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

namespace softwarp::arch {
struct Gpu;
}

namespace softwarp::device {

class Context;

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

  // The same object for the life of the process, active or not.
  Context& primary_context() const { return *primary_; }
  Context& retain_primary();
  void release_primary();
  void reset_primary();
  // Active, and retained once for the runtime.
  Context& primary_for_runtime();

  // Set when a context ends after a kernel's fault. No other can be made then.
  std::atomic<bool> is_lost{false};

 private:
  const int ordinal_;
  const int physical_index_;
  Context* primary_;
  std::mutex mutex_;
  int retained_ = 0;
  bool is_retained_by_runtime_ = false;
};

// As cuInit. It fails again in the same way if it has failed once, in the child of a fork, and
// after the shutdown.
void initialize();
bool is_initialized();
bool is_forked_child();
// True in exit handlers and static destructors that were registered before initialize().
bool has_shut_down();
// For the end of the process: locks may be held by a thread that the child of a fork lacks, or by
// this one, if a signal handler calls exit in the middle of a CUDA call.
bool may_hold_locks();

int device_count();
// Fails with "invalid device".
Device& device_at(int ordinal);

// These work before initialize(). All devices are of one model.
const arch::Gpu& gpu_model();
int driver_version();   // as cuDriverGetVersion: 13000
bool launches_block();  // CUDA_LAUNCH_BLOCKING

}  // namespace softwarp::device
