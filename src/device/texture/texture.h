// Texture and surface objects.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "device/module/reference.h"
#include "device/stream/stream_context.h"
#include "engine/texture.h"

namespace softwarp::device {

// As the program gave it, to be given back.
struct TextureDescription {
  CUDA_RESOURCE_DESC resource{};
  CUDA_TEXTURE_DESC sampling{};
  CUDA_RESOURCE_VIEW_DESC view{};  // all zero without a view
};

// The format that texels are stored in, or viewed in.
engine::TexelFormat format_of(const TextureDescription& description);

// Handles are small numbers, as on the GPU, and never 0.
uint64_t create_texture(StreamContext& context, const TextureDescription& description);
uint64_t create_surface(StreamContext& context, const CUDA_RESOURCE_DESC& resource);
TextureDescription describe_texture(uint64_t handle, bool is_surface);
// Does not wait: kernels that are queued already still find the object.
void destroy_texture(uint64_t handle, bool is_surface);

// Checks a changed copy of a reference, keeps it, and shows it to later launches.
void update_reference(Reference& reference, const Reference& changed);

// Whether the process has ever made one over linear or pitched memory.
bool has_textures_over_memory();

// For kernels; takes no lock. Null if there is no such object.
const engine::Texture* find_texture(uint64_t handle);

}  // namespace softwarp::device
