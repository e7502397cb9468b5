#include "compiler/options/targets.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "compiler/error.h"
#include "support/file.h"

namespace softwarp::compiler {
namespace {

constexpr arch::Version kCuda{13, 0};

Words images_of(const Targets& targets) {
  Words names;
  for (const Code& code : targets.codes) names.push_back(code.name());
  std::ranges::sort(names);
  return names;
}

Targets resolve(const std::string& arguments) {
  return resolve_targets(parse_options(with_environment_flags(split_words(arguments + " -c a.cu"))),
                         kCuda);
}

// Each row is what nvcc 13.0 did, on a machine without a GPU.
TEST(Targets, AgreeWithNvcc) {
  const Words rows =
      split(read_file(SOFTWARP_SOURCE_DIR "/tests/unit/compiler/nvcc-targets.tsv"), '\n');
  ASSERT_GT(rows.size(), 60U);
  for (size_t row = 1; row < rows.size(); ++row) {
    SCOPED_TRACE(rows[row]);
    const Words fields = split(rows[row], '\t');
    const std::string arguments = fields[1] == "-" ? "" : fields[1];
    const bool is_older = contains(arguments, "sm_35") || contains(arguments, "compute_60");
    const bool depends_on_machine = arguments == "-arch=native";
    if (is_older || depends_on_machine) continue;
    const std::string setting = split_words(fields[0])[0],
                      variable = setting.substr(0, setting.find('='));
    if (setting != "-") setenv(variable.c_str(), setting.substr(variable.size() + 1).c_str(), 1);
    if (fields[2] == "0") {
      Words expected = split_words(fields[3]);
      std::ranges::sort(expected);
      const Targets targets = resolve(arguments);
      EXPECT_EQ(images_of(targets), expected);
      EXPECT_EQ(targets.architecture_list(), fields[4]);
    } else {
      EXPECT_THROW(resolve(arguments), Error);
    }
    unsetenv(variable.c_str());
  }
}

TEST(Targets, IncludeThoseThatTheToolkitDropped) {
  EXPECT_EQ(images_of(resolve("-arch=sm_35")), (Words{"compute_35", "sm_35<compute_35"}));
  EXPECT_EQ(images_of(resolve("-gencode arch=compute_60,code=sm_61")), Words{"sm_61<compute_60"});
  EXPECT_THROW(resolve("-arch=sm_20"), Error);
}

TEST(Targets, NativeIsTheVirtualGpu) {
  setenv("SOFTWARP_GPU", "a100", 1);
  EXPECT_EQ(images_of(resolve("-arch=native")), Words{"sm_80<compute_80"});
  unsetenv("SOFTWARP_GPU");
}

TEST(Targets, Sm95GetsBlackwellsNames) {
  try {
    resolve("-arch=sm_95");
    FAIL();
  } catch (const Error& error) {
    EXPECT_TRUE(contains(error.what(), "sm_100") && contains(error.what(), "sm_120"))
        << error.what();
  }
}

}  // namespace
}  // namespace softwarp::compiler
