// An intrinsic reports its accesses lane by lane. This makes requests of them again.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/ir.h"
#include "profile/measurement.h"

namespace softwarp::profile {

class Pieces {
 public:
  struct Piece {
    Memory memory;
    ir::AccessKind kind;
    uint32_t lane;
    uint32_t size;
    uint64_t address;
  };
  struct Request {
    Memory memory;
    ir::AccessKind kind;
    uint32_t width = 0;
    uint32_t mask = 0;
    std::array<uint64_t, 32> addresses{};
  };

  void add(const Piece& piece);
  [[nodiscard]] bool empty() const { return pieces_.empty(); }

  // In each memory, the n-th pieces of the lanes make the n-th request.
  Request take_request();
  // Takes all pieces like the first. A bulk copy moves them as a warp's widest accesses would.
  void take_bulk(std::vector<Request>& requests);

 private:
  std::vector<Piece> pieces_;
};

}  // namespace softwarp::profile
