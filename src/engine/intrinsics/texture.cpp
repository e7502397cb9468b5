// The instructions that read texture objects and that read and write surface objects.
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "engine/services.h"
#include "engine/texture/sampler.h"
#include "engine/texture/warp_sampler.h"
#include "engine/warp_call.h"
#include "ir/texture_form.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::TextureForm;

// Finds each lane's object. Lanes nearly always name the same one.
class Objects {
 public:
  explicit Objects(const WarpCall& call) : call_(call) {}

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

class GlobalTexels final : public TexelSource {
 public:
  explicit GlobalTexels(const WarpCall& call) : call_(call) {}

  const std::byte* find(uint64_t address, uint32_t size) override {
    if (!holds(address, size)) span_ = call_.launch().memory->find(address, false);
    if (!holds(address, size)) {
      call_.fault(FaultKind::IllegalAddress, lane,
                  fmt::format("a texture reads {:#x}, which is not in device memory", address));
    }
    return span_.host + (address - span_.begin);
  }

  uint32_t lane = 0;

 private:
  bool holds(uint64_t address, uint32_t size) const {
    return address >= span_.begin && address - span_.begin + size <= span_.size;
  }

  const WarpCall& call_;
  Span span_;
};

// Reads one lane's 32-bit operands in order, from the one after the object.
class Operands {
 public:
  Operands(const WarpCall& call, uint32_t lane) : call_(call), lane_(lane) {}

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

Texel fetch(const Sampler& sampler, TextureForm form, Operands operands) {
  const uint32_t layer = form.layered ? operands.next<uint32_t>() : 0;
  auto index = operands.next_vector<int32_t>(form.axes);
  const uint32_t level = form.mip == ir::MipChoice::Level ? operands.next<uint32_t>() : 0;
  for (uint32_t axis = 0; form.has_offsets && axis < form.axes; ++axis) {
    index[axis] = static_cast<int32_t>(index[axis] + operands.next<uint32_t>());
  }
  return sampler.fetch(index, layer, level);
}

Texel sample(const Sampler& sampler, TextureForm form, Operands operands) {
  TexturePoint point;
  if (form.layered) point.layer = operands.next<uint32_t>();
  point.at = operands.next_vector<float>(form.axes);
  if (form.mip == ir::MipChoice::Level) point.level = operands.next<float>();
  if (form.mip == ir::MipChoice::Gradient) {
    const Vector3 dx = operands.next_vector<float>(form.axes);
    point.level = sampler.level_for(point.at, dx, operands.next_vector<float>(form.axes));
  }
  if (form.has_offsets) point.offset = operands.next_vector<int32_t>(form.axes);
  return form.gathers ? sampler.gather(point, form.gathered_channel) : sampler.sample(point);
}

// False if the lanes need the general sampler.
bool sample_together(const WarpCall& call, TextureForm form, Objects& objects) {
  if (form.cube || form.gathers || form.has_offsets || form.gives_halves ||
      form.mip != ir::MipChoice::Base) {
    return false;
  }
  const uint32_t first = *Lanes(call.mask);
  const uint64_t* handles = call.in<uint64_t>(0);
  uint32_t others = 0;
  for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane) {
    others |= (handles[lane] != handles[first] ? 1U : 0U) << lane;
  }
  if ((others & call.mask) != 0) return false;
  const Texture& texture = objects.of(first);
  WarpPoints points{call.mask, form.axes, form.integer_coordinates != 0};
  if (form.layered) points.layers = call.in<uint32_t>(1);
  for (uint32_t axis = 0; axis < form.axes; ++axis) {
    points.coordinates[axis] = call.in<uint32_t>(1 + form.layered + axis);
  }
  const Span memory = call.launch().memory->find(texture.levels[0].address, false);
  return sample_warp(
      texture, memory, points,
      {call.out<uint32_t>(0), call.out<uint32_t>(1), call.out<uint32_t>(2), call.out<uint32_t>(3)});
}

uint32_t to_half(uint32_t bits) {
  return std::bit_cast<uint16_t>(static_cast<_Float16>(std::bit_cast<float>(bits)));
}

uint32_t answer(const Texture& texture, ir::TextureQuery query, uint32_t level) {
  if (level >= texture.levels.size()) return 0;
  const Image& image = texture.levels[level];
  switch (query) {
    case ir::TextureQuery::Width:
      return image.width;
    case ir::TextureQuery::Height:
      return image.height;
    case ir::TextureQuery::Depth:
      return texture.is_volume() ? image.depth : texture.layers();
    case ir::TextureQuery::Layers:
      return texture.is_layered ? texture.layers() : 0;
    case ir::TextureQuery::Levels:
      return static_cast<uint32_t>(texture.levels.size());
    case ir::TextureQuery::Samples:
      break;
  }
  return 0;
}

// Calls `access(lane, bytes)` for each lane. `bytes` is null where the access is to be dropped.
template <class Access>
void for_surface_lanes(const WarpCall& call, AccessKind kind, Access access) {
  const TextureForm form = TextureForm::unpack(call.instruction.index);
  const uint32_t size = form.element_size * form.elements;
  Objects objects(call);
  for (const uint32_t lane : Lanes(call.mask)) {
    const Texture& surface = objects.of(lane);
    if (!surface.is_surface) {
      call.fault(FaultKind::IllegalAddress, lane, "a texture object is used as a surface");
    }
    const Image& image = surface.levels[0];
    Operands operands(call, lane);
    const int32_t layer = form.layered ? operands.next<int32_t>() : 0;
    std::array<int32_t, 3> at = operands.next_vector<int32_t>(form.axes);
    if (form.layered) at[2] = layer;
    if (at[0] % static_cast<int32_t>(size) != 0) {
      call.fault(
          FaultKind::MisalignedAddress, lane,
          fmt::format("a surface's x counts bytes, and {} is no multiple of {}", at[0], size));
    }

    const int64_t row = int64_t{image.width} * surface.format.size();
    const int64_t last[3] = {(row / size - 1) * size, image.height - 1, image.depth - 1};
    std::array<int32_t, 3> clamped{};
    for (size_t axis = 0; axis < 3; ++axis) {
      clamped[axis] = static_cast<int32_t>(std::min<int64_t>(std::max(at[axis], 0), last[axis]));
    }
    const bool fits = last[0] >= 0;
    if (fits && (clamped == at || form.boundary == ir::Boundary::Clamp)) {
      const uint64_t address = image.address_of(clamped[0], clamped[1], clamped[2]);
      access(lane, call.resolve(lane, ir::Space::Global, address, size, 1, kind));
    } else if (form.boundary == ir::Boundary::Trap) {
      call.fault(FaultKind::IllegalAddress, lane,
                 fmt::format("({}, {}, {}) is outside a surface of {} bytes x {} x {}", at[0],
                             at[1], at[2], row, image.height, image.depth));
    } else {
      access(lane, nullptr);
    }
  }
}

size_t first_data_operand(TextureForm form) { return 1 + form.layered + form.axes; }

template <class T>
void reduce(std::byte* bytes, ir::Combine combine, T operand) {
  const auto combined = [&](T old) -> T {
    switch (combine) {
      case ir::Combine::Min:
        return std::min(old, operand);
      case ir::Combine::Max:
        return std::max(old, operand);
      case ir::Combine::And:
        return old & operand;
      case ir::Combine::Or:
        return old | operand;
      default:
        return static_cast<T>(static_cast<uint64_t>(old) + static_cast<uint64_t>(operand));
    }
  };
  const std::atomic_ref<T> target(*reinterpret_cast<T*>(bytes));
  T old = target.load(std::memory_order_relaxed);
  while (!target.compare_exchange_weak(old, combined(old), std::memory_order_relaxed)) {
  }
}

}  // namespace

