// The recipe leads to a list of the files that went into the program, and their stamps to the
// program.
#include "cli/program_cache.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include <algorithm>
#include "support/cache.h"
#include "support/file.h"
#include "support/text.h"

namespace softwarp::cli {
namespace {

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

CacheEntry list_of_inputs(const std::string& recipe) {
  return {CacheKind::programs, {"inputs", recipe}};
}

CacheEntry program_of(const std::string& recipe, const std::vector<std::string>& inputs) {
  std::string stamps;
  for (const std::string& input : inputs) stamps += stamp(input);
  return {CacheKind::programs, {"program", recipe, stamps}};
}

}  // namespace

CachedProgram::CachedProgram(std::string recipe, const std::vector<std::string>& tools)
    : recipe_(std::move(recipe)) {
  for (const std::string& tool : tools) recipe_ += stamp(tool);
}

std::optional<std::string> CachedProgram::find() const {
  const auto inputs = list_of_inputs(recipe_).read();
  if (!inputs) return std::nullopt;
  const CacheEntry entry = program_of(recipe_, split(*inputs, '\0'));
  const bool is_usable = entry.is_intact() && access(entry.path().c_str(), X_OK) == 0;
  return is_usable ? std::optional(entry.path()) : std::nullopt;
}

std::optional<std::string> CachedProgram::store(const std::string& program,
                                                const std::vector<std::string>& inputs,
                                                const std::string& started) const {
  const MappedFile file(program);
  CacheEntry entry = program_of(recipe_, inputs);
  const auto start = time_of_change(started);
  // The program may hold the old text of a file that was saved meanwhile. No search finds it then.
  if (std::ranges::any_of(inputs, [&](const auto& input) { return time_of_change(input) > start; }))
    entry = CacheEntry(CacheKind::programs, {"once", file.bytes()});
  list_of_inputs(recipe_).write(join(inputs, std::string(1, '\0')));
  const bool is_usable = entry.write(file.bytes()) && access(entry.path().c_str(), X_OK) == 0;
  return is_usable ? std::optional(entry.path()) : std::nullopt;
}

}  // namespace softwarp::cli
