#include "device/virtual_memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <mutex>

#include "device/context.h"
#include "device/location.h"
#include "device/shared_file.h"

namespace softwarp::device::virtual_memory {
namespace {

constexpr std::string_view kLabel = "physical-";  // then the device

struct Physical {
  SharedFile file;
  uint64_t size = 0;
  CUmemAllocationProp properties{};
  bool is_charged = false;
  uint32_t handles = 1;

  int device() const { return properties.location.id; }
  ~Physical() {
    if (is_charged) memory::refund(device(), size);
  }
};

struct Mapping {
  uint64_t size;
  std::shared_ptr<Physical> physical;
};

struct State {
  std::mutex mutex;
  std::map<uint64_t, uint64_t> reservations;  // sizes by address
  std::map<uint64_t, Mapping> mappings;
  std::map<uint64_t, std::shared_ptr<Physical>> handles;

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
  const Mapping& mapping_at(uint64_t address) {
    auto found = mappings.upper_bound(address);
    require(found != mappings.begin());
    --found;
    require(address - found->first < found->second.size);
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

State& state() {
  static auto* const instance = new State;
  return *instance;
}

bool is_whole_pages(uint64_t address, uint64_t size) {
  return size > 0 && (address | size) % kPageSize == 0 && address + size > address;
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
  if (!device) unsupported("a physical allocation in the host's memory");
  require((properties.requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) == 0,
          CUDA_ERROR_NOT_SUPPORTED);
  auto physical = std::make_shared<Physical>();
  physical->size = size;
  physical->properties = properties;
  memory::charge(*device, size);
  physical->is_charged = true;
  physical->file = SharedFile::create(fmt::format("{}{}", kLabel, *device), size);
  const std::lock_guard lock(state().mutex);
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
  require(physical.properties.requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE);
  return physical.file.export_descriptor();
}

uint64_t import_descriptor(int descriptor) {
  auto physical = std::make_shared<Physical>();
  physical->file = SharedFile::import(descriptor);
  const std::string label = physical->file.label();
  require(label.starts_with(kLabel));
  int device = 0;
  std::from_chars(label.data() + kLabel.size(), label.data() + label.size(), device);
  physical->size = physical->file.size();
  physical->properties = {CU_MEM_ALLOCATION_TYPE_PINNED,
                          CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                          {CU_MEM_LOCATION_TYPE_DEVICE, device < device_count() ? device : 0}};
  const std::lock_guard lock(state().mutex);
  return state().add(std::move(physical));
}

void map(uint64_t address, uint64_t size, uint64_t offset, uint64_t handle) {
  const std::lock_guard lock(state().mutex);
  const std::shared_ptr<Physical>& physical = state().physical(handle);
  require(is_whole_pages(address, size) && state().is_reserved(address, size));
  require(offset == 0 && size == physical->size, CUDA_ERROR_NOT_SUPPORTED);
  require(state().is_unmapped(address, size));
  memory::map_file(address, size, physical->file.descriptor(), 0);
  memory::adopt({address, size, MemoryKind::Mapped, physical->device()});
  state().mappings[address] = {size, physical};
}

void unmap(uint64_t address, uint64_t size) {
  // Queued kernels may still use the pages.
  for (Context* context : Context::all()) {
    if (context->is_active()) context->drain();
  }
  const std::lock_guard lock(state().mutex);
  state().require_mapped(address, size);
  auto& mappings = state().mappings;
  for (auto next = mappings.find(address);
       next != mappings.end() && next->first < address + size;) {
    memory::release(next->first);
    memory::unmap_file(next->first, next->second.size);
    next = mappings.erase(next);
  }
}

void set_access(uint64_t address, uint64_t size, std::span<const CUmemAccessDesc> requests) {
  const std::lock_guard lock(state().mutex);
  state().require_mapped(address, size);
  const int owner = state().mapping_at(address).physical->device();
  for (const CUmemAccessDesc& request : requests) {
    memory::set_access(address, size, accessor_of(request.location, owner),
                       to_access(request.flags));
  }
}

CUmemAccess_flags access_of(uint64_t address, const CUmemLocation& location) {
  const std::lock_guard lock(state().mutex);
  state().mapping_at(address);
  const std::optional<int> device = device_of(location);
  return to_flags(device ? memory::access_of(address, *device) : Access::None);
}

}  // namespace softwarp::device::virtual_memory
