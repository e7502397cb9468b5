#include <gtest/gtest.h>

#include "cli/advice/coverage.h"
#include "cli/advice/diagnosis.h"

namespace softwarp::cli {
namespace {

Coverage cover_named(std::initializer_list<const char*> names) {
  std::vector<arch::Gpu> gpus;
  for (const char* name : names) gpus.push_back(arch::find_gpu(name));
  return cover(gpus);
}

Machine healthy() {
  return {.driver = "580.65.06",
          .cards_on_bus = 1,
          .gpus = {{"NVIDIA L4", 89}},
          .toolkits = {{"/opt/cuda/bin/nvcc", {13, 0}, true, 15}},
          .gcc = arch::Version{12, 2},
          .has_llvm = true,
          .cache = "/home/a/.cache/softwarp"};
}

// The fixes that follow from one change to a healthy machine.
template <typename Change>
std::string fixes(Change change) {
  Machine machine = healthy();
  change(machine);
  std::string all;
  for (const Finding& finding : diagnose(machine)) {
    EXPECT_EQ(finding.fix.empty(), finding.severity == Severity::ok) << finding.message;
    all += finding.fix;
  }
  return all;
}

TEST(Coverage, OneCubinServesAMajorVersion) {
  const Coverage coverage = cover_named({"rtx4090", "t4", "a100", "rtx3090"});
  EXPECT_EQ(coverage.cmake_architectures, "75-real;80");
  EXPECT_EQ(coverage.torch_list, "7.5;8.0+PTX");
  EXPECT_EQ(coverage.first_cuda, (arch::Version{11, 0}));
  EXPECT_EQ(coverage.driver, "520.61.05");  // the RTX 4090's first
}

TEST(Coverage, IntegratedGpusNeedTheirOwn) {
  EXPECT_EQ(cover_named({"a100", "jetson-orin"}).torch_list, "8.0;8.7+PTX");
}

TEST(Coverage, SomeSetsHaveNoToolkit) {
  EXPECT_EQ(cover_named({"v100", "b200"}).last_cuda, (arch::Version{12, 9}));
  EXPECT_TRUE(cover_named({"v100", "b200"}).conflict.empty());
  EXPECT_FALSE(cover_named({"k40", "b200"}).conflict.empty());
}

TEST(Diagnosis, EachMismatchHasItsFix) {
  EXPECT_EQ(fixes([](Machine&) {}), "");
  EXPECT_EQ(fixes([](Machine& m) { m.driver = "550.54.14"; }),
            "install driver 580 or later, or build with CUDA 12.4");
  EXPECT_EQ(fixes([](Machine& m) { m.toolkits[0].on_path = false; }),
            "export PATH=\"/opt/cuda/bin:$PATH\"");
  EXPECT_EQ(fixes([](Machine& m) { m.gpus[0].capability = 61; }), "install CUDA 12.9");
  EXPECT_EQ(fixes([](Machine& m) { m.gcc = arch::Version{16, 1}; }),
            "install g++-15 and export NVCC_CCBIN=g++-15");
  EXPECT_EQ(fixes([](Machine& m) { m.library_path = {"/opt/cuda/lib64/stubs"}; }),
            "remove that folder from LD_LIBRARY_PATH");
  EXPECT_EQ(fixes([](Machine& m) { m.has_llvm = false; }), "install clang-22");
  const std::string nouveau = fixes([](Machine& m) {
    m.driver.clear();
    m.nouveau = true;
  });
  EXPECT_NE(nouveau.find("blacklist nouveau"), std::string::npos);
}

}  // namespace
}  // namespace softwarp::cli
