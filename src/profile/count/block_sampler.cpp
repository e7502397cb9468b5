#include "profile/count/block_sampler.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace softwarp::profile {
namespace {

constexpr double kWantedError = 0.015;
// A sum below this share of the instructions is allowed the error of one of that size.
constexpr double kNegligible = 1e-2;
// Where blocks differ, a stratum gets its share of this many cells at once.
constexpr uint64_t kLeastCells = 16;
constexpr size_t kMeasures = std::tuple_size_v<BlockSampler::Signature>;

}  // namespace

uint64_t BlockSampler::Box::volume() const {
  return uint64_t{high[0] - low[0] + 1} * (high[1] - low[1] + 1) * (high[2] - low[2] + 1);
}

bool BlockSampler::Box::holds(Point point) const {
  for (size_t axis = 0; axis < 3; ++axis) {
    if (point[axis] < low[axis] || point[axis] > high[axis]) return false;
  }
  return true;
}

bool BlockSampler::Box::touches(const Box& other) const {
  for (size_t axis = 0; axis < 3; ++axis) {
    if (other.high[axis] + 1 < low[axis] || other.low[axis] > high[axis] + 1) return false;
  }
  return true;
}

uint64_t BlockSampler::number_of(Point point) const {
  return (uint64_t{point[2]} * grid_[1] + point[1]) * grid_[0] + point[0];
}

BlockSampler::Point BlockSampler::point_of(uint64_t number) const {
  const uint64_t row = number / grid_[0];
  return {static_cast<uint32_t>(number % grid_[0]), static_cast<uint32_t>(row % grid_[1]),
          static_cast<uint32_t>(row / grid_[1])};
}

void BlockSampler::want(uint64_t block) {
  if (known_.try_emplace(block).second) wanted_.push_back(block);
}

void BlockSampler::want_corners(const Box& box) {
  for (uint32_t sides = 0; sides < 8; ++sides) {
    Point corner;
    for (size_t axis = 0; axis < 3; ++axis)
      corner[axis] = ((sides >> axis & 1) != 0 ? box.high : box.low)[axis];
    want(number_of(corner));
  }
}

uint64_t BlockSampler::draw(const Box& box) {
  Point point;
  for (size_t axis = 0; axis < 3; ++axis)
    point[axis] = box.low[axis] + random_() % (box.high[axis] - box.low[axis] + 1);
  want(number_of(point));
  return number_of(point);
}

void BlockSampler::add_stratum(const Box& box, uint64_t least_cells) {
  want_corners(box);
  Stratum& stratum = strata_.emplace_back(Stratum{box, {{box, draw(box)}}});
  while (stratum.cells.size() < std::min(least_cells, box.volume())) halve_cells(stratum);
}

// The half that holds a cell's block keeps it.
void BlockSampler::halve_cells(Stratum& stratum) {
  for (const Cell& cell : std::exchange(stratum.cells, {})) {
    if (cell.box.volume() == 1) {
      stratum.cells.push_back({cell.box, cell.drawn});
      continue;
    }
    const auto [low, high] = cell.box;
    const auto length = [&](size_t axis) { return cell.box.high[axis] - cell.box.low[axis]; };
    const size_t axis = std::ranges::max({0U, 1U, 2U}, {}, length);
    std::array<Box, 2> halves{cell.box, cell.box};
    halves[0].high[axis] = low[axis] + (high[axis] - low[axis]) / 2;
    halves[1].low[axis] = halves[0].high[axis] + 1;
    for (const Box& half : halves) {
      stratum.cells.push_back(
          {half, half.holds(point_of(cell.drawn)) ? cell.drawn : draw(half), &half == &halves[1]});
    }
  }
}

void BlockSampler::set_borders_apart() {
  const Box all = strata_[0].box;
  const uint64_t cells = std::max(strata_[0].cells.size(), kLeastCells);
  strata_.clear();
  std::array<std::vector<std::pair<uint32_t, uint32_t>>, 3> parts;
  for (size_t axis = 0; axis < 3; ++axis) {
    const uint32_t last = all.high[axis];
    parts[axis] = {{0, 0}};
    if (last > 1) parts[axis].emplace_back(1, last - 1);
    if (last > 0) parts[axis].emplace_back(last, last);
  }
  for (const auto& x : parts[0]) {
    for (const auto& y : parts[1]) {
      for (const auto& z : parts[2]) {
        const Box box{{x.first, y.first, z.first}, {x.second, y.second, z.second}};
        add_stratum(box, std::max<uint64_t>(1.0 * cells * box.volume() / all.volume(), 2));
      }
    }
  }
  are_borders_apart_ = true;
}

