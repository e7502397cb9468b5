// What kernels ask of the device: CUDA calls, and the members of multicast objects.
#include <fmt/core.h>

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

void multicast_member(const WarpCall& call) {
  constexpr uint64_t kPage = 4096;
  uint64_t page = 1, member = 0;
  uint32_t index = 0;
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint64_t address = call.in<uint64_t>(0)[lane];
    if (address / kPage * kPage != page || call.in<uint32_t>(1)[lane] != index) {
      page = address / kPage * kPage;
      index = call.in<uint32_t>(1)[lane];
      member = call.launch().services->multicast_member(page, index);
    }
    if (member == 0 && index == 0) {
      call.fault(FaultKind::IllegalAddress, lane,
                 fmt::format("multimem reaches {:#x}, which is not in a multicast object that has "
                             "memory bound there and is open to this device",
                             address));
    }
    call.out<uint64_t>(0)[lane] = member == 0 ? 0 : member + address % kPage;
  }
}

}  // namespace softwarp::engine::intrinsics
