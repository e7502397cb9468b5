// The arithmetic of products with dense matrices. All operands are the host's views.
#pragma once

#include "libraries/cusparse/pattern.h"

namespace softwarp::libraries::cusparse {

struct Product {
  cudaDataType compute_type;
  ComplexDouble alpha, beta;
  bool conjugates_left, conjugates_right;
};

// c = alpha op(a) b + beta c.
void multiply(const Product& product, const SparseMatrix& a, bool transposes, const DenseMatrix& b,
              const DenseMatrix& c, const Accesses& late);

// The same for dense a and b, at the entries of c alone.
void multiply_sampled(const Product& product, const DenseMatrix& a, const DenseMatrix& b,
                      const SparseMatrix& c, const Pattern& pattern);

}  // namespace softwarp::libraries::cusparse
