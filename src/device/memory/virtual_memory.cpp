#include "device/memory/virtual_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "device/memory/host_memory.h"
#include "device/memory/location.h"
#include "device/memory/multicast.h"
#include "device/memory/shared_file.h"

namespace softwarp::device::virtual_memory {
namespace {

constexpr std::string_view kLabel = "physical";

// Memory in a file, or a multicast object.
struct Physical {
  std::shared_ptr<SharedFile> file;
  std::unique_ptr<Multicast> multicast;
  uint64_t offset = 0;
  uint64_t size = 0;
  CUmemAllocationProp properties{};
  bool is_charged = false;
  uint32_t handles = 1;

  bool is_on_host() const { return properties.location.type != CU_MEM_LOCATION_TYPE_DEVICE; }
  bool can_be_exported() const {
    return properties.requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE;
  }
  int device() const { return is_on_host() ? 0 : properties.location.id; }
  ~Physical() {
    if (is_charged) memory::refund(device(), size);
    if (file != nullptr && !can_be_exported()) file->discard(offset, size);
  }
};

struct Mapping {
  uint64_t size;
  std::shared_ptr<Physical> physical;
  Access host_access = Access::None;
  // Only multimem instructions reach a multicast object, so its pages stay closed.
  std::array<Access, kMaxDevices> multicast_access{};
};

struct State {
  std::mutex mutex;
  std::map<uint64_t, uint64_t> reservations;  // sizes by address
  std::map<uint64_t, Mapping> mappings;
  std::map<uint64_t, std::shared_ptr<Physical>> handles;
  // For all that cannot be exported, since a process has few descriptors.
  std::shared_ptr<SharedFile> common_file;

