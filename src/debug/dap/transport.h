// The Debug Adapter Protocol's messages on standard input and output.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

namespace softwarp::debug {

// It takes the standard descriptors for itself. What anything else then prints, the program and
// the compiler included, is collected for the editor's console.
class Transport {
 public:
  Transport();

  int descriptor() const { return input_; }
  // Whether the editor has gone.
  bool is_closed() const { return is_closed_; }
  // Waits, unless told not to. Throws Error for what is no message at all.
  std::optional<std::string> receive(bool may_wait);
  void send(nlohmann::json message);
  void send_event(const std::string& name, nlohmann::json body);
  void send_output(const char* category, std::string_view text);
  // Passes on what has been printed since the last call.
  void flush_printed();

 private:
  struct Capture {
    const char* category;
    int file = -1;
    off_t passed = 0;
  };

  std::optional<std::string> take_message();

  int input_, output_;
  Capture captures_[2] = {{"stdout"}, {"stderr"}};
  std::string received_;
  bool is_closed_ = false;
  int sequence_ = 0;
};

}  // namespace softwarp::debug
