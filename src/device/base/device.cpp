#include "device/base/device.h"

#include "arch/gpu.h"
#include "device/base/reasons.h"
#include "device/base/settings.h"

namespace softwarp::device {
namespace {

std::array<Device*, kMaxDevices> devices;
int visible_count = 0;

}  // namespace

void create_devices() {
  for (const int index : visible_devices()) {
    devices.at(visible_count) = new Device(visible_count, index);
    ++visible_count;
  }
}

int device_count() { return visible_count; }

Device& device_at(int ordinal) {
  require_because(ordinal >= 0 && ordinal < visible_count, CUDA_ERROR_INVALID_DEVICE,
                  "it names GPU {}, and the last is GPU {}", ordinal, visible_count - 1);
  return *devices[ordinal];
}

const arch::Gpu& gpu_model() { return settings().gpu; }

int driver_version() { return settings().driver.cuda.number(); }

bool launches_block() { return settings().launches_block; }

Device::Device(int ordinal, int physical_index)
    : ordinal_(ordinal), physical_index_(physical_index) {}

const arch::Gpu& Device::gpu() const { return gpu_model(); }

uint64_t Device::total_memory() const { return settings().total_memory; }

std::array<uint8_t, 16> Device::uuid() const { return uuid_of(physical_index_); }

bool Device::can_access(const Device& peer) const {
  const arch::Gpu& model = gpu();
  // After Pascal, a GeForce card reaches its peers only over NVLink.
  const bool is_locked = model.device_name.find("GeForce") != std::string::npos &&
                         model.capability() >= 70 && model.nvlink_gbs == 0;
  return &peer != this && model.mig_profile.empty() && !model.integrated && !is_locked;
}

}  // namespace softwarp::device
