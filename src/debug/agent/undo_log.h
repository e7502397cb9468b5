// What an interpreted launch has overwritten in global memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <unordered_map>

namespace softwarp::debug {

// It is exact to the byte, since the host may be writing the neighbours. A byte is kept once
// between two marks.
class UndoLog {
 public:
  void keep(std::byte* bytes, size_t size);
  size_t mark();
  void undo_to(size_t mark);

 private:
  static constexpr size_t kLine = 64;

  struct Line {
    std::byte* start;
    uint64_t kept = 0;  // a bit for each byte
    std::array<std::byte, kLine> bytes;
  };

  std::deque<Line> lines_;
  std::unordered_map<std::byte*, Line*> since_mark_;
  Line* last_ = nullptr;
};

}  // namespace softwarp::debug
