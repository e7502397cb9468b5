// Faults, waiting and changing engines, on both engines.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "harness.h"

namespace softwarp::engine::testing {
namespace {

using namespace ir;

class Engines : public ::testing::TestWithParam<Way> {
 protected:
  void TearDown() override { settings() = before_; }

  Address word(Value index) {
    return {Space::Global, b.add(base, b.mul(b.widen(index), imm64(4)))};
  }
  Value poll(const Address& address) {
    const Value value = b.load(Type::U32, 4, address);
    b.last().order = Order::Volatile;
    return value;
  }
  std::optional<Fault> run(uint32_t blocks, uint32_t threads) {
    b.emit(Op::Exit, Type::U32, {}, {});
    return launch(kernel, GetParam(), {blocks}, {threads}, buffer);
  }
  void expect_fault(FaultKind kind, const std::string& words, uint32_t blocks, uint32_t threads) {
    const Fault fault = run(blocks, threads).value_or(Fault{FaultKind::Cancelled, "no fault"});
    EXPECT_EQ(fault.kind, kind);
    EXPECT_NE(fault.message.find(words), std::string::npos) << fault.message;
  }

  Kernel kernel;
  Builder b{kernel};
  Value base = buffer_address(b);
  Value thread = b.special(Special::ThreadX);
  Buffer buffer{1024};

