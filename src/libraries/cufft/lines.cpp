// pocketfft does the arithmetic, on as many lines at once as a vector has lanes.
#include "libraries/cufft/lines.h"

#include <algorithm>
#include <bit>

#include "libraries/common/parallel.h"

#define POCKETFFT_NO_MULTITHREADING
#define POCKETFFT_CACHE_SIZE 0
#include POCKETFFT_HEADER

namespace softwarp::libraries::cufft {
namespace {

namespace pocket = pocketfft::detail;

// Where lines begin, in numbers of type T. Neighbours in memory are neighbours in this order.
class LineStarts {
 public:
  LineStarts(const Pass& pass, int in_parts, int out_parts) {
    for (int axis = 0, i = 0; axis < kAxes; ++axis) {
      if (axis == pass.axis) continue;
      axes_[i++] = {pass.in_strides[axis] * in_parts, pass.out_strides[axis] * out_parts,
                    pass.shape[axis]};
    }
    std::ranges::sort(axes_, {}, &Axis::in);
  }

  int64_t count() const { return axes_[0].size * axes_[1].size * axes_[2].size; }
  void find(int64_t line, int64_t& in, int64_t& out) const {
    in = out = 0;
    for (const Axis& axis : axes_) {
      if (axis.size == 1) continue;
      in += line % axis.size * axis.in;
      out += line % axis.size * axis.out;
      line /= axis.size;
    }
  }

 private:
  struct Axis {
    int64_t in, out, size;
  };
  std::array<Axis, kAxes - 1> axes_;
};

// Copies `count` elements of `parts` numbers between each of the lines and its lane of `buffer`.
template <int parts, size_t lanes, class T>
void gather(const T* in, const std::array<int64_t, lanes>& starts, int64_t stride, int64_t count,
            T* __restrict buffer) {
  for (int64_t i = 0; i < count; ++i, in += stride * parts, buffer += parts * lanes)
    for (size_t lane = 0; lane < lanes; ++lane)
      for (int part = 0; part < parts; ++part)
        buffer[part * lanes + lane] = in[starts[lane] + part];
}

template <int parts, size_t lanes, class T>
void scatter(T* out, const std::array<int64_t, lanes>& starts, int64_t stride, int64_t count,
             const T* __restrict buffer) {
  for (int64_t i = 0; i < count; ++i, out += stride * parts, buffer += parts * lanes)
    for (size_t lane = 0; lane < lanes; ++lane)
      for (int part = 0; part < parts; ++part)
        out[starts[lane] + part] = buffer[part * lanes + lane];
}

template <class T, bool is_real>
class Lines final : public LineTransform {
 public:
  Lines(Kind kind, int64_t length) : kind_(kind), length_(length), plan_(length) {}

  void run(const Pass& pass) const override {
    const LineStarts starts(pass, kind_ == Kind::RealToComplex ? 1 : 2,
                            kind_ == Kind::ComplexToReal ? 1 : 2);
    const int64_t groups = starts.count() / kLanes, rest = starts.count() % kLanes;
    const double work = 4.0 * length_ * std::bit_width(static_cast<uint64_t>(length_));
    parallel_for(groups, 2 * work, [&](int64_t begin, int64_t end) {
      run<Vector>(pass, starts, begin * kLanes, end * kLanes);
    });
    parallel_for(rest, work, [&](int64_t begin, int64_t end) {
      run<T>(pass, starts, groups * kLanes + begin, groups * kLanes + end);
    });
  }

 private:
  using Vector = pocket::vtype_t<T>;
  static constexpr int64_t kLanes = sizeof(Vector) / sizeof(T);

  template <class V>
  void run(const Pass& pass, const LineStarts& starts, int64_t line, int64_t end) const {
    constexpr size_t lanes = sizeof(V) / sizeof(T);
    const auto* const in = static_cast<const T*>(pass.in);
    auto* const out = static_cast<T*>(pass.out);
    const int64_t in_stride = pass.in_strides[pass.axis], out_stride = pass.out_strides[pass.axis];
    const int64_t half = length_ / 2 + 1;
    pocket::arr<V> storage(2 * (is_real ? half : length_));
    V* const v = storage.data();
    auto* const buffer = reinterpret_cast<T*>(v);
    for (std::array<int64_t, lanes> from, to; line < end; line += lanes) {
      for (size_t lane = 0; lane < lanes; ++lane) starts.find(line + lane, from[lane], to[lane]);
      // A real transform's spectrum lacks the imaginary parts that are zero: the first, and for an
      // even length the last. It is kept from v[1] on, so that all others are in their places.
      if constexpr (!is_real) {
        gather<2>(in, from, in_stride, length_, buffer);
        plan_.exec(reinterpret_cast<pocket::cmplx<V>*>(v), 1, pass.is_forward);
        scatter<2>(out, to, out_stride, length_, buffer);
      } else if (kind_ == Kind::RealToComplex) {
        v[2 * half - 1] = V{};
        gather<1>(in, from, in_stride, length_, buffer + lanes);
        plan_.exec(v + 1, 1, true);
        v[0] = v[1];
        v[1] = V{};
        scatter<2>(out, to, out_stride, half, buffer);
      } else {
        gather<2>(in, from, in_stride, half, buffer);
        v[1] = v[0];
        plan_.exec(v + 1, 1, false);
        scatter<1>(out, to, out_stride, length_, buffer + lanes);
      }
    }
  }

  const Kind kind_;
  const int64_t length_;
  const std::conditional_t<is_real, pocket::pocketfft_r<T>, pocket::pocketfft_c<T>> plan_;
};

template <class T>
std::unique_ptr<LineTransform> make_lines(Kind kind, int64_t length) {
  if (kind == Kind::Complex) return std::make_unique<Lines<T, false>>(kind, length);
  return std::make_unique<Lines<T, true>>(kind, length);
}

}  // namespace

std::unique_ptr<LineTransform> LineTransform::make(Kind kind, int64_t length, bool is_double) {
  return is_double ? make_lines<double>(kind, length) : make_lines<float>(kind, length);
}

}  // namespace softwarp::libraries::cufft
