// Memory for vectors of lanes.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>

namespace softwarp::engine {

// Only grows, and keeps nothing when it does.
class AlignedBuffer {
 public:
  static constexpr size_t kAlignment = 64;

  std::byte* reserve(size_t size) {
    if (size > size_ || !start_) {
      // calloc leaves large blocks untouched, and what a kernel never wrote is not the host's data.
      size_t room = size + kAlignment;
      block_.reset(std::calloc(room, 1));
      start_ = block_.get();
      size_ = start_ ? size : 0;
      if (!start_) throw std::bad_alloc();
      std::align(kAlignment, size, start_, room);
    }
    return data();
  }
  std::byte* data() const { return static_cast<std::byte*>(start_); }
  size_t size() const { return size_; }

 private:
  struct Free {
    void operator()(void* block) const { std::free(block); }
  };
  std::unique_ptr<void, Free> block_;
  void* start_ = nullptr;
  size_t size_ = 0;
};

}  // namespace softwarp::engine
