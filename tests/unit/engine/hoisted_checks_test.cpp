// A loop whose two ends were checked runs without checks, so a wrong test would hide a fault.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "harness.h"
#include "ir/text/text.h"

namespace softwarp::engine::testing {
namespace {

constexpr int32_t kWords = 1 << 14;

// Sums the words at `index * bytes`, for i from `first` while `i comparison limit`, where index is
// `i * factor`. All these are loaded from the buffer.
ir::Kernel summing(std::string_view comparison) {
  return ir::parse(fmt::format(R"(.parameters 8
b0:
  d0 = Load.u64[space=parameter size=8] 0
  r1, r2, r3, r4 = Load.u32[space=global size=4] d0
  r5 = Load.u32[space=global size=4 offset=16] d0
  d6 = Convert.u64 r5
  r7 = Move.u32 0
  Jump b1
b1:
  r8 = Mul.u32 r1, r4
  d9 = Convert.s64[from=s32] r8
  d10 = Mul.u64 d9, d6
  d11 = Add.u64 d0, d10
  r12 = Load.u32[space=global size=4] d11
  r7 = Add.u32 r7, r12
  r1 = Add.u32 r1, r3
  p13 = Compare.s32[comparison={}] r1, r2
  Branch p13, b1, b2
b2:
  Store.u32[space=global size=4 offset=20] d0, r7
  Exit
)",
                               comparison));
}

struct Loop {
  int32_t first, limit, step, factor = 1, bytes = 4;
};

void expect_outcomes(std::string_view comparison,
                     std::initializer_list<std::pair<Loop, std::optional<FaultKind>>> loops) {
  const auto program = make_program(summing(comparison));
  for (const auto& [loop, wanted] : loops) {
    SCOPED_TRACE(
        fmt::format("from {} while {} {} by {}", loop.first, comparison, loop.limit, loop.step));
    std::vector<uint32_t> sums;
    for (const EngineChoice engine : {EngineChoice::Interpreter, EngineChoice::Jit}) {
      settings().engine = engine;
      Buffer buffer(kWords);
      for (int32_t i = 0; i < kWords; ++i) buffer.words[i] = i * i;
      std::memcpy(buffer.words.data(), &loop, sizeof loop);
      const std::optional<Fault> fault =
          run({.program = program.get(),
               .parameters = std::as_bytes(std::span(&kBufferAddress, 1)),
               .memory = &buffer});
      EXPECT_EQ(fault ? std::optional(fault->kind) : std::nullopt, wanted);
      sums.push_back(buffer.words[5]);
    }
    EXPECT_EQ(sums[0], sums[1]);
  }
}

constexpr FaultKind kOutside = FaultKind::IllegalAddress;

TEST(HoistedChecks, TheLastRoundCounts) {
  expect_outcomes("lt", {{{10, 5000, 3}, {}},
                         {{10, kWords, 1}, {}},
                         {{10, kWords + 1, 1}, kOutside},
                         {{10, 10011, 10000}, {}},
                         {{10, 20011, 10000}, kOutside},
                         {{-1, 100, 1}, kOutside}});
  expect_outcomes("le", {{{10, 20009, 10000}, {}}, {{10, 20010, 10000}, kOutside}});
  expect_outcomes("ge", {{{5000, 0, -5}, {}}, {{5000, -5, -5}, kOutside}});
}

TEST(HoistedChecks, ALoopThatMissesItsLimitGoesOn) {
  expect_outcomes("ne", {{{10, 100, 2}, {}}, {{10, 101, 2}, kOutside}, {{100, 10, -2}, {}}});
  expect_outcomes("lt", {{{100, 200, -1}, kOutside}});
}

TEST(HoistedChecks, RoundsBetweenTwoGoodOnesMayFault) {
  expect_outcomes(
      "lt", {{{0, 5, 1, 1 << 30}, kOutside}, {{0, 5, 1, 1, 2}, FaultKind::MisalignedAddress}});
}

}  // namespace
}  // namespace softwarp::engine::testing
