// Products and sums of two sparse matrices. One call finds the result's pattern, so that the
// program can allocate it; a later one adds up the values. Sums that cancel keep their entries.
#include "libraries/common/parallel.h"
#include "libraries/cusparse/legacy.h"
#include "libraries/cusparse/pattern.h"

namespace softwarp::libraries::cusparse {
namespace {

// Stores c's values. `terms(row, add)` calls `add(column, value)` for each term of a row.
template <class T, class Terms>
void add_terms(const SparseMatrix& c, const Pattern& pattern, T beta, double work_per_row,
               const Terms& terms) {
  std::vector<T> sums = beta != T{} ? values_of<T>(c, pattern) : std::vector<T>(pattern.size());
  for (T& sum : sums) sum *= beta;
  parallel_for(c.rows, 16 * work_per_row, [&](int64_t row, int64_t end) {
    for (; row < end; ++row) {
      terms(row, [&](int64_t column, T term) {
        if (const int64_t entry = pattern.find(row, column); entry >= 0) sums[entry] += term;
      });
    }
  });
  store(c.type, c.values, 1, pattern.size(), sums.data());
}

void list_row(const Pattern& pattern, int64_t row, std::vector<int64_t>& found) {
  for (int64_t k = pattern.begin(row); k < pattern.end(row); ++k)
    found.push_back(pattern.column(k));
}

constexpr int64_t kMostEntries = INT32_MAX;

// A quick lower bound for a product: each of its rows has the longest of the rows that it sums.
int64_t least_entries(const Pattern& left, const Pattern& right) {
  int64_t entries = 0;
  for (int64_t row = 0; row < left.rows(); ++row) {
    int64_t longest = 0;
    for (int64_t k = left.begin(row); k < left.end(row); ++k)
      longest = std::max(longest, right.end(left.column(k)) - right.begin(left.column(k)));
    entries += longest;
  }
  return entries;
}

// What a cusparseSpGEMMDescr_t holds.
struct Progress {
  int64_t products = 0;
  std::shared_ptr<const Pattern> result;
};

// The operands of one of the calls for a product.
struct Gemm {
  Gemm(cusparseHandle_t handle, int left_op, int right_op, cusparseConstSpMatDescr_t left,
       cusparseConstSpMatDescr_t right, cusparseSpMatDescr_t result, unsigned algorithm,
       cusparseSpGEMMDescr_t progress_handle)
      : call(context(handle)),
        a(sparse(left).member(0)),
        b(sparse(right).member(0)),
        c(sparse(result).member(0)),
        result(descriptor<SparseMatrix>(result)),
        progress(descriptor<Progress>(progress_handle)) {
    check(algorithm <= CUSPARSE_SPGEMM_ALG3, kWrongAlgorithm);
    check_support(!op_of(left_op).transposes && !op_of(right_op).transposes,
                  "SpGEMM transposes no operand");
    for (const SparseMatrix* matrix : {&a, &b, &c}) {
      check_support(matrix->format == CUSPARSE_FORMAT_CSR, "SpGEMM needs CSR");
      check_support(matrix->type == a.type && a.type != CUDA_R_8I, kWrongTypes);
    }
    check(a.rows == c.rows && a.columns == b.rows && b.columns == c.columns, kWrongSizes);
  }

  // Runs `look(left, right)` on the operands' patterns, and waits for it.
  template <class Look>
  void examine(const Look& look) const {
    Job job;
    const SparseMatrix left = a.with_pattern(job, kA), right = b.with_pattern(job, kB);
    job.submit_and_wait(call.stream,
                        [=](Accesses& late) { look(Pattern(left, late), Pattern(right, late)); });
  }

  void count_products() const {
    examine([&](const Pattern& left, const Pattern& right) {
      progress->products = 0;
      for (int64_t k = 0; k < left.size(); ++k)
        progress->products += right.end(left.column(k)) - right.begin(left.column(k));
    });
  }

  void find_pattern() const {
    progress->result = nullptr;
    examine([&](const Pattern& left, const Pattern& right) {
      if (least_entries(left, right) >= kMostEntries) return;
      progress->result =
          std::make_shared<Pattern>(left.rows(), left.mean_length() * right.mean_length(),
                                    [&](int64_t row, std::vector<int64_t>& found) {
                                      for (int64_t k = left.begin(row); k < left.end(row); ++k)
                                        list_row(right, left.column(k), found);
                                    });
    });
    check(progress->result != nullptr && progress->result->size() < kMostEntries,
          "the product has more than 2^31 - 2 entries", CUSPARSE_STATUS_INSUFFICIENT_RESOURCES);
    result->stored = progress->result->size();
  }

