#include "support/source_names.h"

#include <gtest/gtest.h>

namespace softwarp {
namespace {

TEST(SourceNames, KeepTemplateArgumentsAndDropParameters) {
  EXPECT_EQ(function_name("_Z6reduceIfLi256EEvPT_"), "reduce<float, 256>");
  EXPECT_EQ(function_name("_ZN12_GLOBAL__N_15applyEPFviE"), "(anonymous namespace)::apply");
  EXPECT_EQ(function_name("_Z4testi.isra.0"), "test");
  EXPECT_EQ(function_name("f"), "f");
}

TEST(SourceNames, ALongNameKeepsWhatTellsItApart) {
  EXPECT_EQ(shortened_function("lib::detail::radix::sort<lib::policy<int>>", 20),
            "radix::sort<lib::...");
  EXPECT_EQ(shortened_function("lib::sort<int>", 20), "lib::sort<int>");
  EXPECT_EQ(shortened("目录目录", 10), "目录...");
}

TEST(SourceNames, AProjectsOwnHeadersAreNotTheSystems) {
  EXPECT_TRUE(is_system_source("/usr/local/cuda-13.0/include/sm_30_intrinsics.hpp"));
  EXPECT_TRUE(is_system_source("/opt/conda/targets/x86_64-linux/include/cuda_fp16.hpp"));
  EXPECT_FALSE(is_system_source("/home/nvidia/cuda/scan/include/scan.cuh"));
}

}  // namespace
}  // namespace softwarp
