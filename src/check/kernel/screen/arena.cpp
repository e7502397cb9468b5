#include "check/kernel/screen/arena.h"

#include <mutex>
#include <new>

#include "support/host/pages.h"

namespace softwarp::check {
namespace {

constexpr size_t kChunkSize = 2 << 20;
constexpr size_t kCacheLine = 64;

struct Spares {
  std::mutex mutex;
  std::vector<std::byte*> chunks;
};

Spares& spares() {
  static Spares& all = *new Spares;
  return all;
}

std::byte* take_chunk() {
  if (const std::scoped_lock lock(spares().mutex); !spares().chunks.empty()) {
    std::byte* chunk = spares().chunks.back();
    spares().chunks.pop_back();
    return chunk;
  }
  void* chunk = ::operator new(kChunkSize, std::align_val_t{kChunkSize});
  host::advise_pages(chunk, kChunkSize, host::PageAdvice::Huge);
  return static_cast<std::byte*>(chunk);
}

}  // namespace

Arena::~Arena() {
  const std::scoped_lock lock(spares().mutex);
  spares().chunks.insert(spares().chunks.end(), chunks_.rbegin(), chunks_.rend());
}

std::byte* Arena::take(size_t size) {
  size = (size + kCacheLine - 1) / kCacheLine * kCacheLine;
  taken_ += size;
  if (taken_ <= kChunkSize / 8)
    return small_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(size)).get();
  if (size > left_) {
    chunks_.push_back(take_chunk());
    left_ = kChunkSize;
  }
  left_ -= size;
  return chunks_.back() + (kChunkSize - left_ - size);
}

}  // namespace softwarp::check
