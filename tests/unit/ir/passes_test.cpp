#include "ir/passes/passes.h"

#include <gtest/gtest.h>

#include "ir/builder.h"

namespace softwarp::ir {
namespace {

class Passes : public ::testing::Test {
 protected:
  std::string after(void (*pass)(Kernel&)) {
    b.emit(Op::Exit, Type::U32, {}, {});
    EXPECT_EQ(verify(kernel), "");
    pass(kernel);
    EXPECT_EQ(verify(kernel), "");
    return print(kernel);
  }
  void show(Value value) { b.store(4, {Space::Shared, imm32(0)}, value); }

  Kernel kernel;
  Builder b{kernel};
  Value lane = b.special(Special::Lane);
};

TEST_F(Passes, SimplifyFoldsCopiesConstantsAndDeadCode) {
  b.mul(lane, lane);
  b.when(b.eq(imm32(2), imm32(2)), [&] { show(b.add(b.copy(lane), b.shl(imm32(1), imm32(3)))); });
  const std::string text = after(simplify);
  EXPECT_EQ(text.substr(0, text.find("b1:")), R"(b0:
  r0 = ReadSpecial.lane.u32
  r5 = Add.u32 r0, 8
  Store.shared.b32.u32 0, r5
  Exit
)") << text;
}

TEST_F(Passes, ANanBecomesCanonicalOnlyWhereItIsSeen) {
  show(b.op(Op::Add, Type::F32, {b.op(Op::Mul, Type::F32, {lane, lane}), lane}));
  EXPECT_EQ(after(defer_canonical_nans), R"(b0:
  r0 = ReadSpecial.lane.u32
  r1 = Mul.any_nan.f32 r0, r0
  r2 = Add.any_nan.f32 r1, r0
  r3 = CanonicalNan.f32 r2
  Store.shared.b32.u32 0, r3
  Exit
)");
}

TEST_F(Passes, ALoopThatPollsEndsWithAYield) {
  b.repeat_until([&] {
    const Value flag = b.load(Type::U32, 4, {Space::Shared, imm32(0)});
    b.last().order = Order::Volatile;
    return b.eq(flag, lane);
  });
  EXPECT_NE(after(order_blocks).find("b2:\n  Yield\n  Jump b1\nb3:\n  Exit"), std::string::npos);
}

TEST_F(Passes, AWindowsAddressGetsItsSpace) {
  b.store(4, {Space::Generic, b.add(b.widen(lane), imm64(window_of(Space::Local)))}, lane);
  EXPECT_NE(after(infer_spaces).find("Store.local"), std::string::npos);
}

TEST_F(Passes, AFirstValueGetsItsOwnRegister) {
  show(lane);
  b.assign(lane, b.add(lane, lane));
  show(lane);
  EXPECT_EQ(after(split_first_values), R"(b0:
  r2 = ReadSpecial.lane.u32
  r0 = Move.u32 r2
  Store.shared.b32.u32 0, r2
  r1 = Add.u32 r2, r2
  r0 = Move.u32 r1
  Store.shared.b32.u32 0, r0
  Exit
)");
}

TEST_F(Passes, TheVerifierNamesAWrongWidth) {
  b.op(Op::Add, Type::U64, {lane, lane});
  b.emit(Op::Exit, Type::U32, {}, {});
  EXPECT_NE(verify(kernel).find("width of operands"), std::string::npos);
}

}  // namespace
}  // namespace softwarp::ir
