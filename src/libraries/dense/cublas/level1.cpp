// Operations on vectors. The typed routines are their Ex forms with one type throughout.
#include <algorithm>

#include "libraries/dense/arithmetic/openblas.h"
#include "libraries/dense/arithmetic/vectors.h"
#include "libraries/dense/cublas/api.h"

namespace softwarp::libraries::dense::cublas {
namespace {

bool is_short(Type type) { return type == CUDA_R_16F || type == CUDA_R_16BF; }

// The type in which such vectors are computed. `others_fit` is what else the call needs of types.
Type execution_type(Type x, bool others_fit = true) {
  require_support((is_blas_type(x) || is_short(x)) && others_fit, kWrongTypes);
  return is_short(x) ? kS : x;
}

struct Pair {
  Matrix x, y;
};

Pair use_pair(Blas& blas, Type type, int64_t n, Role x_role, const void* x, int64_t incx,
              Role y_role, const void* y, int64_t incy) {
  costs(blas, type, n);
  return {use_vector(blas, "x", x_role, x, type, n, incx),
          use_vector(blas, "y", y_role, y, type, n, incy)};
}

void axpy_ex(Blas blas, int64_t n, const void* alpha, Type alpha_type, const void* x, Type type,
             int64_t incx, void* y, Type y_type, int64_t incy, Type execution) {
  require_support(execution == execution_type(type, y_type == type && alpha_type == execution),
                  kWrongTypes);
  if (n <= 0) return;
  const auto factor = blas.scalar("alpha", alpha, alpha_type);
  if (factor.is_known_zero()) return;
  const Pair pair = use_pair(blas, type, n, Role::Read, x, incx, Role::Update, y, incy);
  blas.run([=](Accesses&) { add_multiple(execution, n, *factor, pair.x, pair.y); });
}

void axpy(Type type, cublasHandle_t handle, int64_t n, const void* alpha, const void* x,
          int64_t incx, void* y, int64_t incy) {
  axpy_ex(handle, n, alpha, type, x, type, incx, y, type, incy, type);
}

void submit_scal(Blas blas, int64_t n, const void* alpha, Type alpha_type, void* x, Type type,
                 int64_t incx, Type execution) {
  if (n <= 0 || incx <= 0) return;
  const auto factor = blas.scalar("alpha", alpha, alpha_type);
  const Matrix xs = use_vector(blas, "x", Role::Update, x, type, n, incx);
  blas.costs(n, type);
  blas.run([=](Accesses&) { scale(execution, n, *factor, !is_complex(alpha_type), xs); });
}

void scal_ex(Blas blas, int64_t n, const void* alpha, Type alpha_type, void* x, Type type,
             int64_t incx, Type execution) {
  require_support(execution == execution_type(type, alpha_type == execution), kWrongTypes);
  submit_scal(std::move(blas), n, alpha, alpha_type, x, type, incx, execution);
}

void scal(Type type, bool is_real, cublasHandle_t handle, int64_t n, const void* alpha, void* x,
          int64_t incx) {
  submit_scal(handle, n, alpha, is_real ? real_type_of(type) : type, x, type, incx, type);
}

void move_ex(bool swaps, Blas blas, int64_t n, const void* x, Type type, int64_t incx, void* y,
             Type y_type, int64_t incy) {
  execution_type(type, y_type == type);
  if (n <= 0) return;
  const Pair pair = use_pair(blas, type, n, swaps ? Role::Update : Role::Read, x, incx,
                             swaps ? Role::Update : Role::Write, y, incy);
  blas.run([=](Accesses&) { swaps ? swap(n, pair.x, pair.y) : copy(pair.x, pair.y, n, 1); });
}

void move(Type type, bool swaps, cublasHandle_t handle, int64_t n, const void* x, int64_t incx,
          void* y, int64_t incy) {
  move_ex(swaps, handle, n, x, type, incx, y, type, incy);
}

void dot_ex(bool conjugates, Blas blas, int64_t n, const void* x, Type type, int64_t incx,
            const void* y, Type y_type, int64_t incy, void* result, Type result_type,
            Type execution) {
  require_support(execution == execution_type(type, y_type == type && result_type == type),
                  kWrongTypes);
  n = std::max<int64_t>(n, 0);
  Pair pair = use_pair(blas, type, n, Role::Read, x, incx, Role::Read, y, incy);
  pair.x.is_conjugate = conjugates;
  const Matrix to = blas.result("result", result, result_type);
  blas.run([=](Accesses&) { to.set(0, 0, dense::dot(n, pair.x, pair.y)); });
}

void dot(Type type, bool conjugates, cublasHandle_t handle, int64_t n, const void* x, int64_t incx,
         const void* y, int64_t incy, void* result) {
  dot_ex(conjugates, handle, n, x, type, incx, y, type, incy, result, type, type);
}

using Measure = double (*)(int64_t n, const Matrix& x);

void reduce(Measure measure, Blas& blas, int64_t n, const void* x, Type type, int64_t incx,
            void* result, Type result_type) {
  if (n < 0 || incx <= 0) n = 0;
  const Matrix xs = use_vector(blas, "x", Role::Read, x, type, n, incx);
  const Matrix to = blas.result("result", result, result_type);
  costs(blas, real_type_of(type), n);
  blas.run([=](Accesses&) { to.set(0, 0, measure(n, xs)); });
}

void measure_ex(Measure measure, Blas blas, int64_t n, const void* x, Type type, int64_t incx,
                void* result, Type result_type, Type execution) {
  const Type usual = execution_type(type);
  require_support(measure == norm
                      ? result_type == real_type_of(type) && execution == real_type_of(usual)
                      : result_type == real_type_of(usual) && execution == usual,
                  kWrongTypes);
  reduce(measure, blas, n, x, type, incx, result, result_type);
}

void measure(Type type, Measure how, Blas blas, int64_t n, const void* x, int64_t incx,
             void* result) {
  reduce(how, blas, n, x, type, incx, result, real_type_of(type));
}

struct IndexPointer {
  IndexPointer(int* pointer) : pointer(pointer), type(CUDA_R_32I) {}
  IndexPointer(int64_t* pointer) : pointer(pointer), type(CUDA_R_64I) {}
  void* pointer;
  Type type;
};

template <bool largest>
double place_of_extreme(int64_t n, const Matrix& x) {
  return n == 0 ? 0 : static_cast<double>(find_extreme(n, x, largest) + 1);
}

void find_ex(Measure place, Blas blas, int64_t n, const void* x, Type type, int64_t incx,
             IndexPointer result) {
  execution_type(type);
  reduce(place, blas, n, x, type, incx, result.pointer, result.type);
}

void find(Type type, Measure place, cublasHandle_t handle, int64_t n, const void* x, int64_t incx,
          IndexPointer result) {
  find_ex(place, handle, n, x, type, incx, result);
}

void rot_ex(Blas blas, int64_t n, void* x, Type type, int64_t incx, void* y, Type y_type,
            int64_t incy, const void* c, const void* s, Type sine_type, Type execution) {
  require_support(
      execution == execution_type(type, y_type == type &&
                                            (sine_type == type || sine_type == real_type_of(type))),
      kWrongTypes);
  if (n <= 0) return;
  const auto cosine = blas.scalar("c", c, real_type_of(sine_type)),
             sine = blas.scalar("s", s, sine_type);
  const Pair pair = use_pair(blas, type, n, Role::Update, x, incx, Role::Update, y, incy);
  blas.run([=](Accesses&) {
    transform_pairs(execution, n, {*cosine, *sine, -std::conj(*sine), *cosine}, pair.x, pair.y);
  });
}

void rot(Type type, bool is_real, cublasHandle_t handle, int64_t n, void* x, int64_t incx, void* y,
         int64_t incy, const void* c, const void* s) {
  rot_ex(handle, n, x, type, incx, y, type, incy, c, s, is_real ? real_type_of(type) : type, type);
}

// The first of the five parameters says which of the others are implied.
std::array<Number, 4> modified_rotation(const std::array<Scalar<Number>, 5>& p) {
  const double flag = (*p[0]).real();
  if (flag == -2) return {1, 0, 0, 1};
  if (flag < 0) return {*p[1], *p[3], *p[2], *p[4]};
  if (flag == 0) return {1, *p[3], *p[2], 1};
  return {*p[1], 1, -1, *p[4]};
}

void rotm_ex(Blas blas, int64_t n, void* x, Type type, int64_t incx, void* y, Type y_type,
             int64_t incy, const void* param, Type param_type, Type execution) {
  require_support(
      execution == execution_type(type, y_type == type && param_type == type && !is_complex(type)),
      kWrongTypes);
  if (n <= 0) return;
  std::array<Scalar<Number>, 5> p{blas.scalar("param", param, type)};
  // Those that are implied may never have been written.
  if (blas.has_scalars_on_device) blas.reads("param", param, vector(5).of(type).only(Part::Some));
  for (int i = 1; i < 5; ++i) {
    p[i] = blas.has_scalars_on_device ? Scalar<Number>{0, element_at(p[0].device, type, i), type}
                                      : blas.scalar("param", element_at(param, type, i), type);
  }
  const Pair pair = use_pair(blas, type, n, Role::Update, x, incx, Role::Update, y, incy);
  blas.run([=](Accesses&) { transform_pairs(execution, n, modified_rotation(p), pair.x, pair.y); });
}

void rotm(Type type, cublasHandle_t handle, int64_t n, void* x, int64_t incx, void* y, int64_t incy,
          const void* param) {
  rotm_ex(handle, n, x, type, incx, y, type, incy, param, type, type);
}

struct Numbers {
  const char* name;
  const void* pointer;
  Type type;
  Role role;
  int count = 1;
};

// Runs one of BLAS's routines on copies of a few numbers. With numbers on the host it does so at
// once, and takes no part in the stream.
void run_on_numbers(Blas& blas, fortran::Routine routine, Type execution,
                    std::vector<Numbers> all) {
  for (Numbers& n : all)
    n.pointer = blas.result(n.name, const_cast<void*>(n.pointer), n.type, n.count, n.role).data;
  const auto body = [=](auto&&...) {
    Number copies[5][3] = {};
    const auto local = [&](size_t i) {
      return Matrix(copies[i], is_complex(all[i].type) ? execution : real_type_of(execution), 5);
    };
    const auto given = [&](size_t i) { return Matrix(all[i].pointer, all[i].type, 5); };
    for (size_t i = 0; i < all.size(); ++i) copy(given(i), local(i), all[i].count, 1);
    routine(execution, {copies[0], copies[1], copies[2], copies[3], copies[4]});
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i].role != Role::Read) copy(local(i), given(i), all[i].count, 1);
    }
  };
  blas.has_scalars_on_device ? blas.run(body) : body();
}

