// The CUDA calls that kernels make.
#include "engine/services.h"
#include "engine/warp_call.h"

namespace softwarp::engine::intrinsics {

void call_device_runtime(const WarpCall& call) {
  const bool is_wide = call.instruction.results[0].width == ir::Width::B64;
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint64_t result = call.launch().services->call_runtime(call, lane);
    if (is_wide) {
      call.out<uint64_t>(0)[lane] = result;
    } else {
      call.out<uint32_t>(0)[lane] = static_cast<uint32_t>(result);
    }
  }
}

void set_graph_condition(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint32_t value = call.in<uint32_t>(1)[lane];
    call.write(lane, ir::Space::Global, call.in<uint64_t>(0)[lane], &value, sizeof value);
  }
}

}  // namespace softwarp::engine::intrinsics
