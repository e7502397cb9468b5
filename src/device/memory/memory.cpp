#include "device/memory/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "device/base/error.h"
#include "device/base/reasons.h"
#include "device/memory/advice.h"
#include "device/memory/host_faults.h"
#include "device/memory/host_memory.h"
#include "device/memory/observer.h"
#include "device/memory/shared_file.h"
#include "device/memory/window.h"
#include "engine/memory_user.h"

namespace softwarp::device::memory {
namespace {

// Allocations up to this size share pages.
constexpr uint64_t kLargestSmall = kPageSize / 2;

// Only allocations of one arena share a page.
enum class Arena : uint8_t { Device, System, Pinned, Managed, Count };

Arena arena_of(MemoryKind kind) {
  switch (kind) {
    case MemoryKind::Device:
      return Arena::Device;
    case MemoryKind::Pinned:
      return Arena::Pinned;
    case MemoryKind::Managed:
      return Arena::Managed;
    default:
      return Arena::System;
  }
}

bool is_on_card(Arena arena) { return arena == Arena::Device || arena == Arena::System; }

// The addresses that one allocation has taken.
struct Piece {
  Range range;  // empty if the allocation was adopted or registered
  Arena arena;
  int device;
};

struct Record {
  Allocation allocation;
  Piece piece;
  Maker maker;
  bool is_being_released = false;
};

class View final : public engine::GlobalMemory {
 public:
  engine::Span find(uint64_t address, bool for_writing) override;
  bool has_margins(uint64_t address) override;
  int device = 0;
};

struct Card {
  View view;
  uint64_t bytes_in_use = 0;
  bool has_margin = false;
  uint32_t peers = 0;  // a bit for each device that may touch this one's memory
  std::vector<FreeRanges> small{static_cast<size_t>(Arena::Count), FreeRanges(kPageSize)};
};

struct Space {
  Space() {
    for (int device = 0; device < kMaxDevices; ++device) cards[device].view.device = device;
  }

