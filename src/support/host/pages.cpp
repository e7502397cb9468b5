#include "support/host/pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string_view>

namespace softwarp::host {
namespace {

std::vector<bool> read_page_table(std::uint64_t first, std::uint64_t count) {
  std::vector<std::uint64_t> entries(count);
  const int file = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  const auto size = static_cast<ssize_t>(count * sizeof entries[0]);
  if (pread(file, entries.data(), size, static_cast<off_t>(first * sizeof entries[0])) != size)
    entries.clear();
  if (file >= 0) close(file);
  std::vector<bool> touched(entries.size());
  // Present, or swapped out.
  for (std::size_t i = 0; i < entries.size(); ++i) touched[i] = entries[i] >> 62 != 0;
  return touched;
}

}  // namespace

void advise_pages(void* start, std::uint64_t size, PageAdvice advice) {
  constexpr int kCodes[] = {MADV_HUGEPAGE, MADV_NOHUGEPAGE, MADV_DONTDUMP,
                            MADV_DONTFORK, MADV_DONTNEED,   MADV_REMOVE};
  madvise(start, size, kCodes[static_cast<int>(advice)]);
}

std::vector<bool> touched_pages(std::uint64_t first, std::uint64_t count) {
  // Some sandboxes have the file, and leave it empty.
  static const bool kHasTable = [] {
    const volatile char touched = 0;
    const std::uint64_t page = reinterpret_cast<std::uint64_t>(&touched) / sysconf(_SC_PAGESIZE);
    return read_page_table(page, 1) == std::vector{true};
  }();
  return kHasTable ? read_page_table(first, count) : std::vector<bool>();
}

int create_memory_file(const std::string& name) { return memfd_create(name.c_str(), MFD_CLOEXEC); }

std::string path_of_descriptor(int descriptor, int process) {
  return "/proc/" + (process == 0 ? "self" : std::to_string(process)) + "/fd/" +
         std::to_string(descriptor);
}

// The link reads "/memfd:NAME (deleted)".
std::optional<std::string> name_of_memory_file(const std::string& path) {
  constexpr std::string_view kStart = "/memfd:";
  char buffer[512] = {};
  if (readlink(path.c_str(), buffer, sizeof buffer - 1) < 0) return std::nullopt;
  const std::string_view link = buffer;
  if (!link.starts_with(kStart)) return std::nullopt;
  return std::string(link.substr(kStart.size(), link.find(' ') - kStart.size()));
}

}  // namespace softwarp::host
