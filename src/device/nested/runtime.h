// The device runtime: the CUDA calls that kernels make (dynamic parallelism).
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "device/module/grid.h"
#include "device/stream/branches.h"
#include "device/stream/operation.h"
#include "ir/runtime_call.h"

namespace softwarp::engine {
struct WarpCall;
}

namespace softwarp::device {

// Where a grid stands among all that one launch from the host has started.
struct Lineage {
  const Execution& run;  // of that launch
  Branches& branches;
  void (*run_grid)(const Grid&, const Lineage&);
  uint32_t depth = 0;
  // Done once the grid and all that it has started are. Null if nothing waits for that.
  Branches::Piece completion;
};

// Serves one grid. What the grid starts becomes pieces of the lineage's branches, in the order that
// its streams and events ask for.
class DeviceRuntime {
 public:
  DeviceRuntime(Module& module, const Lineage& lineage) : module_(module), lineage_(lineage) {}
  DeviceRuntime(const DeviceRuntime&) = delete;
  DeviceRuntime& operator=(const DeviceRuntime&) = delete;
  ~DeviceRuntime();

  // Gives the function's result. Called from many threads at once.
  uint64_t call(const engine::WarpCall& warp, uint32_t lane);

  // The grid has ended, so its tail launches can follow its children.
  void end();

 private:
  class Caller;
  using Piece = Branches::Piece;
  using Body = std::function<void(const Lineage&)>;
  // A handle, and for the streams that a block or a thread has to itself, which one.
  using StreamKey = std::tuple<uint64_t, uint64_t, uint32_t>;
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
  void launch(uint64_t kernel, const LaunchShape& shape, uint64_t parameters, Caller& caller);
  StreamKey next_stream(Caller& caller) const;
  void submit(Body body, const StreamKey& stream);
  Piece start(Body body, uint32_t depth, const Piece& after, Piece completion);
  void count_as_pending(const StreamKey& stream, const Caller& caller);
  void manage(ir::RuntimeCall which, Caller& caller);

  Module& module_;
  const Lineage& lineage_;
  std::mutex mutex_;
  uint64_t group_ = 0;  // of its pieces, so that a grid's descendants come before its siblings
  Piece children_;      // done when all are, but for the tail launches
  std::vector<Body> tails_;
  std::set<std::pair<uint64_t, uint32_t>> launchers_;  // by block and thread
  std::set<uint64_t> streams_;
  std::map<StreamKey, Piece> stream_ends_;
  std::map<uint64_t, Piece> events_;  // what each stands for
  uint64_t last_handle_ = 0;
  std::map<std::pair<uint64_t, uint32_t>, int> last_errors_;  // by block and thread

  std::unordered_map<uint64_t, Buffer> buffers_;     // by address, until they are launched
  std::multimap<uint64_t, uint64_t> spare_buffers_;  // addresses, by size
  std::vector<uint64_t> allocations_;
};

}  // namespace softwarp::device
