// The program may have changed a thread's rounding, or have it flush denormals.
#pragma once

#include <pmmintrin.h>

namespace softwarp::host {

// While it lives, this thread's arithmetic is IEEE's default, or that with denormal operands and
// results taken for zeros.
class DefaultFloatControl {
 public:
  explicit DefaultFloatControl(bool flushes_denormals = false)
      : wanted_(_MM_MASK_MASK | (flushes_denormals ? kFlushing : 0)) {
    if (is_altered()) _mm_setcsr(wanted_);
  }
  DefaultFloatControl(const DefaultFloatControl&) = delete;
  DefaultFloatControl& operator=(const DefaultFloatControl&) = delete;
  ~DefaultFloatControl() {
    if (is_altered()) _mm_setcsr(before_);
  }

 private:
  static constexpr unsigned kFlushing = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;

  [[nodiscard]] bool is_altered() const { return (before_ & ~_MM_EXCEPT_MASK) != wanted_; }

  const unsigned wanted_;
  const unsigned before_ = _mm_getcsr();
};

}  // namespace softwarp::host
