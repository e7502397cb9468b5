// The thread that calls the device runtime.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#include "device/nested/runtime.h"
#include "engine/intrinsics/accessor.h"

namespace softwarp::device {

class DeviceRuntime::Caller {
 public:
  Caller(const engine::WarpCall& warp, uint32_t lane) : warp_(warp), lane_(lane) {}

  // The next argument.
  uint64_t next() {
    const size_t index = next_++;
    const bool is_wide = warp_.instruction.operands[index].width == ir::Width::B64;
    return is_wide ? warp_.in<uint64_t>(index)[lane_] : warp_.in<uint32_t>(index)[lane_];
  }

  template <class Aggregate>
  Aggregate next_aggregate() {
    uint32_t words[sizeof(Aggregate) / 4];
    for (uint32_t& word : words) word = static_cast<uint32_t>(next());
    return std::bit_cast<Aggregate>(words);
  }

  // The grid, the block and the dynamic shared memory.
  LaunchShape next_shape() {
    return {.grid = next_aggregate<engine::Dim3>(),
            .block = next_aggregate<engine::Dim3>(),
            .dynamic_shared_size = static_cast<uint32_t>(next())};
  }

  template <class T>
  T load(uint64_t address) const {
    T value;
    engine::intrinsics::Accessor(warp_, ir::AccessKind::Read)
        .read(lane_, address, &value, sizeof value);
    return value;
  }

  template <class T>
  void store(uint64_t address, const T& value) const {
    engine::intrinsics::Accessor(warp_, ir::AccessKind::Write)
        .write(lane_, address, &value, sizeof value);
  }

  engine::GlobalMemory& memory() const { return *warp_.launch().memory; }

  // Its block and thread.
  std::pair<uint64_t, uint32_t> identity() const {
    const engine::Dim3 block = warp_.block_index();
    return {uint64_t{block.x} << 32 | block.y << 16 | block.z, warp_.warp * ir::kWarpSize + lane_};
  }

 private:
  const engine::WarpCall& warp_;
  uint32_t lane_;
  size_t next_ = 0;
};

}  // namespace softwarp::device
