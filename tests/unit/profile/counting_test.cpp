#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "profile/count/cache_model.h"
#include "profile/count/memory_rules.h"

namespace softwarp::profile {
namespace {

using Addresses = std::array<uint64_t, 32>;

Addresses lanes(auto address_of) {
  Addresses addresses;
  for (uint32_t lane = 0; lane < 32; ++lane) addresses[lane] = address_of(lane);
  return addresses;
}

uint32_t wavefronts(const Addresses& addresses, uint32_t width, Operation operation) {
  return shared_wavefronts(addresses.data(), ~0U, width, operation).actual;
}

TEST(MemoryRules, RandomRequestsMatchPlainSets) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 3000; ++round) {
    const uint64_t range = uint64_t{1} << (1 + random() % 14);
    const uint64_t start = 1 << 20 | random() % range * 4;
    const uint64_t step = (random() % 80 - 10) * 4;
    const Addresses addresses = lanes(
        [&](uint32_t lane) { return round % 2 == 0 ? random() % range * 4 : start + lane * step; });
    const uint32_t mask = round % 3 == 0 ? random() | 1U << random() % 32 : ~0U;
    std::set<uint64_t> sectors;
    std::set<uint64_t> lines;
    std::array<std::set<uint64_t>, 32> banks;
    for (uint32_t lane = 0; lane < 32; ++lane) {
      if ((mask >> lane & 1) == 0) continue;
      sectors.insert(addresses[lane] / 32);
      lines.insert(addresses[lane] / 128);
      banks[addresses[lane] / 4 % 32].insert(addresses[lane]);
    }
    Footprint footprint;
    find_global_footprint(addresses.data(), mask, 4, footprint);
    ASSERT_EQ(footprint.sectors, sectors.size());
    ASSERT_EQ(footprint.count, lines.size());
    for (const uint64_t sector : sectors) {
      const auto index = std::ranges::find(footprint.lines, sector / 4) - footprint.lines.begin();
      ASSERT_TRUE(footprint.masks.at(index) >> sector % 4 & 1);
    }
    ASSERT_EQ(shared_wavefronts(addresses.data(), mask, 4, Operation::Load).actual,
              std::ranges::max(banks, {}, &std::set<uint64_t>::size).size());
  }
}

TEST(MemoryRules, OnlyLoadsPairUp) {
  const Addresses pairs = lanes([](uint32_t lane) { return lane / 2 * 8; });
  EXPECT_EQ(wavefronts(pairs, 8, Operation::Load), 1);
  EXPECT_EQ(wavefronts(pairs, 8, Operation::Store), 2);
  EXPECT_EQ(wavefronts(lanes([](uint32_t lane) { return lane % 16 * 8; }), 8, Operation::Load), 2);
  EXPECT_EQ(wavefronts(Addresses{}, 16, Operation::Load), 2);
  EXPECT_EQ(wavefronts(Addresses{}, 4, Operation::Atomic), 32);
}

TEST(MemoryRules, LocalMemoryIsInterleaved) {
  Footprint footprint;
  find_local_footprint(Addresses{}.data(), ~0U, 16, footprint);
  EXPECT_EQ(footprint.sectors, 16);
  find_local_footprint(lanes([](uint32_t lane) { return lane % 2 * 4; }).data(), ~0U, 4, footprint);
  EXPECT_EQ(footprint.sectors, 8);
  EXPECT_EQ(footprint.ideal_sectors, 4);
}

// Reads `lines` whole lines twice over, and hands the touches over in a seeded order.
CacheTraffic read_twice(uint64_t lines, size_t budget, unsigned seed) {
  std::vector<Touch> touches;
  for (uint64_t i = 0; i < 2 * lines; ++i) {
    touches.push_back({.time = i, .line = i % lines, .sectors = 15, .level = l2_level(i % lines)});
  }
  std::ranges::shuffle(touches, std::mt19937(seed));
  Sample l1(budget);
  Sample l2(budget);
  for (const Touch& touch : touches) {
    std::vector<Touch> one = {touch};
    l2.take(one);
  }
  return replay(l1, l2, {.l2_bytes = 10000 * kLineBytes}, {8 * lines, 2 * lines});
}

TEST(CacheModel, WhatFitsIsReadOnce) {
  EXPECT_EQ(read_twice(9000, 1 << 20, 1).dram_read_bytes, 9000 * kLineBytes);
  EXPECT_EQ(read_twice(11000, 1 << 20, 1).dram_read_bytes, 22000 * kLineBytes);
}

TEST(CacheModel, ASampleIsCloseAndIgnoresTheOrderOfArrival) {
  const CacheTraffic sampled = read_twice(20000, 4000, 1);
  EXPECT_GT(sampled.l2_sampling, 1);
  EXPECT_NEAR(sampled.dram_read_bytes, 40000 * kLineBytes, 4000 * kLineBytes);
  EXPECT_EQ(sampled.dram_read_bytes, read_twice(20000, 4000, 2).dram_read_bytes);
}

}  // namespace
}  // namespace softwarp::profile
