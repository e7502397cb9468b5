// Triangular solves: SpSV, SpSM, bsrsv2 and bsrsm2.
#include "libraries/common/parallel.h"
#include "libraries/cusparse/legacy.h"
#include "libraries/cusparse/pattern.h"

namespace softwarp::libraries::cusparse {
namespace {

// A copy of one triangle of op(A). As on a GPU, later changes to A do not reach it by themselves.
class Triangle {
 public:
  Triangle(const SparseMatrix& a, Op op, const Accesses& late)
      : type_(a.type),
        conjugates_(op.conjugates),
        is_lower_((a.fill == CUSPARSE_FILL_MODE_LOWER) != op.transposes),
        is_unit_(a.diagonal == CUSPARSE_DIAG_TYPE_UNIT),
        diagonal_places_(a.rows, -1) {
    const Pattern pattern(a, late, op.transposes);
    for (int64_t row = 0; row < a.rows; ++row) {
      for (int64_t k = pattern.begin(row); k < pattern.end(row); ++k) {
        const int64_t column = pattern.column(k);
        if (column == row) {
          diagonal_places_[row] = pattern.place(k);
        } else if ((column < row) == is_lower_) {
          entries_.push_back({column, pattern.place(k)});
        }
      }
      offsets_.push_back(static_cast<int64_t>(entries_.size()));
    }
    set_values(a.values);
  }

  void set_values(const void* values) {
    for (Entry& entry : entries_) entry.value = value_at(values, entry.place);
    diagonal_.clear();
    for (const int64_t place : diagonal_places_)
      diagonal_.push_back(is_unit_ || place < 0 ? 1 : value_at(values, place));
  }

  void set_diagonal(const void* values) {
    for (int64_t row = 0; row < size() && !is_unit_; ++row) diagonal_[row] = value_at(values, row);
  }

  // The first row whose diagonal is missing or, if `looks_at_values`, zero. Or -1.
  int64_t zero_pivot(bool looks_at_values) const {
    for (int64_t row = 0; row < size() && !is_unit_; ++row)
      if (diagonal_places_[row] < 0 || (looks_at_values && diagonal_[row] == 0.0)) return row;
    return -1;
  }

  // x may be b.
  void solve(ComplexDouble alpha, const DenseMatrix& b, bool conjugates_b,
             const DenseMatrix& x) const {
    with_wide_type(type_, [&]<class T>(T) {
      const DenseMatrix from = b.transposed(), to = x.transposed();
      std::vector<T> columns(size() * x.columns);
      from.load_rows(0, x.columns, columns.data());
      for (T& value : columns)
        value = value_as<T>(alpha) * (conjugates_b ? conjugate(value) : value);
      parallel_for(x.columns, 4.0 * (entries_.size() + size()), [&](int64_t j, int64_t end) {
        for (; j < end; ++j) substitute(columns.data() + j * size());
      });
      to.store_rows(0, x.columns, columns.data());
    });
  }

 private:
  struct Entry {
    int64_t column, place;
    ComplexDouble value;
  };

  int64_t size() const { return static_cast<int64_t>(diagonal_places_.size()); }

  ComplexDouble value_at(const void* values, int64_t place) const {
    const auto value =
        load<ComplexDouble>(type_, static_cast<const std::byte*>(values) + place * size_of(type_));
    return conjugates_ ? std::conj(value) : value;
  }

  template <class T>
  void substitute(T* x) const {
    for (int64_t i = 0; i < size(); ++i) {
      const int64_t row = is_lower_ ? i : size() - 1 - i;
      T rest = x[row];
      for (int64_t k = offsets_[row]; k < offsets_[row + 1]; ++k)
        rest -= value_as<T>(entries_[k].value) * x[entries_[k].column];
      x[row] = rest / value_as<T>(diagonal_[row]);
    }
  }

