// A gather's addresses are mostly one pointer plus 32-bit indices. Checking those, and moving by
// them, takes half the registers that whole addresses do, and lets AVX-512 use its own gather.
//
// Facts must say that the access is aligned. An index of more than a gigabyte goes to the runtime.
#include "engine/jit/lower/memory/indexed.h"
#include "engine/jit/lower/passes.h"

namespace softwarp::engine::jit::lower {

void narrow_gathers(Function& function, const Plan&) {
  Builder b(function);
  IndexedAddresses addresses(b);
  b.rewrite([&](Instruction& in) {
    addresses.note(in);
    if ((in.kind == Kind::ByLanes || in.kind == Kind::CheckLanes) && in.op != ir::Op::Atomic &&
        in.fact != ir::Fact::None)
      if (const std::optional<Indexed> address = addresses.find(in.operands[0])) {
        in.operands[0] = address->base;
        in.indices = address->index;
        in.scale = address->scale;
        if (address->is_signed) in.marks |= kSignedIndex;
      }
    b.emit(std::move(in));
  });
}

}  // namespace softwarp::engine::jit::lower
