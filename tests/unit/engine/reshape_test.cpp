// A kernel may run in other blocks than it was launched in, if it cannot tell.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "engine/program.h"
#include "engine/reshape.h"
#include "harness.h"
#include "ir/text/text.h"

namespace softwarp::engine::testing {
namespace {

// Each thread adds r30 to a word of its own. `value` makes that from the registers before it.
ir::Kernel marking(std::string_view value) {
  return ir::parse(fmt::format(R"(.parameters 8
b0:
  d0 = Load.u64[space=parameter size=8] 0
  r1 = ReadSpecial.u32[special=tid.x]
  r2 = ReadSpecial.u32[special=ctaid.x]
  r3 = ReadSpecial.u32[special=ntid.x]
  r4 = ReadSpecial.u32[special=nctaid.x]
  r5 = ReadSpecial.u32[special=tid.y]
  r6 = ReadSpecial.u32[special=ntid.y]
  r7 = ReadSpecial.u32[special=tid.z]
  r8 = ReadSpecial.u32[special=ctaid.z]
  r9 = ReadSpecial.u32[special=ntid.z]
  r10 = ReadSpecial.u32[special=nctaid.z]
  r11 = Mul.u32 r8, r9
  r12 = Add.u32 r11, r7
  r13 = Mul.u32 r12, r6
  r14 = Add.u32 r13, r5
  r15 = Mul.u32 r3, r4
  r16 = Mul.u32 r14, r15
  r17 = Mul.u32 r2, r3
  r18 = Add.u32 r16, r17
  r19 = Add.u32 r18, r1
  d20 = Convert.u64 r19
  d21 = Mul.u64 d20, 4L
  d22 = Add.u64 d0, d21
  {}
  Atomic.u32[space=global size=4] d22, r30
  Exit
)",
                               value));
}

constexpr Dim3 kBlocks[] = {{1},   {7, 3},    {16, 16},     {20, 20},
                            {100}, {4, 4, 4}, {10, 10, 10}, {1, 2, 3}};

Dim3 grid_for(Dim3 block) { return {static_cast<uint32_t>(100 + 3000 / block.count()), 1, 2}; }

void expect_the_same(std::string_view value, Dim3 block, bool is_joined) {
  SCOPED_TRACE(fmt::format("{} in {} x {} x {}", value, block.x, block.y, block.z));
  const ir::Kernel kernel = marking(value);
  EXPECT_EQ(Program(kernel).with_rows_joined(block) != nullptr, is_joined);
  const Dim3 grid = grid_for(block);
  Buffer wanted(grid.count() * block.count() + 1024);
  ASSERT_FALSE(launch(kernel, Way::Unoptimized, grid, block, wanted));
  for (const Way way : {Way::Interpreter, Way::Jit}) {
    Buffer got(wanted.words.size());
    ASSERT_FALSE(launch(kernel, way, grid, block, got));
    EXPECT_TRUE(got.words == wanted.words);
  }
}

TEST(JoinedRows, EachThreadRunsOnceAndSeesTheStatedSizes) {
  for (const Dim3 block : kBlocks)
    expect_the_same("r23 = Shl.u32 r10, 20\n  r24 = Add.u32 r23, r19\n  r30 = Mul.u32 r24, r4",
                    block, true);
}

TEST(JoinedRows, WideIndicesCancelOutToo) {
  expect_the_same(R"(d23 = Convert.u64 r17
  d24 = Convert.u64 r1
  d25 = Add.u64 d23, d24
  d26 = Shr.u64 d25, 1
  r30 = Convert.u32[from=u64] d26)",
                  {20, 20}, true);
}

TEST(JoinedRows, AKernelThatCanTellKeepsItsBlocks) {
  for (const char* value :
       {"r30 = Move.u32 r1", "r30 = Move.u32 r2", "r30 = Move.u32 r7", "r30 = Add.u32 r19, r1",
        "r30 = Or.u32 r17, r1", "r30 = ReadSpecial.u32[special=lane]", "r30 = ActiveMask.u32",
        // The first term wraps in some blocks.
        R"(r23 = Add.u32 r17, -45
  d24 = Convert.u64 r23
  d25 = Convert.u64 r1
  d26 = Add.u64 d24, d25
  d27 = Shr.u64 d26, 32
  r30 = Convert.u32[from=u64] d27)"})
    expect_the_same(value, {10, 3, 2}, false);
}

TEST(JoinedRows, AFaultNamesTheThreadAsItWasLaunched) {
  const ir::Kernel kernel = marking("r30 = Move.u32 1");
  for (const Dim3 block : {Dim3{20, 20}, Dim3{10, 10, 10}}) {
    const Dim3 grid = grid_for(block);
    Buffer buffer(grid.count() * block.count() - 1);
    const std::string wanted = fmt::format("block ({}, 0, 1), thread ({}, {}, {})", grid.x - 1,
                                           block.x - 1, block.y - 1, block.z - 1);
    for (const Way way : {Way::Interpreter, Way::Jit})
      EXPECT_NE(launch(kernel, way, grid, block, buffer).value_or(Fault()).message.find(wanted),
                std::string::npos);
  }
}

// Each thread takes the word that the thread at the other end of its block has put in shared
// memory.
constexpr std::string_view kMirror = R"(r23 = Mul.u32 r7, r6
  r24 = Add.u32 r23, r5
  r25 = Mul.u32 r24, r3
  r26 = Add.u32 r25, r1
  r27 = Shl.u32 r26, 2
  Store.u32[space=shared size=4 offset=1024] r27, r19
  Barrier.u32 0, 0
  r28 = Mul.u32 r3, r6
  r29 = Mul.u32 r28, r9
  r31 = Sub.u32 r29, r26
  r32 = Shl.u32 r31, 2
  r30 = Load.u32[space=shared size=4 offset=1020] r32)";

