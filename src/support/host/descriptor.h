// Pipes and open files, where a failure is no error.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace softwarp::host {

// What a descriptor holds from its position on.
std::string read_all(int descriptor);
bool write_all(int descriptor, std::string_view bytes);

// A message on a socket: its length, and then its bytes. A closed socket raises no signal.
bool send_message(int socket, std::string_view bytes);
std::optional<std::string> receive_message(int socket);

}  // namespace softwarp::host
