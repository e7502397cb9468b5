#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "profile/count/block_sampler.h"

namespace softwarp::profile {
namespace {

using Work = std::function<double(double x, double y)>;

struct Outcome {
  double error = 0;  // of the sum, as a share of it
  size_t counted = 0;
};

Outcome sample(BlockSampler::Point grid, const Work& work) {
  BlockSampler sampler(grid);
  const uint64_t all = uint64_t{grid[0]} * grid[1] * grid[2];
  const auto work_of = [&](uint64_t block) {
    const BlockSampler::Point point = sampler.point_of(block);
    return work(point[0], point[1]);
  };
  const auto count = [&](const BlockSampler::Blocks& blocks) {
    for (const uint64_t block : blocks) sampler.record(block, {work_of(block)});
    return !blocks.empty();
  };
  count(sampler.corners_and_centre());
  count(sampler.spread(std::max<uint64_t>(all / 512, 2)));
  while (count(sampler.refine())) {
  }
  double estimate = 0;
  uint64_t weights = 0;
  for (const auto& [block, weight] : sampler.weights()) {
    estimate += weight * work_of(block);
    weights += weight;
  }
  EXPECT_EQ(weights, all);
  double sum = 0;
  for (uint64_t block = 0; block < all; ++block) sum += work_of(block);
  return {std::abs(estimate / sum - 1), sampler.known().size()};
}

TEST(BlockSampler, FewBlocksStandForAllThatAreAlike) {
  const Outcome outcome = sample({128, 128, 1}, [](double, double) { return 7; });
  EXPECT_EQ(outcome.error, 0);
  EXPECT_LE(outcome.counted, 40);
}

TEST(BlockSampler, ARaggedBorderIsExactAndCheap) {
  const Outcome outcome =
      sample({33, 33, 1}, [](double x, double y) { return x == 32 || y == 32 ? 10 : 100; });
  EXPECT_EQ(outcome.error, 0);
  EXPECT_LE(outcome.counted, 80);
}

TEST(BlockSampler, SumsAreWithinTwoPercentWhereBlocksDiffer) {
  const std::tuple<const char*, BlockSampler::Point, Work> kShapes[] = {
      {"triangle", {128, 128, 1}, [](double x, double y) { return x > y ? 1 : 1000; }},
      {"causal", {32, 16, 8}, [](double x, double) { return x + 1; }},
      {"band", {128, 128, 1}, [](double x, double y) { return std::abs(x - y) < 6 ? 1000 : 1; }},
      {"disc",
       {200, 200, 1},
       [](double x, double y) { return std::hypot(x - 70, y - 120) < 50 ? 1000 : 10; }},
      {"early exit", {100000, 1, 1}, [](double x, double) { return x < 3777 ? 1000 : 1; }},
      {"heavy first", {5000, 1, 1}, [](double x, double) { return x == 0 ? 100000 : 10; }},
      {"every 16th",
       {20000, 1, 1},
       [](double x, double) { return std::fmod(x, 16) == 5 ? 1000 : 10; }},
      {"noise", {50000, 1, 1}, [](double x, double) { return 150 + 50 * std::sin(x * x); }}};
  for (const auto& [name, grid, work] : kShapes) EXPECT_LT(sample(grid, work).error, 0.02) << name;
}

}  // namespace
}  // namespace softwarp::profile
