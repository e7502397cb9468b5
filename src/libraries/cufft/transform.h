// A batch of transforms in up to three dimensions, and where its arrays lie.
#pragma once

#include <mutex>
#include <optional>

#include "libraries/common/job.h"
#include "libraries/cufft/lines.h"

namespace softwarp::libraries::cufft {

enum class Side : uint8_t { In, Out };

struct Problem {
  Kind kind;
  cudaDataType precision;  // a real type
  int rank;
  Sizes shape;  // of the signal; 1 in the first dimensions if the rank is lower
  // Of input and output, in cuFFT's advanced layout.
  std::optional<std::array<Sizes, 2>> strides;

  bool is_real(Side side) const {
    return kind == (side == Side::In ? Kind::RealToComplex : Kind::ComplexToReal);
  }
  int element_size(Side side) const { return size_of(precision) * (is_real(side) ? 1 : 2); }
  // The spectrum of a real signal is stored by half.
  Sizes spectrum_shape() const;
  Sizes shape_of(Side side) const { return is_real(side) ? shape : spectrum_shape(); }
  Sizes strides_of(Side side, bool is_in_place) const;
  Extent extent_of(Side side, bool is_in_place) const;
  double operations() const;
};

int64_t volume(const Sizes& shape);

class Transform {
 public:
  explicit Transform(const Problem& problem) : problem(problem) {}

  // As on a GPU, one from complex to real numbers in several dimensions spoils its input.
  bool spoils_input() const { return problem.kind == Kind::ComplexToReal && problem.rank > 1; }
  void run(void* in, void* out, bool is_forward) const;

  const Problem problem;

 private:
  void run_passes(void* in, const Sizes& in_strides, void* out, const Sizes& out_strides,
                  bool is_forward) const;

  // Made at the first run: a plan may be made only to learn the size of its work area.
  mutable std::once_flag is_prepared_;
  mutable std::array<std::unique_ptr<LineTransform>, kAxes> lines_;
};

}  // namespace softwarp::libraries::cufft
