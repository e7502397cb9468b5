// The CUDA calls that kernels make.
#include "engine/intrinsics/accessor.h"
#include "engine/services.h"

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
  Accessor condition(call, 0);
  for (const uint32_t lane : Lanes(call.mask)) {
    *reinterpret_cast<uint32_t*>(condition(lane)) = call.in<uint32_t>(1)[lane];
  }
}

}  // namespace softwarp::engine::intrinsics
