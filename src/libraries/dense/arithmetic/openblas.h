// BLAS and LAPACK through their Fortran interface, which takes every argument by address:
//
//   fortran::potrf(type, {'L', n, a, lda, &info});
//
// OpenBLAS is serial, and may be called from any number of threads.
#pragma once

#include <initializer_list>

#include "libraries/dense/arithmetic/matrix.h"

namespace softwarp::libraries::dense::fortran {

struct Argument {
  enum class Kind : uint8_t { Pointer, Integer, Real, Scalar };

  Argument(const void* pointer) : kind(Kind::Pointer), pointer(pointer) {}
  Argument(const Matrix& matrix) : Argument(matrix.data) {}
  Argument(char letter) : Argument(int64_t{letter}) {}
  Argument(int integer) : Argument(int64_t{integer}) {}
  Argument(int64_t integer) : kind(Kind::Integer), integer(integer) {}
  // These two take the routine's precision.
  Argument(double real) : kind(Kind::Real), number(real) {}
  Argument(Number number) : kind(Kind::Scalar), number(number) {}

  Kind kind;
  const void* pointer = nullptr;
  int64_t integer = 0;
  Number number;
};

struct Routine {
  void operator()(Type type, std::initializer_list<Argument> arguments) const;
  // For one of LAPACK's that ends with WORK, LWORK and INFO: supplies them, and gives INFO. The
  // other work arrays go between the last two, with their sizes if the routine takes them.
  struct Extra {
    int64_t reals = 0;          // RWORK, of a fixed size
    bool has_integers = false;  // IWORK and LIWORK, and for complex types RWORK and LRWORK
    int64_t integers = 0;       // IWORK, of a fixed size
  };
  int with_work(Type type, std::initializer_list<Argument> arguments, Extra extra) const;
  int with_work(Type type, std::initializer_list<Argument> arguments) const {
    return with_work(type, arguments, Extra{});
  }

  void (*forms[4])();  // S, D, C, Z
};

// `name` is that of the complex forms.
#define SOFTWARP_ROUTINE_AS(name, real)                                   \
  extern "C" void s##real##_(), d##real##_(), c##name##_(), z##name##_(); \
  inline constexpr Routine name {                                         \
    {                                                                     \
      s##real##_, d##real##_, c##name##_, z##name##_                      \
    }                                                                     \
  }
#define SOFTWARP_ROUTINE(name) SOFTWARP_ROUTINE_AS(name, name)

SOFTWARP_ROUTINE(gbmv);
SOFTWARP_ROUTINE(gemm);
SOFTWARP_ROUTINE(gemv);
SOFTWARP_ROUTINE(rotg);
SOFTWARP_ROUTINE(symm);
SOFTWARP_ROUTINE(symv);
SOFTWARP_ROUTINE(tbmv);
SOFTWARP_ROUTINE(tbsv);
SOFTWARP_ROUTINE(tpmv);
SOFTWARP_ROUTINE(tpsv);
SOFTWARP_ROUTINE(trmm);
SOFTWARP_ROUTINE(trmv);
SOFTWARP_ROUTINE(trsm);
SOFTWARP_ROUTINE(trsv);
SOFTWARP_ROUTINE_AS(hbmv, sbmv);
SOFTWARP_ROUTINE_AS(hemm, symm);
SOFTWARP_ROUTINE_AS(hemv, symv);
SOFTWARP_ROUTINE_AS(hpmv, spmv);
SOFTWARP_ROUTINE_AS(hpr, spr);
SOFTWARP_ROUTINE_AS(hpr2, spr2);
extern "C" void srotmg_(), drotmg_();
inline constexpr Routine rotmg{{srotmg_, drotmg_}};

SOFTWARP_ROUTINE(gebrd);
SOFTWARP_ROUTINE(geev);
SOFTWARP_ROUTINE(geqrf);
SOFTWARP_ROUTINE(gesdd);
SOFTWARP_ROUTINE(getrf);
SOFTWARP_ROUTINE(larft);
SOFTWARP_ROUTINE(lauum);
SOFTWARP_ROUTINE(potrf);
SOFTWARP_ROUTINE(potri);
SOFTWARP_ROUTINE(sytrf);
SOFTWARP_ROUTINE(sytri);
SOFTWARP_ROUTINE(sytrs);
SOFTWARP_ROUTINE(tpttr);
SOFTWARP_ROUTINE(trtri);
SOFTWARP_ROUTINE(trttp);
SOFTWARP_ROUTINE_AS(heevd, syevd);
SOFTWARP_ROUTINE_AS(hegvd, sygvd);
SOFTWARP_ROUTINE_AS(hetrd, sytrd);
SOFTWARP_ROUTINE_AS(ungbr, orgbr);
SOFTWARP_ROUTINE_AS(ungqr, orgqr);
SOFTWARP_ROUTINE_AS(ungtr, orgtr);
SOFTWARP_ROUTINE_AS(unmqr, ormqr);
SOFTWARP_ROUTINE_AS(unmtr, ormtr);

}  // namespace softwarp::libraries::dense::fortran
