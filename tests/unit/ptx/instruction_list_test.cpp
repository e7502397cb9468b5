// Keeps the tables of docs/ptx.md in step with the table of opcodes.
#include <gtest/gtest.h>

#include <fstream>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "support/text.h"

namespace softwarp::ptx {
namespace {

const std::set<std::string> kOpcodes = {
#define SOFTWARP_INSTRUCTION(name, function, sm, version) name,
#include "ptx/lower/opcodes/all.inc"
#undef SOFTWARP_INSTRUCTION
};

// The longest opcode that starts the name, or nothing.
std::string opcode_of(std::string name) {
  while (!name.empty() && !kOpcodes.contains(name)) {
    const size_t dot = name.rfind('.');
    name.resize(dot == std::string::npos ? 0 : dot);
  }
  return name;
}

// The state of each name in the tables of instructions.
std::map<std::string, std::string> read_page() {
  std::map<std::string, std::string> states;
  std::ifstream page(SOFTWARP_SOURCE_DIR "/docs/ptx.md");
  bool lists_instructions = false;
  for (std::string line; std::getline(page, line);) {
    if (!line.starts_with('|')) lists_instructions = false;
    if (line.starts_with("| Instructions |")) lists_instructions = true;
    if (!lists_instructions || !line.starts_with("| `")) continue;
    const std::vector<std::string> cells = split(line, '|');
    const std::vector<std::string> quoted = split(cells.at(1), '`');
    for (size_t i = 1; i < quoted.size(); i += 2) states[quoted[i]] = split(cells.at(2), ' ').at(1);
  }
  return states;
}

TEST(InstructionList, GivesEachNameAnOpcodeAndAState) {
  for (const auto& [name, state] : read_page()) {
    const std::string opcode = opcode_of(name);
    ASSERT_NE(opcode, "") << "docs/ptx.md lists " << name << ", which has no opcode";
    EXPECT_TRUE(state == "verified" || state == "implemented")
        << "docs/ptx.md calls " << name << " " << state;
  }
}

TEST(InstructionList, NamesEveryOpcode) {
  std::set<std::string> listed;
  for (const auto& [name, state] : read_page()) listed.insert(opcode_of(name));
  for (const std::string& opcode : kOpcodes) {
    EXPECT_TRUE(listed.contains(opcode)) << "docs/ptx.md lacks " << opcode;
  }
}

}  // namespace
}  // namespace softwarp::ptx
