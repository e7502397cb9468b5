#include "ir/passes/passes.h"

namespace softwarp::ir {

void optimize(Kernel& kernel) {
  simplify(kernel);
  infer_spaces(kernel);
  defer_canonical_nans(kernel);
  order_blocks(kernel);
}

}  // namespace softwarp::ir
