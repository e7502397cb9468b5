// Code that counts on a launch's facts has no checks, so a wrong fact would hide a fault.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "engine/program.h"
#include "harness.h"
#include "ir/analysis/range.h"
#include "ir/fold.h"
#include "ir/text/text.h"

namespace softwarp::engine::testing {
namespace {

using namespace ir;

// for (i = first + index; i < end; i += 8192) buffer[i] += 1, with a pointer that is stepped.
constexpr std::string_view kIncrement = R"(.parameters 16
b0:
  d0 = Load.u64[space=parameter size=8] 0
  r1 = Load.u32[space=parameter size=4] 8
  r2 = Load.u32[space=parameter size=4] 12
  r3 = ReadSpecial.u32[special=ctaid.x]
  r4 = Mul.u32 r3, 256
  r5 = ReadSpecial.u32[special=tid.x]
  r6 = Add.u32 r4, r5
  r7 = Add.u32 r6, r1
  p8 = Compare.s32[comparison=lt] r7, r2
  d9 = Convert.s64[from=s32] r7
  d10 = Mul.u64 d9, 4L
  d11 = Add.u64 d0, d10
  Branch p8, b1, b2
b1:
  r12 = Load.u32[space=global size=4] d11
  r13 = Add.u32 r12, 1
  Store.u32[space=global size=4] d11, r13
  d11 = Add.u64 d11, 32768L
  r7 = Add.u32 r7, 8192
  p8 = Compare.s32[comparison=lt] r7, r2
  Branch p8, b1, b2
b2:
  Exit
)";

class Facts : public ::testing::Test {
 protected:
  struct Parameters {
    uint64_t pointer;
    int32_t first, end;
  };

  std::optional<FaultKind> increment(const Parameters& parameters) {
    settings().engine = EngineChoice::Jit;
    const std::optional<Fault> fault = run({.program = program.get(),
                                            .grid = {32},
                                            .block = {256},
                                            .parameters = std::as_bytes(std::span(&parameters, 1)),
                                            .memory = &buffer});
    return fault ? std::optional(fault->kind) : std::nullopt;
  }

  size_t proven_accesses(const Parameters& parameters) {
    const Launch launch{.grid = {32},
                        .block = {256},
                        .parameters = std::as_bytes(std::span(&parameters, 1)),
                        .memory = &buffer};
    const jit::Choice choice = program->variants().choose(launch, {.block = launch.block});
    return std::ranges::count(choice.everywhere->specialization().facts, Fact::IsInside);
  }

  std::shared_ptr<Program> program = make_program(parse(kIncrement));
  Buffer buffer{1 << 16};
};

TEST_F(Facts, CodeWithoutChecksIsNotUsedForALaunchThatFaults) {
  ASSERT_EQ(proven_accesses({kBufferAddress, 2000, 30000}), 2);
  EXPECT_EQ(increment({kBufferAddress, 2000, 30000}), std::nullopt);
  EXPECT_EQ(std::ranges::count(buffer.words, 1), 28000);
  EXPECT_EQ(increment({kBufferAddress, 2000, 1 << 16}), std::nullopt);
  EXPECT_EQ(increment({kBufferAddress, 2000, (1 << 16) + 1}), FaultKind::IllegalAddress);
  EXPECT_EQ(increment({kBufferAddress, -1, 30000}), FaultKind::IllegalAddress);
  EXPECT_EQ(increment({kBufferAddress + 2, 2000, 30000}), FaultKind::MisalignedAddress);
}

// buffer[i] = (i + shift) / divisor * 4096 + (i + shift) % divisor, with both in constant memory.
constexpr std::string_view kDivide = R"(.parameters 8
b0:
  d0 = Load.u64[space=parameter size=8] 0
  r1, r2 = Load.u32[space=constant size=4] 0
  r3 = ReadSpecial.u32[special=ctaid.x]
  r4 = Mul.u32 r3, 64
  r5 = ReadSpecial.u32[special=tid.x]
  r6 = Add.u32 r4, r5
  r7 = Shl.u32 r1, 5
  r8 = Add.u32 r6, r7
  r9 = Div.s32 r8, r2
  r10 = Rem.s32 r8, r2
  r11 = Mul.u32 r9, 4096
  r12 = Add.u32 r11, r10
  d13 = Convert.u64 r6
  d14 = Mul.u64 d13, 4L
  d15 = Add.u64 d0, d14
  Store.u32[space=global size=4] d15, r12
  Exit
)";

