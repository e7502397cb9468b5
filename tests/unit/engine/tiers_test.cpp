// Which tier a kernel's parts get, and when.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "engine/program.h"
#include "harness.h"
#include "ir/text/text.h"

namespace softwarp::engine::testing {
namespace {

// A stretch that runs once, and then a loop of so many rounds as the first word says.
ir::Kernel with_stretch_and_loop(int length) {
  std::string stretch;
  for (int i = 0; i < length / 2; ++i) stretch += "r2 = Add.u32 r2, r1\nr2 = Xor.u32 r2, 5\n";
  return ir::parse(fmt::format(R"(
    .parameters 8
    b0:
      d0 = Load.u64[space=parameter size=8] 0
      r1 = ReadSpecial.u32
      r2 = Mul.u32 r1, r1
      r3 = Load.u32[space=global size=4] d0
      {}
      Jump b1
    b1:
      r2 = Mul.u32 r2, r2
      r2 = Add.u32 r2, r3
      r3 = Sub.u32 r3, 1
      p4 = Compare.u32 r3, 0
      Branch p4, b2, b1
    b2:
      r2 = Reduce.u32 -1, r2
      Store.u32[space=global size=4 offset=4] d0, r2
      Exit)",
                               stretch));
}

class Tiers : public ::testing::Test {
 protected:
  void SetUp() override {
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    settings() = {.finds_facts = false};
  }
  void TearDown() override {
    unsetenv("CUDA_CACHE_DISABLE");
    settings() = before_;
  }

  // Gives a letter for each part of the code that the launch has ended with: quick, or optimised.
  static std::string launch_with(Program& program, uint32_t rounds,
                                 EngineChoice engine = EngineChoice::Jit) {
    Buffer wanted(1024), got(1024);
    wanted.words[0] = got.words[0] = rounds;
    EXPECT_FALSE(launch(program.kernel(), Way::Interpreter, {1}, {32}, wanted));
    settings().engine = engine;
    EXPECT_FALSE(run({.program = &program,
                      .grid = {4},
                      .block = {32},
                      .parameters = std::as_bytes(std::span(&kBufferAddress, 1)),
                      .memory = &got}));
    EXPECT_EQ(got.words, wanted.words);
    jit::Variant& variant = program.variants().find({.block = {32}});
    // This only waits for the compiler.
    settings().tier = Tier::Quick;
    variant.compile();
    settings().tier = Tier::AsNeeded;
    std::string letters;
    for (const jit::Part& part : variant.code()->image().parts)
      letters += part.is_quick ? 'q' : 'o';
    return letters;
  }

 private:
  Settings before_ = settings();
};

TEST_F(Tiers, AShortKernelThatMustBeCompiledIsOptimised) {
  Program program(with_stretch_and_loop(10));
  EXPECT_EQ(launch_with(program, 1), "o");
}

TEST_F(Tiers, QuickCodeForWholeBlocksIsOptimisedOnceItIsHot) {
  Program program(with_stretch_and_loop(10));
  settings().tier = Tier::Quick;
  EXPECT_EQ(launch_with(program, 1), "q");
  ASSERT_EQ(program.variants().find({.block = {32}}).code()->image().extent, jit::Extent::Row);
  EXPECT_EQ(launch_with(program, 1, EngineChoice::Auto), "q");
  EXPECT_EQ(launch_with(program, 1'000'000, EngineChoice::Auto), "o");
}

TEST_F(Tiers, OnlyTheHotPartOfALongKernelIsOptimised) {
  Program program(with_stretch_and_loop(1000));
  EXPECT_EQ(launch_with(program, 1), "qqqq");
  EXPECT_EQ(launch_with(program, 100'000), "qqqo");
  EXPECT_EQ(launch_with(program, 100'000), "qqqo");
}

}  // namespace
}  // namespace softwarp::engine::testing
