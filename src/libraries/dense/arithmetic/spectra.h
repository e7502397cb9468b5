// Eigenvalues and singular values, by LAPACK's divide and conquer. Each gives LAPACK's INFO, and
// destroys `a`. Input that is not finite, on which LAPACK may never end, gives NaNs.
#pragma once

#include "libraries/dense/arithmetic/matrix.h"

namespace softwarp::libraries::dense {

// Ascending, with the vectors in `a` if `job` is V. With a `kind` of 1 to 3 it is LAPACK's
// generalised problem, and `b` gets its Cholesky factor.
int hermitian_eigen(char job, char triangle, int64_t n, const Matrix& a, const Matrix& values,
                    int kind = 0, const Matrix& b = {});

// `values` is complex, or else holds the real parts and then the imaginary ones. The right vectors
// are wanted if they have data, and are packed as LAPACK's are.
int general_eigen(int64_t n, const Matrix& a, const Matrix& values, const Matrix& vectors);

// A = U S V', of which so many columns of U and of V are wanted.
struct Svd {
  Svd(int64_t m, int64_t n, const Matrix& a, int64_t u_columns, int64_t v_columns);
  Matrix v() const { return vt.under('C'); }

  char job;
  Temporary values, u, vt;
  int info = 0;
};

}  // namespace softwarp::libraries::dense
