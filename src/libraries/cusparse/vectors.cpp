// A sparse vector with a dense one.
#include <cstring>

#include "libraries/cusparse/pattern.h"

namespace softwarp::libraries::cusparse {
namespace {

struct Pair {
  Pair(Job& job, const SparseMatrix& sparse_x, Role x_role, const DenseMatrix& dense_y, Role y_role,
       Part y_part = Part::Some)
      : x(sparse_x.with_offsets(job, kX).with_values(job, kX, x_role)),
        y(dense_y.declared(job, "y", y_role, y_part)) {
    check(x.rows == y.rows, kWrongSizes);
    check_support(x.type == y.type, kWrongTypes);
  }

  // Calls `visit(x's value, y's)` with the addresses for each of x's entries.
  template <class Visit>
  void for_each(const Accesses& late, const Visit& visit) const {
    const Indices places = x.as_indices(x.offsets);
    for (int64_t k = 0; k < x.stored; ++k) {
      const int64_t place = places[k];
      check_index(late, place, y.rows);
      visit(x.value(k), y.at(place, 0));
    }
  }
  ComplexDouble get(const void* value) const { return load<ComplexDouble>(x.type, value); }
  void set(void* value, ComplexDouble number) const { store(x.type, value, number); }
  // Scalars for 16-bit vectors have 32.
  cudaDataType scalar_type() const {
    return is_standard(x.type) ? x.type : is_complex(x.type) ? CUDA_C_32F : CUDA_R_32F;
  }

  static constexpr Names kX{"x's indices", "", "x's values"};
  SparseMatrix x;
  DenseMatrix y;
};

void dot(Step step, cusparseHandle_t handle, int operation, cusparseConstSpVecDescr_t x,
         cusparseConstDnVecDescr_t y, const void* result, cudaDataType compute, void* last) {
  const Context call = context(handle);
  Job job;
  const Pair pair(job, sparse(x), Role::Read, dense(y), Role::Read);
  const bool conjugates = op_of(operation, pair.x.type).conjugates;
  check_support(
      compute == pair.scalar_type() || (pair.x.type == CUDA_R_8I && compute == CUDA_R_32I),
      kWrongTypes);
  if (step == Step::Size) out(static_cast<size_t*>(last)) = kBufferSize;
  if (step != Step::Run) return;
  call.submit_for(const_cast<void*>(result), compute, job, [=](Accesses& late) {
    ComplexDouble sum;
    pair.for_each(late, [&](const void* p, const void* q) {
      sum += (conjugates ? std::conj(pair.get(p)) : pair.get(p)) * pair.get(q);
    });
    return sum;
  });
}

}  // namespace

SOFTWARP_ENTRY_AS(cusparseSpVV_bufferSize, dot, Step::Size);
SOFTWARP_ENTRY_AS(cusparseSpVV, dot, Step::Run);

SOFTWARP_ENTRY(cusparseGather, cusparseHandle_t handle, cusparseConstDnVecDescr_t y,
               cusparseSpVecDescr_t x) {
  Job job;
  const Pair pair(job, sparse(x), Role::Write, dense(y), Role::Read);
  job.submit(context(handle).stream, [=, size = size_of(pair.x.type)](Accesses& late) {
    pair.for_each(late, [&](void* to, const void* from) { std::memmove(to, from, size); });
  });
}

SOFTWARP_ENTRY(cusparseScatter, cusparseHandle_t handle, cusparseConstSpVecDescr_t x,
               cusparseDnVecDescr_t y) {
  Job job;
  const Pair pair(job, sparse(x), Role::Read, dense(y), Role::Write);
  job.submit(context(handle).stream, [=, size = size_of(pair.x.type)](Accesses& late) {
    pair.for_each(late, [&](const void* from, void* to) { std::memmove(to, from, size); });
  });
}

SOFTWARP_ENTRY(cusparseAxpby, cusparseHandle_t handle, const void* alpha_pointer,
               cusparseConstSpVecDescr_t x, const void* beta_pointer, cusparseDnVecDescr_t y) {
  const Context call = context(handle);
  Job job;
  const Pair pair(job, sparse(x), Role::Read, dense(y), Role::Write, Part::All);
  const Number alpha = call.scalar(job, "alpha", alpha_pointer, pair.scalar_type());
  const Number beta = call.scalar(job, "beta", beta_pointer, pair.scalar_type());
  if (!beta.is_known_zero()) dense(y).declared(job, "y", Role::Read);
  job.submit(call.stream, [=](Accesses& late) {
    const ComplexDouble a = *alpha, b = *beta;
    for (int64_t i = 0; i < pair.y.rows && b != 1.0; ++i)
      pair.set(pair.y.at(i, 0), b == 0.0 ? b : b * pair.get(pair.y.at(i, 0)));
    pair.for_each(late,
                  [&](const void* p, void* q) { pair.set(q, a * pair.get(p) + pair.get(q)); });
  });
}

SOFTWARP_ENTRY(cusparseRot, cusparseHandle_t handle, const void* cosine, const void* sine,
               cusparseSpVecDescr_t x, cusparseDnVecDescr_t y) {
  const Context call = context(handle);
  Job job;
  const Pair pair(job, sparse(x), Role::Update, dense(y), Role::Update);
  const Number c = call.scalar(job, "c", cosine, pair.scalar_type());
  const Number s = call.scalar(job, "s", sine, pair.scalar_type());
  job.submit(call.stream, [=](Accesses& late) {
    pair.for_each(late, [&](void* p, void* q) {
      const ComplexDouble u = pair.get(p), v = pair.get(q);
      pair.set(p, *c * u + *s * v);
      pair.set(q, *c * v - *s * u);
    });
  });
}

}  // namespace softwarp::libraries::cusparse
