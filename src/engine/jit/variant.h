// One specialisation of a kernel, on its way from interpreted to compiled.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>

#include "engine/jit/code.h"
#include "support/cache.h"

namespace softwarp::engine::jit {

// An image, mapped so that it can run.
class Compiled {
 public:
  explicit Compiled(Image image);
  Compiled(const Compiled&) = delete;
  Compiled& operator=(const Compiled&) = delete;
  ~Compiled();

  const Image& image() const { return image_; }
  Entry entry() const { return entry_; }  // null if the system refuses executable memory
  // The point at which a warp that stands at `pc` can enter.
  std::optional<uint32_t> point_at(uint32_t pc) const;

 private:
  Image image_;
  void* mapping_;
  size_t size_;
  Entry entry_ = nullptr;
};

class Variant : public std::enable_shared_from_this<Variant> {
 public:
  // Takes the code from the disk cache, if it is there.
  Variant(const ir::Kernel& kernel, const Specialization& specialization);

  const Specialization& specialization() const { return specialization_; }
  const Compiled* code() const { return code_.load(std::memory_order_acquire); }

  // Counts time in the interpreter. Once that, with what is still `expected` of this launch, is
  // worth the compiler's time, the compiler starts in the background.
  void charge(std::chrono::nanoseconds spent, std::chrono::nanoseconds expected);
  void compile_in_background();
  // Returns when the code is there, or has failed to come.
  void compile();

 private:
  bool adopt(std::string_view bytes);

  Specialization specialization_;
  std::string name_, request_;
  CacheEntry entry_;
  std::chrono::nanoseconds threshold_;
  std::atomic<int64_t> spent_ = 0;
  std::atomic<bool> is_started_ = false;
  std::once_flag once_;
  std::unique_ptr<Compiled> owned_;
  std::atomic<const Compiled*> code_ = nullptr;
};

}  // namespace softwarp::engine::jit
