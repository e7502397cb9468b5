// What kernels do to the graph that they run in.
#include <fmt/core.h>

#include <atomic>

#include "engine/warp_call.h"

namespace softwarp::engine::intrinsics {

// cudaGraphSetConditional. A handle is the address of its value.
void set_graph_condition(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint64_t handle = call.in<uint64_t>(0)[lane];
    const Span span = call.launch().memory->find(handle, true);
    if (handle % sizeof(uint32_t) != 0 || handle - span.begin + sizeof(uint32_t) > span.size) {
      call.fault(FaultKind::IllegalAddress, lane,
                 fmt::format("{:#x} is not the handle of a conditional node", handle));
    }
    std::atomic_ref(*reinterpret_cast<uint32_t*>(span.host + (handle - span.begin))) =
        call.in<uint32_t>(1)[lane];
  }
}

}  // namespace softwarp::engine::intrinsics
