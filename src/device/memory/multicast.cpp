#include "device/memory/multicast.h"

#include <sys/mman.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <thread>

#include "device/base/device.h"
#include "device/base/error.h"
#include "device/memory/memory.h"
#include "support/message.h"

namespace softwarp::device {
namespace {

constexpr std::string_view kLabel = "multicast";
constexpr uint32_t kMostBindings = 4096;
constexpr uint64_t kBeingWritten = ~uint64_t{0};

uint32_t bit_of(int device) { return 1U << device_at(device).physical_index(); }

}  // namespace

// A new file holds zeros.
struct Multicast::Team {
  struct Binding {
    std::atomic<uint64_t> serial;  // 0 while the slot is free
    uint32_t member;
    uint64_t offset, size;
    FileName file;
    uint64_t file_offset;

    bool is_bound() const { return serial != 0 && serial != kBeingWritten; }
  };

  uint64_t size;
  uint32_t devices;
  std::atomic<uint32_t> added;  // a bit for each GPU of the machine
  std::atomic<uint64_t> serials, changes;
  Binding bindings[kMostBindings];

  bool is_complete() const { return static_cast<uint32_t>(std::popcount(added.load())) == devices; }
};

Multicast::Multicast(uint64_t size, uint32_t devices)
    : file_(SharedFile::create(std::string(kLabel), sizeof(Team))) {
  map_team();
  team_->size = size;
  team_->devices = devices;
}

Multicast::Multicast(SharedFile file) : file_(std::move(file)) {
  require(file_.size() == sizeof(Team));
  map_team();
}

void Multicast::map_team() {
  void* const place =
      mmap(nullptr, sizeof(Team), PROT_READ | PROT_WRITE, MAP_SHARED, file_.descriptor(), 0);
  require(place != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  team_ = static_cast<Team*>(place);
}

Multicast::~Multicast() {
  for (const auto& [slot, owner] : own_bindings_) team_->bindings[slot].serial = 0;
  ++team_->changes;
  while (!views_.empty()) hide(views_.begin()->first);
  if (views_start_ != 0) memory::unreserve(views_start_, size() * team_->devices);
  munmap(team_, sizeof(Team));
}

bool Multicast::is_in(const SharedFile& file) { return file.label() == kLabel; }

uint64_t Multicast::size() const { return team_->size; }

void Multicast::add_device(int device) {
  const uint32_t bit = bit_of(device);
  uint32_t added = team_->added;
  do {
    require((added & bit) == 0 && static_cast<uint32_t>(std::popcount(added)) < team_->devices);
  } while (!team_->added.compare_exchange_weak(added, added | bit));
}

void Multicast::wait_for_team() const {
  constexpr int kPatientRounds = 5000;
  for (int round = 0; !team_->is_complete(); round += round <= kPatientRounds ? 1 : 0) {
    if (round == kPatientRounds) {
      say_once(
          "binding or mapping a multicast object waits, as on a GPU, until "
          "cuMulticastAddDevice has added as many devices as its numDevices");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

uint32_t Multicast::member_of(int device) const {
  require((team_->added & bit_of(device)) != 0);
  return std::popcount(team_->added & (bit_of(device) - 1));
}

void Multicast::bind(uint64_t offset, uint64_t size, const Pages& pages) {
  const uint32_t member = member_of(pages.device);
  const FileName name = name_of_file(pages.file);
  const std::lock_guard lock(mutex_);
  for (const Team::Binding& other : team_->bindings) {
    require(!other.is_bound() || other.member != member || other.offset >= offset + size ||
            offset >= other.offset + other.size);
  }
  for (uint32_t slot = 0; slot < kMostBindings; ++slot) {
    Team::Binding& binding = team_->bindings[slot];
    uint64_t free = 0;
    if (!binding.serial.compare_exchange_strong(free, kBeingWritten)) continue;
    binding.member = member;
    binding.offset = offset;
    binding.size = size;
    binding.file = name;
    binding.file_offset = pages.offset;
    binding.serial = ++team_->serials;
    ++team_->changes;
    own_bindings_[slot] = pages.owner;
    return;
  }
  say_once("a multicast object takes at most 4,096 bindings; bind larger ranges");
  fail(CUDA_ERROR_OUT_OF_MEMORY);
}

void Multicast::unbind(int device, uint64_t offset, uint64_t size) {
  const uint32_t member = member_of(device);
  const std::lock_guard lock(mutex_);
  std::erase_if(own_bindings_, [&](const auto& own) {
    Team::Binding& binding = team_->bindings[own.first];
    if (binding.member != member || binding.offset < offset ||
        binding.offset + binding.size > offset + size) {
      return false;
    }
    hide(own.first);
    binding.serial = 0;
    return true;
  });
  ++team_->changes;
}

void Multicast::show(uint32_t slot) {
  const Team::Binding& binding = team_->bindings[slot];
  const View view{binding.serial, views_start_ + binding.member * size() + binding.offset,
                  binding.size};
  memory::map_file(view.address, view.size, SharedFile::open(binding.file).descriptor(),
                   binding.file_offset);
  memory::adopt({.address = view.address, .size = view.size, .kind = MemoryKind::Mapped});
  views_[slot] = view;
  for (int device = 0; device < device_count(); ++device)
    memory::set_access(view.address, view.size, device, Access::ReadWrite);
}

void Multicast::hide(uint32_t slot) {
  const auto view = views_.extract(slot);
  if (view.empty()) return;
  memory::release(view.mapped().address);
  memory::unmap_file(view.mapped().address, view.mapped().size);
}

void Multicast::refresh() {
  const std::lock_guard lock(mutex_);
  const uint64_t changes = team_->changes;
  if (views_start_ == 0) views_start_ = memory::reserve(size() * team_->devices);
  if (changes == seen_changes_) return;
  for (auto next = views_.begin(); next != views_.end();) {
    const auto [slot, view] = *next++;
    if (team_->bindings[slot].serial != view.serial) hide(slot);
  }
  for (uint32_t slot = 0; slot < kMostBindings; ++slot) {
    if (!team_->bindings[slot].is_bound() || views_.contains(slot)) continue;
    try {
      show(slot);
    } catch (const Error&) {
      say_once(
          "memory that another process bound to a multicast object is gone, since that "
          "process has ended; multimem instructions leave it out");
    }
  }
  seen_changes_ = changes;
}

uint64_t Multicast::member(uint64_t offset, uint32_t index) const {
  for (uint32_t member = 0; member < team_->devices; ++member) {
    const uint64_t address = views_start_ + member * size() + offset;
    if (memory::access_of(address, 0) != Access::None && index-- == 0) return address;
  }
  return 0;
}

}  // namespace softwarp::device
