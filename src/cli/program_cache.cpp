// Beside each program is a record: its recipe, and then a stamp of each file that went into it.
#include "cli/program_cache.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "support/file.h"
#include "support/paths.h"
#include "support/text.h"

namespace softwarp::cli {
namespace {

constexpr std::size_t kMaxPrograms = 128;
constexpr const char* kRecord = ".inputs";

// All zeros for a file that is missing.
struct stat status_of(const std::string& path) {
  struct stat status{};
  stat(path.c_str(), &status);
  return status;
}

std::pair<time_t, long> time_of_change(const std::string& path) {
  const timespec time = status_of(path).st_ctim;
  return {time.tv_sec, time.tv_nsec};
}

// A line that changes whenever the file does.
std::string stamp(const std::string& path) {
  const struct stat status = status_of(path);
  return fmt::format("{} {} {}.{}\t{}\n", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec, path);
}

}  // namespace

CachedProgram::CachedProgram(const std::string& cache, const std::string& recipe,
                             const std::vector<std::string>& tools)
    : cache_(cache),
      path_(fmt::format("{}/{:016x}", cache, std::hash<std::string>()(recipe))),
      heading_(recipe) {
  for (const std::string& tool : tools) heading_ += stamp(tool);
}

bool CachedProgram::is_current() const {
  if (access((path_ + kRecord).c_str(), R_OK) != 0) return false;
  const std::string record = read_file(path_ + kRecord);
  std::string expected = heading_ + stamp(path_);
  if (!record.starts_with(expected)) return false;
  for (const std::string& line : split(record.substr(expected.size()), '\n'))
    expected += stamp(line.substr(line.find('\t') + 1));
  return record == expected;
}

void CachedProgram::store(const std::string& program, const std::vector<std::string>& inputs,
                          const std::string& started) const {
  std::filesystem::rename(program, path_);
  std::string record = heading_ + stamp(path_);
  const auto start = time_of_change(started);
  for (const std::string& input : inputs) {
    // The program may hold the old text of a file that was saved meanwhile. No stamp matches this.
    record += time_of_change(input) > start ? "changed\t" + input + "\n" : stamp(input);
  }
  write_file(program + kRecord, record);
  std::filesystem::rename(program + kRecord, path_ + kRecord);
  keep_newest(cache_, 2 * kMaxPrograms);
}

}  // namespace softwarp::cli