void rotg(Type type, Blas blas, void* a, void* b, void* c, void* s) {
  run_on_numbers(blas, fortran::rotg, execution_type(type),
                 {{"a", a, type, Role::Update},
                  {"b", b, type, is_complex(type) ? Role::Read : Role::Update},
                  {"c", c, real_type_of(type), Role::Write},
                  {"s", s, type, Role::Write}});
}

void rotg_ex(Blas blas, void* a, void* b, Type type, void* c, void* s, Type sine_type,
             Type execution) {
  require_support(execution == execution_type(type, sine_type == type && !is_complex(type)),
                  kWrongTypes);
  rotg(type, std::move(blas), a, b, c, s);
}

void rotmg_ex(Blas blas, void* d1, Type type, void* d2, Type d2_type, void* x1, Type x1_type,
              const void* y1, Type y1_type, void* param, Type param_type, Type execution) {
  const bool are_alike =
      d2_type == type && x1_type == type && y1_type == type && param_type == type;
  require_support(execution == execution_type(type, are_alike && !is_complex(type)), kWrongTypes);
  run_on_numbers(blas, fortran::rotmg, execution,
                 {{"d1", d1, type, Role::Update},
                  {"d2", d2, type, Role::Update},
                  {"x1", x1, type, Role::Update},
                  {"y1", y1, type, Role::Read},
                  {"param", param, type, Role::Write, 5}});
}

