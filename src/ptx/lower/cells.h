// .param variables of calls, kept in registers.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/builder.h"
#include "ptx/function.h"

namespace softwarp::ptx::lower {

// Up to 8 bytes of a variable.
struct Extent {
  uint32_t offset;
  uint32_t size;
};

// The extents, ascending, into which the function's own loads and stores cut each of its locals.
// Caller and callee cut a parameter alike as a rule, and then a call is only moves.
std::vector<std::vector<Extent>> cut_parameters(const Function& function);

// The bytes of a variable, with a register for each extent. Other bytes read as zero.
class Cells {
 public:
  Cells() = default;
  Cells(ir::Builder& builder, std::span<const Extent> extents);
  // Adds a register or constant that exists already, above the others.
  void append(Extent extent, ir::Value value) { cells_.push_back({extent, value}); }

  // The bits above `extent.size` mean nothing.
  ir::Value read(ir::Builder& builder, Extent extent) const;
  void write(ir::Builder& builder, Extent extent, ir::Value value) const;
  void copy_from(ir::Builder& builder, const Cells& source) const;
  // The same bytes in fresh registers.
  Cells snapshot(ir::Builder& builder) const;

  void load(ir::Builder& builder, ir::Value local_address) const;
  void store(ir::Builder& builder, ir::Value local_address) const;

  std::vector<ir::Value> values() const;

 private:
  struct Cell {
    Extent extent;
    ir::Value value;
  };

  std::span<const Cell> overlapping(Extent extent) const;

  std::vector<Cell> cells_;
};

}  // namespace softwarp::ptx::lower
