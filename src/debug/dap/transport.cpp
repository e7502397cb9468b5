#include "debug/dap/transport.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "debug/wire/term.h"
#include "support/host/descriptor.h"
#include "support/host/pages.h"
#include "support/text_file.h"

namespace softwarp::debug {
namespace {

constexpr size_t kLongestHeader = 4096, kLongestMessage = 16 << 20, kChunk = 64 << 10;

// Without a character of UTF-8 that is not whole yet.
std::string_view whole_characters(std::string_view text) {
  for (size_t back = 1; back <= std::min<size_t>(text.size(), 3); ++back) {
    const auto length = static_cast<size_t>(std::countl_one<uint8_t>(text[text.size() - back]));
    if (length != 1) return text.substr(0, text.size() - (length > back ? back : 0));
  }
  return text;
}

}  // namespace

// Files, unlike pipes, never keep a writer waiting.
Transport::Transport()
    : input_(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)),
      output_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)) {
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  for (int descriptor = STDOUT_FILENO; Capture& capture : captures_) {
    capture.file = host::create_memory_file(capture.category);
    fcntl(capture.file, F_SETFL, O_APPEND);
    dup2(capture.file, descriptor++);
  }
}

std::optional<std::string> Transport::take_message() {
  constexpr std::string_view kField = "content-length:", kEnd = "\r\n\r\n";
  const size_t end = received_.find(kEnd);
  if (end == std::string::npos && received_.size() < kLongestHeader) return std::nullopt;
  const size_t field = lower_case(received_.substr(0, end)).find(kField);
  const size_t length = field == std::string::npos
                            ? 0
                            : std::strtoull(&received_[field + kField.size()], nullptr, 10);
  if (end == std::string::npos || length == 0 || length > kLongestMessage)
    throw Error(
        "--dap reads the Debug Adapter Protocol: a Content-Length header, and up to 16 MiB of "
        "JSON");
  if (received_.size() < end + kEnd.size() + length) return std::nullopt;
  std::string message = received_.substr(end + kEnd.size(), length);
  received_.erase(0, end + kEnd.size() + length);
  return message;
}

std::optional<std::string> Transport::receive(bool may_wait) {
  constexpr int kMilliseconds = 100;
  for (;;) {
    flush_printed();
    if (std::optional<std::string> message = take_message()) return message;
    pollfd source{input_, POLLIN};
    if (is_closed_) return std::nullopt;
    if (poll(&source, 1, may_wait ? kMilliseconds : 0) <= 0) {
      if (may_wait) continue;
      return std::nullopt;
    }
    char bytes[kChunk];
    const ssize_t count = TEMP_FAILURE_RETRY(read(input_, bytes, sizeof bytes));
    is_closed_ = count <= 0;
    received_.append(bytes, std::max<ssize_t>(count, 0));
  }
}

void Transport::send(nlohmann::json message) {
  message["seq"] = ++sequence_;
  const std::string text = message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  host::write_all(output_, fmt::format("Content-Length: {}\r\n\r\n{}", text.size(), text));
}

void Transport::send_event(const std::string& name, nlohmann::json body) {
  send({{"type", "event"}, {"event", name}, {"body", std::move(body)}});
}

void Transport::send_output(const char* category, std::string_view text) {
  send_event("output", {{"category", category}, {"output", text}});
}

void Transport::flush_printed() {
  for (auto& [category, file, passed] : captures_)
    for (;;) {
      char bytes[kChunk];
      const ssize_t count = pread(file, bytes, sizeof bytes, passed);
      const std::string_view text =
          whole_characters({bytes, static_cast<size_t>(std::max<ssize_t>(count, 0))});
      if (text.empty()) break;
      send_output(category, text);
      passed += static_cast<off_t>(text.size());
      host::discard_bytes(file, 0, passed);
    }
}

}  // namespace softwarp::debug
