// The passes and analyses, on the files in cases/. `// run:` names passes, and `// show:` an
// analysis whose findings become comments.
#include <fmt/core.h>

#include <map>

#include "cases.h"
#include "ir/analysis/divergence.h"
#include "ir/analysis/induction.h"
#include "ir/analysis/pointer_origins.h"
#include "ir/analysis/ssa_verifier.h"
#include "ir/passes/passes.h"
#include "ir/register_form.h"

namespace softwarp::ir {
namespace {

struct Step {
  void (*run)(Kernel&);
  bool gives_ssa;
};

const std::map<std::string, Step> kSteps{
    {"join_blocks", {join_blocks, false}},
    {"order_blocks", {order_blocks, false}},
    {"enter_ssa", {[](Kernel& kernel) { enter_ssa(kernel); }, true}},
    {"propagate", {propagate, true}},
    {"drop_dead_code", {drop_dead_code, true}},
    {"simplify", {simplify, true}},
    {"infer_spaces", {infer_spaces, true}},
    {"defer_canonical_nans", {defer_canonical_nans, true}},
    {"reroll_loops", {reroll_loops, true}},
    {"join_products", {join_products, true}},
    {"order_sums", {order_sums, true}},
    {"add_yields", {add_yields, true}},
    {"optimize", {optimize, true}},
    {"leave_ssa", {[](Kernel& kernel) { kernel = leave_ssa(kernel).kernel; }, false}},
    {"as_lowered", {[](Kernel& kernel) { kernel = as_lowered(kernel).kernel; }, false}}};

class Ir : public testing::IrCase {
 protected:
  std::string analysed() {
    const DefUse values(kernel);
    const Loops loops(kernel);
    const Dominators dominators(kernel);
    if (has("show", "shapes")) {
      const Divergence found = find_divergence(values, loops, dominators, {block()});
      return print(kernel, [&](Value value) { return describe(found.shape_of(value)); });
    }
    if (has("show", "origins")) {
      const PointerOrigins origins(values);
      return print(kernel, [&](Value value) {
        if (const auto space = origins.window(value)) return std::string(name_of(*space));
        const auto offset = origins.parameter(value);
        return offset ? fmt::format("parameter {}", *offset) : "";
      });
    }
    return has("show", "loops") ? loops_text(values, loops, dominators)
                                : liveness_text(loops, dominators);
  }

  static std::string loops_text(const DefUse& values, const Loops& loops,
                                const Dominators& dominators) {
    std::string text;
    for (const Loop& loop : loops.all()) {
      text += fmt::format("b{} to b{}: depth {}, below b{}{}, leads to", loop.head, loop.latch,
                          loop.depth, dominators.immediate(loop.head),
                          loop.is_reducible ? "" : ", irreducible");
      for (const uint32_t exit : loop.exits) text += fmt::format(" b{}", exit);
      const Induction induction = find_induction(loop, values, dominators);
      for (const InductionVariable& variable : induction.variables)
        text += fmt::format(", {} += {}", print(variable.value), variable.step);
      text += induction.most_rounds ? fmt::format(", {} rounds\n", *induction.most_rounds) : "\n";
    }
    return text;
  }

  std::string liveness_text(const Loops& loops, const Dominators& dominators) const {
    const Liveness liveness(kernel, loops);
    std::string text;
    for (uint32_t block = 0; block < kernel.blocks.size(); ++block) {
      text += fmt::format("b{}:", block);
      for (const uint32_t reg : liveness.live_before(block, 0, dominators))
        text += " " + print({reg, kernel.registers[reg], false});
      text += "\n";
    }
    return text;
  }
};

TEST_P(Ir, GivesTheExpectedText) {
  for (const std::string& name : setting("run")) {
    kSteps.at(name).run(kernel);
    ASSERT_EQ(verify(kernel), "") << name;
    if (kSteps.at(name).gives_ssa) ASSERT_EQ(verify_ssa(kernel), "") << name;
  }
  EXPECT_EQ(print(parse(print(kernel))), print(kernel));
  if (setting("show").empty()) return expect(print(kernel));
  ASSERT_EQ(verify_ssa(kernel), "");
  expect(analysed());
}

INSTANTIATE_TEST_SUITE_P(Cases, Ir, Ir::in("ir/cases"), Ir::name);

std::string fault_in(std::string_view text) {
  try {
    const Kernel kernel = parse(text);
    const std::string fault = verify(kernel);
    return fault.empty() ? verify_ssa(kernel) : fault;
  } catch (const TextError& error) {
    return error.what();
  }
}

TEST(IrText, AFaultIsNamed) {
  const std::pair<const char*, const char*> faults[] = {
      {"b0:\n r0 = Frob.u32 1\n Exit", "line 2: there is no operation `Frob`"},
      {"b0:\n r0 = Add.u32[space=local] 1, 2\n Exit", "Add has no option `space=local`"},
      {"b0:\n r0 = Move.u32 1\n d1 = Move.u64 d0\n Exit", "line 3: d0 had another width"},
      {"b0:\n Jump", "a target is missing"},
      {"b1:\n Exit", "b0 must come next"},
      {"b0:\n d0 = Add.u64 1, 2\n Exit", "width of operands"},
      {"b0:\n Jump b1(1L)\nb1(r0):\n Exit", "arguments"},
      {"b0:\n r0 = Move.u32 1\n r0 = Move.u32 2\n Exit", "register 0 is written again"},
      {"b0:\n r0 = Add.u32 r1, 1\n Exit", "register 1 may be read before it is written"},
      {"b0:\n Jump b1\nb1:\n p0 = Move.pred true\n Branch p0, b2, b3\nb2:\n Jump b1\n"
       "b3:\n p1 = Move.pred p0\n Exit",
       "register 0 is read outside its loop"},
      {"b0:\n Jump b2\nb1:\n Exit\nb2:\n Jump b1", "no earlier block leads to b1"}};
  for (const auto& [text, cause] : faults)
    EXPECT_NE(fault_in(text).find(cause), std::string::npos) << fault_in(text);
}

}  // namespace
}  // namespace softwarp::ir
