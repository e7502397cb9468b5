// How undefined values move through the fragments of matrices. A tile's spare rows and columns are
// often left unwritten, and never stored, so only the elements that depend on them are undefined.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "check/kernel/values/taints.h"

namespace softwarp::check {

// Where two bytes of a row of ldmatrix or stmatrix are in the fragment.
struct FragmentPlace {
  uint32_t lane;
  uint32_t shift;
};
// `row` and `half` count from 0 to 7. Nothing for the layouts of bytes.
std::optional<FragmentPlace> place_in_fragment(const ir::Instruction& move, uint32_t row,
                                               uint32_t half);

// The undefined rows of A and columns of B of one product of floating-point numbers.
class UndefinedFactors {
 public:
  // For each 16 bytes that the product reads from shared memory, in order.
  void read(const ir::Instruction& product, uint32_t unwritten, const Source& source);
  void skip() { ++reads_; }
  // Taints the results, and starts afresh.
  void multiply(const engine::Step& step, const BlockState& block, Taints& taints);

 private:
  static constexpr uint32_t kMostTiles = 32;

  void add_registers(const engine::Step& step, const Taints& taints, size_t first, size_t count,
                     bool is_a);

  void add(bool is_a, uint32_t line, const Source& source);
  void reset();

  uint32_t reads_ = 0;
  uint32_t rows_ = 0;
  std::array<uint8_t, kMostTiles> columns_{};  // by tile
  bool has_any_ = false;
  std::vector<Source> sources_;  // of each row, and then of each column
};

}  // namespace softwarp::check
