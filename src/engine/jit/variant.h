// One specialisation of a kernel, on its way from interpreted to quick code, and on to optimised
// code.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <vector>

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
  size_t size() const { return size_; }
  Entry entry() const { return entry_; }  // null if the system refuses executable memory
  // The point at which a warp that stands at `pc` can enter.
  std::optional<uint32_t> point_at(uint32_t pc) const;

  bool has_quick_parts() const { return quick_parts_ > 0; }
  bool is_all_quick() const { return quick_parts_ == heat_.size(); }
  // Takes what the code has counted for each part, and says whether that was anything.
  bool add_heat(std::span<uint64_t> counts) const;
  // The parts to optimise, if warps have run their instructions so many times on average.
  std::optional<Effort> find_hot_parts(uint64_t runs) const;

 private:
  Image image_;
  void* mapping_;
  size_t size_;
  Entry entry_ = nullptr;
  size_t quick_parts_ = 0;
  mutable std::vector<std::atomic<uint64_t>> heat_;
};

class Variant : public std::enable_shared_from_this<Variant> {
 public:
  // Takes the code from the disk cache, if it is there.
  Variant(const ir::Kernel& kernel, const Specialization& specialization);

  const Specialization& specialization() const { return specialization_; }
  const Compiled* code() const { return code_.load(std::memory_order_acquire); }

  // For code that a warp may stay in for long. All of a long kernel would take LLVM too long.
  Effort lasting_effort() const { return {.optimizes_all = size_ < kLongKernel}; }
  bool suits_quick_code(uint64_t blocks) const;

  // Counts time that was spent without this code. Once that, with what is still `expected` of this
  // launch, is worth the compiler's time, the compiler starts in the background.
  void charge(std::chrono::nanoseconds spent, std::chrono::nanoseconds expected, bool wants_quick);
  // The compiler would share a core with a thread that interprets, which gains little. So one
  // thread waits for the quick code, if interpreting is to take longer than that.
  void lend_core(std::chrono::nanoseconds expected);
  // As `charge`, for what its quick parts have run. They must be `patience` times as hot as usual.
  void note_runs(const Compiled& code, std::span<uint64_t> counts, uint32_t patience);
  void compile_in_background(const Effort& effort);
  // Returns when there is code and the compiler has nothing more in hand, or has failed. A long
  // kernel starts with quick code.
  void compile();

 private:
  bool adopt(std::string_view bytes);
  bool lacks(const Effort& effort) const;
  // The caller has set `is_busy_`, which guards `request_` and `owned_`.
  void compile_alone(const Effort& effort);
  void report_failure(const std::string& answer);

  Specialization specialization_;
  std::string name_, request_;
  CacheEntry entries_[2];  // the second for code that is all quick
  uint32_t size_;
  bool has_loop_;
  std::atomic<int64_t> spent_ = 0;
  std::atomic<bool> is_busy_ = false, has_failed_ = false, has_lent_core_ = false;
  std::vector<std::unique_ptr<Compiled>> owned_;  // a block may still run an earlier one
  std::atomic<const Compiled*> code_ = nullptr;
};

}  // namespace softwarp::engine::jit
