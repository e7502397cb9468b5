#include "device/sharing/pool.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "device/base/handles.h"
#include "device/base/process.h"
#include "device/memory/location.h"
#include "device/stream/stream_context.h"

namespace softwarp::device {
namespace {

// A GPU's pools grow and shrink in steps of this size.
constexpr uint64_t kChunkSize = uint64_t{32} << 20;
constexpr std::string_view kLabel = "pool";
constexpr int kHost = -1;

using Place = std::pair<int, CUmemAllocationType>;

Place place_of(const CUmemLocation& location, CUmemAllocationType type) {
  const bool is_managed = type == CU_MEM_ALLOCATION_TYPE_MANAGED;
  require(is_managed || type == CU_MEM_ALLOCATION_TYPE_PINNED);
  if (is_managed && location.type == CU_MEM_LOCATION_TYPE_NONE) return {kHost, type};
  return {device_of(location).value_or(kHost), type};
}

struct ExportedPointer {
  uint64_t inode, offset, size;
};

}  // namespace

struct Pool::Block {
  std::shared_ptr<Pool> pool;
  uint64_t address = 0;  // 0 once released
  uint64_t size = 0;
  uint64_t requested = 0;
  uint64_t offset = 0;  // in the pool's file
  std::unique_ptr<FileMapping> pages;
  uint64_t frees = 0;
  uint64_t freeing_stream = 0;  // 0 once that stream has come to the free
  std::optional<std::multimap<uint64_t, BlockPointer>::iterator> place_in_freed;
};

struct Pool::State {
  std::mutex mutex;
  std::unordered_map<uint64_t, BlockPointer> lent;
  std::map<Place, std::shared_ptr<Pool>> defaults, currents;
};

Pool::State& Pool::state() {
  static auto* const instance = new State;
  return *instance;
}

Pool::Pool(const CUmemPoolProps& properties) : properties_(properties) {
  const auto [device, type] = place_of(properties.location, properties.allocType);
  device_ = std::max(device, 0);
  if (device == kHost) kind_ = MemoryKind::Pinned;
  if (type == CU_MEM_ALLOCATION_TYPE_MANAGED) kind_ = MemoryKind::Managed;
  if (device != kHost) access_[device] = Access::ReadWrite;
}

Pool* Pool::create(const CUmemPoolProps& properties) {
  auto pool = std::make_shared<Pool>(properties);
  if (properties.handleTypes != CU_MEM_HANDLE_TYPE_NONE) {
    if (properties.handleTypes != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR ||
        pool->kind_ != MemoryKind::Pool) {
      unsupported("sharing a pool other than of device memory, by a file descriptor");
    }
    pool->file_ = SharedFile::create(label_with_location(kLabel, properties.location), 0);
  }
  return Handles<Pool>::add(std::move(pool));
}

Pool* Pool::import_descriptor(int descriptor) {
  SharedFile file = SharedFile::import(descriptor);
  auto pool = std::make_shared<Pool>(CUmemPoolProps{CU_MEM_ALLOCATION_TYPE_PINNED,
                                                    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                                    location_in_label(file.label(), kLabel)});
  pool->file_ = std::move(file);
  pool->is_imported_ = true;
  return Handles<Pool>::add(std::move(pool));
}

std::shared_ptr<Pool> Pool::default_for(const CUmemLocation& location, CUmemAllocationType type) {
  const Place place = place_of(location, type);
  const std::lock_guard lock(state().mutex);
  std::shared_ptr<Pool>& pool = state().defaults[place];
  if (pool == nullptr) {
    pool = std::make_shared<Pool>(CUmemPoolProps{type, CU_MEM_HANDLE_TYPE_NONE, location});
    Handles<Pool>::add(pool)->is_default_ = true;
  }
  return pool;
}

std::shared_ptr<Pool> Pool::current_for(const CUmemLocation& location, CUmemAllocationType type) {
  std::unique_lock lock(state().mutex);
  const auto found = state().currents.find(place_of(location, type));
  if (found != state().currents.end()) return found->second;
  lock.unlock();
  return default_for(location, type);
}

void Pool::make_current(const CUmemLocation& location, CUmemAllocationType type) {
  const Place place = place_of(location, type);
  require(!is_imported_ && place == place_of(properties_.location, properties_.allocType));
  const std::lock_guard lock(state().mutex);
  state().currents[place] = shared_from_this();
}

void Pool::destroy() {
  require(!is_default_);
  Handles<Pool>::remove(this);
  const std::lock_guard lock(state().mutex);
  std::erase_if(state().currents, [&](const auto& entry) { return entry.second.get() == this; });
  release_threshold_ = 0;
  release_idle(0);
}

uint64_t Pool::allocate(uint64_t size, Stream& stream) {
  require(!is_imported_);
  if (size == 0) return 0;
  require(size <= device_at(device_).total_memory(), CUDA_ERROR_OUT_OF_MEMORY);
  std::unique_lock lock(state().mutex);
  require(properties_.maxSize == 0 || used_ + size <= round_up(properties_.maxSize, kChunkSize),
          CUDA_ERROR_OUT_OF_MEMORY);
  if (const BlockPointer block = reuse(size, stream)) return lend(block, size);
  try {
    return lend(make_block(size), size);
  } catch (const Error& error) {
    if (error.code != CUDA_ERROR_OUT_OF_MEMORY || held_ == used_) throw;
  }
  // A GPU would make do with what queued frees give back.
  lock.unlock();
  stream.context().drain();
  lock.lock();
  release_idle(0);
  return lend(make_block(size), size);
}

// An observer is to see each allocation begin and end, so nothing is used again under one.
Pool::BlockPointer Pool::reuse(uint64_t size, const Stream& stream) {
  if (stream_observer != nullptr) return nullptr;
  constexpr int kMostTries = 16;
  auto next = freed_.lower_bound(size);
  for (int tries = 0; tries < kMostTries && next != freed_.end(); ++tries, ++next) {
    BlockPointer block = next->second;
    if (block->size > size + size / 4) break;
    if (block->freeing_stream != 0 && block->freeing_stream != stream.id()) continue;
    freed_.erase(next);
    block->place_in_freed.reset();
    return block;
  }
  return nullptr;
}

Pool::BlockPointer Pool::make_block(uint64_t size) {
  auto block = std::make_shared<Block>();
  block->pool = shared_from_this();
  block->size = size;
  if (file_.descriptor() < 0) {
    block->address =
        memory::allocate({.size = size, .kind = kind_, .device = device_, .owner = block->pool});
  } else {
    block->offset = file_.size();
    file_.resize(block->offset + round_up(size, kPageSize));
    memory::charge(device_, size);
    try {
      map_block(*block, MemoryKind::Pool);
    } catch (...) {
      memory::refund(device_, size);
      throw;
    }
  }
  held_ += size;
  kept_ -= std::min(kept_, size);
  return block;
}

void Pool::map_block(Block& block, MemoryKind kind) {
  block.pages = std::make_unique<FileMapping>(file_, block.offset, block.size, device_);
  block.address = block.pages->address();
  memory::adopt({.address = block.address,
                 .size = block.size,
                 .kind = kind,
                 .device = device_,
                 .owner = block.pool});
}

uint64_t Pool::lend(const BlockPointer& block, uint64_t size) {
  for (int device = 0; kind_ == MemoryKind::Pool && device < device_count(); ++device) {
    if (device == device_ || access_[device] == Access::None) continue;
    memory::set_access(block->address, block->size, device, access_[device]);
  }
  block->requested = size;
  used_ += size;
  most_used_ = std::max(most_used_, used_);
  most_reserved_ = std::max(most_reserved_, reserved());
  state().lent[block->address] = block;
  return block->address;
}

bool Pool::owns(uint64_t address) {
  const std::lock_guard lock(state().mutex);
  return state().lent.contains(address);
}

bool Pool::free(uint64_t address, Stream* stream) {
  std::unique_lock lock(state().mutex);
  const auto entry = state().lent.extract(address);
  if (entry.empty()) return false;
  const BlockPointer& block = entry.mapped();
  Pool& pool = *block->pool;
  pool.used_ -= block->requested;
  const uint64_t this_free = ++block->frees;
  block->freeing_stream = stream != nullptr ? stream->id() : 0;
  block->place_in_freed = pool.freed_.emplace(block->size, block);
  lock.unlock();

  const auto finish = [block, this_free, call = current_call()] {
    const std::lock_guard lock(state().mutex);
    if (block->frees != this_free || !block->place_in_freed) return;  // it has been used again
    block->freeing_stream = 0;
    Pool& pool = *block->pool;
    if (pool.reserved() <= pool.release_threshold_) {
      if (stream_observer == nullptr && !pool.holds_too_much()) return;
      pool.kept_ += block->size;
    }
    const ApiCall outer = std::exchange(current_call(), call);
    pool.release(*block);
    current_call() = outer;
  };
  if (stream == nullptr) {
    finish();
  } else {
    stream->submit(internal_operation([finish](const Execution&) { finish(); }));
  }
  return true;
}

// A GPU's pool splits and joins its blocks. Ours does not, so with changing sizes it would pile
// them up.
bool Pool::holds_too_much() const { return held_ > 2 * most_used_ + kChunkSize; }

void Pool::release(Block& block) {
  memory::release(std::exchange(block.address, 0));
  if (block.pages != nullptr && !is_imported_) {
    file_.discard(block.offset, round_up(block.size, kPageSize));
    memory::refund(device_, block.size);
  }
  block.pages.reset();
  held_ -= block.size;
  freed_.erase(*std::exchange(block.place_in_freed, std::nullopt));
}

void Pool::release_idle(uint64_t bytes_to_keep) {
  kept_ = std::min(kept_, bytes_to_keep - std::min(bytes_to_keep, held_));
  for (auto next = freed_.begin(); next != freed_.end();) {
    const BlockPointer block = (next++)->second;
    const bool leaves_enough = round_up(held_ - block->size, kChunkSize) >= bytes_to_keep;
    if (block->freeing_stream == 0 && leaves_enough) release(*block);
  }
}

void Pool::trim(uint64_t bytes_to_keep) {
  const std::lock_guard lock(state().mutex);
  release_idle(bytes_to_keep);
}

uint64_t Pool::reserved() const { return round_up(held_ + kept_, kChunkSize); }

uint64_t Pool::attribute(CUmemPool_attribute which) {
  const std::lock_guard lock(state().mutex);
  switch (which) {
    case CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES:
      return reuse_policies_[which - CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES] ? 1 : 0;
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
      return release_threshold_;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
      return reserved();
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
      return most_reserved_;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
      return used_;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
      return most_used_;
  }
  fail(CUDA_ERROR_INVALID_VALUE);
}

void Pool::set_attribute(CUmemPool_attribute which, uint64_t value) {
  const std::lock_guard lock(state().mutex);
  if (which == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
    release_threshold_ = value;
  } else if (which == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH && value == 0) {
    most_reserved_ = reserved();
  } else if (which == CU_MEMPOOL_ATTR_USED_MEM_HIGH && value == 0) {
    most_used_ = used_;
  } else {
    const unsigned policy = which - CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES;
    require(policy < reuse_policies_.size());
    reuse_policies_[policy] = value != 0;
  }
}

void Pool::set_access(std::span<const CUmemAccessDesc> requests) {
  const std::lock_guard lock(state().mutex);
  for (const CUmemAccessDesc& request : requests) {
    const Access access = to_access(request.flags);
    if (kind_ != MemoryKind::Pool) {  // every device reaches the host's memory anyway
      if (const auto device = device_of(request.location)) access_[*device] = access;
      continue;
    }
    const int device = accessor_of(request.location, device_);
    require(device != device_ || access == Access::ReadWrite, CUDA_ERROR_INVALID_DEVICE);
    access_[device] = access;
    for (const auto& [address, block] : state().lent) {
      if (block->pool.get() == this) memory::set_access(address, block->size, device, access);
    }
  }
}

CUmemAccess_flags Pool::access_of(const CUmemLocation& location) {
  const std::lock_guard lock(state().mutex);
  if (const auto device = device_of(location)) return to_flags(access_[*device]);
  return to_flags(kind_ == MemoryKind::Pool ? Access::None : Access::ReadWrite);
}

int Pool::export_descriptor() const {
  require(file_.descriptor() >= 0);
  return file_.export_descriptor();
}

CUmemPoolPtrExportData Pool::export_pointer(uint64_t address) {
  const std::lock_guard lock(state().mutex);
  const auto found = state().lent.find(address);
  require(found != state().lent.end() && found->second->pages != nullptr);
  const Block& block = *found->second;
  const ExportedPointer exported{name_of_file(block.pool->file_.descriptor()).inode, block.offset,
                                 block.requested};
  CUmemPoolPtrExportData data{};
  std::memcpy(&data, &exported, sizeof exported);
  return data;
}

uint64_t Pool::import_pointer(const CUmemPoolPtrExportData& data) {
  ExportedPointer exported{};
  std::memcpy(&exported, &data, sizeof exported);
  require(is_imported_ && exported.inode == name_of_file(file_.descriptor()).inode);
  require(exported.offset < file_.size() && exported.size <= file_.size() - exported.offset);
  auto block = std::make_shared<Block>();
  block->pool = shared_from_this();
  block->offset = exported.offset;
  block->size = exported.size;
  const std::lock_guard lock(state().mutex);
  map_block(*block, MemoryKind::Imported);
  held_ += block->size;
  return lend(block, block->size);
}

}  // namespace softwarp::device