TEST(PaddedRows, TheExtraThreadsDoNothing) {
  ir::Kernel kernel = marking(kMirror);
  kernel.static_shared_size = 4096;
  for (const Dim3 block : {Dim3{18, 18}, Dim3{5, 3, 7}, Dim3{30, 30}, Dim3{34, 3}}) {
    const Dim3 grid = grid_for(block);
    Program program(kernel);
    EXPECT_TRUE(reshape({.program = &program, .grid = grid, .block = block}));
    Buffer wanted(grid.count() * block.count());
    ASSERT_FALSE(launch(kernel, Way::Unoptimized, grid, block, wanted));
    for (const Way way : {Way::Interpreter, Way::Jit}) {
      Buffer got(wanted.words.size());
      ASSERT_FALSE(launch(kernel, way, grid, block, got));
      EXPECT_TRUE(got.words == wanted.words);
      got.words.pop_back();
      EXPECT_NE(launch(kernel, way, grid, block, got)
                    .value_or(Fault())
                    .message.find(fmt::format("block ({}, 0, 1), thread ({}, {}, {})", grid.x - 1,
                                              block.x - 1, block.y - 1, block.z - 1)),
                std::string::npos);
    }
  }
  EXPECT_FALSE(Program(marking("r30 = ActiveMask.u32")).with_rows_padded(18));
}

// A loop from `shift` on that strides by the grid. Each round reads what the one before has
// written, and the first threads of a block go around the loop.
ir::Kernel striding(int32_t shift, int32_t count, std::string_view before = "",
                    std::string_view step = "r5") {
  return ir::parse(fmt::format(R"(.parameters 8
b0:
  d0 = Load.u64[space=parameter size=8] 0
  r1 = ReadSpecial.u32[special=tid.x]
  r2 = ReadSpecial.u32[special=ctaid.x]
  r3 = ReadSpecial.u32[special=ntid.x]
  r4 = ReadSpecial.u32[special=nctaid.x]
  r5 = Mul.u32 r3, r4
  r6 = Mul.u32 r2, r3
  r7 = Add.u32 r6, r1
  d8 = Convert.u64 r7
  d9 = Mul.u64 d8, 4L
  d10 = Add.u64 d0, d9
  d11 = Move.u64 d10
  r12 = Add.u32 r7, {0}
  {2}
  p13 = Compare.u32[comparison=ge] r1, 3
  Branch p13, b1, b2
b1:
  r14 = Load.u32[space=global size=4] d11
  d15 = Convert.u64 r5
  d16 = Mul.u64 d15, 4L
  d11 = Add.u64 d11, d16
  r17 = ReadSpecial.u32[special=ctaid.y]
  r18 = ReadSpecial.u32[special=nctaid.y]
  r19 = Add.u32 r17, r18
  r20 = Mul.u32 r14, 3
  r21 = Add.u32 r20, r19
  r22 = Xor.u32 r21, r12
  Store.u32[space=global size=4] d11, r22
  r12 = Add.u32 r12, {3}
  p23 = Compare.s32[comparison=lt] r12, {1}
  Branch p23, b1, b2
b2:
  Atomic.u32[space=global size=4] d10, r12
  Exit
)",
                               shift, shift + count, before, step));
}

bool is_split(const ir::Kernel& kernel, Dim3 grid) {
  Program program(kernel);
  return reshape({.program = &program,
                  .grid = grid,
                  .block = {64},
                  .parameters = std::as_bytes(std::span(&kBufferAddress, 1))})
      .has_value();
}

TEST(SplitRounds, AThreadDoesItsRoundsInOrderAndTheRestOnce) {
  const std::pair<ir::Kernel, bool> kernels[] = {
      {striding(0, 70000), true},
      {striding(-500, 64000), true},
      {striding(0, 70000, "Atomic.u32[space=global size=4] d10, 1"), false},
      {striding(0, 70000, "", "6400"), false},
      // Another round would wrap in the threads that have ended.
      {striding(INT32_MAX - 70000 - 6400, 70000), false}};
  for (const auto& [kernel, splits] : kernels) {
    EXPECT_EQ(is_split(kernel, {100}), splits);
    Buffer wanted(80000);
    ASSERT_FALSE(launch(kernel, Way::Unoptimized, {100}, {64}, wanted));
    for (const Way way : {Way::Interpreter, Way::Jit}) {
      Buffer got(wanted.words.size());
      ASSERT_FALSE(launch(kernel, way, {100}, {64}, got));
      EXPECT_TRUE(got.words == wanted.words);
    }
  }
  EXPECT_FALSE(is_split(kernels[0].first, {100, 2}));
}

TEST(SplitRounds, AFaultNamesTheBlockAsItWasLaunched) {
  for (const Way way : {Way::Interpreter, Way::Jit}) {
    Buffer buffer(64000 + 6400 - 1);
    const Fault fault = launch(striding(0, 64000), way, {100}, {64}, buffer).value_or(Fault());
    EXPECT_NE(fault.message.find("block (99, 0, 0), thread (63, 0, 0)"), std::string::npos);
  }
}

}  // namespace
}  // namespace softwarp::engine::testing
