// Tests that are files of IR text. A file has settings in comments, such as `// run: propagate`,
// then its kernel, a line `----`, and what is expected. With SOFTWARP_REWRITE_CASES=1 a test writes
// what it got into the file instead, for you to read in the diff.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "ir/text/text.h"

namespace softwarp::testing {

class IrCase : public ::testing::TestWithParam<std::filesystem::path> {
 public:
  // `folder` is below tests/unit.
  static auto in(const std::string& folder) {
    const std::filesystem::directory_iterator files(SOFTWARP_SOURCE_DIR "/tests/unit/" + folder);
    std::vector<std::filesystem::path> paths(begin(files), end(files));
    std::ranges::sort(paths);
    return ::testing::ValuesIn(paths);
  }
  static std::string name(const ::testing::TestParamInfo<ParamType>& info) {
    return info.param.stem();
  }

 protected:
  void SetUp() override {
    std::ifstream file(GetParam());
    const std::string text(std::istreambuf_iterator<char>(file), {});
    const size_t rule = text.find(kRule);
    ASSERT_NE(rule, std::string::npos) << "the line ---- is missing";
    input = text.substr(0, rule + 1);
    expected = text.substr(rule + kRule.size());
    kernel = ir::parse(input);
    ASSERT_EQ(ir::verify(kernel), "");
  }

  // The words after `// NAME:`.
  std::vector<std::string> setting(const std::string& name) const {
    const std::string start = "// " + name + ":";
    const size_t found = input.find(start);
    if (found == std::string::npos) return {};
    const size_t first = found + start.size();
    std::istringstream words(input.substr(first, input.find('\n', first) - first));
    return {std::istream_iterator<std::string>(words), {}};
  }

  bool has(const std::string& name, const std::string& word) const {
    return std::ranges::count(setting(name), word) > 0;
  }

  // `// block: X Y Z`, of one warp by default.
  std::array<uint32_t, 3> block() const {
    std::array<uint32_t, 3> extents{ir::kWarpSize, 1, 1};
    const std::vector<std::string> words = setting("block");
    for (size_t i = 0; i < words.size(); ++i) extents.at(i) = std::stoi(words[i]);
    return extents;
  }

  void expect(const std::string& got) const {
    if (std::getenv("SOFTWARP_REWRITE_CASES"))
      std::ofstream(GetParam()) << input << kRule.substr(1) << got;
    else
      EXPECT_EQ(got, expected);
  }

  std::string input, expected;
  ir::Kernel kernel;

 private:
  static constexpr std::string_view kRule = "\n----\n";
};

}  // namespace softwarp::testing