BlockSampler::Blocks BlockSampler::corners_and_centre() {
  want_corners({{}, {grid_[0] - 1, grid_[1] - 1, grid_[2] - 1}});
  want(number_of({grid_[0] / 2, grid_[1] / 2, grid_[2] / 2}));
  return std::exchange(wanted_, {});
}

BlockSampler::Blocks BlockSampler::spread(uint64_t least) {
  add_stratum({{}, {grid_[0] - 1, grid_[1] - 1, grid_[2] - 1}}, least);
  return std::exchange(wanted_, {});
}

BlockSampler::Blocks BlockSampler::also(const Blocks& blocks) {
  for (const uint64_t block : blocks) want(block);
  return std::exchange(wanted_, {});
}

BlockSampler::Signature BlockSampler::sums() const {
  Signature sums{};
  for (const auto& [block, weight] : weights()) {
    for (size_t i = 0; i < kMeasures; ++i) sums[i] += weight * known_.at(block)[i];
  }
  for (double& sum : sums) sum = std::max({sum, sums[0] * kNegligible, 1.0});
  return sums;
}

// Draws may miss a rare kind of block. So the variance that they show gets that of one more cell,
// as far off as the greatest surprise: between two neighbours, or in a block that was not drawn.
BlockSampler::Signature BlockSampler::squared_errors(const Stratum& stratum,
                                                     const Signature& sums) const {
  Signature errors{};
  const double cell_volume = 1.0 * stratum.box.volume() / stratum.cells.size();
  if (cell_volume == 1) return errors;
  Signature surprise{};
  Signature least = known_.at(stratum.cells[0].drawn);
  Signature most = least;
  for (const Cell& cell : stratum.cells) {
    const Cell& before = &cell != stratum.cells.data() ? (&cell)[-1] : cell;
    const Cell& other = before.box.touches(cell.box) ? before : cell;
    const double unknown =
        cell.is_second_half ? 1.0 * cell.box.volume() * other.box.volume() - 1 : 0;
    const Signature &one = known_.at(cell.drawn), &two = known_.at(other.drawn);
    for (size_t i = 0; i < kMeasures; ++i) {
      errors[i] += unknown * std::pow(one[i] - two[i], 2);
      surprise[i] = std::max(surprise[i], std::abs(one[i] - two[i]));
      least[i] = std::min(least[i], one[i]);
      most[i] = std::max(most[i], one[i]);
    }
  }
  for (const auto& [block, counts] : known_) {
    surprise[0] = std::max(surprise[0], counts[0] - most[0]);
    if (!stratum.box.holds(point_of(block))) continue;
    for (size_t i = 0; i < kMeasures; ++i)
      surprise[i] = std::max({surprise[i], counts[i] - most[i], least[i] - counts[i]});
  }
  for (size_t i = 0; i < kMeasures; ++i)
    errors[i] = (errors[i] + std::pow(cell_volume * surprise[i], 2)) / (sums[i] * sums[i]);
  return errors;
}

double BlockSampler::error() const {
  const Signature scale = sums();
  Signature total{};
  for (const Stratum& stratum : strata_) {
    const Signature errors = squared_errors(stratum, scale);
    for (size_t i = 0; i < kMeasures; ++i) total[i] += errors[i];
  }
  return 2 * std::sqrt(std::ranges::max(total));
}

BlockSampler::Blocks BlockSampler::refine() {
  while (wanted_.empty() && error() > kWantedError) {
    if (!are_borders_apart_) {
      set_borders_apart();
      continue;
    }
    // Those in which a new draw does the most good.
    const Signature scale = sums();
    std::vector<double> gains;
    for (const Stratum& stratum : strata_)
      gains.push_back(std::ranges::max(squared_errors(stratum, scale)) / stratum.cells.size());
    const double enough = std::ranges::max(gains) / 2;
    for (size_t i = 0; i < strata_.size(); ++i) {
      if (gains[i] >= enough) halve_cells(strata_[i]);
    }
  }
  return std::exchange(wanted_, {});
}

std::map<uint64_t, uint64_t> BlockSampler::weights() const {
  std::map<uint64_t, uint64_t> weights;
  for (const Stratum& stratum : strata_) {
    for (const Cell& cell : stratum.cells) weights[cell.drawn] = cell.box.volume();
  }
  // So that a line which only a corner runs is not lost, each corner stands at least for itself.
  for (const auto& [block, counts] : known_) {
    const Point point = point_of(block);
    const auto is_end = [&](size_t axis) {
      return point[axis] == 0 || point[axis] == grid_[axis] - 1;
    };
    if (weights.contains(block) || !is_end(0) || !is_end(1) || !is_end(2)) continue;
    const auto holds_it = [&](const Cell& cell) { return cell.box.holds(point); };
    --weights[std::ranges::find_if(strata_[0].cells, holds_it)->drawn];
    weights[block] = 1;
  }
  return weights;
}

}  // namespace softwarp::profile
