// A thread that has the three bytes of a pixel, or the fields of a record, stores them one by one,
// and each store is then a scatter. Together they are a shuffle and wide moves.
//
// The earlier stores wait for the last one. None of them can fault, and nothing in between may see
// memory that the kernel writes.
#include <algorithm>
#include <utility>

#include "engine/jit/lower/passes.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Op;

constexpr size_t kMostFields = 8;

// How many elements a lane has before the next one's, or 0 if the store is of no such kind.
size_t fields_of(const Function& function, const Instruction& in) {
  if (in.kind != Kind::ByPattern || in.op != Op::Store || in.guard != kTrue || in.mask != kTrue ||
      in.order != ir::Order::Weak || in.operands.size() != 2)
    return 0;
  const ir::Shape address = function.shape_of(in.operands[0]);
  for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
    if (address.pattern[lane] != address.pattern[1] * (lane % (ir::kWarpSize / address.groups)))
      return 0;
  const int64_t fields = address.pattern[1] / in.size;
  return fields > 1 && fields <= static_cast<int64_t>(kMostFields) ? fields : 0;
}

bool may_come_between(const Instruction& in) {
  if (in.kind == Kind::ReadSpan) return true;
  if (in.kind == Kind::Plain) return ir::traits_of(in) == ir::kPure;
  return moves_data(in.kind) && in.op == Op::Load && in.guard == kTrue &&
         ((in.flags & ir::kReadOnly) || in.space == ir::Space::Param ||
          in.space == ir::Space::Const);
}

void join(std::vector<Instruction>& code, std::vector<size_t> stores) {
  Instruction& last = code[stores.back()];
  std::ranges::sort(stores, {}, [&](size_t at) { return code[at].offset; });
  Instruction all = last;
  all.offset = code[stores[0]].offset;
  all.operands.resize(1);
  for (const size_t at : stores) {
    if (code[at].offset != all.offset + static_cast<int64_t>(all.operands.size() - 1) * all.size)
      return;
    all.operands.push_back(code[at].operands[1]);
  }
  for (const size_t at : stores) code[at].operands.clear();
  last = std::move(all);
}

}  // namespace

void join_stores(Function& function, const Plan&) {
  for (Block& block : function.blocks) {
    std::vector<size_t> stores;
    for (size_t at = 0; at < block.code.size(); ++at) {
      const Instruction& in = block.code[at];
      const size_t fields = fields_of(function, in);
      if (fields == 0) {
        if (!may_come_between(in) || (in.marks & kPassesArgument)) stores.clear();
        continue;
      }
      if (const Instruction* first = stores.empty() ? &in : &block.code[stores[0]];
          first->operands[0] != in.operands[0] || first->size != in.size ||
          first->space != in.space)
        stores.clear();
      stores.push_back(at);
      if (stores.size() == fields) join(block.code, std::exchange(stores, {}));
    }
    std::erase_if(block.code, [](const Instruction& in) {
      return in.kind == Kind::ByPattern && in.operands.empty();
    });
  }
}

}  // namespace softwarp::engine::jit::lower
