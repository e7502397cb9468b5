// The machine code for the kernels in code/. `// cpu:` names the CPU, and `// look for:` the
// mnemonics and called functions that matter. Each is expected to be there or not.
#include <fmt/core.h>

#include "../ir/cases.h"
#include "engine/jit/code.h"
#include "engine/jit/helper.h"
#include "ir/passes/passes.h"
#include "support/file.h"
#include "support/scratch_folder.h"

namespace softwarp::engine::jit {
namespace {

class Code : public softwarp::testing::IrCase {
 protected:
  void TearDown() override {
    unsetenv(kCpuVariable);
    unsetenv(kDumpVariable);
  }
};

TEST_P(Code, HasTheExpectedInstructions) {
  const ScratchFolder dumps("code");
  setenv(kCpuVariable, setting("cpu").at(0).c_str(), 1);
  setenv(kDumpVariable, dumps.path().c_str(), 1);
  ir::optimize(kernel);
  const auto [x, y, z] = block();
  const std::string request = encode(kernel, {.block = {x, y, z}});
  const std::string answer = ask_helper({"", {.optimizes_all = true}, request});
  ASSERT_TRUE(decode_image(answer, request)) << answer;

  std::string assembly;
  for (const auto& dump : std::filesystem::directory_iterator(dumps.path()))
    if (dump.path().extension() == ".s") assembly = read_file(dump.path());
  std::string found;
  for (const std::string& mnemonic : setting("look for"))
    found += fmt::format(
        "{} {}\n", assembly.find("\t" + mnemonic) == std::string::npos ? "lacks" : "has", mnemonic);
  expect(found);
}

INSTANTIATE_TEST_SUITE_P(Cases, Code, Code::in("engine/code"), Code::name);

}  // namespace
}  // namespace softwarp::engine::jit