void rotmg(Type type, cublasHandle_t handle, void* d1, void* d2, void* x1, const void* y1,
           void* param) {
  rotmg_ex(handle, d1, type, d2, type, x1, type, y1, type, param, type, type);
}

}  // namespace

SOFTWARP_BLAS_ALL(axpy_v2, axpy);
SOFTWARP_BLAS(AxpyEx, axpy_ex);
SOFTWARP_BLAS_ALL(scal_v2, scal, false);
SOFTWARP_BLAS(Csscal_v2, scal, kC, true);
SOFTWARP_BLAS(Zdscal_v2, scal, kZ, true);
SOFTWARP_BLAS(ScalEx, scal_ex);
SOFTWARP_BLAS_ALL(copy_v2, move, false);
SOFTWARP_BLAS(CopyEx, move_ex, false);
SOFTWARP_BLAS_ALL(swap_v2, move, true);
SOFTWARP_BLAS(SwapEx, move_ex, true);

SOFTWARP_BLAS_REAL(dot_v2, dot, false);
SOFTWARP_BLAS_COMPLEX(dotu_v2, dot, false);
SOFTWARP_BLAS_COMPLEX(dotc_v2, dot, true);
SOFTWARP_BLAS(DotEx, dot_ex, false);
SOFTWARP_BLAS(DotcEx, dot_ex, true);

