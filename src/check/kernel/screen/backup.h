// What an object held before a screened launch wrote to it.
#pragma once

#include <atomic>
#include <mutex>

#include "check/kernel/memory/object.h"
#include "check/kernel/screen/arena.h"

namespace softwarp::check {

// May be used from many threads.
class Backup {
 public:
  // An object of no more than `small` bytes is copied at once, and a larger one in pieces.
  Backup(const Object& object, uint64_t small);

  // Copies the bytes around an address, unless it has. Gives a range of those that are safe.
  engine::Span secure(uint64_t address);
  // When all blocks have stopped.
  void restore(uint64_t address, uint32_t size) const;

 private:
  void copy(uint64_t piece);

  const Object& object_;
  std::byte* const host_;
  const uint64_t count_;  // of pieces
  const bool is_small_;
  const ZeroedArray<std::byte*> pieces_;
  std::mutex mutex_;
  uint64_t copied_ = 0;
  std::atomic<bool> is_whole_{false};
  Arena arena_;
};

}  // namespace softwarp::check
