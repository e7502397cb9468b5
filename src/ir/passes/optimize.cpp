#include "ir/passes/passes.h"

namespace softwarp::ir {

void simplify(Kernel& kernel) {
  for (int round = 0; round < 2; ++round) {
    propagate(kernel);
    drop_dead_code(kernel);
    // Without an edge a loop may end earlier, and its values must be closed again.
    join_blocks(kernel);
    order_blocks(kernel);
    enter_ssa(kernel);
  }
  propagate(kernel);
  drop_dead_code(kernel);
}

void optimize(Kernel& kernel) {
  join_blocks(kernel);
  order_blocks(kernel);
  enter_ssa(kernel);
  simplify(kernel);
  infer_spaces(kernel);
  flush_in_hardware(kernel);
  reroll_loops(kernel);
  join_products(kernel);
  order_sums(kernel);
  defer_canonical_nans(kernel);
  add_yields(kernel);
}

}  // namespace softwarp::ir
