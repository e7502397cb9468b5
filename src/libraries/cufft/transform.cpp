#include "libraries/cufft/transform.h"

#include <algorithm>
#include <cmath>

#include "libraries/common/parallel.h"

namespace softwarp::libraries::cufft {
namespace {

int64_t product(int64_t a, int64_t b) {
  return static_cast<int64_t>(std::min<uint64_t>(device::saturated_product(a, b), INT64_MAX));
}

Sizes packed_strides(const Sizes& shape) {
  Sizes strides{0, 0, 0, 1};
  for (int axis = kLastAxis; axis > 0; --axis)
    strides[axis - 1] = product(strides[axis], shape[axis]);
  return strides;
}

// One side of a transform, packed, in numbers that we compute in.
class Staging {
 public:
  Staging(const Problem& problem, Side side, const Sizes& user_strides)
      : shape_(problem.shape_of(side)),
        user_strides_(user_strides),
        type_(problem.precision),
        parts_(problem.is_real(side) ? 1 : 2),
        memory_(std::make_unique_for_overwrite<std::byte[]>(volume(shape_) * parts_ *
                                                            std::max(size_of(type_), 4))) {}

  void* data() const { return memory_.get(); }
  Sizes strides() const { return packed_strides(shape_); }

  void copy(std::byte* user, bool is_to_user) const {
    if (type_ == CUDA_R_64F) return copy_as<double>(user, is_to_user);
    copy_as<float>(user, is_to_user);
  }

 private:
  template <class T>
  void copy_as(std::byte* user, bool is_to_user) const {
    const int64_t length = shape_[kLastAxis], stride = user_strides_[kLastAxis];
    const int64_t element_size = parts_ * size_of(type_);
    // A packed row is one run of real numbers; in any other, each element is.
    const int64_t runs = stride == 1 ? 1 : length, run = parts_ * length / runs;
    parallel_for(volume(shape_) / length, length, [&](int64_t row, int64_t end) {
      for (; row < end; ++row) {
        int64_t start = 0, rest = row;
        for (int axis = kLastAxis - 1; axis >= 0; rest /= shape_[axis--])
          start += rest % shape_[axis] * user_strides_[axis];
        for (int64_t i = 0; i < runs; ++i) {
          std::byte* const theirs = user + (start + i * stride) * element_size;
          T* const ours = static_cast<T*>(data()) + (row * runs + i) * run;
          is_to_user ? store(type_, theirs, 1, run, ours) : load(type_, theirs, 1, run, ours);
        }
      }
    });
  }

  const Sizes shape_, user_strides_;
  const cudaDataType type_;
  const int parts_;
  const std::unique_ptr<std::byte[]> memory_;
};

// Whether, in place, each line's output covers no other line's input.
bool keeps_lines_apart(const Problem& problem, const Sizes& in, const Sizes& out) {
  if (problem.kind == Kind::Complex) return in == out;
  for (int axis = 0; axis < kLastAxis; ++axis) {
    const int64_t from = in[axis] * problem.element_size(Side::In);
    if (problem.shape[axis] > 1 && from != out[axis] * problem.element_size(Side::Out))
      return false;
  }
  return in[kLastAxis] == 1 && out[kLastAxis] == 1;
}

}  // namespace

int64_t volume(const Sizes& shape) { return product(packed_strides(shape)[0], shape[0]); }

Sizes Problem::spectrum_shape() const {
  Sizes result = shape;
  if (kind != Kind::Complex) result[kLastAxis] = shape[kLastAxis] / 2 + 1;
  return result;
}

Sizes Problem::strides_of(Side side, bool is_in_place) const {
  if (strides) return (*strides)[static_cast<int>(side)];
  Sizes stored = shape_of(side);
  if (is_in_place && is_real(side)) stored[kLastAxis] = 2 * spectrum_shape()[kLastAxis];
  return packed_strides(stored);
}

Extent Problem::extent_of(Side side, bool is_in_place) const {
  struct Level {
    int64_t stride, count;
  };
  const Sizes sizes = shape_of(side), steps = strides_of(side, is_in_place);
  std::vector<Level> axes, levels{{1, 1}};
  for (int axis = 0; axis < kAxes; ++axis)
    if (sizes[axis] > 1) axes.push_back({steps[axis], sizes[axis]});
  std::ranges::sort(axes, {}, &Level::stride);
  for (const Level& axis : axes) {
    if (axis.stride == product(levels.back().stride, levels.back().count)) {
      levels.back().count = product(levels.back().count, axis.count);
    } else {
      levels.push_back(axis);
    }
  }
  // An extent has three levels. Further ones become part of its runs, gaps and all.
  Part part = Part::All;
  for (; levels.size() > 3; levels.erase(levels.begin() + 1), part = Part::Some)
    levels[0].count += std::min(product(levels[1].stride, levels[1].count - 1), INT64_MAX / 4);
  levels.resize(3, {0, 1});
  return matrix(levels[0].count, levels[1].count, levels[1].stride)
      .batch(levels[2].count, levels[2].stride)
      .only(part)
      .of(element_size(side));
}

double Problem::operations() const {
  const auto points = static_cast<double>(volume(shape));
  return (kind == Kind::Complex ? 5 : 2.5) * points * std::log2(points / shape[0]);
}

void Transform::run(void* in, void* out, bool is_forward) const {
  const Sizes in_strides = problem.strides_of(Side::In, in == out);
  const Sizes out_strides = problem.strides_of(Side::Out, in == out);
  const bool is_narrow = size_of(problem.precision) < 4;
  if (!is_narrow && (in != out || keeps_lines_apart(problem, in_strides, out_strides)))
    return run_passes(in, in_strides, out, out_strides, is_forward);
  const Staging input(problem, Side::In, in_strides);
  input.copy(static_cast<std::byte*>(in), false);
  if (!is_narrow) return run_passes(input.data(), input.strides(), out, out_strides, is_forward);
  const Staging output(problem, Side::Out, out_strides);
  run_passes(input.data(), input.strides(), output.data(), output.strides(), is_forward);
  output.copy(static_cast<std::byte*>(out), true);
}

// The last axis takes the data from `in` to `out`. The others are done in place, on the complex
// side.
void Transform::run_passes(void* in, const Sizes& in_strides, void* out, const Sizes& out_strides,
                           bool is_forward) const {
  std::call_once(is_prepared_, [&] {
    for (int axis = 1; axis < kAxes; ++axis) {
      if (axis != kLastAxis && problem.shape[axis] == 1) continue;
      lines_[axis] = LineTransform::make(axis == kLastAxis ? problem.kind : Kind::Complex,
                                         problem.shape[axis], problem.precision == CUDA_R_64F);
    }
  });
  const Sizes shape = problem.spectrum_shape();
  const auto other_axes = [&](void* data, const Sizes& strides) {
    for (int axis = 1; axis < kLastAxis; ++axis)
      if (lines_[axis]) lines_[axis]->run({shape, axis, is_forward, data, strides, data, strides});
  };
  if (problem.kind == Kind::ComplexToReal) other_axes(in, in_strides);
  lines_[kLastAxis]->run({shape, kLastAxis, is_forward, in, in_strides, out, out_strides});
  if (problem.kind != Kind::ComplexToReal) other_axes(out, out_strides);
}

}  // namespace softwarp::libraries::cufft
