// Some of the bytes of one page.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "check/region.h"

namespace softwarp::check {

// A bit for each byte: the form in which a set is built.
using PageBytes = std::array<uint64_t, kPageBytes / 64>;

void add_bytes(PageBytes& bytes, uint32_t offset, uint32_t size);

// The form in which it is kept. Words that are empty or full take one bit, so a few ranges take
// little room, and most sets that do not meet are told apart by one word.
class ByteSet {
 public:
  ByteSet() = default;
  explicit ByteSet(const PageBytes& bytes) { assign(bytes); }
  ByteSet(uint32_t offset, uint32_t size);

  bool is_empty() const { return some_ == 0; }
  uint64_t words() const { return some_; }  // a bit for each that is not empty
  bool has(uint32_t offset) const { return (word(offset / 64) >> offset % 64 & 1) != 0; }
  uint64_t word(uint32_t number) const {
    const uint64_t bit = uint64_t{1} << number;
    if ((partial_ & bit) != 0) return bits_[std::popcount(partial_ & (bit - 1))];
    return (some_ & bit) != 0 ? ~uint64_t{0} : 0;
  }
  size_t bytes_on_heap() const { return bits_.size() * sizeof(uint64_t); }

  template <class Test>
  std::optional<uint32_t> first_common_byte(const ByteSet& other, Test test) const {
    for (uint64_t words = some_ & other.some_; words != 0; words &= words - 1) {
      const uint32_t number = std::countr_zero(words);
      for (uint64_t rest = word(number) & other.word(number); rest != 0; rest &= rest - 1) {
        const uint32_t offset = number * 64 + std::countr_zero(rest);
        if (test(offset)) return offset;
      }
    }
    return std::nullopt;
  }
  std::optional<uint32_t> first_common_byte(const ByteSet& other) const {
    return first_common_byte(other, [](uint32_t) { return true; });
  }

  void add_to(PageBytes& bytes) const;
  void add(const ByteSet& other);
  void remove(const PageBytes& bytes);

  bool operator==(const ByteSet&) const = default;

 private:
  void assign(const PageBytes& bytes);

  uint64_t some_ = 0;
  uint64_t partial_ = 0;        // those that are not full either
  std::vector<uint64_t> bits_;  // of the partial words
};

}  // namespace softwarp::check
