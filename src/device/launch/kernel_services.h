// What the device does for the kernels of one launch.
#pragma once

#include "device/stream/operation.h"
#include "engine/services.h"

namespace softwarp::device {

class DeviceRuntime;

class KernelServices : public engine::Services {
 public:
  KernelServices(Context& context, DeviceRuntime& runtime) : context_(context), runtime_(runtime) {}

  void print(std::string_view text) override;
  void print_assertion(std::string_view text) override;
  uint64_t allocate(uint64_t size, uint64_t alignment) override;
  bool release(uint64_t address) override;
  uint64_t call_runtime(const engine::WarpCall& call, uint32_t lane) override;
  const engine::Texture* texture(uint64_t handle) override;

 private:
  Context& context_;
  DeviceRuntime& runtime_;
};

}  // namespace softwarp::device
