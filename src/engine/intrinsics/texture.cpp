// The instructions that read textures.
#include <fmt/core.h>

#include "engine/intrinsics/texture_operands.h"
#include "engine/schedule/block.h"
#include "engine/texture/sampler.h"
#include "engine/texture/warp_sampler.h"
#include "ir/texture_form.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::TextureForm;

class GlobalTexels final : public TexelSource {
 public:
  explicit GlobalTexels(const WarpCall& call) : call_(call) {}

  const std::byte* find(uint64_t address, uint32_t size) override {
    if (is_observed)
      return call_.resolve(lane, ir::Space::Global, address, size, 1, AccessKind::Read,
                           ir::kNoOperand);
    if (!holds(address, size)) span_ = call_.launch().memory->find(address, false);
    if (!holds(address, size)) {
      call_.fault(FaultKind::IllegalAddress, lane,
                  fmt::format("a texture reads {:#x}, which is not in device memory", address));
    }
    return span_.host + (address - span_.begin);
  }

  uint32_t lane = 0;
  bool is_observed = false;

 private:
  bool holds(uint64_t address, uint32_t size) const {
    return address >= span_.begin && address - span_.begin + size <= span_.size;
  }

  const WarpCall& call_;
  Span span_;
};

Texel fetch(const Sampler& sampler, TextureForm form, LaneOperands operands) {
  const uint32_t layer = form.layered ? operands.next<uint32_t>() : 0;
  auto index = operands.next_vector<int32_t>(form.axes);
  const uint32_t level = form.mip == ir::MipChoice::Level ? operands.next<uint32_t>() : 0;
  for (uint32_t axis = 0; form.has_offsets && axis < form.axes; ++axis) {
    index[axis] = static_cast<int32_t>(index[axis] + operands.next<uint32_t>());
  }
  return sampler.fetch(index, layer, level);
}

Texel sample(const Sampler& sampler, TextureForm form, LaneOperands operands) {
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

// Observers hear of fetches from the program's own memory.
bool is_observed(const WarpCall& call, const Texture& texture) {
  return texture.is_over_memory && call.block.is_watched();
}

// False if the lanes need the general sampler.
bool sample_together(const WarpCall& call, TextureForm form, TextureObjects& objects) {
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
  if (is_observed(call, texture)) return false;
  WarpPoints points{call.mask, form.axes, form.integer_coordinates != 0};
  if (form.layered) points.layers = call.in<uint32_t>(1);
  for (uint32_t axis = 0; axis < form.axes; ++axis) {
    points.coordinates[axis] = call.in<uint32_t>(1 + form.layered + axis);
  }
  const Span memory =
      call.span_around(ir::Space::Global, texture.levels[0].address, AccessKind::Read);
  return sample_warp(
      texture, memory, points,
      {call.out<uint32_t>(0), call.out<uint32_t>(1), call.out<uint32_t>(2), call.out<uint32_t>(3)});
}

uint32_t to_half(uint32_t bits) {
  return std::bit_cast<uint16_t>(static_cast<_Float16>(std::bit_cast<float>(bits)));
}

// Layers count as the dimension after the last, and one that the object lacks is 0.
uint32_t answer(const Texture& texture, ir::TextureQuery query, uint32_t level) {
  if (level >= texture.levels.size()) return 0;
  const Image& image = texture.levels[level];
  const uint32_t axis = static_cast<uint32_t>(query);
  const uint32_t sizes[] = {image.width, image.height, image.depth};
  if (axis == 0 || axis < texture.dimensions) return sizes[axis];
  if (axis != texture.dimensions) return 0;
  if (texture.is_surface) return texture.is_volume() ? 0 : image.depth;
  if (texture.is_layered) return texture.layers();
  return axis == 1 ? 1 : 0;  // an array of one dimension is a row
}

}  // namespace

void sample_texture(const WarpCall& call) {
  const TextureForm form = call.instruction.options.texture;
  TextureObjects objects(call);
  if (sample_together(call, form, objects)) return;
  GlobalTexels texels(call);
  for (const uint32_t lane : Lanes(call.mask)) {
    texels.lane = lane;
    texels.is_observed = is_observed(call, objects.of(lane));
    const Sampler sampler(objects.of(lane), form.axes, texels);
    const LaneOperands operands(call, lane);
    const Texel texel =
        form.integer_coordinates ? fetch(sampler, form, operands) : sample(sampler, form, operands);
    for (size_t c = 0; c < 4; ++c) {
      call.out<uint32_t>(c)[lane] = form.gives_halves ? to_half(texel[c]) : texel[c];
    }
  }
}

void query_texture(const WarpCall& call) {
  const TextureForm form = call.instruction.options.texture;
  TextureObjects objects(call);
  for (const uint32_t lane : Lanes(call.mask)) {
    uint32_t& result = call.out<uint32_t>(0)[lane];
    if (form.query <= ir::TextureQuery::Depth) {
      result = answer(objects.of(lane), form.query, call.in<uint32_t>(1)[lane]);
      continue;
    }
    Services* services = call.launch().services;
    const Texture* found = services ? services->texture(call.in<uint64_t>(0)[lane]) : nullptr;
    result = found != nullptr && found->is_reference &&
             found->is_surface == (form.query == ir::TextureQuery::IsSurfaceReference);
  }
}

}  // namespace softwarp::engine::intrinsics
