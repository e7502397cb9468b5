// The instructions that read and write surfaces.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "engine/intrinsics/asynchronous.h"
#include "engine/intrinsics/texture_operands.h"
#include "ir/number_format.h"
#include "ir/texture_form.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::TextureForm;

// Calls `access(lane, bytes, format)` for each lane. `bytes` is null where the access is to be
// dropped.
template <class Access>
void for_surface_lanes(const WarpCall& call, AccessKind kind, Access access) {
  const TextureForm form = call.instruction.options.texture;
  TextureObjects objects(call);
  Accessor texels(call, kind);
  for (const uint32_t lane : Lanes(call.mask)) {
    const Texture& surface = objects.of(lane);
    if (!surface.is_surface) {
      call.fault(FaultKind::IllegalAddress, lane, "a texture object is used as a surface");
    }
    const Image& image = surface.levels[0];
    const bool converts = form.formatted && kind == AccessKind::Write;
    const uint32_t size = converts ? surface.format.size() : form.element_size * form.elements;
    LaneOperands operands(call, lane);
    const int32_t layer = form.layered ? operands.next<int32_t>() : 0;
    std::array<int32_t, 3> at = operands.next_vector<int32_t>(form.axes);
    if (form.layered) at[2] = layer;
    // No row is so long.
    if (form.formatted) at[0] = std::clamp(at[0], -1, 1 << 26) * static_cast<int32_t>(size);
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
      access(lane, texels.at(lane, address, size, 1), surface.format);
    } else if (form.boundary == ir::Boundary::Trap) {
      call.fault(FaultKind::IllegalAddress, lane,
                 fmt::format("({}, {}, {}) is outside a surface of {} bytes x {} x {}", at[0],
                             at[1], at[2], row, image.height, image.depth));
    } else {
      access(lane, nullptr, surface.format);
    }
  }
}

// The GPU cuts the magnitude to four bits more than the result has, and rounds ties toward zero.
uint32_t to_normalized(float number, int bits) {
  if (std::isnan(number)) return 0;
  const int kept = bits + 4;
  const auto fixed = static_cast<int64_t>(std::ldexp(std::min(std::fabs(number), 1.0F), kept));
  const int64_t magnitude = (fixed * ((1 << bits) - 1) + (1 << (kept - 1)) - 1) >> kept;
  return static_cast<uint32_t>(number < 0 ? -magnitude : magnitude);
}

// From the bits of a float, or of an integer for a format of integers. Numbers saturate.
uint32_t to_channel(TexelFormat format, uint32_t given) {
  if (format.channel_size == 4) return given;
  const int bits = 8 * format.channel_size;
  const auto number = std::bit_cast<float>(given);
  switch (format.kind) {
    case ChannelKind::Unsigned:
      return std::min(given, (1U << bits) - 1);
    case ChannelKind::Signed:
      return std::clamp(static_cast<int32_t>(given), -(1 << (bits - 1)), (1 << (bits - 1)) - 1);
    case ChannelKind::UnsignedNormalized:
      return number < 0 ? 0 : to_normalized(number, bits);
    case ChannelKind::SignedNormalized:
      return to_normalized(number, bits - 1);
    case ChannelKind::Float:
      break;
  }
  return static_cast<uint32_t>(ir::encode(ir::kHalf, number, ir::Rounding::Zero));
}

size_t first_data_operand(TextureForm form) { return 1 + form.layered + form.axes; }

}  // namespace

void load_surface(const WarpCall& call) {
  const TextureForm form = call.instruction.options.texture;
  for_surface_lanes(call, AccessKind::Read,
                    [&](uint32_t lane, const std::byte* bytes, TexelFormat) {
                      for (size_t i = 0; i < form.elements; ++i) {
                        uint64_t value = 0;
                        if (bytes != nullptr)
                          std::memcpy(&value, bytes + i * form.element_size, form.element_size);
                        if (form.element_size == 8) {
                          call.out<uint64_t>(i)[lane] = value;
                        } else {
                          call.out<uint32_t>(i)[lane] = static_cast<uint32_t>(value);
                        }
                      }
                    });
}

void store_surface(const WarpCall& call) {
  const TextureForm form = call.instruction.options.texture;
  for_surface_lanes(
      call, AccessKind::Write, [&](uint32_t lane, std::byte* bytes, TexelFormat format) {
        if (form.formatted && bytes != nullptr) {
          for (size_t i = 0; i < format.channels; ++i) {
            const uint32_t given =
                i < form.elements ? call.in<uint32_t>(first_data_operand(form) + i)[lane] : 0;
            const uint32_t channel = to_channel(format, given);
            std::memcpy(bytes + i * format.channel_size, &channel, format.channel_size);
          }
          return;
        }
        for (size_t i = 0; bytes != nullptr && i < form.elements; ++i) {
          const size_t operand = first_data_operand(form) + i;
          const uint64_t value = form.element_size == 8 ? call.in<uint64_t>(operand)[lane]
                                                        : call.in<uint32_t>(operand)[lane];
          std::memcpy(bytes + i * form.element_size, &value, form.element_size);
        }
      });
}

void reduce_surface(const WarpCall& call) {
  const size_t operand = first_data_operand(call.instruction.options.texture);

  for_surface_lanes(
      call, AccessKind::Atomic, [&](uint32_t lane, std::byte* bytes, TexelFormat format) {
        if (bytes == nullptr) return;
        const uint32_t size = call.instruction.options.texture.element_size;
        ir::Reduction reduction = ir::Reduction::of(call.instruction);
        if (call.instruction.options.texture.formatted && format.kind == ChannelKind::Signed)
          reduction.type = size == 8 ? ir::ElementType::S64 : ir::ElementType::S32;
        reduce_into(bytes, call.in<std::byte>(operand) + size_t{lane} * size, size, reduction);
      });
}

}  // namespace softwarp::engine::intrinsics