  uint64_t add(std::shared_ptr<Physical> physical) {
    const auto handle = reinterpret_cast<uint64_t>(physical.get());
    handles[handle] = std::move(physical);
    return handle;
  }
  const std::shared_ptr<Physical>& physical(uint64_t handle) {
    const auto found = handles.find(handle);
    require(found != handles.end());
    return found->second;
  }
  // Null if nothing is mapped there.
  std::pair<const uint64_t, Mapping>* find_mapping(uint64_t address) {
    auto found = mappings.upper_bound(address);
    if (found == mappings.begin()) return nullptr;
    --found;
    return address - found->first < found->second.size ? &*found : nullptr;
  }
  Mapping& mapping_at(uint64_t address) {
    auto* const found = find_mapping(address);
    require(found != nullptr);
    return found->second;
  }
  bool is_unmapped(uint64_t address, uint64_t size) {
    auto next = mappings.lower_bound(address + size);
    if (next == mappings.begin()) return true;
    --next;
    return next->first + next->second.size <= address;
  }
  // Neighbouring reservations count as one.
  bool is_reserved(uint64_t address, uint64_t size) {
    auto next = reservations.upper_bound(address);
    if (next == reservations.begin()) return false;
    uint64_t end = (--next)->first;
    for (; next != reservations.end() && next->first == end && end < address + size; ++next) {
      end += next->second;
    }
    return end >= address + size;
  }
  // Fails unless whole mappings make up the range.
  void require_mapped(uint64_t address, uint64_t size) {
    require(size > 0);
    for (uint64_t done = 0; done < size;) {
      const auto found = mappings.find(address + done);
      require(found != mappings.end() && found->second.size <= size - done);
      done += found->second.size;
    }
  }
};

std::atomic<bool> has_mapped_multicast{false};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

bool is_whole_pages(uint64_t address, uint64_t size) {
  return size > 0 && (address | size) % kPageSize == 0 && address + size > address;
}

// Needs the lock.
void give_file(Physical& physical) {
  if (physical.can_be_exported()) {
    const std::string label = label_with_location(kLabel, physical.properties.location);
    physical.file = std::make_shared<SharedFile>(SharedFile::create(label, physical.size));
    return;
  }
  auto& common = state().common_file;
  if (common == nullptr) common = std::make_shared<SharedFile>(SharedFile::create("common", 0));
  physical.offset = common->size();
  common->resize(physical.offset + physical.size);
  physical.file = common;
}

// The host reaches memory at the program's own address, where the window is otherwise closed.
void set_host_access(uint64_t address, Mapping& mapping, Access access) {
  if (access == mapping.host_access) return;
  void* const place = reinterpret_cast<void*>(address);
  const Physical& physical = *mapping.physical;
  const void* mapped =
      access == Access::None
          ? mmap(place, mapping.size, PROT_NONE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0)
          : mmap(place, mapping.size, access == Access::Read ? PROT_READ : PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_FIXED, physical.file->descriptor(),
                 static_cast<off_t>(physical.offset));
  require(mapped != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  mapping.host_access = access;
}

void apply(const CUmemAccessDesc& request, uint64_t address, Mapping& mapping) {
  const Physical& physical = *mapping.physical;
  const Access access = to_access(request.flags);
  if (const std::optional<int> device = device_of(request.location)) {
    if (physical.multicast != nullptr) {
      mapping.multicast_access[*device] = access;
      return;
    }
    if (!physical.is_on_host()) accessor_of(request.location, physical.device());
    return memory::set_access(address, mapping.size, *device, access);
  }
  require(physical.is_on_host(), CUDA_ERROR_NOT_SUPPORTED);
  set_host_access(address, mapping, access);
}

std::shared_ptr<Physical> physical_of(uint64_t handle) {
  const std::lock_guard lock(state().mutex);
  return state().physical(handle);
}

// Checks the handle, and a range of the object if there is one.
std::shared_ptr<Physical> multicast_of(uint64_t handle, std::optional<Range> range = {}) {
  auto object = physical_of(handle);
  require(object->multicast != nullptr);
  require(!range || (is_whole_pages(range->address, range->size) && range->end() <= object->size));
  return object;
}

uint64_t add_multicast(std::unique_ptr<Multicast> multicast, CUmemAllocationHandleType types) {
  auto physical = std::make_shared<Physical>();
  physical->size = multicast->size();
  physical->properties = {CU_MEM_ALLOCATION_TYPE_PINNED, types, {CU_MEM_LOCATION_TYPE_DEVICE}};
  physical->multicast = std::move(multicast);
  const std::lock_guard lock(state().mutex);
  return state().add(std::move(physical));
}

void bind(uint64_t handle, Range range, const std::shared_ptr<Physical>& memory,
          uint64_t memory_offset) {
  const auto object = multicast_of(handle, range);
  require(memory->file != nullptr && !memory->is_on_host() &&
          is_whole_pages(memory_offset, range.size) && memory_offset + range.size <= memory->size);
  require(memory->can_be_exported() || !object->can_be_exported());
  object->multicast->wait_for_team();
  object->multicast->bind(
      range.address, range.size,
      {memory, memory->file->descriptor(), memory->offset + memory_offset, memory->device()});
}

}  // namespace

uint64_t reserve(uint64_t size, uint64_t alignment, uint64_t wanted) {
  require(is_whole_pages(wanted, size) && (alignment & (alignment - 1)) == 0);
  const uint64_t address = memory::reserve(size, std::max(alignment, kPageSize), wanted);
  const std::lock_guard lock(state().mutex);
  state().reservations[address] = size;
  return address;
}

void free_addresses(uint64_t address, uint64_t size) {
  const std::lock_guard lock(state().mutex);
  const auto found = state().reservations.find(address);
  require(found != state().reservations.end() && found->second == size);
  require(state().is_unmapped(address, size));
  memory::unreserve(address, size);
  state().reservations.erase(found);
}

uint64_t create(uint64_t size, const CUmemAllocationProp& properties) {
  require(is_whole_pages(0, size) && properties.type == CU_MEM_ALLOCATION_TYPE_PINNED);
  const std::optional<int> device = device_of(properties.location);
  require(device || size <= host_memory_size(), CUDA_ERROR_OUT_OF_MEMORY);
  require((properties.requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) == 0,
          CUDA_ERROR_NOT_SUPPORTED);
  auto physical = std::make_shared<Physical>();
  physical->size = size;
  physical->properties = properties;
  if (device) memory::charge(*device, size);
  physical->is_charged = device.has_value();
  const std::lock_guard lock(state().mutex);
  give_file(*physical);
  return state().add(std::move(physical));
}

uint64_t retain(uint64_t address) {
  const std::lock_guard lock(state().mutex);
  const std::shared_ptr<Physical>& physical = state().mapping_at(address).physical;
  ++physical->handles;
  return state().add(physical);
}

void release(uint64_t handle) {
  const std::lock_guard lock(state().mutex);
  if (--state().physical(handle)->handles == 0) state().handles.erase(handle);
}

CUmemAllocationProp properties_of(uint64_t handle) {
  const std::lock_guard lock(state().mutex);
  return state().physical(handle)->properties;
}

int export_descriptor(uint64_t handle) {
  const std::lock_guard lock(state().mutex);
  const Physical& physical = *state().physical(handle);
  require(physical.can_be_exported());
  return (physical.multicast != nullptr ? physical.multicast->file() : *physical.file)
      .export_descriptor();
}

uint64_t import_descriptor(int descriptor) {
  SharedFile file = SharedFile::import(descriptor);
  if (Multicast::is_in(file)) {
    return add_multicast(std::make_unique<Multicast>(std::move(file)),
                         CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  }
  auto physical = std::make_shared<Physical>();
  physical->size = file.size();
  physical->properties = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                          location_in_label(file.label(), kLabel)};
  physical->file = std::make_shared<SharedFile>(std::move(file));
  const std::lock_guard lock(state().mutex);
  return state().add(std::move(physical));
}

void map(uint64_t address, uint64_t size, uint64_t offset, uint64_t handle) {
  const std::shared_ptr<Physical> physical = physical_of(handle);
  if (physical->multicast != nullptr) physical->multicast->wait_for_team();
  const std::lock_guard lock(state().mutex);
  require(is_whole_pages(address, size) && state().is_reserved(address, size));
  require(offset == 0 && size == physical->size, CUDA_ERROR_NOT_SUPPORTED);
  require(state().is_unmapped(address, size));
  if (physical->multicast != nullptr) {
    physical->multicast->refresh();
    has_mapped_multicast = true;
  } else {
    memory::map_file(address, size, physical->file->descriptor(), physical->offset);
  }
  memory::adopt({.address = address,
                 .size = size,
                 .kind = MemoryKind::Mapped,
                 .device = physical->device(),
                 .is_mapped_from_host = physical->is_on_host()});
  Mapping& mapping = state().mappings[address] = {size, physical};
  if (physical->properties.location.type == CU_MEM_LOCATION_TYPE_HOST) {
    set_host_access(address, mapping, Access::ReadWrite);
  }
}

void unmap(uint64_t address, uint64_t size) {
  const std::lock_guard lock(state().mutex);
  state().require_mapped(address, size);
  auto& mappings = state().mappings;
  for (auto next = mappings.find(address);
       next != mappings.end() && next->first < address + size;) {
    set_host_access(next->first, next->second, Access::None);
    memory::release(next->first);
    memory::unmap_file(next->first, next->second.size);
    next = mappings.erase(next);
  }
}

void set_access(uint64_t address, uint64_t size, std::span<const CUmemAccessDesc> requests) {
  const std::lock_guard lock(state().mutex);
  state().require_mapped(address, size);
  for (auto next = state().mappings.find(address);
       next != state().mappings.end() && next->first < address + size; ++next) {
    for (const CUmemAccessDesc& request : requests) apply(request, next->first, next->second);
  }
}

Range reservation_of(uint64_t address) {
  const std::lock_guard lock(state().mutex);
  state().mapping_at(address);
  const auto& [start, size] = *std::prev(state().reservations.upper_bound(address));
  return {start, size};
}

CUmemAllocationHandleType handle_types_of(uint64_t address) {
  const std::lock_guard lock(state().mutex);
  return state().mapping_at(address).physical->properties.requestedHandleTypes;
}

CUmemAccess_flags access_of(uint64_t address, const CUmemLocation& location) {
  const std::lock_guard lock(state().mutex);
  const Mapping& mapping = state().mapping_at(address);
  const std::optional<int> device = device_of(location);
  if (device && mapping.physical->multicast != nullptr)
    return to_flags(mapping.multicast_access[*device]);
  return to_flags(device ? memory::access_of(address, *device) : mapping.host_access);
}

uint64_t create_multicast(const CUmulticastObjectProp& properties) {
  require(is_whole_pages(0, properties.size) && properties.flags == 0 &&
          properties.numDevices - 1 < kMaxDevices);
  require((properties.handleTypes & ~uint64_t{CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR}) == 0,
          CUDA_ERROR_NOT_SUPPORTED);
  require(properties.size <= device_at(0).total_memory(), CUDA_ERROR_OUT_OF_MEMORY);
  return add_multicast(std::make_unique<Multicast>(properties.size, properties.numDevices),
                       static_cast<CUmemAllocationHandleType>(properties.handleTypes));
}

void add_to_multicast(uint64_t handle, int device) {
  multicast_of(handle)->multicast->add_device(device);
}

void bind_to_multicast(uint64_t handle, uint64_t offset, uint64_t memory, uint64_t memory_offset,
                       uint64_t size) {
  bind(handle, {offset, size}, physical_of(memory), memory_offset);
}

void bind_address_to_multicast(uint64_t handle, uint64_t offset, uint64_t address, uint64_t size) {
  if (const auto allocation = memory::find(address);
      allocation && allocation->kind == MemoryKind::Pool)
    unsupported("binding a pool's memory to a multicast object (use cuMemCreate)");
  std::unique_lock lock(state().mutex);
  const auto* const found = state().find_mapping(address);
  require(found != nullptr);
  const auto [start, mapping] = *found;
  lock.unlock();
  bind(handle, {offset, size}, mapping.physical, address - start);
}

void unbind_from_multicast(uint64_t handle, int device, uint64_t offset, uint64_t size) {
  multicast_of(handle, Range{offset, size})->multicast->unbind(device, offset, size);
}

void refresh_multicast_objects() {
  if (!has_mapped_multicast) return;
  const std::lock_guard lock(state().mutex);
  for (const auto& [address, mapping] : state().mappings) {
    if (mapping.physical->multicast != nullptr) mapping.physical->multicast->refresh();
  }
}

uint64_t multicast_member(uint64_t address, uint32_t index, int device) {
  const std::lock_guard lock(state().mutex);
  const auto* const found = state().find_mapping(address);
  if (found == nullptr || found->second.multicast_access[device] == Access::None) return 0;
  return found->second.physical->multicast->member(address - found->first, index);
}

}  // namespace softwarp::device::virtual_memory
