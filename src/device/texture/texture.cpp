#include "device/texture/texture.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <deque>
#include <mutex>
#include <utility>

#include "device/base/device.h"
#include "device/base/handles.h"
#include "device/memory/memory.h"
#include "device/module/module.h"
#include "device/stream/stream_context.h"
#include "device/texture/array.h"

namespace softwarp::device {
namespace {

using engine::AddressMode;
using engine::ChannelKind;
using engine::Texture;

struct Object {
  Texture texture;
  TextureDescription description;
  StreamContext* context;
  bool is_destroyed = false;
};

// The number of objects that a GPU has room for.
constexpr uint64_t kMaxObjects = 1 << 20;
// Zero pages until they are used.
std::atomic<Object*> slots[kMaxObjects];

class Table {
 public:
  uint64_t add(Object object) {
    StreamContext& context = *object.context;
    std::unique_lock lock(mutex_);
    reclaim();
    require(!free_.empty() || next_ < kMaxObjects, CUDA_ERROR_OUT_OF_MEMORY);
    const uint64_t handle = free_.empty() ? next_++ : free_.back();
    if (!free_.empty()) free_.pop_back();
    slots[handle].store(new Object(std::move(object)), std::memory_order_release);
    lock.unlock();
    context.on_destroy(&slots[handle], [this, handle] { retire(handle, {}); });
    return handle;
  }

  Object get(uint64_t handle, bool is_surface) {
    const std::lock_guard lock(mutex_);
    const Object* object = handle < kMaxObjects ? slots[handle].load() : nullptr;
    require(object != nullptr && !object->is_destroyed && object->texture.is_surface == is_surface);
    return *object;
  }

  // The slot is used again once `users` are reached.
  void retire(uint64_t handle, std::vector<Milestone> users) {
    const std::lock_guard lock(mutex_);
    Object* object = slots[handle].load();
    if (object == nullptr || std::exchange(object->is_destroyed, true)) return;
    retired_.push_back({handle, std::move(users)});
    reclaim();
  }

 private:
  struct Retired {
    uint64_t handle;
    std::vector<Milestone> users;
  };

  void reclaim() {
    while (!retired_.empty() &&
           std::ranges::all_of(retired_.front().users, &Milestone::is_reached)) {
      delete slots[retired_.front().handle].exchange(nullptr);
      free_.push_back(retired_.front().handle);
      retired_.pop_front();
    }
  }

  std::mutex mutex_;
  uint64_t next_ = 1;
  std::vector<uint64_t> free_;
  std::deque<Retired> retired_;
};

Table& table() {
  static auto* const instance = new Table;
  return *instance;
}

std::vector<std::shared_ptr<Array>> arrays_of(const CUDA_RESOURCE_DESC& resource) {
  if (resource.resType == CU_RESOURCE_TYPE_ARRAY) {
    return {Handles<Array>::get(resource.res.array.hArray)};
  }
  require(resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY);
  return Handles<MipmappedArray>::get(resource.res.mipmap.hMipmappedArray)->levels;
}

bool is_memory(const CUDA_RESOURCE_DESC& resource) {
  return resource.resType == CU_RESOURCE_TYPE_LINEAR ||
         resource.resType == CU_RESOURCE_TYPE_PITCH2D;
}

engine::Image image_in_memory(const Device& device, const CUDA_RESOURCE_DESC& resource,
                              uint32_t texel_size) {
  const auto limit = [&](int attribute) {
    return static_cast<size_t>(device.attribute(attribute));
  };
  const uint64_t address = resource.res.linear.devPtr;
  require(address % limit(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT) == 0 && address != 0);
  if (resource.resType == CU_RESOURCE_TYPE_LINEAR) {
    const size_t width = resource.res.linear.sizeInBytes / texel_size;
    require(width <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH));
    return {address, 0, static_cast<uint32_t>(width)};
  }
  const auto& plane = resource.res.pitch2D;
  require(plane.pitchInBytes % limit(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT) == 0);
  require(plane.width > 0 && plane.height > 0 &&
          plane.width <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH) &&
          plane.height <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) &&
          plane.pitchInBytes <= limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH));
  return {address, plane.pitchInBytes, static_cast<uint32_t>(plane.width),
          static_cast<uint32_t>(plane.height)};
}

