// Memory that lasts for one launch, and is then kept for the next: fresh pages cost a fault each.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace softwarp::check {

// For one thread at a time.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  // At most some pages, with any contents.
  std::byte* take(size_t size);

 private:
  std::vector<std::unique_ptr<std::byte[]>> small_;  // the first few pieces
  size_t taken_ = 0;
  std::vector<std::byte*> chunks_;
  size_t left_ = 0;  // of the last
};

}  // namespace softwarp::check
