// One-dimensional transforms of all the lines of an array that run along one axis.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

namespace softwarp::libraries::cufft {

enum class Kind : uint8_t { Complex, RealToComplex, ComplexToReal };

// The batch and three dimensions, outermost first.
inline constexpr int kAxes = 4, kLastAxis = kAxes - 1;
using Sizes = std::array<int64_t, kAxes>;

struct Pass {
  Sizes shape;  // what it has for `axis` does not matter
  int axis;
  bool is_forward;
  const void* in;
  Sizes in_strides;  // in elements, real or complex
  void* out;
  Sizes out_strides;
};

// Lines are read before they are written, but in no order.
class LineTransform {
 public:
  static std::unique_ptr<LineTransform> make(Kind kind, int64_t length, bool is_double);
  virtual ~LineTransform() = default;
  virtual void run(const Pass& pass) const = 0;
};

}  // namespace softwarp::libraries::cufft
