// Runs PTX that compilers rarely write. In each file of programs/, a line
//   // expect NAME: 1 2 3
// says what the function NAME gives to threads 0, 1 and 2, which pass it their number. In place of
// the numbers, `fault` and some words say how one thread fails.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "engine/launch.h"
#include "ptx/program.h"

namespace softwarp {
namespace {

constexpr uint64_t kResults = 0x7000'0000'0000;

class Results : public engine::GlobalMemory {
 public:
  engine::Span find(uint64_t address, bool /*for_writing*/) override {
    if (address - kResults >= sizeof words) return {};
    return {kResults, sizeof words, reinterpret_cast<std::byte*>(words)};
  }

  alignas(64) uint32_t words[1024] = {};
};

std::string kernel_calling(const std::string& function) {
  return ".entry test(.param .u64 results) {\n"
         "  .reg .b32 t, v; .reg .b64 address;\n"
         "  mov.u32 t, %tid.x;\n"
         "  call (v), " +
         function +
         ", (t);\n"
         "  ld.param.u64 address, [results];\n"
         "  mad.wide.u32 address, t, 4, address;\n"
         "  st.global.u32 [address], v;\n"
         "}\n";
}

// The numbers that the threads give, or the fault.
std::string run(const std::string& text, const std::string& function, uint32_t threads) {
  const ptx::Program program({{.text = text + kernel_calling(function)}});
  ir::Kernel kernel = program.lower(0);
  EXPECT_EQ(kernel.unsupported + verify(kernel), "");
  std::vector<std::byte> constants(program.constant_bank_size());
  for (const ptx::Variable& variable : program.variables()) {
    std::ranges::copy(variable.initial, constants.begin() + variable.constant_offset);
  }
  const auto prepared = engine::make_program(std::move(kernel));
  Results results;
  const auto fault = engine::run({.program = prepared.get(),
                                  .block = {threads, 1, 1},
                                  .parameters = std::as_bytes(std::span(&kResults, 1)),
                                  .constants = constants,
                                  .memory = &results});
  if (fault) return fault->message;
  std::string numbers;
  for (const uint32_t word : std::span(results.words, threads))
    numbers += " " + std::to_string(word);
  return numbers;
}

TEST(Programs, GiveWhatTheyExpect) {
  const std::string marker = "// expect ";
  const std::string fault = " fault ";
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(PROGRAMS)) {
    std::stringstream text;
    text << std::ifstream(file.path()).rdbuf();
    for (std::string line; std::getline(text, line);) {
      if (!line.starts_with(marker)) continue;
      const size_t colon = line.find(':');
      const std::string function = line.substr(marker.size(), colon - marker.size());
      const std::string expected = line.substr(colon + 1);
      SCOPED_TRACE(file.path().filename().string() + ": " + function);
      if (expected.starts_with(fault)) {
        const std::string message = run(text.str(), function, 1);
        EXPECT_NE(message.find(expected.substr(fault.size())), std::string::npos) << message;
      } else {
        EXPECT_EQ(run(text.str(), function, std::ranges::count(expected, ' ')), expected);
      }
      ++count;
    }
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace softwarp
