// The program may have changed a thread's rounding, or have it flush denormals.
#pragma once

#include <xmmintrin.h>

namespace softwarp::host {

// While it lives, this thread's arithmetic is IEEE's default.
class DefaultFloatControl {
 public:
  DefaultFloatControl() {
    if (is_altered()) _mm_setcsr(kDefault);
  }
  DefaultFloatControl(const DefaultFloatControl&) = delete;
  DefaultFloatControl& operator=(const DefaultFloatControl&) = delete;
  ~DefaultFloatControl() {
    if (is_altered()) _mm_setcsr(before_);
  }

 private:
  static constexpr unsigned kDefault = _MM_MASK_MASK;

  [[nodiscard]] bool is_altered() const { return (before_ & ~_MM_EXCEPT_MASK) != kDefault; }

  const unsigned before_ = _mm_getcsr();
};

}  // namespace softwarp::host
