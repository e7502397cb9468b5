#include "support/host/limits.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "support/text.h"

namespace softwarp::host {
namespace {

namespace fs = std::filesystem;

// Where there is no limit, a file holds "max" or -1, or is missing.
void apply_limits_of(const fs::path& group, GroupLimits& limits) {
  for (const char* name : {"memory.max", "memory.limit_in_bytes"})
    if (std::uint64_t bytes = 0; std::ifstream(group / name) >> bytes)
      limits.memory = std::min(limits.memory, bytes);
  std::int64_t quota = 0, period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0)
    limits.cpus = std::min<std::uint64_t>(limits.cpus, (quota + period - 1) / period);
}

// mountinfo writes a space or a backslash in octal, and systemd's names have backslashes.
std::string unescaped(std::string path) {
  for (std::size_t at = 0; (at = path.find('\\', at)) != std::string::npos; ++at)
    path.replace(at, 4, 1, static_cast<char>(std::strtol(path.substr(at + 1, 3).c_str(), {}, 8)));
  return path;
}

// Lines are "ID:CONTROLLERS:PATH", with no controllers in version 2. Empty if there is none.
fs::path own_group(const std::string& process, const std::string& controller) {
  std::ifstream groups(process + "/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':'), second = line.find(':', first + 1);
    if (contains("," + line.substr(first + 1, second - first - 1) + ",", "," + controller + ","))
      return line.substr(second + 1);
  }
  return {};
}

const GroupLimits& own_limits() {
  static const GroupLimits limits = read_group_limits("/proc/self");
  return limits;
}

// The sum of two of the lines in a file of /proc, or `otherwise` if one is missing.
std::uint64_t bytes_in(const char* path, std::string_view first, std::string_view second,
                       std::uint64_t otherwise) {
  std::ifstream file(path);
  std::uint64_t sum = 0;
  int found = 0;
  for (std::string word; found < 2 && file >> word;) {
    if (std::uint64_t kibibytes = 0; (word == first || word == second) && file >> kibibytes) {
      sum += kibibytes << 10;
      ++found;
    }
  }
  return found == 2 ? sum : otherwise;
}

}  // namespace

GroupLimits read_group_limits(const std::string& process) {
  GroupLimits limits;
  std::ifstream mounts(process + "/mountinfo");
  // "ID PARENT DEVICE ROOT MOUNT-POINT ... - TYPE SOURCE OPTIONS"
  for (std::string line; std::getline(mounts, line);) {
    if (!contains(line, " - cgroup")) continue;
    const std::vector<std::string> fields = split(line, ' ');
    const auto controllers =
        contains(line, " - cgroup2 ") ? std::vector<std::string>{""} : split(fields.back(), ',');
    for (const std::string& controller : controllers) {
      if (!controller.empty() && controller != "cpu" && controller != "memory") continue;
      // A container sees only a part of the tree, whose root may be its own group.
      const fs::path below =
          own_group(process, controller).lexically_relative(unescaped(fields[3]));
      if (below.empty() || *below.begin() == "..") continue;
      fs::path group = unescaped(fields[4]);
      apply_limits_of(group, limits);
      for (const fs::path& name : below)
        if (name != ".") apply_limits_of(group /= name, limits);
    }
  }
  return limits;
}

std::uint32_t usable_cpus() {
  cpu_set_t cpus;
  const std::uint64_t visible = sched_getaffinity(0, sizeof cpus, &cpus) == 0
                                    ? CPU_COUNT(&cpus)
                                    : sysconf(_SC_NPROCESSORS_ONLN);
  return std::min(visible, own_limits().cpus);
}

std::uint64_t memory_limit() {
  rlimit resident{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_RSS, &resident);
  return std::min<std::uint64_t>(resident.rlim_cur, own_limits().memory);
}

std::uint64_t physical_memory() {
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
}

std::uint64_t resident_memory() {
  return bytes_in("/proc/self/status", "RssAnon:", "RssShmem:", 0);
}

std::uint64_t available_memory() {
  return bytes_in("/proc/meminfo", "MemAvailable:", "SwapFree:", kUnlimited);
}

void limit_cpu_time(int process, std::uint32_t seconds) {
  const rlimit limit{seconds, seconds};
  prlimit(process, RLIMIT_CPU, &limit, nullptr);
}

}  // namespace softwarp::host
