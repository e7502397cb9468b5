// A GPU negates an f64 but for a NaN, which takes x86 four instructions. Its own negated forms of a
// multiply-add leave a NaN's sign alone too.
#include <unordered_map>

#include "engine/jit/lower/passes.h"

namespace softwarp::engine::jit::lower {

void fold_negations(Function& function, const Plan&) {
  for (Block& block : function.blocks) {
    // By register: where the block last wrote it, from 1 on.
    std::unordered_map<uint32_t, size_t> written_at;
    const auto place_of = [&](Value value) {
      return value.is_constant ? 0 : written_at[value.reg()];
    };
    const auto is_plain = [](const Instruction& in, ir::Op op) {
      return in.kind == Kind::Plain && in.op == op && in.type == ir::Type::F64;
    };
    for (size_t at = 0; at < block.code.size(); ++at) {
      Instruction& in = block.code[at];
      for (size_t i = 0; i < in.operands.size() && is_plain(in, ir::Op::Fma); ++i) {
        const size_t place = place_of(in.operands[i]);
        if (place == 0 || !is_plain(block.code[place - 1], ir::Op::Neg)) continue;
        const Value source = block.code[place - 1].operands[0];
        if (place_of(source) >= place) continue;
        in.operands[i] = source;
        in.marks ^= i < 2 ? kNegatesProduct : kNegatesAddend;
      }
      for (const Value result : in.results) written_at[result.reg()] = at + 1;
    }
  }
}

}  // namespace softwarp::engine::jit::lower