void bind_arrays(Texture& texture, const CUDA_RESOURCE_DESC& resource) {
  const auto arrays = arrays_of(resource);
  for (const auto& array : arrays) texture.levels.push_back(array->image());
  require(texture.format.size() == arrays[0]->format().size());
  texture.is_layered = (arrays[0]->descriptor().Flags & CUDA_ARRAY3D_LAYERED) != 0;
  texture.is_cubemap = (arrays[0]->descriptor().Flags & CUDA_ARRAY3D_CUBEMAP) != 0;
  const bool has_depth = texture.is_volume() && arrays[0]->descriptor().Depth != 0;
  texture.dimensions = has_depth ? 3 : arrays[0]->descriptor().Height != 0 ? 2 : 1;
}

void narrow(Texture& texture, const CUDA_RESOURCE_VIEW_DESC& view) {
  auto& levels = texture.levels;
  require(view.width == levels[0].width && view.firstMipmapLevel <= view.lastMipmapLevel &&
          view.lastMipmapLevel < levels.size());
  levels = {levels.begin() + view.firstMipmapLevel, levels.begin() + view.lastMipmapLevel + 1};
  if (!texture.is_layered) return;
  require(view.firstLayer <= view.lastLayer && view.lastLayer < levels[0].depth);
  for (engine::Image& image : levels) {
    image.address = image.address_of(0, 0, view.firstLayer);
    image.depth = view.lastLayer - view.firstLayer + 1;
  }
  require(!texture.is_cubemap || levels[0].depth % 6 == 0);
}

void set_sampling(Texture& texture, const CUDA_TEXTURE_DESC& sampling) {
  const auto has = [&](unsigned flag) { return (sampling.flags & flag) != 0; };
  engine::TexelFormat& format = texture.format;
  if (format.is_integer() && format.channel_size < 4 && !has(CU_TRSF_READ_AS_INTEGER)) {
    format.kind = format.kind == ChannelKind::Signed ? ChannelKind::SignedNormalized
                                                     : ChannelKind::UnsignedNormalized;
  }
  texture.normalized_coordinates = has(CU_TRSF_NORMALIZED_COORDINATES) || texture.levels.size() > 1;
  for (size_t axis = 0; axis < 3; ++axis) {
    require(sampling.addressMode[axis] <= CU_TR_ADDRESS_MODE_BORDER);
    const auto mode = static_cast<AddressMode>(sampling.addressMode[axis]);
    const bool is_allowed = texture.normalized_coordinates || mode == AddressMode::Border;
    texture.address_modes[axis] = is_allowed ? mode : AddressMode::Clamp;
  }
  require(sampling.filterMode <= CU_TR_FILTER_MODE_LINEAR &&
          sampling.mipmapFilterMode <= CU_TR_FILTER_MODE_LINEAR);
  texture.filters = sampling.filterMode == CU_TR_FILTER_MODE_LINEAR && !format.is_integer();
  texture.filters_levels =
      sampling.mipmapFilterMode == CU_TR_FILTER_MODE_LINEAR && !format.is_integer();
  texture.is_srgb = has(CU_TRSF_SRGB) && format.kind == ChannelKind::UnsignedNormalized &&
                    format.channel_size == 1;
  texture.is_seamless = has(CU_TRSF_SEAMLESS_CUBEMAP) && texture.is_cubemap;
  std::copy_n(sampling.borderColor, format.channels, texture.border.begin());
  texture.level_bias = sampling.mipmapLevelBias;
  texture.min_level = sampling.minMipmapLevelClamp;
  texture.max_level = sampling.maxMipmapLevelClamp;
  require(!std::isnan(texture.min_level) && !std::isnan(texture.max_level));
}

std::atomic<bool> has_made_one_over_memory{false};

Texture make_texture(const Device& device, const TextureDescription& description) {
  Texture texture{.format = format_of(description)};
  if (is_memory(description.resource)) {
    texture.levels = {image_in_memory(device, description.resource, texture.format.size())};
    texture.dimensions = description.resource.resType == CU_RESOURCE_TYPE_PITCH2D ? 2 : 0;
    texture.is_over_memory = has_made_one_over_memory = true;
  } else {
    bind_arrays(texture, description.resource);
    if (description.view.width != 0) narrow(texture, description.view);
  }
  set_sampling(texture, description.sampling);
  return texture;
}

