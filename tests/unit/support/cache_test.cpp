#include "support/cache.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "support/file.h"
#include "support/scratch_folder.h"

namespace softwarp {
namespace {

namespace fs = std::filesystem;

class Cache : public ::testing::Test {
 protected:
  void SetUp() override { setenv("SOFTWARP_CACHE_DIR", folder.path().c_str(), 1); }
  void TearDown() override {
    for (const char* name : {"SOFTWARP_CACHE_DIR", "CUDA_CACHE_DISABLE", kCacheSizeVariable})
      unsetenv(name);
  }
  static void make_older(const std::string& path, int hours) {
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(hours));
  }

  ScratchFolder folder{"cache 缓存"};
};

TEST_F(Cache, GivesBackWhatWasWrittenUnderTheSameKey) {
  ASSERT_TRUE(CacheEntry(CacheKind::modules, {"ab", "c"}).write(""));
  EXPECT_EQ(CacheEntry(CacheKind::modules, {"ab", "c"}).read(), "");
  EXPECT_FALSE(CacheEntry(CacheKind::modules, {"a", "bc"}).read());
  EXPECT_FALSE(CacheEntry(CacheKind::headers, {"ab", "c"}).read());
}

TEST_F(Cache, AnyDamageMakesAnEntryAbsent) {
  const CacheEntry entry(CacheKind::headers, {"key"});
  entry.write("contents");
  const std::string good = read_file(entry.path());
  for (std::size_t at = 0; at < good.size(); ++at) {
    std::string flipped = good;
    flipped[at] ^= 1;
    for (const std::string& bad : {flipped, good.substr(0, at), good + good.substr(at)}) {
      write_file(entry.path(), bad);
      EXPECT_FALSE(entry.is_intact()) << at;
    }
  }
  entry.write("again");
  EXPECT_EQ(entry.read(), "again");
}

TEST_F(Cache, AnotherEntrysFileIsNotRead) {
  const CacheEntry first(CacheKind::kernels, {"1"}), second(CacheKind::kernels, {"2"});
  first.write("one");
  fs::copy_file(first.path(), second.path());
  EXPECT_FALSE(second.read());
}

TEST_F(Cache, TheLeastRecentlyUsedOfAllKindsGo) {
  setenv(kCacheSizeVariable, "2500", 1);
  const std::string contents(1000, 'x');
  const CacheEntry used(CacheKind::kernels, {"1"}), unused(CacheKind::headers, {"2"});
  used.write(contents);
  unused.write(contents);
  const std::string remains = unused.path() + ".AbCdEf",
                    foreign = folder.path() + "/kernels/add.cu";
  for (const std::string& path : {remains, foreign}) write_file(path, contents);
  for (const std::string& path : {remains, foreign, used.path()}) make_older(path, 2);
  make_older(unused.path(), 1);
  EXPECT_TRUE(used.is_intact());

  EXPECT_TRUE(CacheEntry(CacheKind::programs, {"3"}).write(contents));
  EXPECT_TRUE(used.is_intact());
  EXPECT_FALSE(unused.is_intact());
  EXPECT_FALSE(fs::exists(remains));
  EXPECT_TRUE(fs::exists(foreign));
}

TEST_F(Cache, CanBeTurnedOff) {
  setenv("CUDA_CACHE_DISABLE", "1", 1);
  EXPECT_FALSE(CacheEntry(CacheKind::registers, {"key"}).write("contents"));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

}  // namespace
}  // namespace softwarp
