// The disk cache: files that are named by a hash of all that they were made from.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace softwarp {

inline constexpr const char* kCacheSizeVariable = "CUDA_CACHE_MAXSIZE";

// Each has a folder of its name. All share one size limit.
enum class CacheKind : std::uint8_t { kernels, registers, modules, headers, programs };

using KeyParts = std::initializer_list<std::string_view>;

// 32 hexadecimal digits. ("ab", "c") and ("a", "bc") differ.
std::string content_hash(KeyParts parts);

// A place in the cache, which may be empty. Nothing here fails: an entry that is damaged or has
// another's bytes is absent, and without a usable cache all are.
class CacheEntry {
 public:
  // `key` must hold all that the contents depend on, their format too.
  CacheEntry(CacheKind kind, KeyParts key);
  // The entry that had this path() in another process.
  explicit CacheEntry(std::string path) : path_(std::move(path)) {}

  [[nodiscard]] std::optional<std::string> read() const;

  // Writes all or nothing, and drops the least recently used entries beyond the size limit.
  bool write(std::string_view contents) const;

  // For contents that another program opens. The file has a checksum after them, which readers of
  // ELF and of LLVM's bitstream pass over. The path is empty without a cache.
  [[nodiscard]] bool is_intact() const;
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// A private folder beside the entries, made if need be, for a client that keeps a cache of its own.
// Empty if it cannot be made.
std::string cache_directory(const std::string& name);

}  // namespace softwarp
