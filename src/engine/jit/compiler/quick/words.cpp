// Scalar integers.
#include "engine/jit/compiler/quick/selector.h"

namespace softwarp::engine::jit::quick {

using Op = llvm::Instruction;

// Clears what lies above those bits.
Reg Selector::fit(Reg x, uint32_t bits) {
  if (bits == 64) return x;
  if (bits == 32) return b_.unary(kMov, x);
  return b_.binary(kAnd.with(kWide), x, b_.word(llvm::maxUIntN(bits)));
}

Reg Selector::sign_extend(Reg x, uint32_t bits) {
  if (bits == 64) return x;
  if (bits == 32) return b_.unary(kMovsxd, x);
  const Reg rest = b_.word(64 - bits);
  return b_.binary(kSarx.with(kWide), rest, b_.binary(kShlx.with(kWide), rest, x));
}

Condition Selector::compare_words(llvm::ICmpInst& in) {
  // In the order of LLVM's predicates.
  constexpr Condition kConditions[] = {kEqual,    kNotEqual, kAbove,   kNotBelow, kBelow,
                                       kNotAbove, kGreater,  kNotLess, kLess,     kNotGreater};
  const uint32_t bits = bits_in(in.getOperand(0));
  const auto operand = [&](int number) {
    const Reg x = word_of(in.getOperand(number));
    return in.isSigned() && bits != 32 ? sign_extend(x, bits) : x;
  };
  b_.emit({.op = kCmp.wide_if(bits != 32), .reg = operand(0), .rm = operand(1)});
  return kConditions[in.getPredicate() - llvm::CmpInst::FIRST_ICMP_PREDICATE];
}

Condition Selector::test(Value* truth) {
  if (auto* comparison = llvm::dyn_cast<llvm::ICmpInst>(truth)) return compare_words(*comparison);
  b_.emit({.op = kCmp, .reg = word_of(truth), .rm = b_.word(0)});
  return kNotEqual;
}

Reg Selector::choose(Condition condition, Reg if_true, Reg if_false) {
  return b_.binary(kCmov.plus(condition).with(kWide), if_false, if_true);
}

Reg Selector::divide(llvm::Instruction& in) {
  const uint32_t bits = bits_in(&in);
  if (bits != 32 && bits != 64) refuse(in);
  const bool is_signed = in.getOpcode() == Op::SDiv || in.getOpcode() == Op::SRem;
  const Reg x = word_of(in.getOperand(0)), y = word_of(in.getOperand(1));
  b_.set(kRdx, is_signed ? b_.binary(kSarx.wide_if(bits == 64), b_.word(bits - 1), x) : b_.word(0));
  b_.set(kRax, x);
  b_.emit({.kind = Kind::Effect, .op = (is_signed ? kIdiv : kDiv).wide_if(bits == 64), .rm = y});
  return b_.copy(in.getOpcode() == Op::SDiv || in.getOpcode() == Op::UDiv ? kRax : kRdx);
}

Reg Selector::word_arithmetic(llvm::Instruction& in) {
  if (in.isIntDivRem()) return divide(in);
  const uint32_t bits = bits_in(&in);
  const Reg x = word_of(in.getOperand(0)), y = word_of(in.getOperand(1));
  const auto run = [&](Opcode op, Reg left, Reg right) {
    const Reg result = b_.binary(op.wide_if(bits != 32), left, right);
    return bits == 32 || in.isBitwiseLogicOp() ? result : fit(result, bits);
  };
  switch (in.getOpcode()) {
    case Op::Add:
      return run(kAdd, x, y);
    case Op::Sub:
      return run(kSub, x, y);
    case Op::Mul:
      return run(kImul, x, y);
    case Op::And:
      return run(kAnd, x, y);
    case Op::Or:
      return run(kOr, x, y);
    case Op::Xor:
      return run(kXor, x, y);
    case Op::Shl:
      return run(kShlx, y, x);
    case Op::LShr:
      return run(kShrx, y, x);
    default:
      return run(kSarx, y, bits == 32 ? x : sign_extend(x, bits));
  }
}

Reg Selector::word_cast(llvm::Instruction& in) {
  const uint32_t from = bits_in(in.getOperand(0)), to = bits_in(&in);
  const Reg x = word_of(in.getOperand(0));
  if (in.getOpcode() == Op::SExt) return fit(sign_extend(x, from), to);
  return to < from ? fit(x, to) : x;
}

}  // namespace softwarp::engine::jit::quick