TEST_F(Facts, DivisionsFollowTheConstantsOfEachLaunch) {
  constexpr std::array<int32_t, 2> kCases[] = {{0, 96},   {0, 100},  {-3, 96},  {0, 1000}, {0, 511},
                                               {16, 512}, {17, 512}, {15, 500}, {0, -64}};
  auto shared = make_program(parse(kDivide));
  for (const auto& constants : kCases)
    for (const auto& own : {shared, make_program(parse(kDivide))})
      for (const EngineChoice engine : {EngineChoice::Interpreter, EngineChoice::Jit}) {
        settings().engine = engine;
        std::ranges::fill(buffer.words, 0);
        ASSERT_FALSE(run({.program = own.get(),
                          .grid = {8},
                          .block = {64},
                          .parameters = std::as_bytes(std::span(&kBufferAddress, 1)),
                          .constants = std::as_bytes(std::span(constants)),
                          .memory = &buffer}));
        const auto [warps, divisor] = constants;
        for (int32_t i = 0; i < 512; ++i)
          ASSERT_EQ(buffer.words[i], (i + 32 * warps) / divisor * 4096 + (i + 32 * warps) % divisor)
              << warps << " and " << divisor;
      }
}

TEST_F(Facts, TheSameLaunchFaultsOnceItsMemoryHasGone) {
  EXPECT_EQ(increment({kBufferAddress, 2000, 30000}), std::nullopt);
  buffer.words.resize(29999);
  EXPECT_EQ(increment({kBufferAddress, 2000, 30000}), FaultKind::IllegalAddress);
}

// for (s = 64; s > 0; s >>= 1) *(int*)(bytes + 4 * index + s) = s
TEST_F(Facts, AStrideThatIsHalvedLosesItsAlignment) {
  program = make_program(parse(R"(.parameters 16
b0:
  d0 = Load.u64[space=parameter size=8] 0
  r1 = ReadSpecial.u32[special=tid.x]
  r2 = Mul.u32 r1, 4
  r3 = Move.u32 64
  Jump b1
b1:
  r4 = Add.u32 r2, r3
  d5 = Convert.u64 r4
  d6 = Add.u64 d0, d5
  Store.u32[space=global size=4] d6, r3
  r3 = Shr.u32 r3, 1
  p7 = Compare.u32[comparison=gt] r3, 0
  Branch p7, b1, b2
b2:
  Exit
)"));
  EXPECT_EQ(increment({kBufferAddress + 8192, 0, 0}), FaultKind::MisalignedAddress);
}

bool has(const Range& range, Width width, uint64_t bits) {
  const Range numbers = view(range, unsigned_type(width));
  return numbers.low <= bits && bits <= numbers.high &&
         (bits == 0 || static_cast<uint32_t>(std::countr_zero(bits)) >= range.zero_bits);
}

TEST(Ranges, HoldEveryResultOfTheirOperands) {
  constexpr Op kOps[] = {Op::Add, Op::Sub, Op::Mul, Op::Min, Op::Max,    Op::And,
                         Op::Or,  Op::Xor, Op::Shl, Op::Shr, Op::Compare};
  constexpr uint64_t kEdges[] = {0, 31, 1 << 20, INT32_MAX, UINT32_MAX, INT64_MAX, ~uint64_t{255}};
  std::mt19937_64 random(1);
  for (int round = 0; round < 100000; ++round) {
    Instruction in{.op = kOps[random() % std::size(kOps)],
                   .type = static_cast<Type>(1 + random() % 4),
                   .comparison = static_cast<Comparison>(1 + random() % 6)};
    const Width own = width_of(in.type);
    in.results = {{0, in.op == Op::Compare ? Width::Pred : own, false}};
    uint64_t values[2];
    Range ranges[2];
    for (const int side : {0, 1}) {
      const Width width = side == 1 && (in.op == Op::Shl || in.op == Op::Shr) ? Width::B32 : own;
      const auto near_edge = [&] {
        return constant(width, kEdges[random() % std::size(kEdges)] + random() % 9 - 4);
      };
      const Value value = near_edge();
      values[side] = value.bits;
      ranges[side] = hull(range_of(value), range_of(random() % 2 ? value : near_edge()), width);
    }
    const Range* operands[] = {&ranges[0], &ranges[1]};
    const uint64_t result = evaluate(in, values).value_or(0);
    ASSERT_TRUE(has(result_range(in, operands), in.results[0].width, result))
        << print(in) << " of " << values[0] << " and " << values[1];
    if (in.op == Op::Compare && result != 0)
      ASSERT_TRUE(has(constrain(ranges[0], in.comparison, ranges[1], in.type), own, values[0]));
  }
}

}  // namespace
}  // namespace softwarp::engine::testing
