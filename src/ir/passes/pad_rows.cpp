// If a block's width is no multiple of 8, rows end in the middle of the lanes that share a base,
// and every access is a gather. In a wider block the extra threads exit at once, and the indices of
// the others have shapes.
#include "ir/builder.h"
#include "ir/passes/reshape.h"

namespace softwarp::ir {

std::optional<Kernel> pad_rows(Kernel kernel, uint32_t width) {
  if (!ignores_warps(kernel)) return {};
  replace_special(kernel, Special::BlockSizeX, imm32(width));
  Builder b(kernel);
  b.set_origin(kernel.blocks[0].code[0].origin);
  b.enter(b.add_block());
  exit_unless(b, b.below(b.special(Special::ThreadX), imm32(width)));
  return kernel;
}

}  // namespace softwarp::ir