  cudaDataType type_;
  bool conjugates_, is_lower_, is_unit_;
  std::vector<int64_t> offsets_{0}, diagonal_places_;
  std::vector<Entry> entries_;  // off the diagonal
  std::vector<ComplexDouble> diagonal_;
};

// What a cusparseSpSVDescr_t or a cusparseSpSMDescr_t holds.
struct Analysis {
  SparseMatrix matrix;
  std::shared_ptr<Triangle> triangle;  // null before the analysis
};

void queue_solve(const Context& call, Job& job, const void* alpha_pointer, const DenseMatrix& b,
                 bool conjugates_b, const DenseMatrix& x, int64_t entries,
                 const std::function<std::shared_ptr<const Triangle>(Accesses&)>& triangle) {
  const Number alpha = call.scalar(job, "alpha", alpha_pointer, x.type);
  const DenseMatrix from = b.declared(job, "the right-hand side", Role::Read);
  const DenseMatrix to = x.declared(job, "the solution", Role::Write);
  job.costs((is_complex(x.type) ? 8.0 : 2.0) * entries * x.columns, x.type);
  job.submit(call.stream,
             [=](Accesses& late) { triangle(late)->solve(*alpha, from, conjugates_b, to); });
}

void solve_step(Step step, cusparseHandle_t handle, int left_op, int right_op, const void* alpha,
                cusparseConstSpMatDescr_t matrix, DenseMatrix b, const DenseMatrix& x,
                cudaDataType compute, int algorithm, const void* analysis_handle, void* last) {
  const Context call = context(handle);
  const SparseMatrix a = sparse(matrix).member(0);
  const auto analysis = descriptor<Analysis>(analysis_handle);
  const Op opa = op_of(left_op), opb = op_of(right_op);
  b = b.transposed(opb.transposes);
  check(algorithm == 0, kWrongAlgorithm);
  check_support(a.format != CUSPARSE_FORMAT_BLOCKED_ELL && a.format != CUSPARSE_FORMAT_BSR,
                "there is no triangular solve for this format");
  check_support(is_standard(compute) && a.type == compute && b.type == compute && x.type == compute,
                kWrongTypes);
  check(a.rows == a.columns && a.rows == b.rows && b.rows == x.rows && b.columns == x.columns,
        kWrongSizes);
  Job job;
  if (step == Step::Size) {
    out(static_cast<size_t*>(last)) = kBufferSize;
  } else if (step == Step::Prepare) {
    job.submit_and_wait(call.stream, [&, view = a.with_all(job, kA)](Accesses& late) {
      *analysis = {a, std::make_shared<Triangle>(view, opa, late)};
    });
  } else {
    check(analysis->triangle != nullptr, "the analysis has to come first",
          CUSPARSE_STATUS_NOT_INITIALIZED);
    check(analysis->matrix.rows == a.rows && analysis->matrix.type == a.type,
          "the analysis was of another matrix");
    queue_solve(call, job, alpha, b, opb.conjugates, x, a.stored,
                [triangle = analysis->triangle](Accesses&) { return triangle; });
  }
}

void spsv(Step step, cusparseHandle_t handle, int op, const void* alpha,
          cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t x, cusparseConstDnVecDescr_t y,
          cudaDataType compute, int algorithm, const void* analysis, void* last) {
  solve_step(step, handle, op, 0, alpha, a, dense(x), dense(y), compute, algorithm, analysis, last);
}

void spsm(Step step, cusparseHandle_t handle, int left_op, int right_op, const void* alpha,
          cusparseConstSpMatDescr_t a, cusparseConstDnMatDescr_t b, cusparseConstDnMatDescr_t c,
          cudaDataType compute, int algorithm, const void* analysis, void* last) {
  solve_step(step, handle, left_op, right_op, alpha, a, dense(b).member(0), dense(c).member(0),
             compute, algorithm, analysis, last);
}

void spsv_solve(cusparseHandle_t handle, int op, const void* alpha, cusparseConstSpMatDescr_t a,
                cusparseConstDnVecDescr_t x, cusparseConstDnVecDescr_t y, cudaDataType compute,
                int algorithm, const void* analysis) {
  spsv(Step::Run, handle, op, alpha, a, x, y, compute, algorithm, analysis, nullptr);
}

void spsm_solve(cusparseHandle_t handle, int left_op, int right_op, const void* alpha,
                cusparseConstSpMatDescr_t a, cusparseConstDnMatDescr_t b,
                cusparseConstDnMatDescr_t c, cudaDataType compute, int algorithm,
                const void* analysis) {
  spsm(Step::Run, handle, left_op, right_op, alpha, a, b, c, compute, algorithm, analysis, nullptr);
}

void update(cusparseHandle_t handle, const void* analysis_handle, const void* values,
            unsigned part) {
  const Context call = context(handle);
  const Analysis analysis = *descriptor<Analysis>(analysis_handle);
  check(analysis.triangle != nullptr, "the analysis has to come first",
        CUSPARSE_STATUS_NOT_INITIALIZED);
  require(part <= CUSPARSE_SPSV_UPDATE_DIAGONAL);
  const bool is_all = part == CUSPARSE_SPSV_UPDATE_GENERAL;
  const SparseMatrix& a = analysis.matrix;
  Job job;
  const void* const view =
      job.reads("newValues", values, vector(is_all ? a.stored : a.rows).of(a.type));
  job.submit(call.stream, [=, triangle = analysis.triangle] {
    is_all ? triangle->set_values(view) : triangle->set_diagonal(view);
  });
}

// The block calls keep nothing of the matrix but its first zero pivot.
struct BlockSolve {
  std::shared_ptr<const Triangle> operator()(Accesses& late) const {
    auto triangle = std::make_shared<const Triangle>(a, op, late);
    const int64_t row = triangle->zero_pivot(looks_at_values);
    info->zero_pivot = row < 0 ? -1 : static_cast<int>(row / a.block_rows + a.base);
    return triangle;
  }

