#include <gtest/gtest.h>

#include <stdexcept>

#include "arch/gpu.h"
#include "arch/toolkit.h"
#include "support/file.h"

namespace softwarp::arch {
namespace {

template <typename Action>
testing::AssertionResult refuses(Action action, std::string_view part) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    if (std::string_view(error.what()).find(part) != std::string_view::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << error.what();
  }
  return testing::AssertionFailure() << "it was accepted";
}

Gpu described(std::string_view json) {
  const std::string path = testing::TempDir() + "softwarp gpu.json";
  write_file(path, json);
  return find_gpu(path);
}

TEST(Target, NamesGoBothWays) {
  EXPECT_EQ(known_target("compute_100f").real_name(), "sm_100f");
  EXPECT_EQ(known_target("9.0a").virtual_name(), "compute_90a");
  for (const char* bad : {"", "sm_", "sm_90b", "sm_9.0", "sm_-90", "99999999999"})
    EXPECT_FALSE(parse_target(bad)) << bad;
}

TEST(Target, UnknownNamesGetTheRightOnes) {
  EXPECT_TRUE(refuses([] { known_target("sm_95"); }, "sm_100 (B100"));
  EXPECT_TRUE(refuses([] { known_target("sm_81"); }, "sm_80, sm_86"));
  EXPECT_TRUE(refuses([] { known_target("sm_90f"); }, "no 'f' variant"));
}

TEST(Target, Compatibility) {
  const struct {
    const char* target;
    Capability gpu;
    bool cubin, ptx;
  } cases[] = {
      {"80", 86, true, true},    {"86", 80, false, false},    {"80", 90, false, true},
      {"90a", 90, true, true},   {"90a", 100, false, false},  {"100a", 103, false, false},
      {"100f", 103, true, true}, {"100f", 120, false, false}, {"101a", 110, true, true},
      {"100", 101, false, true},
  };
  for (const auto& each : cases) {
    EXPECT_EQ(cubin_runs_on(known_target(each.target), each.gpu), each.cubin) << each.target;
    EXPECT_EQ(ptx_runs_on(known_target(each.target), each.gpu), each.ptx) << each.target;
  }
}

TEST(Gpu, EveryProductHasEveryFigure) {
  for (const Gpu& gpu : gpus()) {
    EXPECT_TRUE(gpu.sms > 0 && gpu.clock_mhz > 0 && gpu.memory_bytes > 0 && gpu.l2_bytes > 0 &&
                gpu.memory_clock_mhz > 0 && gpu.bus_bits > 0 && gpu.bandwidth_gbs > 0)
        << gpu.id;
    EXPECT_NE(gpu.device_name, "?");
  }
  EXPECT_EQ(find_gpu("h100").memory_bytes, 85017493504U);
  EXPECT_FALSE(find_gpu("b100").estimated.empty());
}

TEST(Gpu, EveryCapabilityHasOne) {
  for (const Architecture& a : architectures())
    EXPECT_EQ(find_gpu(Target{a.capability}.real_name()).capability(), a.capability);
  EXPECT_EQ(find_gpu("sm_90a").id, "h100");
  EXPECT_EQ(find_gpu("sm_75").id, "t4");
  EXPECT_EQ(find_gpu("sm_86").id, "rtx3090");
  EXPECT_EQ(find_gpu("sm_120").id, "rtx5090");
  EXPECT_EQ(find_gpu("RTX-4090").id, "rtx4090");
  EXPECT_EQ(find_gpu("RTX 4060 Laptop").sms, 24);
}

TEST(Gpu, MigInstances) {
  const Gpu slice = find_gpu("a100:1g.10gb");
  EXPECT_EQ(slice.sms, 14);
  EXPECT_EQ(slice.memory_bytes >> 20, 9728U);
  EXPECT_TRUE(refuses([] { find_gpu("a100:1g.5gb"); }, "it has 1g.10gb"));
}

TEST(Gpu, DescriptionFiles) {
  const Gpu gpu =
      described("\xef\xbb\xbf{\"base\": \"t4\",\r\n\"sms\": 3, \"device_name\": \"显卡\"}");
  EXPECT_EQ(gpu.sms, 3);
  EXPECT_EQ(gpu.device_name, "显卡");
  EXPECT_EQ(gpu.capability(), 75);
  EXPECT_EQ(described(R"({"capability": 8.6})").capability(), 86);
  EXPECT_TRUE(refuses([] { described(R"({"base": "t4", "sms": 0})"); }, "'sms' must be"));
  EXPECT_TRUE(refuses([] { described(R"({"base": "t4", "smz": 4})"); }, "'smz'"));
  EXPECT_TRUE(refuses([] { described(R"({"base": "t4", "l2_kib": "4 MiB"})"); }, "a number"));
  EXPECT_TRUE(refuses([] { described(R"({"sms": 4})"); }, "needs a \"base\""));
  EXPECT_TRUE(refuses([] { described("{"); }, "not valid JSON"));
}

TEST(Toolkit, DriversByEitherName) {
  EXPECT_EQ(find_driver("535.104.05").cuda, (Version{12, 2}));
  EXPECT_EQ(find_driver("535.104.05").version, "535.104.05");
  EXPECT_EQ(find_driver("12.4").branch, 550);
  EXPECT_EQ(find_driver("550").ptx, (Version{8, 4}));
  EXPECT_TRUE(refuses([] { find_driver("12.7"); }, "no driver '12.7'"));
  EXPECT_TRUE(driver_runs_runtime(find_driver("525"), {12, 9}));
  EXPECT_FALSE(driver_runs_runtime(find_driver("575"), {13, 0}));
}

TEST(Toolkit, Targets) {
  EXPECT_FALSE(toolkit_has_target({13, 0}, {70}));
  EXPECT_TRUE(toolkit_has_target({11, 8}, {90}));
  EXPECT_FALSE(toolkit_has_target({11, 8}, {90, Suffix::specific}));
  EXPECT_FALSE(toolkit_has_target({12, 8}, {100, Suffix::family}));
}

}  // namespace
}  // namespace softwarp::arch
