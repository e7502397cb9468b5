#pragma once

#include <stdexcept>

namespace softwarp::binary {

// What this layer throws for damaged, truncated or oversized input.
class FormatError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace softwarp::binary
