// What the lower form must be for its code to be fast; the engine's fuzzer checks that it is right.
// The kernels in cases/ are in SSA form. `// run:` names the passes that follow the general form.
// `// with:` gives a specialisation: `facts` are those of 8 blocks, with all memory mapped.
// `// only:` keeps the lines that have one of its words.
#include "../ir/cases.h"
#include "engine/jit/lower/passes.h"
#include "ir/analysis/facts.h"
#include "ir/analysis/ssa_verifier.h"

namespace softwarp::engine::jit::lower {
namespace {

class Lenient final : public ir::FactFinder::Judge {
  bool is_inside(const ir::Instruction&, uint64_t first, uint64_t last) override {
    return last - first < 1 << 20;
  }
  bool is_in_main_memory(const ir::Instruction&, uint64_t) override { return true; }
};

class Lower : public testing::IrCase {
 protected:
  std::vector<ir::Fact> facts() const {
    if (!has("with", "facts")) return {};
    const std::vector<uint64_t> parameters(8, 1 << 24);
    Lenient judge;
    std::vector<ir::Fact> best;
    for (const ir::FactSet holding :
         ir::FactFinder(kernel).find({block(), {8, 1, 1}, std::as_bytes(std::span(parameters)), {}},
                                     {{}, {7, 0, 0}}, judge))
      best.push_back(ir::best_of(holding));
    return best;
  }

  std::string chosen_lines(const std::string& text) const {
    const std::vector<std::string> words = setting("only");
    std::string chosen;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      bool is_chosen = words.empty();
      for (const std::string& word : words) is_chosen |= line.find(word) != std::string::npos;
      if (is_chosen) chosen += line + "\n";
    }
    return chosen;
  }
};

TEST_P(Lower, GivesTheExpectedText) {
  ASSERT_EQ(ir::verify_ssa(kernel), "");
  std::vector<Pass> passes;
  for (const Pass& pass : kPasses)
    if (has("run", std::string(pass.name))) passes.push_back(pass);
  ASSERT_EQ(passes.size(), setting("run").size()) << "a pass is unknown";
  const auto [x, y, z] = block();
  const Lowered lowered = lower(kernel,
                                {.block = {x, y, z},
                                 .enters_loops = has("with", "enters_loops"),
                                 .interruptible = has("with", "interruptible"),
                                 .is_tangled = has("with", "is_tangled"),
                                 .facts = facts()},
                                passes);
  EXPECT_EQ(ir::verify(lowered.plan->kernel), "");
  EXPECT_EQ(ir::verify_ssa(lowered.plan->kernel), "");
  expect(chosen_lines(print(lowered.function)));
}

INSTANTIATE_TEST_SUITE_P(Cases, Lower, Lower::in("lower/cases"), Lower::name);

}  // namespace
}  // namespace softwarp::engine::jit::lower