void sample_texture(const WarpCall& call) {
  const TextureForm form = TextureForm::unpack(call.instruction.index);
  Objects objects(call);
  if (call.mask == 0 || sample_together(call, form, objects)) return;
  GlobalTexels texels(call);
  for (const uint32_t lane : Lanes(call.mask)) {
    texels.lane = lane;
    const Sampler sampler(objects.of(lane), form.axes, texels);
    const Operands operands(call, lane);
    const Texel texel =
        form.integer_coordinates ? fetch(sampler, form, operands) : sample(sampler, form, operands);
    for (size_t c = 0; c < 4; ++c) {
      call.out<uint32_t>(c)[lane] = form.gives_halves ? to_half(texel[c]) : texel[c];
    }
  }
}

void query_texture(const WarpCall& call) {
  const TextureForm form = TextureForm::unpack(call.instruction.index);
  Objects objects(call);
  for (const uint32_t lane : Lanes(call.mask)) {
    call.out<uint32_t>(0)[lane] = answer(objects.of(lane), form.query, call.in<uint32_t>(1)[lane]);
  }
}

void load_surface(const WarpCall& call) {
  const TextureForm form = TextureForm::unpack(call.instruction.index);
  for_surface_lanes(call, AccessKind::Read, [&](uint32_t lane, const std::byte* bytes) {
    for (size_t i = 0; i < form.elements; ++i) {
      uint64_t value = 0;
      if (bytes != nullptr) std::memcpy(&value, bytes + i * form.element_size, form.element_size);
      if (form.element_size == 8) {
        call.out<uint64_t>(i)[lane] = value;
      } else {
        call.out<uint32_t>(i)[lane] = static_cast<uint32_t>(value);
      }
    }
  });
}

void store_surface(const WarpCall& call) {
  const TextureForm form = TextureForm::unpack(call.instruction.index);
  for_surface_lanes(call, AccessKind::Write, [&](uint32_t lane, std::byte* bytes) {
    for (size_t i = 0; bytes != nullptr && i < form.elements; ++i) {
      const size_t operand = first_data_operand(form) + i;
      const uint64_t value = form.element_size == 8 ? call.in<uint64_t>(operand)[lane]
                                                    : call.in<uint32_t>(operand)[lane];
      std::memcpy(bytes + i * form.element_size, &value, form.element_size);
    }
  });
}

void reduce_surface(const WarpCall& call) {
  const size_t operand = first_data_operand(TextureForm::unpack(call.instruction.index));
  const ir::Combine combine = call.instruction.combine;
  for_surface_lanes(call, AccessKind::Atomic, [&](uint32_t lane, std::byte* bytes) {
    if (bytes == nullptr) return;
    switch (call.instruction.type) {
      case ir::Type::S32:
        return reduce(bytes, combine, call.in<int32_t>(operand)[lane]);
      case ir::Type::U64:
        return reduce(bytes, combine, call.in<uint64_t>(operand)[lane]);
      case ir::Type::S64:
        return reduce(bytes, combine, call.in<int64_t>(operand)[lane]);
      default:
        return reduce(bytes, combine, call.in<uint32_t>(operand)[lane]);
    }
  });
}

}  // namespace softwarp::engine::intrinsics
