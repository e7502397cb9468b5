// Chooses which blocks of a grid to count, and how many others each of them stands for.
//
// It is stratified sampling. The grid is cut into cells, and one block is drawn from each. If those
// agree with the grid's corners, that is all. Otherwise the faces, edges and corners of the grid
// become strata of their own, so that a ragged border costs few blocks, and a stratum whose blocks
// differ has its cells halved until the sums are known well enough. The two halves of a cell give
// the variance. The draws are pseudo-random, so every run makes the same.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <vector>

namespace softwarp::profile {

class BlockSampler {
 public:
  using Point = std::array<uint32_t, 3>;
  // The counts whose sums must be right. The first is of instructions.
  using Signature = std::array<double, 6>;
  using Blocks = std::vector<uint64_t>;  // by number

  explicit BlockSampler(Point grid) : grid_(grid) {}

  // These are called in this order, and give blocks that have not been given before. Those must be
  // recorded before the next call.
  Blocks corners_and_centre();
  Blocks spread(uint64_t least);
  // They do not add to the sums, but may show that blocks differ.
  Blocks also(const Blocks& blocks);
  // Until it gives none: then the error is small enough.
  Blocks refine();

  void record(uint64_t block, const Signature& signature) { known_.at(block) = signature; }

  [[nodiscard]] uint64_t number_of(Point point) const;
  [[nodiscard]] Point point_of(uint64_t number) const;
  // All that it has given.
  [[nodiscard]] const std::map<uint64_t, Signature>& known() const { return known_; }
  // Twice the standard error of the least certain sum, as a share of that sum.
  [[nodiscard]] double error() const;
  // By block. They add up to the size of the grid.
  [[nodiscard]] std::map<uint64_t, uint64_t> weights() const;

 private:
  struct Box {
    Point low, high;  // both inside

    [[nodiscard]] uint64_t volume() const;
    [[nodiscard]] bool holds(Point point) const;
    [[nodiscard]] bool touches(const Box& other) const;
  };
  struct Cell {
    Box box;
    uint64_t drawn = 0;
    bool is_second_half = false;  // of the cell before it
  };
  struct Stratum {
    Box box;
    std::vector<Cell> cells;
  };

  void want(uint64_t block);
  void want_corners(const Box& box);
  uint64_t draw(const Box& box);
  void add_stratum(const Box& box, uint64_t least_cells);
  void halve_cells(Stratum& stratum);
  void set_borders_apart();
  [[nodiscard]] Signature sums() const;
  [[nodiscard]] Signature squared_errors(const Stratum& stratum, const Signature& sums) const;

  Point grid_;
  std::vector<Stratum> strata_;
  bool are_borders_apart_ = false;
  std::map<uint64_t, Signature> known_;
  Blocks wanted_;
  std::mt19937_64 random_;
};

}  // namespace softwarp::profile
