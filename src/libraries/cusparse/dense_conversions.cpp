// Between dense and sparse matrices, and from a sparse one to one without its small entries.
#include <cstring>

#include "libraries/cusparse/legacy.h"
#include "libraries/cusparse/pattern.h"

namespace softwarp::libraries::cusparse {
namespace {

// Gives the elements that are not zero.
Pattern pattern_of(const DenseMatrix& a) {
  return {a.rows, static_cast<double>(a.columns), [&](int64_t row, std::vector<int64_t>& found) {
            std::vector<ComplexDouble> values(a.columns);
            a.load_rows(row, row + 1, values.data());
            for (int64_t column = 0; column < a.columns; ++column)
              if (values[column] != 0.0) found.push_back(column);
          }};
}

void check_conversion(const SparseMatrix& a, const DenseMatrix& b, int algorithm, bool takes_ell) {
  check(algorithm == 0, kWrongAlgorithm);
  check_support(
      a.format <= CUSPARSE_FORMAT_COO || (takes_ell && a.format == CUSPARSE_FORMAT_BLOCKED_ELL),
      "there is no conversion for this format");
  check(a.rows == b.rows && a.columns == b.columns, kWrongSizes);
  check_support(a.type == b.type, kWrongTypes);
}

// Calls `visit(entry's value, element)` with both addresses.
template <class Visit>
void pair_up(const SparseMatrix& a, const Pattern& pattern, const DenseMatrix& b,
             const Visit& visit) {
  for (int64_t row = 0; row < pattern.rows(); ++row)
    for (int64_t k = pattern.begin(row); k < pattern.end(row); ++k)
      visit(a.value(pattern.place(k)), b.at(row, pattern.column(k)));
}

void to_dense(Step step, cusparseHandle_t handle, cusparseConstSpMatDescr_t from,
              cusparseDnMatDescr_t to, int algorithm, void* last) {
  const Context call = context(handle);
  check_conversion(sparse(from), dense(to), algorithm, false);
  if (step == Step::Size) out(static_cast<size_t*>(last)) = kBufferSize;
  if (step != Step::Run) return;
  Job job;
  const SparseMatrix a = sparse(from).member(0).with_all(job, kA);
  const DenseMatrix b = dense(to).member(0).declared(job, "B", Role::Write);
  job.submit(call.stream, [=, size = size_of(a.type)](Accesses& late) {
    const Pattern pattern(a, late);
    const DenseMatrix runs = b.transposed(!b.is_row_major);
    for (int64_t i = 0; i < runs.rows; ++i) std::memset(runs.at(i, 0), 0, runs.columns * size);
    pair_up(a, pattern, b, [&](void* value, void* element) { std::memmove(element, value, size); });
  });
}

void write_sparse(const DenseMatrix& a, const SparseMatrix& b, const Accesses& late) {
  const bool is_given = b.format == CUSPARSE_FORMAT_BLOCKED_ELL;
  const Pattern pattern = is_given ? Pattern(b, late) : pattern_of(a);
  if (!is_given) {
    if (pattern.size() > b.stored)
      late.fault(CUDA_ERROR_ILLEGAL_ADDRESS,
                 "cusparseDenseToSparse_convert found more entries than the analysis did.");
    pattern.write_indices(b);
  }
  if (b.format == CUSPARSE_FORMAT_COO) {
    for (int64_t row = 0; row < b.rows; ++row)
      for (int64_t k = pattern.begin(row); k < pattern.end(row); ++k)
        b.as_indices(b.offsets).set(k, row);
  } else {
    pattern.write_offsets(b);
  }
  const int size = size_of(a.type);
  pair_up(b, pattern, a, [&](void* value, void* element) { std::memmove(value, element, size); });
}

void to_sparse(Step step, cusparseHandle_t handle, cusparseConstDnMatDescr_t from,
               cusparseSpMatDescr_t to, int algorithm, void* last) {
  const Context call = context(handle);
  SparseMatrix b = sparse(to).member(0);
  check_conversion(b, dense(from), algorithm, true);
  const bool is_ell = b.format == CUSPARSE_FORMAT_BLOCKED_ELL;
  Job job;
  const DenseMatrix a = dense(from)
                            .member(0)
                            .transposed(b.format == CUSPARSE_FORMAT_CSC)
                            .declared(job, "A", Role::Read);
  if (step == Step::Size) {
    out(static_cast<size_t*>(last)) = kBufferSize;
  } else if (step == Step::Run) {
    b = b.with_pattern(job, kB, is_ell ? Role::Read : Role::Write)
            .with_values(job, kB, Role::Write);
    job.submit(call.stream, [=](Accesses& late) { write_sparse(a, b, late); });
  } else if (!is_ell) {
    b.stored = 0;
    b = b.with_offsets(job, kB, Role::Write);
    job.submit_and_wait(call.stream, [&, &result = *descriptor<SparseMatrix>(to)] {
      const Pattern pattern = pattern_of(a);
      pattern.write_offsets(b);
      result.stored = pattern.size();
    });
  }
}

void count_nonzeros(cudaDataType type, cusparseHandle_t handle, unsigned direction, int m, int n,
                    cusparseMatDescr_t description, const void* values, int ld, int* counts,
                    int* total) {
  const Context call = legacy_context(handle);
  base_of(description);
  check(direction <= CUSPARSE_DIRECTION_COLUMN && m >= 0 && n >= 0 && ld >= m,
        "the direction, a size or the leading dimension is wrong");
  Job job;
  const DenseMatrix a = DenseMatrix{m, n, ld, const_cast<void*>(values), type}
                            .transposed(direction == CUSPARSE_DIRECTION_COLUMN)
                            .declared(job, "A", Role::Read);
  counts = job.writes("nnzPerRowCol", counts, vector(a.rows));
  call.submit_for(total, CUDA_R_32I, job, [=](Accesses&) {
    const Pattern pattern = pattern_of(a);
    for (int64_t i = 0; i < a.rows; ++i)
      counts[i] = static_cast<int>(pattern.end(i) - pattern.begin(i));
    return pattern.size();
  });
}

// Its "columns" are the entries of `a` that are larger than the tolerance.
Pattern large_entries(const SparseMatrix& a, double tolerance) {
  const Indices offsets = a.as_indices(a.offsets);
  return {a.rows, 16, [&](int64_t row, std::vector<int64_t>& found) {
            if (a.stored == 0) return;
            for (int64_t k = offsets[row]; k < offsets[row + 1]; ++k)
              if (!(std::abs(load<ComplexDouble>(a.type, a.value(k))) <= tolerance))
                found.push_back(k);
          }};
}

// Of a complex one, the real part counts.
template <cudaDataType type, class T>
double tolerance_of(const T& tolerance) {
  const auto real = load<double>(type, &tolerance);
  check(real >= 0, "the tolerance is negative");
  return real;
}

void count_large(const Context& call, const SparseMatrix& matrix, int* counts, int* total,
                 double tolerance) {
  Job job;
  counts = job.writes("nnzPerRow", counts, vector(matrix.rows));
  call.submit_for(total, CUDA_R_32I, job, [=, view = matrix.with_offsets(job, kA)](Accesses& late) {
    const Pattern kept =
        large_entries(with_count_of_offsets(view, late).with_values(late, kA), tolerance);
    for (int64_t i = 0; i < kept.rows(); ++i)
      counts[i] = static_cast<int>(kept.end(i) - kept.begin(i));
    return kept.size();
  });
}

void keep_large(const Context& call, const SparseMatrix& from, const SparseMatrix& to,
                double tolerance) {
  Job job;
  job.submit(call.stream, [=, a = from.with_all(job, kA),
                           result = to.with_offsets(job, kC, Role::Write)](Accesses& late) {
    check_offsets(late, a.as_indices(a.offsets), a.offset_count(), a.stored);
    const Pattern kept = large_entries(a, tolerance);
    SparseMatrix c = result;
    kept.write_offsets(c);
    c.stored = kept.size();
    c = c.with_indices(late, kC, Role::Write).with_values(late, kC, Role::Write);
    for (int64_t k = 0; k < c.stored; ++k) {
      c.as_indices(c.indices).set(k, a.as_indices(a.indices)[kept.column(k)]);
      std::memmove(c.value(k), a.value(kept.column(k)), size_of(a.type));
    }
  });
}

template <cudaDataType type, class T>
void nnz_compress(cusparseHandle_t handle, int m, cusparseMatDescr_t description, const T* values,
                  const int* offsets, int* counts, int* total, T tolerance) {
  const Context call = legacy_context(handle);
  count_large(call, csr(m, 0, 0, description, values, offsets, nullptr, type), counts, total,
              tolerance_of<type>(tolerance));
}

template <cudaDataType type, class T>
void compress(cusparseHandle_t handle, int m, int n, cusparseMatDescr_t description,
              const T* values, const int* indices, const int* offsets, int count, const int*,
              T* kept_values, int* kept_indices, int* kept_offsets, T tolerance) {
  const Context call = legacy_context(handle);
  keep_large(call, csr(m, n, count, description, values, offsets, indices, type),
             csr(m, n, 0, description, kept_values, kept_offsets, kept_indices, type),
             tolerance_of<type>(tolerance));
}

}  // namespace

SOFTWARP_ENTRY_AS(cusparseSparseToDense_bufferSize, to_dense, Step::Size);
SOFTWARP_ENTRY_AS(cusparseSparseToDense, to_dense, Step::Run);
SOFTWARP_ENTRY_AS(cusparseDenseToSparse_bufferSize, to_sparse, Step::Size);
SOFTWARP_ENTRY_AS(cusparseDenseToSparse_analysis, to_sparse, Step::Prepare);
SOFTWARP_ENTRY_AS(cusparseDenseToSparse_convert, to_sparse, Step::Run);

SOFTWARP_TYPED(nnz, count_nonzeros);
SOFTWARP_ENTRY_AS(cusparseSnnz_compress, nnz_compress<CUDA_R_32F, float>);
SOFTWARP_ENTRY_AS(cusparseDnnz_compress, nnz_compress<CUDA_R_64F, double>);
SOFTWARP_ENTRY_AS(cusparseCnnz_compress, nnz_compress<CUDA_C_32F, cuComplex>);
SOFTWARP_ENTRY_AS(cusparseZnnz_compress, nnz_compress<CUDA_C_64F, cuDoubleComplex>);
SOFTWARP_ENTRY_AS(cusparseScsr2csr_compress, compress<CUDA_R_32F, float>);
SOFTWARP_ENTRY_AS(cusparseDcsr2csr_compress, compress<CUDA_R_64F, double>);
SOFTWARP_ENTRY_AS(cusparseCcsr2csr_compress, compress<CUDA_C_32F, cuComplex>);
SOFTWARP_ENTRY_AS(cusparseZcsr2csr_compress, compress<CUDA_C_64F, cuDoubleComplex>);

}  // namespace softwarp::libraries::cusparse
