#include "ir/op_table.h"

#include <gtest/gtest.h>

#include <random>
#include <sstream>

#include "ir/builder.h"
#include "ir/intrinsic.h"
#include "ir/table/row_rules.h"

namespace softwarp::ir {
namespace {

// A call with random options that go together, and the values that its signature asks for.
Instruction draw_call(Intrinsic intrinsic, std::mt19937& random) {
  Instruction call{.op = Op::Call, .intrinsic = intrinsic};
  int tries = 0;
  do {
    for (const Option option : info_of(intrinsic).options) {
      const OptionValues& values = info_of(option).values;
      // Most options of a valid call are 0, so that is drawn more often.
      const bool is_least = random() % 4 == 0;
      info_of(option).set(call, values.least + (is_least ? 0 : random() % (values.most + 1)));
    }
  } while (!signature_of(call).is_valid && ++tries < 1'000'000);
  const Signature signature = signature_of(call);
  for (const Parameter& parameter : signature.operands())
    call.operands.insert(call.operands.end(), parameter.count, constant(parameter.width, 0));
  call.results.assign(signature.results.count, {0, signature.results.width, false});
  return call;
}

TEST(OpTable, EveryRowGivesAValidCallWhoseOptionsReadBack) {
  std::mt19937 random(1);
  for (size_t row = 0; row < kIntrinsics.size(); ++row) {
    SCOPED_TRACE(kIntrinsics[row].name);
    const Instruction call = draw_call(static_cast<Intrinsic>(row), random);
    ASSERT_STREQ(find_signature_fault(call), nullptr);

    Instruction read{.op = Op::Call, .intrinsic = call.intrinsic};
    std::istringstream words(print_options(call));
    for (std::string word; words >> word;) ASSERT_TRUE(parse_option(read, word)) << word;
    for (const Option option : info_of(call).options)
      EXPECT_EQ(info_of(option).get(read), info_of(option).get(call)) << info_of(option).name;

    Instruction longer = call;
    longer.operands.push_back(imm32(0));
    EXPECT_STREQ(find_signature_fault(longer), "wrong number or width of operands");
  }
}

TEST(OpTable, OptionsAreCheckedAgainstTheRow) {
  Instruction copy{.op = Op::Call, .intrinsic = Intrinsic::cp_async};
  copy.operands = {imm32(0), imm64(0), imm32(4)};
  EXPECT_STREQ(find_signature_fault(copy), "the options do not go together");
  for (const char* word : {"size", "size=", "size=17", "size=4x", "rank=2", "nothing"})
    EXPECT_FALSE(parse_option(copy, word)) << word;
  ASSERT_TRUE(parse_option(copy, "size=8"));
  EXPECT_STREQ(find_signature_fault(copy), nullptr);
  copy.options.rank = 2;
  EXPECT_EQ(find_stray_option(copy), Option::rank);
}

TEST(OpTable, AnEffectFollowsTheOptions) {
  Instruction store{.op = Op::Call, .combine = Combine::Exchange};
  store.intrinsic = Intrinsic::bulk_store;
  EXPECT_FALSE(signature_of(store).touches(AccessKind::Atomic));
  store.combine = Combine::Add;
  const Effect effect = signature_of(store).at(0)->effect;
  EXPECT_EQ(effect.kind, AccessKind::Atomic);
  EXPECT_EQ(effect.space, Space::Global);
  EXPECT_EQ(effect.size_operand, 2);
}

// The build makes the same test of every row.
TEST(OpTable, ARowThatLacksAPartIsRefused) {
  const auto fault_without = [](Intrinsic intrinsic, auto remove) {
    OpInfo row = info_of(intrinsic);
    EXPECT_EQ(find_row_fault(row), "");
    remove(row);
    return find_row_fault(row);
  };
  using enum Intrinsic;
  EXPECT_NE(fault_without(atomic_128, [](OpInfo& row) { row.traits = kPure; }), "");
  EXPECT_NE(fault_without(atomic_128, [](OpInfo& row) { row.cost = CostClass::Logic; }), "");
  EXPECT_NE(fault_without(atomic_128, [](OpInfo& row) { row.options = {Option::space}; }), "");
  EXPECT_NE(fault_without(bulk_load, [](OpInfo& row) { row.role = Role::Immediate; }), "");
  EXPECT_NE(fault_without(bulk_clear,
                          [](OpInfo& row) { row.signature = info_of(find_nth_set).signature; }),
            "");
}

}  // namespace
}  // namespace softwarp::ir
