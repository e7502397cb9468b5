#include "engine/jit/cache.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "harness.h"

namespace softwarp::engine::testing {
namespace {

namespace fs = std::filesystem;

class Cache : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(folder.data()), nullptr);
    if (const char* value = std::getenv("SOFTWARP_CACHE_DIR")) before_ = value;
    setenv("SOFTWARP_CACHE_DIR", folder.c_str(), 1);
  }
  void TearDown() override {
    setenv("SOFTWARP_CACHE_DIR", before_.c_str(), 1);
    unsetenv("CUDA_CACHE_MAXSIZE");
    fs::remove_all(folder);
  }

  // Compiles and runs a kernel that stores `value`.
  static void expect_to_run(uint32_t value) {
    ir::Kernel kernel;
    ir::Builder b(kernel);
    b.store(4, {ir::Space::Global, buffer_address(b)}, ir::imm32(value));
    b.emit(ir::Op::Exit, ir::Type::U32, {}, {});
    Buffer buffer(1024);
    ::testing::internal::CaptureStderr();
    EXPECT_FALSE(launch(kernel, Way::Jit, {1}, {32}, buffer));
    EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
    EXPECT_EQ(buffer.words[0], value);
  }
  std::vector<fs::path> entries() const {
    return {fs::directory_iterator(folder + "/kernels"), fs::directory_iterator()};
  }

  std::string folder = fs::temp_directory_path() / "cache 缓存 XXXXXX";

 private:
  std::string before_;
};

TEST_F(Cache, ADamagedOrTruncatedEntryIsCompiledAgain) {
  expect_to_run(7);
  const fs::path entry = entries().at(0);
  const std::string good = jit::read_cache_entry(entry);
  std::string flipped = good;
  flipped[20] ^= 1;
  for (const std::string& bad : {flipped, good.substr(0, good.size() / 2), std::string()}) {
    std::ofstream(entry) << bad;
    expect_to_run(7);
    EXPECT_EQ(jit::read_cache_entry(entry), good);
  }
}

TEST_F(Cache, KeepsToItsSizeLimit) {
  expect_to_run(1);
  const fs::path oldest = entries().at(0);
  fs::last_write_time(oldest, fs::last_write_time(oldest) - std::chrono::hours(1));
  setenv("CUDA_CACHE_MAXSIZE", std::to_string(fs::file_size(oldest) * 5 / 2).c_str(), 1);
  expect_to_run(2);
  expect_to_run(3);
  EXPECT_EQ(entries().size(), 2);
  EXPECT_FALSE(fs::exists(oldest));
}

TEST_F(Cache, AFolderThatOthersCanWriteIsNotUsed) {
  fs::create_directory(folder + "/kernels");
  fs::permissions(folder + "/kernels", fs::perms::all);
  expect_to_run(7);
  EXPECT_TRUE(entries().empty());
}

TEST_F(Cache, KernelsCompileWithoutOne) {
  setenv("SOFTWARP_CACHE_DIR", "/dev/null/nowhere", 1);
  expect_to_run(7);
}

}  // namespace
}  // namespace softwarp::engine::testing
