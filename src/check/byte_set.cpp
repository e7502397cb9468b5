#include "check/byte_set.h"

#include <algorithm>

namespace softwarp::check {
namespace {

template <class Visit>
void for_each_bit(uint64_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<uint32_t>(std::countr_zero(bits)));
}

}  // namespace

void add_bytes(PageBytes& bytes, uint32_t offset, uint32_t size) {
  while (size > 0) {
    const uint32_t length = std::min(size, 64 - offset % 64);
    bytes[offset / 64] |= ~uint64_t{0} >> (64 - length) << offset % 64;
    offset += length;
    size -= length;
  }
}

void ByteSet::assign(const PageBytes& bytes) {
  uint64_t some = 0, full = 0;
  for (uint64_t number = 0; number < bytes.size(); ++number) {
    some |= uint64_t{bytes[number] != 0} << number;
    full |= uint64_t{bytes[number] == ~uint64_t{0}} << number;
  }
  some_ = some;
  partial_ = some & ~full;
  bits_.resize(std::popcount(partial_));
  uint64_t* bits = bits_.data();
  for_each_bit(partial_, [&](uint32_t number) { *bits++ = bytes[number]; });
}

ByteSet::ByteSet(uint32_t offset, uint32_t size) {
  PageBytes bytes{};
  add_bytes(bytes, offset, size);
  assign(bytes);
}

void ByteSet::add_to(PageBytes& bytes) const {
  for_each_bit(some_ & ~partial_, [&](uint32_t number) { bytes[number] = ~uint64_t{0}; });
  const uint64_t* bits = bits_.data();
  for_each_bit(partial_, [&](uint32_t number) { bytes[number] |= *bits++; });
}

void ByteSet::add(const ByteSet& other) {
  PageBytes bytes{};
  add_to(bytes);
  other.add_to(bytes);
  assign(bytes);
}

void ByteSet::remove(const PageBytes& bytes) {
  uint64_t lost = 0;
  for_each_bit(some_ & ~partial_, [&](uint32_t number) { lost |= bytes[number]; });
  const uint64_t* bits = bits_.data();
  for_each_bit(partial_, [&](uint32_t number) { lost |= *bits++ & bytes[number]; });
  if (lost == 0) return;
  PageBytes rest{};
  add_to(rest);
  for (size_t number = 0; number < rest.size(); ++number) rest[number] &= ~bytes[number];
  assign(rest);
}

}  // namespace softwarp::check
