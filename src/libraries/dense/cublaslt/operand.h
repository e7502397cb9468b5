// A matrix of cuBLASLt's, in any of its orders.
#pragma once

#include <optional>

#include "libraries/dense/cublaslt/descriptors.h"

namespace softwarp::libraries::dense::cublas {

inline constexpr Type kE4M3 = CUDA_R_8F_E4M3, kE5M2 = CUDA_R_8F_E5M2, kE2M1 = CUDA_R_4F_E2M1;
inline bool is_fp8(Type type) { return type == kE4M3 || type == kE5M2; }
inline bool is_tiled(const Layout& layout) { return layout.order > CUBLASLT_ORDER_ROW; }

// Rejects a layout that is not `rows` x `columns` under `operation`, or whose lines overlap.
void check_layout(const char* name, const Layout& layout, char operation, int64_t rows,
                  int64_t columns);

// One member in the body: the memory itself, or a copy of what has no strides.
class View : public Matrix {
 public:
  View(const Matrix& stored, const Layout& layout, Role role);
  // Puts a copy that was written in its place.
  void flush() const;

 private:
  void exchange(bool reads) const;

  Matrix stored_;
  Layout layout_;
  std::optional<Temporary> copy_;
};

class Operand {
 public:
  // One that is not `needed` is neither declared nor read.
  Operand(Job& job, const char* name, Role role, const void* pointer, const Layout& layout,
          int64_t count, bool needed = true);
  std::vector<View> resolve(Accesses& late) const;

 private:
  Layout layout_;
  Role role_;
  Batch batch_;
};

// The factors of A or B that vary along k, for an operand that is `outer` x k.
class BlockScales {
 public:
  BlockScales(Job& job, const char* name, const void* pointer, int scaling, int64_t outer,
              int64_t k, int64_t count);
  bool exist() const { return view_ != nullptr; }
  // The operand with them applied.
  Temporary apply(const Matrix& operand, int64_t member) const;

 private:
  float at(int64_t member, int64_t row, int64_t block) const;

  int scaling_;
  int64_t outer_, k_, block_, blocks_, size_;
  const void* view_ = nullptr;
};

}  // namespace softwarp::libraries::dense::cublas