 private:
  Settings before_ = settings();
};

TEST_P(Engines, NamesTheThreadWhoseIndexWrapped) {
  b.store(4, word(b.sub(imm32(40), thread)), thread);
  expect_fault(FaultKind::IllegalAddress, "thread (41, 0, 0)", 1, 64);
}

TEST_P(Engines, FaultsOnAMisalignedAddress) {
  b.store(4, {Space::Global, b.add(base, imm64(2))}, thread);
  expect_fault(FaultKind::MisalignedAddress, "misaligned", 1, 32);
}

TEST_P(Engines, FaultsBeyondSharedMemory) {
  kernel.static_shared_size = 128;
  b.store(4, {Space::Shared, b.shl(thread, imm32(2)), kSharedStart}, thread);
  expect_fault(FaultKind::IllegalAddress, "thread (32, 0, 0)", 1, 64);
}

TEST_P(Engines, ReportsWarpsAtDifferentBarriers) {
  b.emit(Op::Barrier, Type::U32, {}, {b.shr(thread, imm32(5)), imm32(0)});
  expect_fault(FaultKind::Deadlock, "64 threads", 1, 64);
}

TEST_P(Engines, StopsAnEndlessLoopAtTheTimeout) {
  settings().timeout_seconds = 0.05;
  b.repeat_until([&] { return b.eq(thread, imm32(99)); });
  expect_fault(FaultKind::Timeout, "timeout", 1, 32);
}

// Their addresses are those of a run of single words.
TEST_P(Engines, EveryOtherLaneLoadsAWholePair) {
  std::iota(buffer.words.begin(), buffer.words.end(), 0);
  b.when(b.eq(b.bit_and(thread, imm32(1)), imm32(0)), [&] {
    const Value second = b.fresh(Width::B32);
    b.access(Op::Load, Type::U32, 4, word(thread), {b.fresh(Width::B32), second}, {});
    b.store(4, word(b.add(thread, imm32(100))), second);
  });
  EXPECT_FALSE(run(1, 32));
  for (uint32_t lane = 0; lane < kWarpSize; lane += 2)
    EXPECT_EQ(buffer.words[100 + lane], lane + 1);
}

TEST_P(Engines, ReportsATrapAtTheStart) {
  kernel.blocks[0].code.clear();
  b.trap(TrapKind::Trap);
  b.enter(b.add_block());
  expect_fault(FaultKind::Trap, "trap in kernel", 1, 64);
}

TEST_P(Engines, ReportsATrapAfterABarrier) {
  b.emit(Op::Barrier, Type::U32, {}, {imm32(0), imm32(0)});
  b.trap(TrapKind::BadCallTarget);
  b.enter(b.add_block());
  expect_fault(FaultKind::BadCallTarget, "no function", 1, 64);
}

TEST_P(Engines, ATrapEndsTheEndlessLoopOfAnEarlierWarp) {
  const uint32_t loop = b.add_block(), trap = b.add_block();
  const Value round = b.copy(imm32(0));
  b.branch(b.below(thread, imm32(32)), loop, trap);
  b.enter(loop);
  b.assign(round, b.add(round, imm32(1)));
  b.store(4, word(thread), round);
  b.jump(loop);
  b.enter(trap);
  b.trap(TrapKind::Trap);
  b.enter(b.add_block());
  expect_fault(FaultKind::Trap, "thread (32, 0, 0)", 1, 64);
}

// With enough values alive that every register of the CPU is used.
TEST_P(Engines, OfTwoNansTheFirstSurvives) {
  constexpr uint64_t kNan = 0x7ff8'0000'0000'0000;
  const Value first = b.bit_or(b.widen(b.load(Type::U32, 4, word(thread))), imm64(kNan));
  const Value second =
      b.bit_or(b.widen(b.load(Type::U32, 4, word(b.add(thread, imm32(32))))), imm64(kNan));
  uint32_t row = 2;
  for (const Op op : {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Fma}) {
    std::vector<Value> operands(op == Op::Fma ? 3 : 2, second);
    operands[0] = first;
    b.store(4, word(b.add(thread, imm32(32 * row++))), b.low_half(b.op(op, Type::F64, operands)));
  }
  std::iota(buffer.words.begin(), buffer.words.end(), 0);
  EXPECT_FALSE(run(1, 32));
  for (uint32_t at = 64; at < 32 * row; ++at) EXPECT_EQ(buffer.words[at], at % 32);
}

TEST_P(Engines, TheRootOfANegativeNumberIsTheCanonicalNan) {
  std::fill_n(buffer.words.begin(), 32, std::bit_cast<uint32_t>(-1.0F));
  for (const auto& [index, to] : {std::pair(imm32(0), 32), std::pair(thread, 64)}) {
    const Value root = b.op(Op::Sqrt, Type::F32, {b.load(Type::F32, 4, word(index))});
    b.store(4, word(b.add(thread, imm32(to))), b.high_half(b.convert(Type::F64, Type::F32, root)));
  }
  EXPECT_FALSE(run(1, 32));
  EXPECT_EQ(buffer.words[32], 0x7fffffff);
  EXPECT_EQ(buffer.words[64], 0x7fffffff);
}

// Blocks on several threads write and read the same vectors, in each way that the engines move
// them.
TEST_P(Engines, NoVectorTears) {
  settings().threads = 2;
  const Value round = b.copy(imm32(0));
  const auto write_and_read = [&](Value index, uint32_t count, Order order) {
    const Address place = word(b.mul(index, imm32(4)));
    b.access(Op::Store, Type::U32, 4, place, {}, std::vector(count, round)).order = order;
    b.emit(Op::Fence, Type::U32, {}, {}).scope = Scope::Block;
    std::vector<Value> seen(count);
    std::ranges::generate(seen, [&] { return b.fresh(Width::B32); });
    b.access(Op::Load, Type::U32, 4, place, seen, {}).order = order;
    b.when(b.ne(seen.front(), seen.back()), [&] { b.store(4, word(imm32(1000)), imm32(1)); });
  };
  b.repeat_until([&] {
    write_and_read(thread, 4, Order::Weak);
    b.when(b.ne(thread, imm32(3)), [&] { write_and_read(thread, 4, Order::Weak); });
    write_and_read(b.add(thread, imm32(32)), 2, Order::Weak);
    write_and_read(imm32(64), 4, Order::Weak);
    write_and_read(imm32(65), 4, Order::Volatile);
    b.assign(round, b.add(round, imm32(1)));
    return b.eq(round, imm32(20'000));
  });
  EXPECT_FALSE(run(4, 32));
  EXPECT_EQ(buffer.words[0], 19'999);
  EXPECT_EQ(buffer.words[1000], 0);
}

// Each thread of the grid waits for the next one, which runs later.
class Relay : public Engines {
 protected:
  void expect_relay() {
    const Value id = b.add(b.mul(b.special(Special::BlockX), imm32(40)), thread);
    buffer.words[200] = 1;
    const Value seen = b.fresh(Width::B32);
    b.repeat_until([&] {
      b.assign(seen, poll(word(b.add(id, imm32(1)))));
      return b.ne(seen, imm32(0));
    });
    b.store(4, word(id), b.add(seen, imm32(1)));
    EXPECT_FALSE(run(5, 40));
    EXPECT_EQ(buffer.words[0], 201);
  }
};

TEST_P(Relay, PassesThroughLanesWarpsAndBlocks) { expect_relay(); }

TEST_P(Relay, PassesUnderAShuffledSchedule) {
  settings().schedule_seed = 7;
  expect_relay();
}

TEST_P(Engines, ASeedMakesARaceShowAndRepeats) {
  const Address counter = word(imm32(0));
  b.store(4, counter, b.add(b.load(Type::U32, 4, counter), imm32(1)));
  b.emit(Op::Exit, Type::U32, {}, {});
  const auto total = [&](uint64_t seed) {
    settings().schedule_seed = seed;
    Buffer fresh(1024);
    launch(kernel, GetParam(), {64}, {64}, fresh);
    return fresh.words[0];
  };
  EXPECT_EQ(total(1), total(1));
  EXPECT_NE(total(1), total(2));
}

TEST_P(Engines, UnderSomeSeedEachBlockComesFirst) {
  const Value block = b.special(Special::BlockX);
  b.access(Op::Atomic, Type::U32, 4, word(imm32(0)), {}, {imm32(0), b.add(block, imm32(1))})
      .combine = Combine::Cas;
  b.emit(Op::Exit, Type::U32, {}, {});
  uint32_t winners = 0;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    settings().schedule_seed = seed;
    Buffer fresh(1024);
    launch(kernel, GetParam(), {3}, {1}, fresh);
    winners |= 1U << fresh.words[0];
  }
  EXPECT_EQ(winners, 0b1110);
}

INSTANTIATE_TEST_SUITE_P(, Engines, ::testing::Values(Way::Interpreter, Way::Jit));
INSTANTIATE_TEST_SUITE_P(, Relay, ::testing::Values(Way::Interpreter, Way::Jit));

class Switching : public Engines {};

// Long enough for the compiler to take over in the middle of the loop.
TEST_P(Switching, KeepsTheStateOfALongLoop) {
  constexpr uint32_t kRounds = 20'000'000;
  const Value round = b.copy(imm32(0));
  const Value sum = b.copy(thread);
  b.repeat_until([&] {
    b.assign(sum, b.add(b.mul(sum, imm32(3)), round));
    b.assign(round, b.add(round, imm32(1)));
    return b.eq(round, imm32(kRounds));
  });
  b.store(4, word(thread), sum);
  EXPECT_FALSE(run(1, 32));
  uint32_t wanted = 31;
  for (uint32_t i = 0; i < kRounds; ++i) wanted = wanted * 3 + i;
  EXPECT_EQ(buffer.words[31], wanted);
}

INSTANTIATE_TEST_SUITE_P(, Switching, ::testing::Values(Way::Auto));

}  // namespace
}  // namespace softwarp::engine::testing