  void write_pattern() const {
    const auto pattern = progress->result;
    check(pattern != nullptr && pattern->rows() == c.rows && pattern->size() == c.stored,
          "the pattern of this product has not been computed");
    Job job;
    const SparseMatrix to = c.with_pattern(job, kC, Role::Write);
    job.submit(call.stream, [=] {
      pattern->write_offsets(to);
      pattern->write_indices(to);
    });
  }

  void write_values(const void* alpha_pointer, const void* beta_pointer) const {
    Job job;
    const Number alpha = call.scalar(job, "alpha", alpha_pointer, c.type);
    const Number beta = call.scalar(job, "beta", beta_pointer, c.type);
    job.costs((is_complex(c.type) ? 8.0 : 2.0) * progress->products, c.type);
    const auto body = [=, a = a.with_all(job, kA), b = b.with_all(job, kB),
                       c = c.with_all(job, kC, role_for(beta))](Accesses& late) {
      const Pattern left(a, late), right(b, late);
      with_wide_type(c.type, [&]<class T>(T) {
        const auto x = values_of<T>(a, left), y = values_of<T>(b, right);
        const T scale = value_as<T>(*alpha);
        add_terms(c, Pattern(c, late), value_as<T>(*beta), left.mean_length() * right.mean_length(),
                  [&](int64_t row, const auto& add) {
                    for (int64_t k = left.begin(row); k < left.end(row); ++k)
                      for (int64_t j = right.begin(left.column(k)); j < right.end(left.column(k));
                           ++j)
                        add(right.column(j), scale * x[k] * y[j]);
                  });
      });
    };
    job.submit(call.stream, body);
  }

