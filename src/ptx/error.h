// Why PTX was refused.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace softwarp::ptx {

enum class ErrorKind : uint8_t {
  NotPtx,  // the text does not start with .version
  Invalid,
  UnsupportedVersion,
  UnresolvedSymbol,
  DuplicateSymbol,
};

// what() is the log: "app.ptx, line 12; error   : CAUSE".
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& source, uint32_t line, const std::string& cause)
      : std::runtime_error(source + (line == 0 ? "" : ", line " + std::to_string(line)) +
                           "; error   : " + cause),
        kind_(kind),
        line_(line) {}

  ErrorKind kind() const { return kind_; }
  uint32_t line() const { return line_; }

 private:
  ErrorKind kind_;
  uint32_t line_;
};

}  // namespace softwarp::ptx
