#include "support/host/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <string_view>

namespace softwarp::host {

void advise_pages(void* start, std::uint64_t size, PageAdvice advice) {
  constexpr int kCodes[] = {MADV_HUGEPAGE, MADV_NOHUGEPAGE, MADV_DONTDUMP,
                            MADV_DONTFORK, MADV_DONTNEED,   MADV_REMOVE};
  madvise(start, size, kCodes[static_cast<int>(advice)]);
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
