#include "ir/passes/passes.h"

namespace softwarp::ir {

void optimize(Kernel& kernel) {
  simplify(kernel);
  infer_spaces(kernel);
  defer_canonical_nans(kernel);
  order_blocks(kernel);
  split_first_values(kernel);
}

}  // namespace softwarp::ir
