#include "profile/count/pieces.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace softwarp::profile {
namespace {

constexpr uint32_t kWidest = 16;

}  // namespace

// Joins the elements that a lane moves one after another.
void Pieces::add(const Piece& piece) {
  pieces_.push_back(piece);
  while (pieces_.size() > 1) {
    Piece& before = pieces_[pieces_.size() - 2];
    const Piece& last = pieces_.back();
    if (before.lane != last.lane || before.memory != last.memory || before.size != last.size ||
        before.size >= kWidest || before.address % (uint64_t{2} * before.size) != 0 ||
        before.address + before.size != last.address) {
      return;
    }
    before.size *= 2;
    pieces_.pop_back();
  }
}

Pieces::Request Pieces::take_request() {
  Request request{pieces_[0].memory, pieces_[0].kind};
  std::erase_if(pieces_, [&](const Piece& piece) {
    if (piece.memory != request.memory || (request.mask >> piece.lane & 1) != 0) return false;
    request.mask |= 1U << piece.lane;
    request.width = std::max(request.width, std::bit_ceil(piece.size));
    request.addresses[piece.lane] = piece.address;
    return true;
  });
  return request;
}

void Pieces::take_bulk(std::vector<Request>& requests) {
  const Piece first = pieces_[0];
  // It moves 128 bytes at a time, so a sector that two of those share is fetched twice.
  const uint32_t most = first.address % kSectorBytes == 0 ? 32 : kLineBytes / kWidest;
  uint32_t lanes = most;
  uint64_t last = ~uint64_t{0};
  std::erase_if(pieces_, [&](const Piece& piece) {
    if (piece.memory != first.memory || piece.kind != first.kind) return false;
    for (uint64_t unit = piece.address / kWidest * kWidest; unit < piece.address + piece.size;
         unit += kWidest) {
      if (std::exchange(last, unit) == unit) continue;
      if (lanes == most) {
        requests.push_back({first.memory, first.kind, kWidest});
        lanes = 0;
      }
      requests.back().mask |= 1U << lanes;
      requests.back().addresses[lanes++] = unit;
    }
    return true;
  });
}

}  // namespace softwarp::profile
