// What the JIT's analysis must find for its code to be fast. The engine's fuzzer checks that what
// it finds is true.
#include "engine/jit/compiler/plan.h"

#include <gtest/gtest.h>

#include "engine/jit/compiler/serial_loops.h"
#include "ir/builder.h"
#include "ir/passes/passes.h"

namespace softwarp::engine::jit {
namespace {

using namespace ir;

class Planning : public ::testing::Test {
 protected:
  Plan plan_for(Dim3 block) {
    b.emit(Op::Exit, Type::U32, {}, {});
    order_blocks(kernel);
    split_after_suspensions(kernel);
    return {kernel, {block}};
  }

  Kernel kernel;
  Builder b{kernel};
  Value x = b.special(Special::ThreadX);
  Value unknown = b.special(Special::BlockX);
};

TEST_F(Planning, TheUsualIndexIsConsecutiveAndCannotWrap) {
  const Value index = b.widen(b.add(b.mul(unknown, b.special(Special::BlockSizeX)), x), true);
  const Shape shape = plan_for({256}).shape_of(index);
  EXPECT_EQ(shape.groups, 1);
  EXPECT_EQ(shape.pattern[31], 31);
  EXPECT_EQ(shape.jump, 0);
}

TEST_F(Planning, TwoRowsInAWarpHaveABaseEach) {
  const Value index = b.widen(b.add(b.mul(b.special(Special::ThreadY), unknown), x), true);
  const Shape shape = plan_for({16, 16}).shape_of(index);
  EXPECT_EQ(shape.groups, 2);
  EXPECT_EQ(shape.pattern[31], 15);
  EXPECT_NE(shape.jump, 0);
}

TEST_F(Planning, ATestOfTheWarpIsUniform) {
  const Value whole = b.below(x, imm32(64));
  const Value part = b.below(x, imm32(48));
  const Plan plan = plan_for({256});
  EXPECT_TRUE(plan.shape_of(whole).is_uniform());
  EXPECT_TRUE(plan.shape_of(part).is_vector());
}

TEST_F(Planning, ACounterStaysScalarUnlessLanesTakeItOutOfTheLoop) {
  const Value inner = b.copy(imm32(0));
  const Value kept = b.copy(imm32(0));
  b.repeat_until([&] {
    b.assign(inner, b.add(inner, imm32(1)));
    b.assign(kept, b.add(kept, imm32(1)));
    return b.below(x, inner);
  });
  b.store(4, {Space::Shared, imm32(0)}, kept);
  const Plan plan = plan_for({32});
  EXPECT_TRUE(plan.shape_of(inner).is_uniform());
  EXPECT_TRUE(plan.shape_of(kept).is_vector());
}

TEST_F(Planning, ChasingPointersRunsALaneAtATime) {
  const Value node = b.load(Type::U64, 8, {Space::Global, b.widen(b.shl(x, imm32(3)))});
  b.repeat_until([&] {
    b.assign(node, b.load(Type::U64, 8, {Space::Global, node}));
    return b.eq(node, imm64(0));
  });
  const Plan plan(serialize_loops(plan_for({32})).value_or(kernel), {{32}});
  int vector_loads = 0;
  for (const ir::Block& block : plan.kernel.blocks)
    for (const Instruction& in : block.code)
      vector_loads += in.op == Op::Load && plan.shape_of(in.results[0]).is_vector() ? 1 : 0;
  EXPECT_EQ(vector_loads, 1);
}

}  // namespace
}  // namespace softwarp::engine::jit