  SparseMatrix a;
  Op op;
  std::shared_ptr<Info> info;
  bool looks_at_values;
};

void bsrsm_analysis(cudaDataType type, cusparseHandle_t handle, int direction, int op, int, int mb,
                    int, int count, cusparseMatDescr_t description, const void* values,
                    const int* offsets, const int* indices, int side, const void* info, int,
                    void*) {
  const Context call = legacy_context(handle);
  const auto a = of_blocks(csr(mb, mb, count, description, values, offsets, indices, type),
                           direction, side, side);
  Job job;
  job.submit(call.stream,
             BlockSolve{a.with_all(job, kA), op_of(op), descriptor<Info>(info), false});
}

void bsrsm_solve(cudaDataType type, cusparseHandle_t handle, int direction, int op, int right_op,
                 int mb, int n, int count, const void* alpha, cusparseMatDescr_t description,
                 const void* values, const int* offsets, const int* indices, int side,
                 const void* info, const void* b, int ldb, void* x, int ldx, int, void*) {
  const Context call = legacy_context(handle);
  const auto a = of_blocks(csr(mb, mb, count, description, values, offsets, indices, type),
                           direction, side, side);
  const bool by_rows = op_of(right_op).transposes;
  check(n >= 0 && std::min(ldb, ldx) >= (by_rows ? n : a.rows),
        "n is negative, or a leading dimension too small");
  Job job;
  queue_solve(call, job, alpha, {a.rows, n, ldb, const_cast<void*>(b), type, by_rows}, false,
              {a.rows, n, ldx, x, type, by_rows}, a.stored,
              BlockSolve{a.with_all(job, kA), op_of(op), descriptor<Info>(info), true});
}

void bsrsv_analysis(cudaDataType type, cusparseHandle_t handle, int direction, int op, int mb,
                    int count, cusparseMatDescr_t description, const void* values,
                    const int* offsets, const int* indices, int side, const void* info, int policy,
                    void* buffer) {
  bsrsm_analysis(type, handle, direction, op, 0, mb, 1, count, description, values, offsets,
                 indices, side, info, policy, buffer);
}

void bsrsv_solve(cudaDataType type, cusparseHandle_t handle, int direction, int op, int mb,
                 int count, const void* alpha, cusparseMatDescr_t description, const void* values,
                 const int* offsets, const int* indices, int side, const void* info, const void* b,
                 void* x, int policy, void* buffer) {
  bsrsm_solve(type, handle, direction, op, 0, mb, 1, count, alpha, description, values, offsets,
              indices, side, info, b, INT32_MAX, x, INT32_MAX, policy, buffer);
}

}  // namespace

SOFTWARP_ENTRY_AS(cusparseSpSV_createDescr, create<Analysis, cusparseSpSVDescr_t>);
SOFTWARP_ENTRY_AS(cusparseSpSV_destroyDescr, destroy<Analysis>);
SOFTWARP_ENTRY_AS(cusparseSpSV_bufferSize, spsv, Step::Size);
SOFTWARP_ENTRY_AS(cusparseSpSV_analysis, spsv, Step::Prepare);
SOFTWARP_ENTRY_AS(cusparseSpSV_solve, spsv_solve);
SOFTWARP_ENTRY_AS(cusparseSpSV_updateMatrix, update);

SOFTWARP_ENTRY_AS(cusparseSpSM_createDescr, create<Analysis, cusparseSpSMDescr_t>);
SOFTWARP_ENTRY_AS(cusparseSpSM_destroyDescr, destroy<Analysis>);
SOFTWARP_ENTRY_AS(cusparseSpSM_bufferSize, spsm, Step::Size);
SOFTWARP_ENTRY_AS(cusparseSpSM_analysis, spsm, Step::Prepare);
SOFTWARP_ENTRY_AS(cusparseSpSM_solve, spsm_solve);
SOFTWARP_ENTRY_AS(cusparseSpSM_updateMatrix, update);

SOFTWARP_SIZE_QUERIES(bsrsv2_bufferSize);
SOFTWARP_SIZE_QUERIES(bsrsv2_bufferSizeExt);
SOFTWARP_TYPED(bsrsv2_analysis, bsrsv_analysis);
SOFTWARP_TYPED(bsrsv2_solve, bsrsv_solve);
SOFTWARP_SIZE_QUERIES(bsrsm2_bufferSize);
SOFTWARP_SIZE_QUERIES(bsrsm2_bufferSizeExt);
SOFTWARP_TYPED(bsrsm2_analysis, bsrsm_analysis);
SOFTWARP_TYPED(bsrsm2_solve, bsrsm_solve);

}  // namespace softwarp::libraries::cusparse