  Context call;
  SparseMatrix a, b, c;
  std::shared_ptr<SparseMatrix> result;
  std::shared_ptr<Progress> progress;
};

// A call without a buffer only asks for its size.
bool asks_size(size_t* size, const void* buffer) {
  if (buffer == nullptr) out(size) = kBufferSize;
  return buffer == nullptr;
}

void gemm_step(void (Gemm::*step)() const, cusparseHandle_t handle, int left_op, int right_op,
               const void*, cusparseConstSpMatDescr_t a, cusparseConstSpMatDescr_t b, const void*,
               cusparseSpMatDescr_t c, cudaDataType compute, unsigned algorithm,
               cusparseSpGEMMDescr_t progress, size_t* size, void* buffer) {
  const Gemm gemm(handle, left_op, right_op, a, b, c, algorithm, progress);
  check_support(compute == gemm.c.type, kWrongTypes);
  if (!asks_size(size, buffer)) (gemm.*step)();
}

void reuse_step(void (Gemm::*step)() const, cusparseHandle_t handle, int left_op, int right_op,
                cusparseConstSpMatDescr_t a, cusparseConstSpMatDescr_t b, cusparseSpMatDescr_t c,
                unsigned algorithm, cusparseSpGEMMDescr_t progress, size_t* size, void* buffer) {
  const Gemm gemm(handle, left_op, right_op, a, b, c, algorithm, progress);
  if (!asks_size(size, buffer)) (gemm.*step)();
}

void gemm_result(bool writes_pattern, cusparseHandle_t handle, int left_op, int right_op,
                 const void* alpha, cusparseConstSpMatDescr_t a, cusparseConstSpMatDescr_t b,
                 const void* beta, cusparseSpMatDescr_t c, cudaDataType compute, unsigned algorithm,
                 cusparseSpGEMMDescr_t progress) {
  const Gemm gemm(handle, left_op, right_op, a, b, c, algorithm, progress);
  check_support(compute == gemm.c.type, kWrongTypes);
  require(alpha != nullptr && beta != nullptr);
  if (writes_pattern) gemm.write_pattern();
  gemm.write_values(alpha, beta);
}

Pattern union_of(const Pattern& a, const Pattern& b) {
  return {a.rows(), a.mean_length() + b.mean_length(),
          [&](int64_t row, std::vector<int64_t>& found) {
            list_row(a, row, found);
            list_row(b, row, found);
          }};
}

void geam(cudaDataType type, cusparseHandle_t handle, int m, int n, const void* alpha_pointer,
          cusparseMatDescr_t a_description, int a_count, const void* a_values, const int* a_offsets,
          const int* a_indices, const void* beta_pointer, cusparseMatDescr_t b_description,
          int b_count, const void* b_values, const int* b_offsets, const int* b_indices,
          cusparseMatDescr_t c_description, void* values, int* offsets, int* indices, void*) {
  const Context call = legacy_context(handle);
  Job job;
  const Number alpha = call.scalar(job, "alpha", alpha_pointer, type);
  const Number beta = call.scalar(job, "beta", beta_pointer, type);
  const auto a =
      csr(m, n, a_count, a_description, a_values, a_offsets, a_indices, type).with_all(job, kA);
  const auto b =
      csr(m, n, b_count, b_description, b_values, b_offsets, b_indices, type).with_all(job, kB);
  const auto sum = csr(m, n, 0, c_description, values, offsets, indices, type);
  job.costs(2.0 * (a.stored + b.stored), type);
  job.submit(call.stream, [=](Accesses& late) {
    const Pattern left(a, late), right(b, late), pattern = union_of(left, right);
    SparseMatrix c = sum;
    c.stored = pattern.size();
    c = c.with_indices(late, kC, Role::Write).with_values(late, kC, Role::Write);
    pattern.write_indices(c);
    with_wide_type(type, [&]<class T>(T zero) {
      const auto x = values_of<T>(a, left), y = values_of<T>(b, right);
      const T p = value_as<T>(*alpha), q = value_as<T>(*beta);
      add_terms(c, pattern, zero, pattern.mean_length(), [&](int64_t row, const auto& add) {
        for (int64_t k = left.begin(row); k < left.end(row); ++k) add(left.column(k), p * x[k]);
        for (int64_t k = right.begin(row); k < right.end(row); ++k) add(right.column(k), q * y[k]);
      });
    });
  });
}

}  // namespace

SOFTWARP_ENTRY_AS(cusparseSpGEMM_createDescr, create<Progress, cusparseSpGEMMDescr_t>);
SOFTWARP_ENTRY_AS(cusparseSpGEMM_destroyDescr, destroy<Progress>);
SOFTWARP_ENTRY_AS(cusparseSpGEMM_workEstimation, gemm_step, &Gemm::count_products);
SOFTWARP_ENTRY_AS(cusparseSpGEMM_compute, gemm_step, &Gemm::find_pattern);
SOFTWARP_ENTRY_AS(cusparseSpGEMM_copy, gemm_result, true);
SOFTWARP_ENTRY_AS(cusparseSpGEMMreuse_workEstimation, reuse_step, &Gemm::count_products);
SOFTWARP_ENTRY_AS(cusparseSpGEMMreuse_copy, reuse_step, &Gemm::write_pattern);
SOFTWARP_ENTRY_AS(cusparseSpGEMMreuse_compute, gemm_result, false);

SOFTWARP_ENTRY(cusparseSpGEMM_getNumProducts, cusparseSpGEMMDescr_t progress, int64_t* count) {
  out(count) = descriptor<Progress>(progress)->products;
}

SOFTWARP_ENTRY(cusparseSpGEMM_estimateMemory, cusparseHandle_t handle, int left_op, int right_op,
               const void*, cusparseConstSpMatDescr_t a, cusparseConstSpMatDescr_t b, const void*,
               cusparseSpMatDescr_t c, cudaDataType compute, unsigned algorithm,
               cusparseSpGEMMDescr_t progress, float, size_t* size, void* buffer,
               size_t* size_for_compute) {
  const Gemm gemm(handle, left_op, right_op, a, b, c, algorithm, progress);
  check_support(compute == gemm.c.type, kWrongTypes);
  if (!asks_size(size, buffer)) out(size_for_compute) = kBufferSize;
}

SOFTWARP_ENTRY(cusparseSpGEMMreuse_nnz, cusparseHandle_t handle, int left_op, int right_op,
               cusparseConstSpMatDescr_t a, cusparseConstSpMatDescr_t b, cusparseSpMatDescr_t c,
               unsigned algorithm, cusparseSpGEMMDescr_t progress, size_t* size, void* buffer,
               size_t* second_size, void*, size_t* third_size, void*) {
  const Gemm gemm(handle, left_op, right_op, a, b, c, algorithm, progress);
  if (!asks_size(size, buffer)) return gemm.find_pattern();
  out(second_size) = out(third_size) = kBufferSize;
}

SOFTWARP_SIZE_QUERIES(csrgeam2_bufferSizeExt);
SOFTWARP_TYPED(csrgeam2, geam);

SOFTWARP_ENTRY(cusparseXcsrgeam2Nnz, cusparseHandle_t handle, int m, int n,
               cusparseMatDescr_t a_description, int a_count, const int* a_offsets,
               const int* a_indices, cusparseMatDescr_t b_description, int b_count,
               const int* b_offsets, const int* b_indices, cusparseMatDescr_t c_description,
               int* offsets, int* count, void*) {
  const Context call = legacy_context(handle);
  Job job;
  const auto a =
      csr(m, n, a_count, a_offsets, a_indices, base_of(a_description)).with_pattern(job, kA);
  const auto b =
      csr(m, n, b_count, b_offsets, b_indices, base_of(b_description)).with_pattern(job, kB);
  const auto c =
      csr(m, n, 0, offsets, nullptr, base_of(c_description)).with_offsets(job, kC, Role::Write);
  call.submit_for(count, CUDA_R_32I, job, [=](Accesses& late) {
    const Pattern pattern = union_of(Pattern(a, late), Pattern(b, late));
    pattern.write_offsets(c);
    return pattern.size();
  });
}

}  // namespace softwarp::libraries::cusparse