  Window window;
  std::mutex mutex;
  Card cards[kMaxDevices];
  std::map<uint64_t, Record> records;
  std::map<uint64_t, SharedFile> shared_files;  // by the address of their first page
  std::deque<Piece> quarantine;
  uint64_t quarantined_bytes = 0;
  uint64_t pinned_bytes = 0;
  uint64_t promised_bytes = 0;  // in pages of all arenas
  uint64_t last_id = 0;
};

Space& space() {
  static auto* const instance = new Space;
  return *instance;
}

// The functions from here to View::find need the lock.

Record* record_at(uint64_t address) {
  auto& records = space().records;
  auto found = records.upper_bound(address);
  if (found == records.begin()) return nullptr;
  const Allocation& allocation = (--found)->second.allocation;
  return address - allocation.address < allocation.size ? &found->second : nullptr;
}

bool is_host_short() { return space().promised_bytes > host_memory_size() / 2; }

void require_room(int device, uint64_t size) {
  require_at_most(size, device_at(device).total_memory() - space().cards[device].bytes_in_use,
                  "bytes in whole pages", " that are free", CUDA_ERROR_OUT_OF_MEMORY);
}

// On a GPU the first small allocations lie right after the context's own memory, so a read a little
// before them does not fault, and some programs make one. Here zeros stand in for that memory.
uint64_t take_margin(Arena arena, int device, uint64_t size) {
  constexpr uint64_t kContextMemory = uint64_t{384} << 20;
  if (arena != Arena::Device || size != kPageSize) return 0;
  if (std::exchange(space().cards[device].has_margin, true)) return 0;
  return std::min(kContextMemory, round_up(space().window.part_size() / 256, kPageSize));
}

uint64_t take_pages(Arena arena, int owner, uint64_t size) {
  Space& s = space();
  if (is_on_card(arena)) {
    require_room(owner, size);
  } else if (arena == Arena::Pinned) {
    require_at_most(size, host_memory_size() - s.pinned_bytes, "bytes in whole pages",
                    " that the host can still pin", CUDA_ERROR_OUT_OF_MEMORY);
  }
  const auto part = is_on_card(arena) ? Window::Part::Device : Window::Part::Host;
  const uint64_t margin = take_margin(arena, owner, size);
  const Range pages{s.window.reserve(part, margin + size, kPageSize) + margin, size};
  if (margin != 0) s.window.set_access({pages.address - margin, margin}, owner, Access::Read);
  if (is_on_card(arena)) s.cards[owner].bytes_in_use += size;
  if (arena == Arena::Pinned) s.pinned_bytes += size;
  s.promised_bytes += size;
  if (is_host_short()) guard_host_memory();
  for (int device = 0; device < device_count(); ++device) {
    const bool is_peer = arena == Arena::Device && (s.cards[owner].peers >> device & 1) != 0;
    if (device == owner || is_peer || !is_on_card(arena)) {
      s.window.set_access(pages, device, Access::ReadWrite);
    }
  }
  return pages.address;
}

void return_pages(Arena arena, int owner, Range pages) {
  Space& s = space();
  if (s.shared_files.erase(pages.address) != 0) s.window.map_anonymous(pages);
  s.window.unreserve(pages);
  if (is_on_card(arena)) s.cards[owner].bytes_in_use -= pages.size;
  if (arena == Arena::Pinned) s.pinned_bytes -= pages.size;
  s.promised_bytes -= pages.size;
}

Piece take_piece(Arena arena, int device, uint64_t size) {
  if (size > kLargestSmall) {
    size = round_up(size, kPageSize);
    return {{take_pages(arena, device, size), size}, arena, device};
  }
  size = round_up(size, kAllocationAlignment);
  FreeRanges& small = space().cards[device].small[static_cast<int>(arena)];
  uint64_t address = small.take(size, kAllocationAlignment);
  if (address == 0) {
    address = take_pages(arena, device, kPageSize);
    small.add({address + size, kPageSize - size});
  }
  return {{address, size}, arena, device};
}

void return_piece(Piece piece) {
  if (piece.range.size <= kLargestSmall) {
    FreeRanges& small = space().cards[piece.device].small[static_cast<int>(piece.arena)];
    piece.range = small.add(piece.range);
    if (piece.range.size < kPageSize) return;
    small.take(piece.range);
  }
  return_pages(piece.arena, piece.device, piece.range);
}

void shrink_quarantine(uint64_t limit) {
  Space& s = space();
  constexpr size_t kMostPieces = 1 << 14;
  for (; s.quarantined_bytes > limit || s.quarantine.size() > kMostPieces;
       s.quarantine.pop_front()) {
    s.quarantined_bytes -= s.quarantine.front().range.size;
    return_piece(s.quarantine.front());
  }
}

Piece take_piece_or_quarantined(Arena arena, int device, uint64_t size) {
  try {
    return take_piece(arena, device, size);
  } catch (const Error&) {
    shrink_quarantine(0);
    return take_piece(arena, device, size);
  }
}

void insert(Allocation& allocation, Piece piece, Maker maker) {
  allocation.id = ++space().last_id;
  space().records.insert_or_assign(allocation.address, Record{allocation, piece, std::move(maker)});
}

Range pages_around(Range range) {
  const uint64_t begin = range.address / kPageSize * kPageSize;
  return {begin, round_up(range.end(), kPageSize) - begin};
}

engine::Span View::find(uint64_t address, bool for_writing) {
  Space& s = space();
  if (s.window.contains(address)) return s.window.find(address, device, for_writing);
  const std::lock_guard lock(s.mutex);
  // Registering opens whole pages of the host.
  const uint64_t page_size = getpagesize();
  auto found = s.records.upper_bound(address | (page_size - 1));
  if (found == s.records.begin()) return {};
  const Allocation& range = (--found)->second.allocation;
  const uint64_t begin = range.address / page_size * page_size;
  const uint64_t end = round_up(range.address + range.size, page_size);
  if (address >= end || (for_writing && (range.flags & CU_MEMHOSTREGISTER_READ_ONLY) != 0))
    return {};
  return {begin, end - begin, reinterpret_cast<std::byte*>(begin)};
}

bool View::has_margins(uint64_t address) { return space().window.contains(address); }

void end_allocation(uint64_t address, bool by_program) {
  Space& s = space();
  std::unique_lock lock(s.mutex);
  auto node = s.records.extract(address);
  require(!node.empty());
  const Record& record = node.mapped();
  if (memory_observer != nullptr) {
    lock.unlock();
    memory_observer->freed(record.allocation, by_program);
    lock.lock();
  }
  if (record.piece.range.size != 0) {
    // A quarantine holds addresses, and should not hold the host's memory as well.
    if (memory_observer != nullptr && memory_observer->quarantine_size() != 0)
      s.window.discard(record.piece.range);
    s.quarantine.push_back(record.piece);
    s.quarantined_bytes += record.piece.range.size;
    shrink_quarantine(memory_observer != nullptr ? memory_observer->quarantine_size() : 0);
  }
  lock.unlock();  // before the allocation's owner goes, which may free more
}

void report(const Allocation& allocation) {
  if (memory_observer != nullptr) memory_observer->allocated(allocation);
}

bool is_mapped_by_host(uint64_t address, uint64_t size) {
  const uint64_t start = address / getpagesize() * getpagesize();
  return msync(reinterpret_cast<void*>(start), address - start + size, MS_ASYNC) == 0;
}

}  // namespace

uint64_t allocate(Allocation request) {
  require_because(request.size < uint64_t{1} << 48, CUDA_ERROR_OUT_OF_MEMORY,
                  "it asks for {} bytes, which may be a negative number", request.size);
  request.size = std::max<uint64_t>(request.size, 1);
  if (request.kind == MemoryKind::Managed) request.owner = std::make_shared<AdviceMap>();
  uint64_t padded =
      request.size + (memory_observer != nullptr ? memory_observer->red_zone_size() : 0);
  if (memory_observer != nullptr && memory_observer->protects_host_memory() &&
      request.host_may_touch()) {
    padded = round_up(padded, getpagesize());
  }
  Maker maker = Maker::of_current_call();
  {
    const std::lock_guard lock(space().mutex);
    const Piece piece = take_piece_or_quarantined(arena_of(request.kind), request.device, padded);
    request.address = piece.range.address;
    insert(request, piece, std::move(maker));
  }
  report(request);
  return request.address;
}

void release(uint64_t address) { end_allocation(address, true); }

void begin_release(uint64_t address) {
  const std::lock_guard lock(space().mutex);
  const auto found = space().records.find(address);
  require(found != space().records.end() && !found->second.is_being_released);
  found->second.is_being_released = true;
}

void release_all(const ContextState& context) {
  std::vector<uint64_t> addresses;
  std::unique_lock lock(space().mutex);
  for (const auto& [address, record] : space().records) {
    // Modules and heaps free their own memory, when the last launch that needs it has gone.
    const MemoryKind kind = record.allocation.kind;
    const bool frees_itself = kind == MemoryKind::Variable || kind == MemoryKind::Heap;
    if (record.allocation.context == &context && !frees_itself) addresses.push_back(address);
  }
  lock.unlock();
  for (const uint64_t address : addresses) end_allocation(address, false);
}

void register_host(Allocation range) {
  require(range.address != 0 && range.size != 0 && range.size <= UINT64_MAX - range.address);
  require(!is_in_window(range.address) && !is_in_window(range.address + range.size - 1));
  require(is_mapped_by_host(range.address, range.size));
  {
    Space& s = space();
    const std::lock_guard lock(s.mutex);
    const auto next = s.records.lower_bound(range.address);
    const bool overlaps = record_at(range.address) != nullptr ||
                          (next != s.records.end() && next->first < range.address + range.size);
    require(!overlaps, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    range.kind = MemoryKind::Registered;
    insert(range, {}, {current_call().name});
  }
  report(range);
}

void adopt(Allocation range) {
  {
    const std::lock_guard lock(space().mutex);
    insert(range, {}, {current_call().name});
  }
  report(range);
}

std::optional<Allocation> find(uint64_t address) {
  const std::lock_guard lock(space().mutex);
  const Record* record = record_at(address);
  if (record == nullptr) return std::nullopt;
  return record->allocation;
}

std::optional<Maker> maker_of(uint64_t address) {
  const std::lock_guard lock(space().mutex);
  const Record* record = record_at(address);
  return record != nullptr ? std::optional(record->maker) : std::nullopt;
}

void set_synchronous(uint64_t address, bool is_synchronous) {
  const std::lock_guard lock(space().mutex);
  Record* record = record_at(address);
  require(record != nullptr);
  record->allocation.is_synchronous = is_synchronous;
}

std::byte* host_view(uint64_t address) { return space().window.host_view(address); }

bool is_in_window(uint64_t address) { return space().window.contains(address); }

bool is_in_host_part(uint64_t address) {
  return is_in_window(address) && space().window.part_of(address) == Window::Part::Host;
}

void clear(uint64_t address, uint64_t size) {
  Space& s = space();
  const uint64_t begin = round_up(address, kPageSize);
  const uint64_t end = (address + size) / kPageSize * kPageSize;
  std::unique_lock lock(s.mutex);
  const Record* record = record_at(address);
  const bool is_anonymous = record != nullptr && record->piece.range.size != 0 &&
                            !s.shared_files.contains(record->piece.range.address);
  lock.unlock();
  if (!is_anonymous || begin >= end) {
    std::memset(host_view(address), 0, size);
    return;
  }
  std::memset(host_view(address), 0, begin - address);
  s.window.discard({begin, end - begin});
  std::memset(host_view(end), 0, address + size - end);
}

Place classify(uint64_t address, uint64_t size) {
  require_because(address != 0, CUDA_ERROR_INVALID_VALUE, "it is given a null pointer");
  require(size <= UINT64_MAX - address);
  const std::lock_guard lock(space().mutex);
  const Record* record = record_at(address);
  if (record == nullptr) {
    require_because(!is_in_window(address), CUDA_ERROR_INVALID_VALUE, "{:#x} is in no allocation",
                    address);
    return Place::Pageable;
  }
  const Allocation& first = record->allocation;
  for (uint64_t end = first.address + first.size; end < address + size;) {
    const Record* next = first.kind == MemoryKind::Mapped ? record_at(end) : nullptr;
    require_because(next != nullptr && next->allocation.kind == MemoryKind::Mapped,
                    CUDA_ERROR_INVALID_VALUE, "it reaches {} bytes past the end of the allocation",
                    address + size - end);
    end += next->allocation.size;
  }
  require(first.kind != MemoryKind::Heap);
  require(first.kind != MemoryKind::Mapped || first.is_host() || is_open_to_any_device(address));
  if (first.is_host()) return Place::Pinned;
  return first.kind == MemoryKind::Managed ? Place::Managed : Place::Device;
}

engine::GlobalMemory& view(int device) { return space().cards[device].view; }

void set_access(uint64_t address, uint64_t size, int device, Access access) {
  const std::lock_guard lock(space().mutex);
  space().window.set_access(pages_around({address, size}), device, access);
}

Access access_of(uint64_t address, int device) {
  return is_in_window(address) ? space().window.access_of(address, device) : Access::None;
}

bool is_open_to_any_device(uint64_t address) {
  for (int device = 0; device < device_count(); ++device) {
    if (space().window.access_of(address, device) != Access::None) return true;
  }
  return false;
}

void set_peer_access(int device, int owner, bool enabled) {
  Space& s = space();
  const std::lock_guard lock(s.mutex);
  uint32_t& peers = s.cards[owner].peers;
  peers = enabled ? peers | 1U << device : peers & ~(1U << device);
  const auto apply = [&](const Piece& piece) {
    if (piece.range.size == 0 || piece.arena != Arena::Device || piece.device != owner) return;
    s.window.set_access(pages_around(piece.range), device,
                        enabled ? Access::ReadWrite : Access::None);
  };
  for (const auto& [address, record] : s.records) apply(record.piece);
  for (const Piece& piece : s.quarantine) apply(piece);
}

void charge(int device, uint64_t size) {
  const std::lock_guard lock(space().mutex);
  require_room(device, size);
  space().cards[device].bytes_in_use += size;
  if (space().cards[device].bytes_in_use > host_memory_size()) guard_host_memory();
}

void refund(int device, uint64_t size) {
  const std::lock_guard lock(space().mutex);
  space().cards[device].bytes_in_use -= size;
}

uint64_t bytes_in_use(int device) {
  const std::lock_guard lock(space().mutex);
  uint64_t bytes = space().cards[device].bytes_in_use;
  for (const Piece& piece : space().quarantine) {
    if (piece.device == device && is_on_card(piece.arena)) bytes -= piece.range.size;
  }
  return bytes;
}

bool is_overcommitted() {
  const std::lock_guard lock(space().mutex);
  return is_host_short();
}

uint64_t reserve(uint64_t size, uint64_t alignment, uint64_t wanted) {
  require(size < uint64_t{1} << 48 && alignment < uint64_t{1} << 48, CUDA_ERROR_OUT_OF_MEMORY);
  const std::lock_guard lock(space().mutex);
  return space().window.reserve(Window::Part::Device, round_up(size, kPageSize),
                                std::max(alignment, kPageSize), wanted);
}

void unreserve(uint64_t address, uint64_t size) {
  const std::lock_guard lock(space().mutex);
  space().window.unreserve(pages_around({address, size}));
}

void map_file(uint64_t address, uint64_t size, int file, uint64_t offset) {
  const std::lock_guard lock(space().mutex);
  space().window.map_file({address, size}, file, offset);
}

void unmap_file(uint64_t address, uint64_t size) {
  Space& s = space();
  const std::lock_guard lock(s.mutex);
  const Range pages = pages_around({address, size});
  for (int device = 0; device < device_count(); ++device) {
    s.window.set_access(pages, device, Access::None);
  }
  s.window.map_anonymous(pages);
}

SharedPages share(uint64_t address) {
  Space& s = space();
  // Before the lock, which a kernel may need on its way to a pause.
  const engine::Standstill standstill;
  const std::lock_guard lock(s.mutex);
  const Record* record = record_at(address);
  require(record != nullptr && record->piece.range.size != 0 && is_on_card(record->piece.arena));
  const Range pages = pages_around(record->piece.range);
  if (!s.shared_files.contains(pages.address)) {
    SharedFile file = SharedFile::create("pages", pages.size);
    for (uint64_t offset = 0; offset < pages.size; offset += kPageSize) {
      const std::byte* page = host_view(pages.address + offset);
      const bool is_zero = *page == std::byte{} && std::memcmp(page, page + 1, kPageSize - 1) == 0;
      require(is_zero || pwrite(file.descriptor(), page, kPageSize, static_cast<off_t>(offset)) ==
                             kPageSize,
              CUDA_ERROR_OUT_OF_MEMORY);
    }
    s.window.map_file(pages, file.descriptor(), 0);
    s.shared_files.emplace(pages.address, std::move(file));
  }
  return {s.shared_files.at(pages.address).descriptor(),
          record->allocation.address - pages.address};
}

}  // namespace softwarp::device::memory
