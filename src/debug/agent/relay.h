// The device's services, for a launch that may run more than once.
#pragma once

#include "engine/services.h"

namespace softwarp::debug {

// Passes every call on. Subclasses hold back those that must happen only once.
class Relay : public engine::Services {
 public:
  // `on_stall` lets other work go on, which the launch may be waiting for.
  Relay(engine::Services& device, void (*on_stall)()) : device_(device), on_stall_(on_stall) {}

  void print(std::string_view text) override { device_.print(text); }
  void print_assertion(std::string_view text) override { device_.print_assertion(text); }
  uint64_t allocate(uint64_t size, uint64_t alignment) override {
    return device_.allocate(size, alignment);
  }
  bool release(uint64_t address) override { return device_.release(address); }
  const engine::Texture* texture(uint64_t handle) override { return device_.texture(handle); }
  uint64_t multicast_member(uint64_t address, uint32_t index) override {
    return device_.multicast_member(address, index);
  }
  uint64_t call_runtime(const engine::WarpCall& call, uint32_t lane) override {
    return device_.call_runtime(call, lane);
  }
  void stalled() override {
    on_stall_();
    device_.stalled();
  }

 private:
  engine::Services& device_;
  void (*on_stall_)();
};

}  // namespace softwarp::debug
