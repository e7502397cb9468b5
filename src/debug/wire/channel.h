// Connections between the debugger and its agents, over a socket in a private folder.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "debug/wire/messages.h"

namespace softwarp::debug {

class Channel {
 public:
  // These two throw std::system_error.
  static Channel listen_in(const std::string& folder);
  static Channel connect_to(const std::string& folder);
  Channel accept() const;

  Channel(Channel&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Channel& operator=(Channel&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Channel();

  int descriptor() const { return descriptor_; }
  // If the other side has gone, the next receive() tells.
  void send(const Message& message) const;
  // Waits. Nothing if the other side has gone.
  std::optional<Message> receive() const;

 private:
  explicit Channel(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
};

}  // namespace softwarp::debug
