// An entry is renamed into place when it is whole, and is never changed after that. Its time of
// modification is that of its last use. Any number of processes may share the cache.
#include "support/cache.h"

#define XXH_INLINE_ALL
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <system_error>
#include <vector>

#include "support/environment.h"
#include "support/file.h"
#include "support/host/descriptor.h"

namespace softwarp {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFolders[] = {"kernels", "registers", "modules", "headers", "programs"};
static_assert(std::size(kFolders) == static_cast<std::size_t>(CacheKind::programs) + 1);

constexpr std::uint64_t kDefaultSizeLimit = std::uint64_t{1} << 30;
constexpr std::size_t kPadding = 8;  // zeros, which end a bitstream
constexpr std::size_t kTrailerSize = kPadding + 32;

fs::path cache_root() {
  if (fs::path path = variable("SOFTWARP_CACHE_DIR"); !path.empty()) return path;
  for (const char* name : {"CUDA_CACHE_PATH", "XDG_CACHE_HOME"})
    if (fs::path path = variable(name); !path.empty()) return path / "softwarp";
  if (fs::path path = variable("HOME"); !path.empty()) return path / ".cache" / "softwarp";
  return {};
}

std::string trailer(const std::string& path, std::string_view contents) {
  return std::string(kPadding, '\0') + content_hash({fs::path(path).filename().native(), contents});
}

// Passes the contents to `use`, if the entry is intact.
template <class Use>
bool visit(const std::string& path, Use use) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  try {
    const MappedFile file(path);
    if (file.bytes().size() < kTrailerSize) return false;
    const std::string_view contents = file.bytes().substr(0, file.bytes().size() - kTrailerSize);
    if (!file.bytes().ends_with(trailer(path, contents))) return false;
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
    use(contents);
    return true;
  } catch (const std::system_error&) {  // another process has just dropped it
    return false;
  }
}

std::optional<std::uint64_t> number_in(std::string_view text) {
  std::uint64_t number = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number);
  return result.ec == std::errc() ? std::optional(number) : std::nullopt;
}

// The user may have named a folder that holds other things as well.
bool is_ours(const std::string& name) {
  constexpr std::size_t kLeastDigits = 16;
  return std::min(name.find_first_not_of("0123456789abcdef"), name.size()) >= kLeastDigits;
}

// Keeps `newest`, and the most recently used of the others up to `room` bytes in all. Returns the
// size that is left.
std::uint64_t trim(const fs::path& newest, std::uint64_t newest_size, std::uint64_t room) {
  struct File {
    std::pair<time_t, long> used;
    std::uint64_t size;
    fs::path path;
  };
  std::vector<File> files;
  for (const char* folder : kFolders) {
    std::error_code error;
    for (fs::directory_iterator at(newest.parent_path().parent_path() / folder, error), end;
         !error && at != end; at.increment(error)) {
      struct stat status{};
      if (at->path() != newest && is_ours(at->path().filename()) &&
          lstat(at->path().c_str(), &status) == 0)
        files.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                         static_cast<std::uint64_t>(status.st_size),
                         at->path()});
    }
  }
  std::ranges::sort(files, std::greater(), &File::used);
  std::uint64_t seen = newest_size, kept = newest_size;
  for (const File& file : files)
    if ((seen += file.size) <= room || unlink(file.path.c_str()) != 0) kept += file.size;
  return kept;
}

// A running total spares most writers a look at every entry.
void account_for(const fs::path& entry, std::uint64_t size) {
  const std::uint64_t limit = number_in(variable(kCacheSizeVariable)).value_or(kDefaultSizeLimit);
  const fs::path tally = entry.parent_path().parent_path() / ".softwarp-cache-size";
  const int file = open(tally.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
                        S_IRUSR | S_IWUSR);
  flock(file, LOCK_EX);
  const auto before = number_in(host::read_all(file));
  const std::uint64_t total = before && *before <= limit && size <= limit - *before
                                  ? *before + size
                                  : trim(entry, size, limit - limit / 8);
  if (lseek(file, 0, SEEK_SET) == 0) host::write_all(file, fmt::format("{:020}\n", total));
  flock(file, LOCK_UN);  // a child that was forked meanwhile shares the lock
  close(file);
}

// To try would raise SIGXFSZ in the user's program.
bool is_too_large_to_write(std::uint64_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur;
}

}  // namespace

std::string content_hash(KeyParts parts) {
  std::vector<XXH128_hash_t> hashes;
  for (const std::string_view part : parts)
    hashes.push_back(XXH3_128bits(part.data(), part.size()));
  const XXH128_hash_t hash = XXH3_128bits(hashes.data(), hashes.size() * sizeof(XXH128_hash_t));
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

CacheEntry::CacheEntry(CacheKind kind, KeyParts key) {
  if (variable("CUDA_CACHE_DISABLE") == "1") return;
  const std::string folder = cache_directory(kFolders[static_cast<std::size_t>(kind)]);
  if (!folder.empty()) path_ = folder + "/" + content_hash(key);
}

std::optional<std::string> CacheEntry::read() const {
  std::optional<std::string> result;
  visit(path_, [&](std::string_view contents) { result = contents; });
  return result;
}

bool CacheEntry::is_intact() const {
  return visit(path_, [](std::string_view) {});
}

bool CacheEntry::write(std::string_view contents) const {
  const std::uint64_t size = contents.size() + kTrailerSize;
  if (path_.empty() || is_too_large_to_write(size)) return false;
  std::string partial = path_ + ".XXXXXX";
  const int file = mkostemp(partial.data(), O_CLOEXEC);
  if (file < 0) return false;
  fchmod(file, S_IRWXU);  // some entries are programs
  const bool is_written =
      host::write_all(file, contents) && host::write_all(file, trailer(path_, contents));
  if (close(file) != 0 || !is_written || rename(partial.c_str(), path_.c_str()) != 0) {
    unlink(partial.c_str());
    return false;
  }
  account_for(path_, size);
  return true;
}

std::string cache_directory(const std::string& name) {
  const fs::path root = cache_root();
  if (root.empty()) return {};
  std::error_code ignored;
  fs::create_directories(root, ignored);
  const fs::path folder = fs::absolute(root / name, ignored);
  mkdir(folder.c_str(), S_IRWXU);
  // The cache holds code, so a folder that someone else can write to is not used.
  struct stat status{};
  const bool is_private = stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
                          status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
  return is_private ? folder.string() : std::string();
}

}  // namespace softwarp
