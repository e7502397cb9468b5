#include "device/memory/memory.h"

#include <gtest/gtest.h>

#include <cstring>
#include <map>
#include <random>
#include <thread>

#include "device/base/error.h"
#include "device/base/settings.h"
#include "device/memory/window.h"
#include "device/startup.h"

namespace softwarp::device {
namespace {

TEST(FreeRanges, NeverHandOutAByteTwiceAndJoinAgain) {
  constexpr Range kAll{4096, 1 << 16};
  FreeRanges free;
  free.add(kAll);
  std::map<uint64_t, uint64_t> taken;
  std::mt19937 random(1);
  for (int step = 0; step < 5000; ++step) {
    const uint64_t size = 1 + random() % 900;
    const uint64_t alignment = uint64_t{1} << random() % 9;
    const uint64_t address = free.take(size, alignment);
    if (address == 0) {
      const auto victim = std::next(taken.begin(), random() % taken.size());
      free.add({victim->first, victim->second});
      taken.erase(victim);
      continue;
    }
    ASSERT_EQ(address % alignment, 0U);
    const auto next = taken.lower_bound(address);
    ASSERT_LE(address + size, next == taken.end() ? kAll.end() : next->first);
    ASSERT_GE(address, next == taken.begin() ? kAll.address
                                             : std::prev(next)->first + std::prev(next)->second);
    taken[address] = size;
  }
  for (const auto& [address, size] : taken) free.add({address, size});
  EXPECT_EQ(free.take(kAll.size, 1), kAll.address);
}

TEST(PageSet, FindsTheWholeRunAroundAnyPage) {
  for (const Range run :
       {Range{0, 1}, Range{63, 2}, Range{64, 64}, Range{5, 250}, Range{200, 56}}) {
    PageSet pages(256);
    EXPECT_EQ(pages.assign(run, true), run.size);
    for (uint64_t page = run.address; page < run.end(); ++page) {
      ASSERT_EQ(pages.run_around(page).address, run.address);
      ASSERT_EQ(pages.run_around(page).size, run.size);
    }
  }
}

TEST(Memory, NeighboursShareASpanUntilOneIsFreed) {
  initialize();
  constexpr uint64_t kSize = 64 * kPageSize;
  const uint64_t first = memory::allocate({.size = kSize});
  const uint64_t second = memory::allocate({.size = kSize});
  const engine::Span span = memory::view(0).find(first, true);
  EXPECT_GE(span.begin + span.size, second + kSize);
  EXPECT_EQ(span.host + (second - span.begin), memory::host_view(second));
  memory::release(second);
  EXPECT_EQ(memory::view(0).find(second, false).size, 0U);
  EXPECT_THROW(memory::classify(second, 1), Error);
  EXPECT_EQ(memory::allocate({.size = kSize}), second);
  memory::release(first);
  memory::release(second);
}

TEST(Memory, ThreadsAllocateAtOnceAndLeaveNothing) {
  initialize();
  const uint64_t before = memory::bytes_in_use(0);
  std::vector<std::jthread> threads;
  for (int seed = 0; seed < 4; ++seed) {
    threads.emplace_back([seed] {
      std::mt19937 random(seed);
      for (int step = 0; step < 300; ++step) {
        const uint64_t size = 1 + random() % (step % 10 == 0 ? 3 * kPageSize : 2000);
        const uint64_t address = memory::allocate({.size = size});
        *memory::host_view(address + size - 1) = std::byte(seed);
        EXPECT_NE(memory::view(0).find(address + size - 1, true).size, 0U);
        EXPECT_EQ(memory::find(address + size - 1)->address, address);
        EXPECT_EQ(*memory::host_view(address + size - 1), std::byte(seed));
        memory::release(address);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(memory::bytes_in_use(0), before);
}

TEST(VisibleDevices, EndAtTheFirstBadEntry) {
  EXPECT_EQ(select_devices("2, 0,7,1", 4), (std::vector{2, 0}));
  EXPECT_EQ(select_devices("none", 4), std::vector<int>{});
  EXPECT_EQ(select_devices(uuid_text(3).substr(0, 8) + ",1", 4), (std::vector{3, 1}));
  EXPECT_EQ(select_devices("GPU-0", 4), std::vector<int>{});
  EXPECT_THROW(select_devices("1,1", 4), Error);
}

}  // namespace
}  // namespace softwarp::device
