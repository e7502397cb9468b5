#include "ir/number_format.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>

namespace softwarp::ir {
namespace {

TEST(NumberFormat, DecodesTheLargestNumberOfEachFormat) {
  EXPECT_EQ(decode(kE2M1, kE2M1.largest()), 6);
  EXPECT_EQ(decode(kE2M3, kE2M3.largest()), 7.5);
  EXPECT_EQ(decode(kE3M2, kE3M2.largest()), 28);
  EXPECT_EQ(decode(kE4M3, kE4M3.largest()), 448);
  EXPECT_EQ(decode(kE5M2, kE5M2.largest()), 57344);
  EXPECT_EQ(decode(kHalf, kHalf.largest()), 65504);
  EXPECT_TRUE(std::isnan(decode(kE4M3, kE4M3.nan())));
}

TEST(NumberFormat, RoundsEveryTieBetweenTwoHalves) {
  for (uint64_t code = 0; code < kHalf.largest(); ++code) {
    const double tie = (decode(kHalf, code) + decode(kHalf, code + 1)) / 2;
    ASSERT_EQ(encode(kHalf, tie, Rounding::Nearest), code + code % 2);
    ASSERT_EQ(encode(kHalf, std::nextafter(tie, HUGE_VAL), Rounding::Nearest), code + 1);
    ASSERT_EQ(encode(kHalf, tie, Rounding::Zero), code);
    ASSERT_EQ(encode(kHalf, tie, Rounding::Up), code + 1);
    ASSERT_EQ(encode(kHalf, -tie, Rounding::Down), kHalf.sign() + code + 1);
  }
}

TEST(NumberFormat, RoundsToSingleAsTheHostDoes) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 20000; ++i) {
    const double value =
        std::ldexp(static_cast<double>(static_cast<int64_t>(random())), i % 300 - 225);
    ASSERT_EQ(encode(kSingle, value, Rounding::Nearest),
              std::bit_cast<uint32_t>(static_cast<float>(value)));
  }
}

}  // namespace
}  // namespace softwarp::ir
