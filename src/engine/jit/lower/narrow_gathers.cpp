// A gather's addresses are mostly one pointer plus 32-bit indices. Checking those, and moving by
// them, takes half the registers that whole addresses do, and lets AVX-512 use its own gather.
//
// The address must have been made in the same block, as the frame would keep it and not its parts.
// And facts must say that it is aligned. An index of more than a gigabyte goes to the runtime.
#include <bit>
#include <map>
#include <utility>

#include "engine/jit/lower/passes.h"
#include "ir/builder.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Op;

constexpr uint64_t kLargestScale = 1 << 16;

struct Indexed {
  Value base, index;
  uint32_t scale = 1;
  bool is_signed = false;
};

// What one of the kernel's blocks has computed so far.
class Addresses {
 public:
  void note(const Function& function, const Instruction& in) {
    if (in.kind != Kind::Plain || in.results.empty() || ir::is_float(in.type) ||
        in.results[0].width != ir::Width::B64 || !function.shape_of(in.results[0]).is_vector())
      return;
    const uint32_t result = in.results[0].reg();
    if (in.op == Op::Convert &&
        (in.source_type == ir::Type::S32 || in.source_type == ir::Type::U32))
      known_[result] = {{}, in.operands[0], 1, ir::is_signed(in.source_type)};
    for (size_t side = 0; side < 2 && in.operands.size() == 2; ++side) {
      std::optional<Indexed> made = find(in.operands[side]);
      const Value other = in.operands[1 - side];
      if (!made || !made->base.is_constant) continue;
      const uint64_t factor = in.op == Op::Mul ? other.bits : uint64_t{1} << (other.bits & 63);
      if (in.op == Op::Add && function.shape_of(other).is_uniform() && !other.is_constant)
        made->base = other;
      else if ((in.op == Op::Mul || in.op == Op::Shl) && other.is_constant && other.bits < 64 &&
               std::has_single_bit(factor) && factor <= kLargestScale / made->scale)
        made->scale *= factor;
      else
        continue;
      known_[result] = *made;
    }
  }

  std::optional<Indexed> find(Value value) const {
    const auto found = value.is_constant ? known_.end() : known_.find(value.reg());
    return found == known_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  std::map<uint32_t, Indexed> known_;
};

}  // namespace

void narrow_gathers(Function& function, const Plan&) {
  Addresses addresses;
  uint32_t source = ir::kNone;
  for (Block& block : function.blocks) {
    if (std::exchange(source, block.source) != block.source) addresses = {};
    for (Instruction& in : block.code) {
      addresses.note(function, in);
      if ((in.kind != Kind::ByLanes && in.kind != Kind::CheckLanes) || in.op == Op::Atomic)
        continue;
      const std::optional<Indexed> address = addresses.find(in.operands[0]);
      if (!address || address->base.is_constant || in.fact != ir::Fact::IsAligned) continue;
      in.operands[0] = address->base;
      in.indices = address->index;
      in.scale = address->scale;
      if (address->is_signed) in.marks |= kSignedIndex;
    }
  }
}

}  // namespace softwarp::engine::jit::lower
