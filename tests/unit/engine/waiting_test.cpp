// Blocks that wait for each other or for the host, on both engines.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "harness.h"

namespace softwarp::engine::testing {
namespace {

using namespace ir;
using namespace std::chrono_literals;

class Waiting : public ::testing::TestWithParam<Way> {
 protected:
  Waiting() {
    kernel.name = "waits";
    settings().threads = 2;
  }
  void TearDown() override { settings() = before_; }

  Address word(Value index) {
    return {Space::Global, b.add(base, b.mul(b.widen(index), imm64(4)))};
  }
  Value poll(Value index) {
    const Value value = b.load(Type::U32, 4, word(index));
    b.last().order = Order::Volatile;
    return value;
  }
  Value update(Combine how, Value index, Value value) {
    const Value old = b.fresh(Width::B32);
    b.access(Op::Atomic, Type::U32, 4, word(index), {old}, {value}).combine = how;
    return old;
  }
  // Word 1 gets the most blocks that were between these two at once.
  void enter() {
    update(Combine::Max, imm32(1), b.add(update(Combine::Add, imm32(2), imm32(1)), imm32(1)));
  }
  void leave() { update(Combine::Add, imm32(2), imm32(~0U)); }
  void wait_for_host() {
    b.repeat_until([&] { return b.ne(poll(imm32(0)), imm32(0)); });
  }

  void run(uint32_t blocks, uint32_t threads, uint32_t resident_blocks) {
    b.emit(Op::Exit, Type::U32, {}, {});
    const auto fault = launch(kernel, GetParam(), {blocks}, {threads}, buffer, resident_blocks);
    EXPECT_EQ(fault ? fault->message : "", "");
  }

  // The host sets word 0 once it has heard a line. Gives all that was said.
  std::string run_until_told(uint32_t blocks, uint32_t threads, uint32_t resident_blocks) {
    settings().patience = 40ms;
    int ends[2];
    EXPECT_EQ(pipe(ends), 0);
    const int errors = dup(STDERR_FILENO);
    dup2(ends[1], STDERR_FILENO);
    close(ends[1]);
    std::string said;
    std::thread host([&] {
      for (char next = 0; read(ends[0], &next, 1) == 1; said += next)
        if (next == '\n') std::atomic_ref(buffer.words[0]) = 1;
    });
    run(blocks, threads, resident_blocks);
    dup2(errors, STDERR_FILENO);
    host.join();
    close(errors);
    close(ends[0]);
    return said;
  }

  Kernel kernel;
  Builder b{kernel};
  Value base = buffer_address(b);
  Value block = b.special(Special::BlockX);
  Buffer buffer{4096};

 private:
  Settings before_ = settings();
};

void expect_words(const std::string& said, const std::string& words) {
  EXPECT_NE(said.find(words), std::string::npos) << said;
}

TEST_P(Waiting, AllBlocksThatFitMeet) {
  update(Combine::Add, imm32(0), imm32(1));
  b.repeat_until([&] { return b.eq(poll(imm32(0)), imm32(100)); });
  run(100, 1, 100);
  EXPECT_EQ(buffer.words[0], 100);
}

TEST_P(Waiting, NoMoreBlocksStartThanFitAndTheMessageSaysSo) {
  enter();
  wait_for_host();
  leave();
  const std::string said = run_until_told(30, 1, 21);
  expect_words(said, "9 more blocks cannot start, as only 21 fit");
  EXPECT_EQ(buffer.words[1], 21);
}

TEST_P(Waiting, AChainKeepsOneBlockAliveForEachThread) {
  settings().patience = 1h;
  buffer.words[8] = 1;
  enter();
  b.repeat_until([&] { return b.ne(poll(b.add(block, imm32(8))), imm32(0)); });
  leave();
  update(Combine::Exchange, b.add(block, imm32(9)), imm32(1));
  run(4000, 1, 4000);
  EXPECT_EQ(buffer.words[4008], 1);
  // A race may double the number once or twice.
  EXPECT_LE(buffer.words[1], 8);
}

TEST_P(Waiting, OneLineNamesTheKernelAndTheWord) {
  const Value rounds = b.copy(imm32(0));
  b.when(b.eq(b.special(Special::ThreadX), imm32(37)), [&] {
    b.repeat_until([&] {
      b.assign(rounds, b.add(rounds, imm32(1)));
      return b.ne(poll(imm32(0)), imm32(0));
    });
  });
  b.emit(Op::Barrier, Type::U32, {}, {imm32(0), imm32(0)});
  update(Combine::Max, imm32(3), rounds);
  const std::string said = run_until_told(3, 64, 64);
  expect_words(said, "kernel waits, block (0, 0, 0), thread (37, 0, 0)");
  expect_words(said, "4 bytes at 0x200000000000 in global memory to change from 0x0");
  EXPECT_EQ(std::ranges::count(said, '\n'), 1);
  EXPECT_GT(buffer.words[3], 0);
}

TEST_P(Waiting, ALockThatIsNeverFreeIsNamedUnderASeedToo) {
  settings().schedule_seed = 3;
  b.repeat_until([&] { return b.ne(update(Combine::Or, imm32(0), imm32(0)), imm32(0)); });
  expect_words(run_until_told(20, 32, 64), "at 0x200000000000");
}

// A probe takes the warps out of compiled code at the barrier, with their counts.
TEST_P(Waiting, AWaitWithABarrierKeepsItsRegisters) {
  const Value thread = b.special(Special::ThreadX);
  const Value kept = b.mul(thread, imm32(3));
  const Value count = b.fresh(Width::B32);
  b.repeat_until([&] {
    const Value is_set = b.ne(poll(imm32(0)), imm32(0));
    b.emit(Op::Barrier, Type::U32, {count}, {imm32(0), imm32(0), is_set}).barrier =
        BarrierKind::Count;
    return b.eq(count, imm32(96));
  });
  b.store(4, word(b.add(thread, imm32(100))), b.add(kept, count));
  expect_words(run_until_told(1, 96, 64), "kernel waits");
  EXPECT_EQ(buffer.words[195], 95 * 3 + 96);
}

// As in a debug build, where the compiler leaves the load in the loop.
TEST_P(Waiting, APlainLoadPollsToo) {
  b.repeat_until([&] { return b.ne(b.load(Type::U32, 4, word(imm32(0))), imm32(0)); });
  expect_words(run_until_told(2, 32, 64), "at 0x200000000000");
}

TEST_P(Waiting, ALoopThatChangesMemoryGetsNoMessage) {
  settings().patience = 0ms;
  b.repeat_until([&] { return b.below(imm32(200'000), update(Combine::Add, imm32(0), imm32(1))); });
  ::testing::internal::CaptureStderr();
  run(4, 1, 64);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST_P(Waiting, ALoopThatComputesAndLooksAtAFlagGetsNoMessage) {
  settings().patience = 0ms;
  const Value sum = b.copy(imm_f32(0));
  b.repeat_until([&] {
    b.assign(sum, b.op(Op::Fma, Type::F32, {sum, imm_f32(1), imm_f32(1)}));
    return b.bit_or(b.eq(sum, imm_f32(100'000)), b.ne(poll(imm32(0)), imm32(0)));
  });
  ::testing::internal::CaptureStderr();
  run(2, 1, 64);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

INSTANTIATE_TEST_SUITE_P(, Waiting, ::testing::Values(Way::Interpreter, Way::Jit));

}  // namespace
}  // namespace softwarp::engine::testing
