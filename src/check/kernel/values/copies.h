// How undefined bytes move through a bulk copy.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "check/kernel/memory/visit.h"

namespace softwarp::check {

// A copy reads a range or a tensor's row, in one or more pieces, and then writes it. Where a write
// matches the one read, each 16 bytes carry their own state. Otherwise the row is undefined only if
// all of it was.
class CopiedBytes {
 public:
  void start() { *this = {}; }
  void read(const Visit& visit);
  // Gives the source of what must be reported: undefined data that goes to global memory.
  std::optional<Source> write(const Visit& visit);

 private:
  struct Unit {
    uint32_t offset;
    Source source;
  };

  uint32_t pieces_ = 0;
  uint64_t bytes_read_ = 0, bytes_written_ = 0;
  uint64_t unwritten_ = 0;
  std::vector<Unit> undefined_;  // in the last piece that had any
};

// Of the bytes from `offset` on in a lane's access, which are unwritten.
Source source_at(const Visit& visit, uint32_t lane, uint32_t offset);

}  // namespace softwarp::check
