// The order across blocks is the same whether clocks are joined or the ReleaseGraph is searched.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "check/kernel/order/block_order.h"

namespace softwarp::check {
namespace {

using Event = BlockOrder::Event;
using ir::Order;
using ir::Scope;
using Locations = std::array<uint64_t, ir::kWarpSize>;

constexpr uint32_t kThreads = 64, kClusterSize = 2;

struct Grid {
  explicit Grid(bool narrow) : has_narrow_scopes(narrow) {
    order.outbox = std::make_shared<Outbox>(std::make_shared<Operation>());
  }

  BlockOrder& block(uint32_t number) {
    while (blocks.size() <= number) {
      if (blocks.size() % kClusterSize == 0) clusters.emplace_back();
      blocks.emplace_back(blocks.size(), kThreads, &clusters.back(), &order, has_narrow_scopes);
    }
    return blocks[number];
  }
  void use_graph() { order.spend(uint64_t{1} << 40); }
  Event access(uint32_t number, uint32_t thread) {
    return {number, Actor::Thread, thread, block(number).now()};
  }

  const bool has_narrow_scopes;
  LaunchOrder order{kClusterSize};
  std::deque<Releases> clusters;
  std::deque<BlockOrder> blocks;
};

void take_random_step(Grid& grid, uint32_t number, uint32_t seed) {
  std::minstd_rand random(seed);
  random.discard(2);
  BlockOrder& block = grid.block(number);
  const uint32_t warp = random() % 2, mask = 1 + random() % 7;
  const auto scope = grid.has_narrow_scopes ? static_cast<Scope>(random() % 4) : Scope::Device;
  Locations locations{};
  for (int lane = 0; lane < 3; ++lane) locations[lane] = 4 + random() % 12 * 4;
  const uint32_t choice = random() % 24;
  const bool is_ordering = random() % 2 == 0;
  if (choice < 11) block.read_strongly(warp, mask, locations.data(), is_ordering, scope);
  if (choice >= 5 && choice < 15)
    block.write_strongly(warp, mask, locations.data(), 4, choice >= 13, is_ordering, scope);
  if (choice >= 15 && choice < 20)
    block.fence(warp, mask,
                std::array{Order::Acquire, Order::Release, Order::AcquireRelease}[choice % 3],
                scope);
  if (choice == 20) block.sync_block();
  if (choice == 21) block.sync_lanes(warp, mask);
  if (choice == 22) block.exchange(warp, mask);
  if (choice == 23) {
    const VectorClock clock = is_ordering ? block.publish(warp, mask) : block.fenced(warp, mask);
    grid.block(number ^ 1).learn(random() % 2, 1 + random() % 7, clock);
  }
}

TEST(ReleaseGraph, AgreesWithJoinedClocks) {
  std::mt19937 random(1);
  std::array<int, 2> answers{};
  for (int round = 0; round < 40; ++round) {
    Grid joined(round % 2 == 0), searched(round % 2 == 0);
    std::vector<std::pair<Event, Event>> events;
    const uint32_t change = random() % 100;
    for (uint32_t step = 0; step < 400; ++step) {
      if (step == change) searched.use_graph();
      const uint32_t block = random() % (2 + step / 60);
      const auto any_thread = [&] { return random() % 2 * ir::kWarpSize + random() % 3; };
      const uint32_t thread = any_thread(), seed = random();
      events.emplace_back(joined.access(block, thread), searched.access(block, thread));
      for (Grid* grid : {&joined, &searched}) take_random_step(*grid, block, seed);
      for (int question = 0; question < 8; ++question) {
        const auto& [first, second] = events[random() % events.size()];
        const uint32_t asker = any_thread();
        const BlockOrder &a = joined.block(block), &b = searched.block(block);
        const bool knows = a.knows(asker, first);
        ASSERT_EQ(b.knows(asker, second), knows) << round << " " << step;
        ASSERT_LE(b.knows(asker, second, Effort::Quick), knows);
        ASSERT_TRUE(knows || a.has_observed(asker, first) == b.has_observed(asker, second))
            << round << " " << step;
        if (first.block != block) ++answers[knows];
      }
    }
    ASSERT_FALSE(joined.block(0).searches());
  }
  EXPECT_GT(std::min(answers[0], answers[1]), 5000);
}

// Each thread takes a lock at random, and uses one of the many words that it guards.
uint64_t steps_for_locks(uint32_t blocks, uint32_t locks) {
  std::mt19937 random(2);
  Grid grid(false);
  grid.use_graph();
  std::vector<std::optional<Event>> last_uses(blocks * kThreads / 4);
  for (uint32_t turn = 0; turn < 3 * kThreads * blocks; ++turn) {
    const uint32_t number = random() % blocks, thread = random() % kThreads;
    const uint32_t warp = thread / ir::kWarpSize, mask = 1U << thread % ir::kWarpSize;
    const uint32_t word = random() % last_uses.size();
    BlockOrder& block = grid.block(number);
    Locations lock{};
    lock.fill(4 + word % locks * 4);
    block.read_strongly(warp, mask, lock.data(), true, Scope::Device);
    const auto last = std::exchange(last_uses[word], grid.access(number, thread));
    EXPECT_TRUE(!last || block.knows(thread, *last));
    block.write_strongly(warp, mask, lock.data(), 4, false, true, Scope::Device);
  }
  return grid.order.graph()->steps();
}

TEST(ReleaseGraph, DataUnderLocksTakesLinearTime) {
  constexpr uint64_t kBlocks = 128, kUses = 3 * kThreads * kBlocks;
  for (const uint32_t locks : {3, 200}) EXPECT_LT(steps_for_locks(kBlocks, locks), 8 * kUses);
}

}  // namespace
}  // namespace softwarp::check
