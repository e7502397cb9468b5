// How much of the machine this process may use. A container, systemd or Slurm may allow less than
// there is.
#pragma once

#include <cstdint>
#include <string>

namespace softwarp::host {

inline constexpr std::uint64_t kUnlimited = UINT64_MAX;

struct GroupLimits {
  std::uint64_t memory = kUnlimited;
  std::uint64_t cpus = kUnlimited;  // whose time it may have, rounded up
};

// The least limits of a process's control groups and of all those above them, in both versions of
// cgroups. `process` is its folder in /proc.
GroupLimits read_group_limits(const std::string& process);

// The CPUs that it may run on, or fewer if it has the time of only a few.
std::uint32_t usable_cpus();

// That of its control groups or of `ulimit -m`, which batch systems set.
std::uint64_t memory_limit();

std::uint64_t physical_memory();

// What this process has touched and the system cannot drop.
std::uint64_t resident_memory();

// What the system could still give, with swap.
std::uint64_t available_memory();

// The system ends that process when it has run for so long.
void limit_cpu_time(int process, std::uint32_t seconds);

}  // namespace softwarp::host
