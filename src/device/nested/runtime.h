// The device runtime: the CUDA calls that kernels make (dynamic parallelism).
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>
#include <vector>

#include "device/launch/kernel_launch.h"
#include "ir/runtime_call.h"

namespace softwarp::engine {
struct WarpCall;
}

namespace softwarp::device {

class Kernel;
class Module;

// Work that a grid has started. A launch from the host has depth 0.
struct NestedWork {
  Operation operation;
  uint32_t depth = 0;
};

// Serves one grid. What the grid starts runs after it, one piece at a time in the order of the
// calls, which keeps every order that its streams and events can ask for.
class DeviceRuntime {
 public:
  DeviceRuntime(Module& module, uint32_t depth) : module_(module), depth_(depth) {}
  DeviceRuntime(const DeviceRuntime&) = delete;
  DeviceRuntime& operator=(const DeviceRuntime&) = delete;
  ~DeviceRuntime();

  // Gives the function's result. Called from many threads at once.
  uint64_t call(const engine::WarpCall& warp, uint32_t lane);

  // Pushes what the grid has started on a stack of work: tail launches go under the rest.
  void hand_over(std::vector<NestedWork>& stack);

 private:
  class Caller;
  struct Buffer {
    uint64_t size = 0;
    uint64_t kernel = 0;
    LaunchShape shape;
  };

  uint64_t dispatch(ir::RuntimeCall which, Caller& caller);
  void query(ir::RuntimeCall which, Caller& caller);
  Operation transfer(ir::RuntimeCall which, Caller& caller);
  Kernel& kernel_at(uint64_t address) const;
  uint64_t make_buffer(Buffer buffer);
  void launch(uint64_t kernel, const LaunchShape& shape, uint64_t parameters, uint64_t stream);
  void submit(Operation operation, uint64_t stream);
  void check_stream(uint64_t stream) const;
  uint64_t create(std::set<uint64_t>& handles);

  Module& module_;
  const uint32_t depth_;
  std::mutex mutex_;
  std::vector<Operation> children_, tails_;
  std::set<uint64_t> streams_, events_;
  uint64_t last_handle_ = 0;
  std::map<std::pair<uint64_t, uint32_t>, int> last_errors_;  // by block and thread

  std::unordered_map<uint64_t, Buffer> buffers_;     // by address, until they are launched
  std::multimap<uint64_t, uint64_t> spare_buffers_;  // addresses, by size
  std::vector<uint64_t> allocations_;
};

}  // namespace softwarp::device
