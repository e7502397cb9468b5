// What the device does for the kernels of one launch.
#pragma once

#include "device/work.h"
#include "engine/services.h"

namespace softwarp::device {

class KernelServices : public engine::Services {
 public:
  explicit KernelServices(Context& context) : context_(context) {}

  void print(std::string_view text) override;
  void print_assertion(std::string_view text) override;
  uint64_t allocate(uint64_t size, uint64_t alignment) override;
  bool release(uint64_t address) override;

 private:
  Context& context_;
};

}  // namespace softwarp::device
