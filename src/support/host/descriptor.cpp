#include "support/host/descriptor.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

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

void discard_bytes(int descriptor, std::uint64_t offset, std::uint64_t size) {
  fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(size));
}

bool Mailbox::send(std::string_view bytes) const {
  return ftruncate(file, 0) == 0 && lseek(file, 0, SEEK_SET) == 0 && write_all(file, bytes) &&
         TEMP_FAILURE_RETRY(::send(socket, "", 1, MSG_NOSIGNAL)) == 1;
}

std::optional<std::string> Mailbox::receive() const {
  char notice = 0;
  if (TEMP_FAILURE_RETRY(read(socket, &notice, 1)) != 1 || lseek(file, 0, SEEK_SET) != 0) return {};
  return read_all(file);
}

}  // namespace softwarp::host
