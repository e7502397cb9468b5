// Incomplete LU and Cholesky factorisations without fill-in, in place. Blocks are taken as the
// entries that they hold.
#include <cmath>

#include "libraries/cusparse/legacy.h"
#include "libraries/cusparse/pattern.h"

namespace softwarp::libraries::cusparse {
namespace {

enum class Method : uint8_t { Analysis, Lu, Cholesky };

// Row by row: each entry left of the diagonal takes its multiple of an earlier row away, wherever
// this row has entries too.
template <class T>
class Factorization {
 public:
  Factorization(const SparseMatrix& a, const Pattern& pattern)
      : pattern_(pattern), values_(values_of<T>(a, pattern)) {
    for (int64_t row = 0; row < a.rows; ++row) {
      diagonal_.push_back(pattern.find(row, row));
      if (diagonal_[row] < 0) note_zero_pivot(row);
    }
  }

  void lu(const std::optional<Boost>& boost) {
    for (int64_t row = 0; row < pattern_.rows(); ++row) {
      for (int64_t k = pattern_.begin(row); k < pattern_.end(row) && pattern_.column(k) < row;
           ++k) {
        const int64_t earlier = pattern_.column(k);
        if (diagonal_[earlier] < 0) continue;
        values_[k] /= values_[diagonal_[earlier]];
        for (int64_t j = diagonal_[earlier] + 1; j < pattern_.end(earlier); ++j) {
          const int64_t entry = pattern_.find(row, pattern_.column(j));
          if (entry >= 0) values_[entry] -= values_[k] * values_[j];
        }
      }
      if (diagonal_[row] < 0) continue;
      T& pivot = values_[diagonal_[row]];
      if (boost && std::abs(pivot) <= boost->tolerance) pivot = value_as<T>(boost->value);
      if (pivot == T{}) note_zero_pivot(row);
    }
  }

  // Of the lower triangle. The upper one stays as it is.
  void cholesky() {
    for (int64_t row = 0; row < pattern_.rows(); ++row) {
      for (int64_t k = pattern_.begin(row); k < pattern_.end(row) && pattern_.column(k) <= row;
           ++k) {
        const int64_t earlier = pattern_.column(k);
        if (diagonal_[earlier] < 0) continue;
        for (int64_t j = pattern_.begin(earlier); j < diagonal_[earlier]; ++j) {
          const int64_t entry = pattern_.find(row, pattern_.column(j));
          if (entry >= 0) values_[k] -= values_[entry] * conjugate(values_[j]);
        }
        if (earlier < row) {
          values_[k] /= values_[diagonal_[earlier]];
        } else {
          if (!(std::real(values_[k]) > 0)) note_zero_pivot(row);
          values_[k] = std::sqrt(std::real(values_[k]));
        }
      }
    }
  }

  void store_to(const SparseMatrix& a) const {
    for (int64_t k = 0; k < pattern_.size(); ++k)
      store(a.type, a.value(pattern_.place(k)), values_[k]);
  }

  int64_t zero_pivot = -1;

 private:
  void note_zero_pivot(int64_t row) {
    if (zero_pivot < 0 || row < zero_pivot) zero_pivot = row;
  }

  const Pattern& pattern_;
  std::vector<T> values_;
  std::vector<int64_t> diagonal_;  // each row's entry, or -1
};

void factorize(Method method, const Context& call, const SparseMatrix& matrix,
               const void* info_handle) {
  const auto info = descriptor<Info>(info_handle);
  Job job;
  const SparseMatrix a =
      matrix.with_all(job, kA, method == Method::Analysis ? Role::Read : Role::Update);
  job.costs(2.0 * a.stored * a.stored / std::max<int64_t>(a.rows, 1), a.type);
  job.submit(call.stream, [=, boost = info->boost](Accesses& late) {
    const Pattern pattern(a, late);
    const int64_t row = with_wide_type(a.type, [&]<class T>(T) {
      Factorization<T> factors(a, pattern);
      if (method == Method::Lu) factors.lu(boost);
      if (method == Method::Cholesky) factors.cholesky();
      if (method != Method::Analysis) factors.store_to(a);
      return factors.zero_pivot;
    });
    info->zero_pivot = row < 0 ? -1 : static_cast<int>(row / a.block_rows + a.base);
  });
}

void of_csr(Method method, cudaDataType type, cusparseHandle_t handle, int m, int count,
            cusparseMatDescr_t description, const void* values, const int* offsets,
            const int* indices, const void* info, int, void*) {
  const Context call = legacy_context(handle);
  factorize(method, call, csr(m, m, count, description, values, offsets, indices, type), info);
}

void of_bsr(Method method, cudaDataType type, cusparseHandle_t handle, int direction, int mb,
            int count, cusparseMatDescr_t description, const void* values, const int* offsets,
            const int* indices, int side, const void* info, int, void*) {
  const Context call = legacy_context(handle);
  const SparseMatrix blocks = csr(mb, mb, count, description, values, offsets, indices, type);
  factorize(method, call, of_blocks(blocks, direction, side, side), info);
}

void set_boost(cudaDataType type, cusparseHandle_t handle, const void* info_handle, int is_enabled,
               const double* tolerance, const void* value) {
  const Context call = legacy_context(handle);
  const auto info = descriptor<Info>(info_handle);
  if (is_enabled == 0) return info->boost.reset();
  Job job;
  const Number least = call.scalar(job, "tol", tolerance, CUDA_R_64F);
  const Number instead = call.scalar(job, "boost_val", value, type);
  job.submit_and_wait(call.stream, [&] { info->boost = {(*least).real(), *instead}; });
}

}  // namespace

SOFTWARP_SIZE_QUERIES(csrilu02_bufferSize);
SOFTWARP_SIZE_QUERIES(csrilu02_bufferSizeExt);
SOFTWARP_TYPED(csrilu02_numericBoost, set_boost);
SOFTWARP_TYPED(csrilu02_analysis, of_csr, Method::Analysis);
SOFTWARP_TYPED(csrilu02, of_csr, Method::Lu);

SOFTWARP_SIZE_QUERIES(bsrilu02_bufferSize);
SOFTWARP_SIZE_QUERIES(bsrilu02_bufferSizeExt);
SOFTWARP_TYPED(bsrilu02_numericBoost, set_boost);
SOFTWARP_TYPED(bsrilu02_analysis, of_bsr, Method::Analysis);
SOFTWARP_TYPED(bsrilu02, of_bsr, Method::Lu);

SOFTWARP_SIZE_QUERIES(csric02_bufferSize);
SOFTWARP_SIZE_QUERIES(csric02_bufferSizeExt);
SOFTWARP_TYPED(csric02_analysis, of_csr, Method::Analysis);
SOFTWARP_TYPED(csric02, of_csr, Method::Cholesky);

SOFTWARP_SIZE_QUERIES(bsric02_bufferSize);
SOFTWARP_SIZE_QUERIES(bsric02_bufferSizeExt);
SOFTWARP_TYPED(bsric02_analysis, of_bsr, Method::Analysis);
SOFTWARP_TYPED(bsric02, of_bsr, Method::Cholesky);

}  // namespace softwarp::libraries::cusparse
