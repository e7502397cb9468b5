// What texture and surface instructions share: an object, and then coordinates.
#pragma once

#include <fmt/core.h>

#include <array>

#include "engine/services.h"
#include "engine/texture.h"
#include "engine/warp_call.h"

namespace softwarp::engine::intrinsics {

// Finds each lane's object. Lanes nearly always name the same one.
class TextureObjects {
 public:
  explicit TextureObjects(const WarpCall& call) : call_(call) {}

  const Texture& of(uint32_t lane) {
    const uint64_t handle = call_.in<uint64_t>(0)[lane];
    if (object_ == nullptr || handle != handle_) {
      handle_ = handle;
      object_ = call_.launch().services->texture(handle);
    }
    if (object_ == nullptr) {
      call_.fault(FaultKind::IllegalAddress, lane,
                  fmt::format("{:#x} is not a texture or surface object", handle));
    }
    return *object_;
  }

 private:
  const WarpCall& call_;
  uint64_t handle_ = 0;
  const Texture* object_ = nullptr;
};

// Reads one lane's 32-bit operands in order, from the one after the object.
class LaneOperands {
 public:
  LaneOperands(const WarpCall& call, uint32_t lane) : call_(call), lane_(lane) {}

  template <class T>
  T next() {
    return call_.in<T>(position_++)[lane_];
  }
  template <class T>
  std::array<T, 3> next_vector(uint32_t count) {
    std::array<T, 3> vector{};
    for (uint32_t i = 0; i < count; ++i) vector[i] = next<T>();
    return vector;
  }

 private:
  const WarpCall& call_;
  const uint32_t lane_;
  size_t position_ = 1;
};

}  // namespace softwarp::engine::intrinsics
