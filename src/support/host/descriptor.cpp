#include "support/host/descriptor.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

namespace softwarp::host {

std::string read_all(int descriptor) {
  std::string bytes;
  char buffer[1 << 14];
  for (ssize_t count = 0;
       (count = TEMP_FAILURE_RETRY(read(descriptor, buffer, sizeof buffer))) > 0;)
    bytes.append(buffer, count);
  return bytes;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (count <= 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

bool send_message(int socket, std::string_view bytes) {
  const uint64_t size = bytes.size();
  for (std::string_view rest :
       {std::string_view{reinterpret_cast<const char*>(&size), sizeof size}, bytes})
    while (!rest.empty()) {
      const ssize_t count =
          TEMP_FAILURE_RETRY(send(socket, rest.data(), rest.size(), MSG_NOSIGNAL));
      if (count <= 0) return false;
      rest.remove_prefix(count);
    }
  return true;
}

std::optional<std::string> receive_message(int socket) {
  const auto receive = [&](void* to, size_t size) {
    for (ssize_t count = 0; size > 0; size -= count, to = static_cast<char*>(to) + count)
      if (count = TEMP_FAILURE_RETRY(read(socket, to, size)); count <= 0) return false;
    return true;
  };
  uint64_t size = 0;
  if (!receive(&size, sizeof size) || size > UINT32_MAX) return {};
  std::string bytes(size, '\0');
  return receive(bytes.data(), size) ? std::optional(std::move(bytes)) : std::nullopt;
}

}  // namespace softwarp::host