Texture make_surface(const CUDA_RESOURCE_DESC& resource) {
  require(resource.resType == CU_RESOURCE_TYPE_ARRAY);
  Texture surface{.format = format_of({resource}), .is_surface = true};
  bind_arrays(surface, resource);
  return surface;
}

// A reference may be bound to address 0, or to an array that has since been destroyed.
bool is_alive(const CUDA_RESOURCE_DESC& resource) {
  if (resource.resType == CU_RESOURCE_TYPE_LINEAR) return resource.res.linear.devPtr != 0;
  if (resource.resType == CU_RESOURCE_TYPE_ARRAY)
    return Handles<Array>::find(resource.res.array.hArray) != nullptr;
  return is_memory(resource) ||
         Handles<MipmappedArray>::find(resource.res.mipmap.hMipmappedArray) != nullptr;
}

}  // namespace

engine::TexelFormat format_of(const TextureDescription& description) {
  const CUDA_RESOURCE_DESC& resource = description.resource;
  if (is_memory(resource)) {
    return texel_format(resource.res.linear.format, resource.res.linear.numChannels);
  }
  const CUresourceViewFormat viewed = description.view.format;
  if (viewed == CU_RES_VIEW_FORMAT_NONE) return arrays_of(resource)[0]->format();
  require(viewed <= CU_RES_VIEW_FORMAT_UNSIGNED_BC7);
  if (viewed > CU_RES_VIEW_FORMAT_FLOAT_4X32) unsupported("a block-compressed view of a texture");
  // Each of these comes with one, two and four channels.
  static constexpr CUarray_format kViewed[] = {
      CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_SIGNED_INT8,    CU_AD_FORMAT_UNSIGNED_INT16,
      CU_AD_FORMAT_SIGNED_INT16,  CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32,
      CU_AD_FORMAT_HALF,          CU_AD_FORMAT_FLOAT};
  return texel_format(kViewed[(viewed - 1) / 3], 1U << (viewed - 1) % 3);
}

uint64_t create_texture(StreamContext& context, const TextureDescription& description) {
  return table().add({make_texture(context.device(), description), description, &context});
}

uint64_t create_surface(StreamContext& context, const CUDA_RESOURCE_DESC& resource) {
  return table().add({make_surface(resource), {resource}, &context});
}

void update_reference(Reference& reference, const Reference& changed) {
  Texture texture = unbound_texture(changed.is_surface);
  if (changed.is_bound && is_alive(changed.resource)) {
    CUDA_RESOURCE_DESC resource = changed.resource;
    if (is_memory(resource)) {
      resource.res.linear.format = changed.format;
      resource.res.linear.numChannels = changed.channels;
    }
    // The driver takes any number for a reference's filters.
    CUDA_TEXTURE_DESC sampling = changed.sampling;
    for (CUfilter_mode* filter : {&sampling.filterMode, &sampling.mipmapFilterMode}) {
      if (*filter != CU_TR_FILTER_MODE_LINEAR) *filter = CU_TR_FILTER_MODE_POINT;
    }
    // All devices are of one model.
    texture = changed.is_surface ? make_surface(resource)
                                 : make_texture(device_at(0), {resource, sampling});
    texture.is_reference = true;
  }
  reference = changed;
  if (reference.module != nullptr) reference.module->rebind(reference.address, std::move(texture));
}

TextureDescription describe_texture(uint64_t handle, bool is_surface) {
  return table().get(handle, is_surface).description;
}

void destroy_texture(uint64_t handle, bool is_surface) {
  if (handle == 0) return;
  StreamContext& context = *table().get(handle, is_surface).context;
  context.forget(&slots[handle]);
  table().retire(handle, context.busy_streams().tails());
}

bool has_textures_over_memory() { return has_made_one_over_memory; }

const Texture* find_texture(uint64_t handle) {
  const Object* object =
      handle < kMaxObjects ? slots[handle].load(std::memory_order_acquire) : nullptr;
  return object != nullptr ? &object->texture : nullptr;
}

}  // namespace softwarp::device
