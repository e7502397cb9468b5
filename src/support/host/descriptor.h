// Pipes and open files, where a failure is no error.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace softwarp::host {

// What a descriptor holds from its position on.
std::string read_all(int descriptor);
bool write_all(int descriptor, std::string_view bytes);

// These bytes of a file become zeros, and take no room.
void discard_bytes(int descriptor, std::uint64_t offset, std::uint64_t size);

// A message lies in a file, and a byte on a socket says so. Sending thus never waits for the other
// side, which under valgrind stands still while a tool runs. A closed socket raises no signal.
struct Mailbox {
  int socket = -1, file = -1;

  [[nodiscard]] bool send(std::string_view bytes) const;
  [[nodiscard]] std::optional<std::string> receive() const;
};

}  // namespace softwarp::host
