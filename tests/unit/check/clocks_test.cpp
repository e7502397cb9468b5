// The checker's compact structures, against plain models of them.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <random>
#include <vector>

#include "check/byte_set.h"
#include "check/vector_clock.h"
#include "check/written_bytes.h"

namespace softwarp::check {
namespace {

TEST(VectorClock, AgreesWithAnArrayOfTimes) {
  constexpr uint32_t kAgents = 2048;
  std::mt19937 random(1);
  std::array<VectorClock, 4> clocks;
  std::vector models(clocks.size(), std::vector<uint32_t>(kAgents));
  for (uint32_t time = 1; time < 200; ++time) {
    const size_t one = random() % clocks.size();
    const size_t other = random() % clocks.size();
    const uint32_t level = random() % 3;
    const uint32_t span = 1U << level * VectorClock::kBitsPerLevel;
    const uint32_t first = random() % kAgents / span * span;
    const uint32_t mask = level == 1 ? random() : ~0U;
    const uint32_t raised = 1 + random() % time;
    level == 1 ? clocks[one].raise_each(first, mask, raised)
               : clocks[one].raise(first, raised, level);
    for (uint32_t i = 0; i < span; ++i) {
      if ((mask >> i % 32 & 1) != 0)
        models[one][first + i] = std::max(models[one][first + i], raised);
    }
    clocks[other].join(clocks[one]);
    for (uint32_t agent = 0; agent < kAgents; ++agent) {
      models[other][agent] = std::max(models[other][agent], models[one][agent]);
      ASSERT_EQ(clocks[other].time_of(agent), models[other][agent]) << time << " " << agent;
    }
  }
}

TEST(GrowingClock, ItsStampsChangeNoTime) {
  constexpr uint32_t kAgents = 96, kStride = 341;
  std::mt19937 random(3);
  std::array<GrowingClock, 3> words;
  std::array<VectorClock, 5> threads;
  std::vector models(words.size() + threads.size(), std::vector<uint32_t>(kAgents));
  for (uint32_t time = 1; time < 1500; ++time) {
    const size_t word = random() % words.size(), thread = random() % threads.size();
    std::vector<uint32_t>& released = models[word];
    std::vector<uint32_t>& known = models[words.size() + thread];
    const uint64_t raised = random() % kAgents;
    threads[thread].raise(raised * kStride, known[raised] = time);
    const bool releases = random() % 2 == 0;
    if (releases) {
      words[word].add(threads[thread]);
    } else {
      threads[thread].join(words[word].now());
    }
    for (uint64_t agent = 0; agent < kAgents; ++agent) {
      (releases ? released : known)[agent] = std::max(released[agent], known[agent]);
      ASSERT_EQ(words[word].now().time_of(agent * kStride), released[agent]) << time;
      ASSERT_EQ(threads[thread].time_of(agent * kStride), known[agent]) << time;
    }
  }
}

TEST(VectorClock, KeepsFarAgentsApart) {
  VectorClock clock;
  clock.raise(uint64_t{1} << 45, 7);
  const VectorClock before = clock;
  clock.raise(3, 9);
  EXPECT_EQ(clock.time_of(uint64_t{1} << 45), 7U);
  EXPECT_EQ(clock.time_of(0), 0U);
  EXPECT_EQ(clock.time_of(3), 9U);
  EXPECT_EQ(before.time_of(3), 0U);
}

TEST(ByteSet, AgreesWithABitForEachByte) {
  std::mt19937 random(3);
  ByteSet set;
  std::bitset<kPageBytes> model;
  for (int round = 0; round < 300; ++round) {
    const uint32_t offset = random() % kPageBytes;
    const uint32_t size = 1 + random() % std::min(kPageBytes - offset, 4U << round % 10);
    std::optional<uint32_t> common;
    for (uint32_t byte = offset + size; byte-- > offset;)
      if (model[byte]) common = byte;
    ASSERT_EQ(set.first_common_byte(ByteSet(offset, size)), common) << round;

    PageBytes range{};
    add_bytes(range, offset, size);
    const bool adds = random() % 2 == 0;
    adds ? set.add(ByteSet(range)) : set.remove(range);
    for (uint32_t byte = offset; byte < offset + size; ++byte) model[byte] = adds;
    PageBytes afresh{};
    for (uint32_t byte = 0; byte < kPageBytes; ++byte) {
      ASSERT_EQ(set.has(byte), model[byte]) << round << " " << byte;
      if (model[byte]) add_bytes(afresh, byte, 1);
    }
    ASSERT_EQ(set, ByteSet(afresh)) << round;
    ASSERT_EQ(set.is_empty(), model.none()) << round;
  }
}

TEST(WrittenBytes, CopiesBetweenAnyAlignments) {
  constexpr uint64_t kSize = 300, kFrom = 1003, kTo = 5017;
  std::mt19937 random(2);
  for (int round = 0; round < 100; ++round) {
    WrittenBytes source(kFrom, kSize, false);
    WrittenBytes target(kTo, kSize, false);
    const uint64_t start = random() % 100, length = random() % 100;
    const uint64_t from = random() % 100, to = random() % 100, size = random() % 200;
    source.mark(kFrom + start, length);
    target.copy(kTo + to, source, kFrom + from, size);
    for (uint64_t byte = 0; byte < kSize; ++byte) {
      const bool is_written = byte - to < size && byte - to + from - start < length;
      ASSERT_EQ(target.are_written(kTo + byte, 1), is_written) << round << " " << byte;
    }
  }
}

}  // namespace
}  // namespace softwarp::check
