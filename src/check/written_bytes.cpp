#include "check/written_bytes.h"

#include <algorithm>
#include <bit>

namespace softwarp::check {

WrittenBytes::WrittenBytes(uint64_t begin, uint64_t size, bool is_all_written)
    : begin_(begin), end_(begin + size), is_all_written_(is_all_written) {
  if (!is_all_written) bits_ = make_zeroed_array<uint32_t>(size / 32 + 2);
}

template <class Visit>
void WrittenBytes::for_each_piece(uint64_t address, uint64_t size, Visit visit) const {
  const uint64_t end = std::min(address + size, end_);
  uint64_t at = std::max(address, begin_);
  if (at % 32 != 0 && at < end) {
    visit(at, static_cast<uint32_t>(std::min(end - at, 32 - at % 32)));
    at += 32 - at % 32;
  }
  for (; at + 32 <= end; at += 32) visit(at, 32);
  if (at < end) visit(at, static_cast<uint32_t>(end - at));
}

void WrittenBytes::assign(uint64_t address, uint32_t size, uint32_t unwritten) {
  if (is_all_written()) return;
  const uint32_t changed = this->unwritten(address, size) ^ unwritten;
  if (const uint32_t set = changed & ~unwritten) {
    word(address).fetch_or(set << address % 32, std::memory_order_relaxed);
  }
  if (const uint32_t cleared = changed & unwritten) {
    word(address).fetch_and(~(cleared << address % 32), std::memory_order_relaxed);
  }
}

void WrittenBytes::mark(uint64_t address, uint64_t size, bool is_written) {
  if (is_written && address <= begin_ && address + size >= end_) is_all_written_ = true;
  if (is_all_written()) return;
  for_each_piece(address, size, [&](uint64_t at, uint32_t length) {
    if (length == 32) return word(at).store(is_written ? ~0U : 0, std::memory_order_relaxed);
    assign(at, length, is_written ? 0 : low_bits(length));
  });
}

uint64_t WrittenBytes::count_written(uint64_t address, uint64_t size) const {
  if (is_all_written()) return size;
  uint64_t count = 0;
  for_each_piece(address, size, [&](uint64_t at, uint32_t length) {
    count += length - std::popcount(unwritten(at, length));
  });
  return count;
}

bool WrittenBytes::are_written(uint64_t address, uint64_t size) const {
  if (is_all_written()) return true;
  uint32_t missing = 0;
  for_each_piece(address, size,
                 [&](uint64_t at, uint32_t length) { missing |= unwritten(at, length); });
  return missing == 0;
}

void WrittenBytes::copy(uint64_t to, const WrittenBytes& source, uint64_t from, uint64_t size) {
  if (is_all_written() || source.are_written(from, size)) return mark(to, size);
  for_each_piece(to, size, [&](uint64_t at, uint32_t length) {
    const uint64_t start = from + (at - to);
    uint32_t bits = 0;
    source.for_each_piece(start, length, [&](uint64_t piece, uint32_t piece_length) {
      bits |= source.unwritten(piece, piece_length) << (piece - start);
    });
    assign(at, length, bits);
  });
}

}  // namespace softwarp::check