#define SOFTWARP_MEASURE(name, Name, how)    \
  SOFTWARP_BLAS_REAL(name, measure, how);    \
  SOFTWARP_BLAS(Sc##name, measure, kC, how); \
  SOFTWARP_BLAS(Dz##name, measure, kZ, how); \
  SOFTWARP_BLAS(Name, measure_ex, how)
SOFTWARP_MEASURE(nrm2_v2, Nrm2Ex, norm);
SOFTWARP_MEASURE(asum_v2, AsumEx, sum_of_sizes);

#define SOFTWARP_FIND(name, place)               \
  SOFTWARP_BLAS(Is##name##_v2, find, kS, place); \
  SOFTWARP_BLAS(Id##name##_v2, find, kD, place); \
  SOFTWARP_BLAS(Ic##name##_v2, find, kC, place); \
  SOFTWARP_BLAS(Iz##name##_v2, find, kZ, place); \
  SOFTWARP_BLAS(I##name##Ex, find_ex, place)
SOFTWARP_FIND(amax, place_of_extreme<true>);
SOFTWARP_FIND(amin, place_of_extreme<false>);

SOFTWARP_BLAS_ALL(rot_v2, rot, false);
SOFTWARP_BLAS(Csrot_v2, rot, kC, true);
SOFTWARP_BLAS(Zdrot_v2, rot, kZ, true);
SOFTWARP_BLAS(RotEx, rot_ex);
SOFTWARP_BLAS_REAL(rotm_v2, rotm);
SOFTWARP_BLAS(RotmEx, rotm_ex);
SOFTWARP_ENTRIES(cublas, rotg_v2, rotg);
SOFTWARP_ENTRY_AS(cublasRotgEx, rotg_ex);
SOFTWARP_ENTRIES_REAL(cublas, rotmg_v2, rotmg);
SOFTWARP_ENTRY_AS(cublasRotmgEx, rotmg_ex);

}  // namespace softwarp::libraries::dense::cublas
