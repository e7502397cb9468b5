#include "engine/jit/cache.h"

#define XXH_INLINE_ALL
#include <cpuid.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <vector>

#include "engine/jit/descriptor.h"
#include "engine/jit/helper.h"
#include "support/paths.h"

namespace softwarp::engine::jit {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kDefaultSizeLimit = uint64_t{1} << 30;

// Code is only valid for the CPU that it was made on. The request names the compiler.
std::string describe_cpu() {
  std::string text;
  for (const unsigned leaf : {1U, 7U, 0x80000001U}) {
    unsigned a = 0, b = 0, c = 0, d = 0;
    __get_cpuid_count(leaf, 0, &a, &b, &c, &d);
    text += fmt::format(" {} {} {} {}", a, leaf == 7 ? b : 0, c, d);  // leaf 1's b names the core
  }
  return text + (__builtin_cpu_supports("avx512f") ? " wide " : " narrow ");
}

void trim(const fs::path& folder) {
  const char* setting = std::getenv(kSizeVariable);
  uint64_t limit = kDefaultSizeLimit;
  if (setting) std::from_chars(setting, setting + std::strlen(setting), limit);
  struct Entry {
    std::pair<time_t, long> used;
    uint64_t size;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error))
    if (struct stat status{}; stat(at->path().c_str(), &status) == 0)
      entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                         static_cast<uint64_t>(status.st_size),
                         at->path()});
  std::ranges::sort(entries, std::greater(), &Entry::used);
  uint64_t total = 0;
  for (const Entry& entry : entries)
    if ((total += entry.size) > limit) unlink(entry.path.c_str());
}

}  // namespace

std::string cache_path(std::string_view request) {
  const char* disabled = std::getenv("CUDA_CACHE_DISABLE");
  if (disabled && std::string_view(disabled) == "1") return {};
  const std::string folder = cache_directory("kernels");
  if (folder.empty()) return {};
  static const std::string& cpu = *new std::string(describe_cpu());
  const char* chosen = std::getenv(kCpuVariable);
  const std::string machine = cpu + (chosen ? chosen : "");
  const XXH128_hash_t hash = XXH3_128bits_withSeed(request.data(), request.size(),
                                                   XXH3_64bits(machine.data(), machine.size()));
  return fmt::format("{}/{:016x}{:016x}", folder, hash.high64, hash.low64);
}

std::string read_cache_entry(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
  if (file < 0) return {};
  std::string bytes = read_all(file);
  futimens(file, nullptr);
  close(file);
  return bytes;
}

void write_cache_entry(const std::string& path, std::string_view bytes) {
  std::string partial = path + ".XXXXXX";
  const int file = mkostemp(partial.data(), O_CLOEXEC);
  if (file < 0) return;
  const bool is_written = write_all(file, bytes);
  if (close(file) != 0 || !is_written || rename(partial.c_str(), path.c_str()) != 0)
    unlink(partial.c_str());
  trim(fs::path(path).parent_path());
}

}  // namespace softwarp::engine::jit
