// The log of failed calls.
#include "api/entry/log.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <deque>
#include <list>
#include <mutex>
#include <string>
#include <system_error>
#include <utility>

#include "api/entry/entry.h"
#include "device/base/device.h"
#include "device/base/error_names.h"
#include "support/environment.h"
#include "support/file.h"

namespace softwarp::api {
namespace {

constexpr size_t kMostLines = 100;

struct Listener {
  CUlogsCallback function;
  void* data;
};

std::FILE* open_log_file() {
  const std::string name = variable("CUDA_LOG_FILE");
  if (name == "stdout") return stdout;
  if (name == "stderr") return stderr;
  return name.empty() ? nullptr : std::fopen(name.c_str(), "ae");
}

struct Log {
  std::mutex mutex;
  std::deque<std::string> lines;
  CUlogIterator end = 0;  // counts all lines there have been
  std::list<Listener> listeners;
  std::FILE* const file = open_log_file();
};

Log& log() {
  static auto* const instance = new Log;
  return *instance;
}

// The newest lines from `*place` on that fit. Fails if there are some and none fits.
std::string read_lines(CUlogIterator* place, size_t room) {
  const std::lock_guard lock(log().mutex);
  const std::deque<std::string>& lines = log().lines;
  const size_t unread =
      std::min<size_t>(place != nullptr ? log().end - *place : SIZE_MAX, lines.size());
  std::string text;
  for (auto line = lines.rbegin(); line != lines.rbegin() + static_cast<ptrdiff_t>(unread);
       ++line) {
    if (text.size() + line->size() > room) break;
    text.insert(0, *line);
  }
  require(unread == 0 || !text.empty());
  optional_out(place, log().end);
  return text;
}

void add_line(std::string line) {
  std::unique_lock lock(log().mutex);
  if (log().lines.size() == kMostLines) log().lines.pop_front();
  log().lines.push_back(line);
  ++log().end;
  const std::list<Listener> listeners = log().listeners;
  lock.unlock();
  if (log().file != nullptr) {
    std::fputs(line.c_str(), log().file);
    std::fflush(log().file);
  }
  for (const auto& [function, data] : listeners)
    function(data, CU_LOG_LEVEL_ERROR, line.data(), line.size());
}

}  // namespace

void log_failure(const device::ApiCall& call, int error) noexcept {
  if (device::is_forked_child()) return;
  const auto& described =
      call.is_runtime ? device::runtime_error(error) : device::driver_error(error);
  const char* name = call.is_runtime ? described.runtime_name : described.driver_name;
  try {
    add_line(fmt::format("[CUDA][E] {} failed with {} ({})\n", call.name,
                         name != nullptr ? name : "an error", error));
  } catch (const std::bad_alloc&) {  // the call's result says enough
  }
}

SOFTWARP_DRIVER_ANYTIME(cuLogsRegisterCallback, CUlogsCallback function, void* data,
                        void** handle) {
  require(function != nullptr);
  const std::lock_guard lock(log().mutex);
  optional_out(handle, &log().listeners.emplace_back(function, data));
}
SOFTWARP_RUNTIME_ALIAS(cudaLogsRegisterCallback, cuLogsRegisterCallback);

SOFTWARP_DRIVER_ANYTIME(cuLogsUnregisterCallback, const void* handle) {
  const std::lock_guard lock(log().mutex);
  require(log().listeners.remove_if([&](const Listener& each) { return &each == handle; }) != 0);
}
SOFTWARP_RUNTIME_ALIAS(cudaLogsUnregisterCallback, cuLogsUnregisterCallback);

SOFTWARP_DRIVER_ANYTIME(cuLogsCurrent, CUlogIterator* place, unsigned /*flags*/) {
  const std::lock_guard lock(log().mutex);
  out(place) = log().end;
}
SOFTWARP_RUNTIME_ALIAS(cudaLogsCurrent, cuLogsCurrent);

SOFTWARP_DRIVER_ANYTIME(cuLogsDumpToMemory, CUlogIterator* place, char* buffer, size_t* size,
                        unsigned /*flags*/) {
  const size_t room = std::exchange(out(size), 0);
  require(buffer != nullptr && room != 0);
  const std::string text = read_lines(place, room - 1);
  std::memcpy(buffer, text.c_str(), text.size() + 1);
  *size = text.size();
}
SOFTWARP_RUNTIME_ALIAS(cudaLogsDumpToMemory, cuLogsDumpToMemory);

SOFTWARP_DRIVER_ANYTIME(cuLogsDumpToFile, CUlogIterator* place, const char* path,
                        unsigned /*flags*/) {
  require(path != nullptr);
  try {
    write_file(path, read_lines(place, SIZE_MAX));
  } catch (const std::system_error&) {
    fail(CUDA_ERROR_INVALID_VALUE);
  }
}
SOFTWARP_RUNTIME_ALIAS(cudaLogsDumpToFile, cuLogsDumpToFile);

}  // namespace softwarp::api
