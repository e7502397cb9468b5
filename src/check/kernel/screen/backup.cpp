#include "check/kernel/screen/backup.h"

#include <algorithm>
#include <cstring>

namespace softwarp::check {
namespace {

constexpr uint64_t kPieceSize = 32 << 10;
// With this share of it copied, the rest costs less than the engines' short spans do.
constexpr uint64_t kMuch = 8;

}  // namespace

Backup::Backup(const Object& object, uint64_t small)
    : object_(object),
      host_(device::memory::host_view(object.begin)),
      count_((object.size + kPieceSize - 1) / kPieceSize),
      is_small_(object.size <= small),
      pieces_(make_zeroed_array<std::byte*>(count_)) {}

void Backup::copy(uint64_t piece) {
  if (pieces_[piece] != nullptr) return;
  const uint64_t size = std::min(kPieceSize, object_.size - piece * kPieceSize);
  pieces_[piece] = arena_.take(size);
  std::memcpy(pieces_[piece], host_ + piece * kPieceSize, size);
  ++copied_;
}

engine::Span Backup::secure(uint64_t address) {
  if (!is_whole_) {
    const std::scoped_lock lock(mutex_);
    const uint64_t piece = (address - object_.begin) / kPieceSize, start = piece * kPieceSize;
    copy(piece);
    if (!is_small_ && copied_ * kMuch < count_)
      return {object_.begin + start, std::min(kPieceSize, object_.size - start), host_ + start};
    for (uint64_t other = 0; other < count_; ++other) copy(other);
    is_whole_ = true;
  }
  return {object_.begin, object_.size, host_};
}

void Backup::restore(uint64_t address, uint32_t size) const {
  const uint64_t offset = address - object_.begin;
  for (uint64_t at = offset, length = 0; at < std::min(offset + size, object_.size); at += length) {
    length = std::min({offset + size - at, object_.size - at, kPieceSize - at % kPieceSize});
    const std::byte* piece = pieces_[at / kPieceSize];
    if (piece != nullptr) std::memcpy(host_ + at, piece + at % kPieceSize, length);
  }
}

}  // namespace softwarp::check
