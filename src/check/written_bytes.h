// Which bytes of an object hold a value.
#pragma once

#include <atomic>
#include <cstdint>

#include "check/zeroed_array.h"

namespace softwarp::check {

constexpr uint32_t low_bits(uint64_t count) { return count >= 32 ? ~0U : (1U << count) - 1; }

// Takes addresses, and may be used from many threads.
class WrittenBytes {
 public:
  WrittenBytes(uint64_t begin, uint64_t size, bool is_all_written);

  // Once this holds, it holds for good.
  bool is_all_written() const { return is_all_written_.load(std::memory_order_relaxed); }

  // A bit for each of up to 32 bytes that lie in one aligned run of 32.
  uint32_t unwritten(uint64_t address, uint32_t size) const {
    return ~word(address).load(std::memory_order_relaxed) >> address % 32 & low_bits(size);
  }
  void assign(uint64_t address, uint32_t size, uint32_t unwritten);

  // These take any range, and ignore what lies outside the object.
  void mark(uint64_t address, uint64_t size, bool is_written = true);
  uint64_t count_written(uint64_t address, uint64_t size) const;
  bool are_written(uint64_t address, uint64_t size) const;
  void copy(uint64_t to, const WrittenBytes& source, uint64_t from, uint64_t size);

 private:
  std::atomic_ref<uint32_t> word(uint64_t address) const {
    return std::atomic_ref(bits_[address / 32 - begin_ / 32]);
  }
  template <class Visit>
  void for_each_piece(uint64_t address, uint64_t size, Visit visit) const;

  const uint64_t begin_, end_;
  std::atomic<bool> is_all_written_;
  ZeroedArray<uint32_t> bits_;
};

}  // namespace softwarp::check
