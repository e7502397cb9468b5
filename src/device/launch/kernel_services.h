// What the device does for the kernels of one launch.
#pragma once

#include "device/module/grid.h"
#include "device/module/module_context.h"
#include "device/nested/runtime.h"
#include "engine/services.h"

namespace softwarp::device {

class KernelServices : public engine::Services {
 public:
  KernelServices(const Grid& grid, DeviceRuntime& runtime, Branches& branches);

  void print(std::string_view text) override;
  void print_assertion(std::string_view text) override;
  uint64_t allocate(uint64_t size, uint64_t alignment) override;
  bool release(uint64_t address) override;
  uint64_t call_runtime(const engine::WarpCall& call, uint32_t lane) override;
  const engine::Texture* texture(uint64_t handle) override;
  uint64_t multicast_member(uint64_t address, uint32_t index) override;
  void stalled() override { branches_.make_way(); }

 private:
  ModuleContext& context_;
  const BoundReferences* references_;
  DeviceRuntime& runtime_;
  Branches& branches_;
};

}  // namespace softwarp::device
