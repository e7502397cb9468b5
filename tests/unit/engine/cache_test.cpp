
#include <gtest/gtest.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "engine/jit/code.h"
#include "engine/jit/helper.h"
#include "engine/program.h"
#include "harness.h"
#include "ir/text/text.h"
#include "support/file.h"

namespace softwarp::engine::testing {
namespace {

namespace fs = std::filesystem;

// The child exits with 1 if an expectation failed in it.
pid_t in_child(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child != 0) return child;
  body();
  _exit(::testing::Test::HasFailure() ? 1 : 0);
}

int wait_for(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

void limit_file_size(rlim_t bytes) {
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_FSIZE, &limit);
}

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
  const std::string good = read_file(entry);
  std::string flipped = good;
  flipped[20] ^= 1;
  for (const std::string& bad : {flipped, good.substr(0, good.size() / 2), std::string()}) {
    std::ofstream(entry) << bad;
    expect_to_run(7);
    EXPECT_EQ(read_file(entry), good);
  }
}

TEST_F(Cache, AnotherKernelsEntryIsNotRun) {
  expect_to_run(1);
  const std::string first = read_file(entries().at(0));
  expect_to_run(2);
  for (const fs::path& entry : entries()) std::ofstream(entry) << first;
  expect_to_run(2);
}

TEST_F(Cache, AnEntryIsUsedAgain) {
  expect_to_run(7);
  const fs::path entry = entries().at(0);
  fs::create_hard_link(entry, folder + "/same");
  expect_to_run(7);
  EXPECT_TRUE(fs::equivalent(entry, folder + "/same"));
}

TEST_F(Cache, ALongKernelIsLoweredAgainOnlyForObservers) {
  int lowerings = 0;
  const auto lower = [&] {
    ++lowerings;
    ir::Kernel kernel{
        .name = "long", .origins = {{"st.global.u32", 7, {0, 12}}}, .files = {"a.cu"}};
    ir::Builder b(kernel);
    const ir::Value address = buffer_address(b);
    for (uint32_t i = 0; i < 600; ++i) b.store(4, {ir::Space::Global, address}, ir::imm32(i));
    b.emit(ir::Op::Exit, ir::Type::U32, {}, {});
    return kernel;
  };
  Program cold("key", lower);
  const std::string wanted = ir::print(cold.executable(false).kernel);
  Program warm("key", lower);
  const ir::Kernel& got = warm.executable(false).kernel;
  EXPECT_EQ(lowerings, 1);
  EXPECT_EQ(ir::print(got), wanted);
  EXPECT_EQ(got.name, "long");
  EXPECT_EQ(ir::describe_origin(got, 0), "a.cu:12");
  EXPECT_EQ(warm.barriers(), 1);
  warm.executable(true);
  EXPECT_EQ(lowerings, 2);
  const Program other("another key", lower);
  EXPECT_EQ(lowerings, 3);
}

TEST_F(Cache, AnotherCpuHasItsOwnEntries) {
  expect_to_run(7);
  setenv(jit::kCpuVariable, "x86-64-v3", 1);
  expect_to_run(7);
  unsetenv(jit::kCpuVariable);
  EXPECT_EQ(entries().size(), 2);
}

// The version opens every request, so it is part of an entry's name and of its check.
TEST_F(Cache, AnotherVersionsEntryIsNotRead) {
  const std::string ours = jit::encode(ir::Kernel(), {});
  std::string theirs = ours;
  theirs[sizeof(uint32_t)] ^= 1;
  EXPECT_NE(jit::cache_entry(ours, false).path(), jit::cache_entry(theirs, false).path());
  EXPECT_TRUE(jit::decode_image(jit::encode(jit::Image(), ours), ours));
  EXPECT_FALSE(jit::decode_image(jit::encode(jit::Image(), theirs), ours));
}

TEST_F(Cache, TheCompilerLeavesNoZombie) {
  EXPECT_EQ(wait_for(in_child([&] {
              prctl(PR_SET_CHILD_SUBREAPER, 1);
              const pid_t program = in_child([&] {
                expect_to_run(7);
                EXPECT_EQ(wait(nullptr), -1);
                std::exit(HasFailure() ? 1 : 0);
              });
              EXPECT_EQ(wait_for(program), 0);
              EXPECT_EQ(waitpid(-1, nullptr, __WALL), -1);
            })),
            0);
}

TEST_F(Cache, AFullDiskCostsOnlyTheEntry) {
  expect_to_run(7);
  const fs::path entry = entries().at(0);
  const uintmax_t size = fs::file_size(entry);
  fs::remove(entry);
  EXPECT_EQ(wait_for(in_child([&] {
              limit_file_size(size - 1);
              expect_to_run(7);
            })),
            0);
  EXPECT_TRUE(entries().empty());
}

TEST_F(Cache, AReadOnlyFolderIsReadAndLeftAlone) {
  expect_to_run(1);
  fs::permissions(folder + "/kernels", fs::perms::owner_read | fs::perms::owner_exec);
  EXPECT_EQ(wait_for(in_child([&] {
              // Root would write all the same.
              prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
              expect_to_run(1);
              expect_to_run(2);
            })),
            0);
  EXPECT_EQ(entries().size(), 1);
  fs::permissions(folder + "/kernels", fs::perms::owner_all);
}

TEST_F(Cache, ServesManyProcessesAtOnce) {
  std::vector<pid_t> children;
  children.reserve(8);
  for (uint32_t child = 0; child < 8; ++child)
    children.push_back(in_child([&] {
      for (uint32_t turn = 0; turn < 3; ++turn) expect_to_run((child + turn) % 3);
    }));
  for (const pid_t child : children) EXPECT_EQ(wait_for(child), 0);
  EXPECT_EQ(entries().size(), 3);
}

TEST_F(Cache, IsPrivateToItsUser) {
  expect_to_run(7);
  for (const fs::path& path : {entries().at(0), entries().at(0).parent_path()})
    EXPECT_EQ(fs::status(path).permissions() & ~fs::perms::owner_all, fs::perms::none) << path;
}

TEST_F(Cache, TheCompilerKeepsToTheSizeLimit) {
  setenv("CUDA_CACHE_MAXSIZE", "1", 1);
  expect_to_run(1);
  expect_to_run(2);
  EXPECT_EQ(entries().size(), 1);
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
