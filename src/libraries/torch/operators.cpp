#include "libraries/torch/operators.h"

#include <array>
#include <chrono>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "api/libraries/services.h"
#include "device/stream/operation.h"

namespace softwarp::libraries::torch {

namespace services = api::services;

struct Operand {
  const char* name;
  uint64_t address, width, height, pitch, depth, slice_pitch, element_size;
  uint8_t role, part;
};

// What observers are told. The names live as long as the process.
struct Declaration {
  const char* name;
  const Operand* operands;
  uint64_t count;
  double operations;
  uint8_t unit;
};

// Does a captured operator's work. If an assertion fails, it writes a message.
using Replay = void (*)(void* body, char* failure, size_t size);

namespace {

constexpr int kIsCapturing = -1;

// The bodies that no graph holds any longer. A graph may end on a thread that cannot enter Python.
struct Released {
  std::mutex mutex;
  std::vector<void*> bodies;
};

Released& released() {
  static auto* const instance = new Released;
  return *instance;
}

void release(void* body) {
  const std::lock_guard lock(released().mutex);
  released().bodies.push_back(body);
}

template <class Body>
device::Operation declare(const Declaration& declaration, Body body) {
  std::vector<device::Region> regions;
  for (const Operand& each : std::span(declaration.operands, declaration.count)) {
    const device::Box box{{each.address, each.pitch, each.slice_pitch},
                          each.width,
                          each.height,
                          each.depth,
                          each.element_size};
    regions.push_back({each.name, device::Role{each.role}, box, device::Part{each.part}});
  }
  return {device::OperationKind::Library,
          declaration.name,
          std::move(regions),
          {declaration.operations, device::Unit{declaration.unit}},
          std::move(body)};
}

// Gives what `work` gives, or CUDA's error.
template <class Work>
int on_device(int device, const char* name, const void* caller, const Work& work) noexcept {
  const services::LibraryCall call(name, caller);
  try {
    const services::DeviceScope scope(device);
    return work();
  } catch (const device::Error& error) {
    return error.code;
  } catch (...) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void softwarp_torch_disregard(const char* path_part) {
  services::disregard_program_code(path_part);
}

int softwarp_torch_is_observed() { return services::is_observed() ? 1 : 0; }

void* softwarp_torch_host_view(const void* pointer) { return services::host_view(pointer); }

int softwarp_torch_take_turn(int device, CUstream stream, const Declaration* declaration,
                             const char* failure) {
  const char* name = declaration != nullptr ? declaration->name : "PyTorch";
  return on_device(device, name, __builtin_return_address(0), [&] {
    if (services::stream_id(stream) == 0) return kIsCapturing;
    const auto work = [failure](const device::Execution& run) {
      if (failure != nullptr) run.fault(CUDA_ERROR_ASSERT, failure);
    };
    services::perform(stream, declaration != nullptr ? declare(*declaration, work)
                                                     : device::internal_operation(work));
    return 0;
  });
}

// The caller keeps `body` until softwarp_torch_take_released gives it back.
int softwarp_torch_capture(int device, CUstream stream, const Declaration* declaration,
                           Replay replay, void* body) {
  return on_device(device, declaration->name, __builtin_return_address(0), [&] {
    const std::shared_ptr<void> held(body, release);
    services::submit(stream, declare(*declaration, [replay, held](const device::Execution& run) {
                       std::array<char, 512> failure{};
                       replay(held.get(), failure.data(), failure.size());
                       if (failure[0] != '\0') run.fault(CUDA_ERROR_ASSERT, failure.data());
                     }));
    return 0;
  });
}

// As a kernel that spins for so long.
int softwarp_torch_sleep(int device, CUstream stream, double seconds) {
  constexpr const char* kName = "torch.cuda._sleep";
  return on_device(device, kName, __builtin_return_address(0), [&] {
    const auto sleep = [seconds](const device::Execution& run) {
      using Clock = std::chrono::steady_clock;
      const auto end = Clock::now() + std::chrono::duration<double>(seconds);
      while (Clock::now() < end && !run.is_cancelled())
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    };
    services::submit(stream, {device::OperationKind::Library, kName, {}, {}, sleep});
    return 0;
  });
}

void* softwarp_torch_take_released() {
  const std::lock_guard lock(released().mutex);
  if (released().bodies.empty()) return nullptr;
  void* const body = released().bodies.back();
  released().bodies.pop_back();
  return body;
}
}
#pragma GCC visibility pop

}  // namespace softwarp::libraries::torch
