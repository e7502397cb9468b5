#include "support/host/descriptor.h"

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

}  // namespace softwarp::host
