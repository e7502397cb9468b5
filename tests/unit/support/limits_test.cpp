#include "support/host/limits.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "support/file.h"
#include "support/scratch_folder.h"

namespace softwarp::host {
namespace {

class Groups : public ::testing::Test {
 protected:
  void put(const std::string& name, const std::string& text) const {
    const std::filesystem::path path = folder.path() + "/" + name;
    std::filesystem::create_directories(path.parent_path());
    write_file(path, text);
  }
  std::string mount(const std::string& root, const std::string& name,
                    const std::string& type) const {
    return "37 36 0:33 " + root + " " + folder.path() + "/" + name + " rw shared:9 - " + type +
           "\n";
  }

  ScratchFolder folder{"groups"};
};

TEST_F(Groups, TheLeastLimitAboveAProcessHolds) {
  put("mountinfo", mount("/", "my\\040tree", "cgroup2 cgroup2 rw"));
  put("cgroup", "0::/user.slice/job:7/step\n");
  put("my tree/user.slice/memory.max", "8000\n");
  put("my tree/user.slice/cpu.max", "250000 100000\n");
  put("my tree/user.slice/job:7/memory.max", "5000\n");
  put("my tree/user.slice/job:7/step/memory.max", "max\n");
  put("my tree/user.slice/job:7/step/cpu.max", "max 100000\n");
  put("my tree/other.slice/memory.max", "1\n");
  const GroupLimits limits = read_group_limits(folder.path());
  EXPECT_EQ(limits.memory, 5000);
  EXPECT_EQ(limits.cpus, 3);
}

TEST_F(Groups, AContainerOfVersionOneSeesItsOwnGroupAsTheRoot) {
  put("mountinfo", mount("/docker/1", "memory", "cgroup cgroup rw,memory") +
                       mount("/", "cpu", "cgroup cgroup rw,cpu,cpuacct"));
  put("cgroup", "5:cpuset:/\n4:memory:/docker/1\n1:cpu,cpuacct:/slurm\n0::/\n");
  put("memory/memory.limit_in_bytes", "7000\n");
  put("cpu/cpu.cfs_quota_us", "-1\n");
  put("cpu/cpu.cfs_period_us", "100000\n");
  put("cpu/slurm/cpu.cfs_quota_us", "50000\n");
  put("cpu/slurm/cpu.cfs_period_us", "100000\n");
  const GroupLimits limits = read_group_limits(folder.path());
  EXPECT_EQ(limits.memory, 7000);
  EXPECT_EQ(limits.cpus, 1);
}

TEST_F(Groups, WithoutThemThereIsNoLimit) {
  EXPECT_EQ(read_group_limits(folder.path()).memory, kUnlimited);
}

}  // namespace
}  // namespace softwarp::host
