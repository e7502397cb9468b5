// Most kernels without barriers know a thread only as `blockIdx.x * blockDim.x + threadIdx.x`. Such
// a kernel does the same if threadIdx.x is that whole number and blockIdx.x is 0, and so can run in
// blocks of any width.
//
// That change takes some multiple of blockIdx.x from each value, its *drift*: once for blockIdx.x,
// and minus the width for threadIdx.x. Drifts go through sums and products, and must be 0
// elsewhere.
#include <optional>

#include "ir/analysis/def_use.h"
#include "ir/builder.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/passes/reshape.h"

namespace softwarp::ir {
namespace {

struct Axis {
  Special thread, block, block_size, grid_size;
};
constexpr Axis kX{Special::ThreadX, Special::BlockX, Special::BlockSizeX, Special::GridSizeX};
constexpr Axis kZ{Special::ThreadZ, Special::BlockZ, Special::BlockSizeZ, Special::GridSizeZ};

bool reads(const Instruction* in, Special special) {
  return in && in->op == Op::ReadSpecial && in->special == special;
}

class Drifts {
 public:
  Drifts(const Kernel& kernel, const Axis& axis, uint32_t size)
      : values_(kernel), axis_(axis), size_(size), drifts_(kernel.registers.size()) {}

  bool cancel_out() {
    const auto is_steady = [&](Value value) { return of(value) == 0; };
    for (const Block& block : values_.kernel().blocks) {
      for (const Instruction& in : block.code)
        if (const std::optional<uint64_t> drift = of(in))
          drifts_[in.results[0].reg()] = as_signed(in.results[0].width, *drift);
        else if (!std::ranges::all_of(in.operands, is_steady))
          return false;
      for (const std::vector<Value>& arguments : block.arguments)
        if (!std::ranges::all_of(arguments, is_steady)) return false;
    }
    return true;
  }

 private:
  uint64_t of(Value value) const { return value.is_constant ? 0 : drifts_[value.reg()]; }

  // No greater than a thread's number in the grid, which has 31 bits.
  bool cannot_wrap(Value value) const {
    const Instruction* in = values_.producer(value);
    if (reads(in, axis_.thread) || reads(in, axis_.block)) return true;
    return in && (in->op == Op::Mul || in->op == Op::Shl) && of(value) == size_ &&
           std::ranges::any_of(
               in->operands, [&](Value own) { return reads(values_.producer(own), axis_.block); });
  }

  std::optional<uint64_t> of(const Instruction& in) const {
    if (reads(&in, axis_.thread)) return -size_;
    if (reads(&in, axis_.block)) return 1;
    if (in.operands.empty() || is_float(in.type)) return {};
    const Value a = in.operands.front();
    const Value b = in.operands.back();
    if (in.op == Op::Move) return of(a);
    if (in.op == Op::Add) return of(a) + of(b);
    if (in.op == Op::Sub) return of(a) - of(b);
    if (in.op == Op::Mul && a.is_constant) return a.bits * of(b);
    if (in.op == Op::Mul && b.is_constant) return of(a) * b.bits;
    if (in.op == Op::Shl && b.is_constant && b.bits < 32) return of(a) << b.bits;
    if (in.op == Op::Convert && (in.results[0].width <= a.width || cannot_wrap(a)) &&
        !is_float(in.source_type))
      return of(a);
    return {};
  }

  const DefUse values_;
  const Axis axis_;
  const uint64_t size_;
  std::vector<uint64_t> drifts_;
};

}  // namespace

std::optional<Kernel> join_rows(Kernel kernel, uint32_t width, uint32_t depth) {
  if (!has_lone_threads(kernel)) return {};
  const std::pair<Axis, uint32_t> axes[] = {{kX, width}, {kZ, depth}};
  for (const auto& [axis, size] : axes) {
    replace_special(kernel, axis.block_size, imm32(size));
    if (size == 1) replace_special(kernel, axis.thread, imm32(0));
  }
  propagate(kernel);
  drop_dead_code(kernel);
  for (const auto& [axis, size] : axes)
    if (size > 1 && !Drifts(kernel, axis, size).cancel_out()) return {};

  const Value x = kernel.add_register(Width::B32);
  const Value z = kernel.add_register(Width::B32);
  const Value blocks[] = {kernel.add_register(Width::B32), kernel.add_register(Width::B32)};
  for (size_t i = 0; i < std::size(axes); ++i) {
    const auto& [axis, size] = axes[i];
    const Value whole = i == 0 ? x : z;
    replace_special(kernel, axis.thread, whole);
    replace_special(kernel, axis.block, size == 1 ? whole : imm32(0));
    replace_special(kernel, axis.grid_size, blocks[i]);
  }

  const uint32_t at = (kernel.parameter_size + 3) / 4 * 4;
  kernel.parameter_size = at + sizeof(uint32_t);
  Builder b(kernel);
  b.set_origin(kernel.blocks[0].code[0].origin);
  b.enter(b.add_block());
  b.assign(x, b.add(b.mul(b.special(kX.block), b.special(kX.block_size)), b.special(kX.thread)));
  b.assign(z, b.special(kZ.block));
  b.assign(blocks[0], b.load(Type::U32, sizeof(uint32_t), {Space::Param, imm32(0), at}));
  b.assign(blocks[1], b.div(b.special(kZ.grid_size), imm32(depth)));
  exit_unless(b, b.compare(Comparison::Lt, Type::S32, x, b.mul(blocks[0], imm32(width))));
  return kernel;
}

}  // namespace softwarp::ir
