// Lanes that are apart where compiled code goes from part to part, or from loop to loop.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "harness.h"
#include "ir/text/text.h"

namespace softwarp::engine::testing {
namespace {

constexpr uint32_t kWords = 1024;

// r1 is the lane, d0 the buffer, and d2 the lane's own word from the 32nd on.
constexpr const char* kStart = R"(
  .parameters 8
  b0:
    d0 = Load.u64[space=parameter size=8] 0
    r1 = ReadSpecial.u32
    r3 = Shl.u32 r1, 2
    d2 = Convert.u64 r3
    d2 = Add.u64 d0, d2
    d2 = Add.u64 d2, 128L
    p4 = Compare.u32 r1, 0
    r5 = Move.u32 0
)";

// Enough work on r5 for several parts.
std::string long_stretch() {
  std::string text;
  for (int i = 0; i < 700; ++i) text += "r5 = Add.u32 r5, r1\nr5 = Xor.u32 r5, 5\n";
  return text;
}

void expect_as_interpreted(const std::string& rest) {
  const ir::Kernel kernel = ir::parse(kStart + rest);
  Buffer wanted(kWords), got(kWords);
  ASSERT_FALSE(launch(kernel, Way::Unoptimized, {1}, {32}, wanted));
  ASSERT_NE(wanted.words[32 + 31], 0);
  ASSERT_FALSE(launch(kernel, Way::Jit, {1}, {32}, got));
  EXPECT_EQ(got.words, wanted.words);
}

TEST(Parts, LanesThatPollAcrossACutLetTheOthersRun) {
  expect_as_interpreted(fmt::format(R"(
      Branch p4, b4, b1
    b1:
      r6 = Load.u32[space=global size=4 order=volatile] d0
      p7 = Compare.u32 r6, 7
      Branch p7, b2, b3
    b2:
      {}
      Jump b3
    b3:
      p8 = Compare.u32 r6, 0
      Branch p8, b1, b4
    b4:
      Store.u32[space=global size=4 order=volatile] d0, 1
      r5 = Add.u32 r5, 1
      Store.u32[space=global size=4] d2, r5
      Exit)",
                                    long_stretch()));
}

TEST(Parts, ALoopWithTwoWaysInKeepsItsLanesAcrossACut) {
  expect_as_interpreted(fmt::format(R"(
      r6 = Move.u32 0
      Branch p4, b1, b2
    b1:
      {}
      p7 = Compare.u32[comparison=gt] r6, 2
      Branch p7, b3, b2
    b2:
      r6 = Add.u32 r6, 1
      Jump b1
    b3:
      r5 = Or.u32 r5, 1
      Store.u32[space=global size=4] d2, r5
      Exit)",
                                    long_stretch()));
}

// The second loop would run a lane at a time, but lanes are handed over while they wait at it.
TEST(Parts, LanesThatWaitAtAChaseOfPointersAreHandedOver) {
  expect_as_interpreted(R"(
      d9 = Add.u64 d0, 8L
      d9 = Select.u64 p4, d0, d9
      d9 = Load.u64[space=global size=8] d9
      d9 = Add.u64 d9, d0
      d9 = Add.u64 d9, 16L
      Branch p4, b1, b2
    b1:
      r6 = Load.u32[space=global size=4 offset=32 order=volatile] d0
      p7 = Compare.u32 r6, 0
      Branch p7, b1, b2
    b2:
      d9 = Load.u64[space=global size=8] d9
      p8 = Compare.u64 d9, 0L
      Branch p8, b3, b2
    b3:
      Store.u32[space=global size=4 offset=32 order=volatile] d0, 1
      Store.u32[space=global size=4] d2, 1
      Exit)");
}

}  // namespace
}  // namespace softwarp::engine::testing
