// The address space that all devices share.
//
// Device pointers lie in a reserved window that the host cannot touch; their bytes are in a second
// window, a fixed distance away. Pinned and managed memory is where its pointers say.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "device/base/context_state.h"
#include "engine/launch.h"

namespace softwarp::device {

// Kernels may touch whole pages, so a small overrun goes unnoticed, as on the GPU.
inline constexpr uint64_t kPageSize = uint64_t{2} << 20;
inline constexpr uint64_t kAllocationAlignment = 512;

constexpr uint64_t round_up(uint64_t value, uint64_t step) {
  return (value + step - 1) / step * step;
}

enum class MemoryKind : uint8_t {
  Device,
  Pinned,
  Managed,
  Registered,  // the program's own memory
  Variable,    // a module's variable or constant bank
  Heap,        // what malloc in kernels draws from
  Internal,    // the device's own: arrays, workspaces, parameter buffers
  Pool,
  Mapped,    // by virtual memory management
  Imported,  // from another process
};

struct Allocation {
  uint64_t address = 0;
  uint64_t size = 0;
  MemoryKind kind = MemoryKind::Device;
  int device = 0;
  ContextState* context = nullptr;  // if set, the allocation ends with it
  unsigned flags = 0;               // of the call that made it
  uint64_t id = 0;
  std::shared_ptr<void> owner;  // a pool, or the advice on managed memory
  bool is_mapped_from_host = false;
  bool is_synchronous = false;  // CU_POINTER_ATTRIBUTE_SYNC_MEMOPS

  bool is_host() const {
    return kind == MemoryKind::Pinned || kind == MemoryKind::Registered || is_mapped_from_host;
  }
  bool host_may_touch() const { return is_host() || kind == MemoryKind::Managed; }
};

enum class Access : uint8_t { None, Read, ReadWrite };

// Every function may be called from any thread, and fails with the driver's error.
namespace memory {

// Takes all of `request` but its address and id. The contents are unspecified.
uint64_t allocate(Allocation request);
// Ends the allocation or registration that starts at `address`. It does not wait for kernels.
void release(uint64_t address);
// Says that `release` will come, in a stream's order. Fails if that has been said before.
void begin_release(uint64_t address);
void release_all(const ContextState& context);
void register_host(Allocation range);

std::optional<Allocation> find(uint64_t address);
void set_synchronous(uint64_t address, bool is_synchronous);

// Where we reach the byte at `address`. Outside the device window that is the address itself.
std::byte* host_view(uint64_t address);
bool is_in_window(uint64_t address);
// The part of the window that holds pinned and managed memory.
bool is_in_host_part(uint64_t address);
// As memset to 0 on part of an allocation, but whole pages go back to the host.
void clear(uint64_t address, uint64_t size);

// What a pointer given to a copy or a fill points at. Fails if the range leaves its allocation
// (neighbouring mappings count as one), or if the address is null or a dead device pointer.
enum class Place : uint8_t { Pageable, Pinned, Managed, Device };
Place classify(uint64_t address, uint64_t size);

// What the kernels of a device see.
engine::GlobalMemory& view(int device);
// For whole pages. `allocate` has already opened them to their device and its enabled peers.
void set_access(uint64_t address, uint64_t size, int device, Access access);
Access access_of(uint64_t address, int device);
bool is_open_to_any_device(uint64_t address);  // which must be in the window
// Opens or closes the present and future Device memory of `owner` to kernels on `device`.
void set_peer_access(int device, int owner, bool enabled);

// The card's capacity. `allocate` charges for itself; `charge` fails with "out of memory".
void charge(int device, uint64_t size);
void refund(int device, uint64_t size);
uint64_t bytes_in_use(int device);
// Whether the host would run short if the program touched all that it has allocated.
bool is_overcommitted();

// Whole pages of addresses with nothing behind them, at `wanted` if that is free.
uint64_t reserve(uint64_t size, uint64_t alignment = kPageSize, uint64_t wanted = 0);
void unreserve(uint64_t address, uint64_t size);
// Puts a shareable file behind reserved pages, closed to all devices, and takes it away again.
void map_file(uint64_t address, uint64_t size, int file, uint64_t offset);
void unmap_file(uint64_t address, uint64_t size);
// Makes a range in reserved pages known to `find`, copies and observers; `release` forgets it.
// Its pages, their access and their cost stay the caller's business.
void adopt(Allocation range);

// Moves the pages of a Device allocation into a file that other processes can map. Kernels pause
// meanwhile. The descriptor stays ours, and is closed when the pages are freed.
struct SharedPages {
  int file = -1;
  uint64_t offset = 0;  // of the allocation in it
};
SharedPages share(uint64_t address);

}  // namespace memory
}  // namespace softwarp::device
