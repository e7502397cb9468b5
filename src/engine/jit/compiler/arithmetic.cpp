#include "engine/jit/compiler/arithmetic.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>

#include <cmath>

#include "engine/approximations.h"
#include "ir/op_table.h"
#include "ir/passes/passes.h"

namespace softwarp::engine::jit {
namespace {

using ir::Op;
using Values = LaneBuilder::Values;
namespace Intrinsic = llvm::Intrinsic;

uint32_t bits_in(Value* value) { return value->getType()->getScalarSizeInBits(); }

int64_t sign_bit(Value* like) { return static_cast<int64_t>(uint64_t{1} << (bits_in(like) - 1)); }

llvm::Type* with_element(Value* like, llvm::Type* element) {
  return like->getType()->getWithNewType(element);
}

Value* as_float(LaneBuilder& b, Value* bits) {
  return b.CreateBitCast(
      bits, with_element(bits, bits_in(bits) == 32 ? b.getFloatTy() : b.getDoubleTy()));
}

Value* as_bits(LaneBuilder& b, Value* real) {
  return b.CreateBitCast(real, with_element(real, b.getIntNTy(bits_in(real))));
}

Value* real(Value* like, double value) { return llvm::ConstantFP::get(like->getType(), value); }

Value* is_nan(LaneBuilder& b, Value* x) { return b.CreateFCmpUNO(x, x); }

Value* fma(LaneBuilder& b, Value* x, Value* y, Value* z) {
  return b.CreateIntrinsic(Intrinsic::fma, {x->getType()}, {x, y, z});
}

Value* canonical(LaneBuilder& b, Value* bits) {
  return b.CreateSelect(is_nan(b, as_float(b, bits)), b.number(bits, kCanonicalNan), bits);
}

Value* flush_denormal(LaneBuilder& b, Value* bits) {
  return b.CreateSelect(b.CreateIsNull(b.CreateAnd(bits, 0x7f800000)),
                        b.CreateAnd(bits, b.number(bits, sign_bit(bits))), bits);
}

Value* exp2(LaneBuilder& b, Value* x) {
  x = b.CreateSelect(b.CreateFCmpOGT(x, real(x, kExp2Limit)), real(x, kExp2Limit), x);
  x = b.CreateSelect(b.CreateFCmpOLT(x, real(x, -kExp2Limit)), real(x, -kExp2Limit), x);
  Value* shifted = b.CreateFAdd(x, real(x, kRoundingShift));
  Value* whole = b.CreateFSub(shifted, real(x, kRoundingShift));
  Value* fraction = b.CreateFSub(x, whole);
  Value* sum = nullptr;
  for (const float coefficient : kExp2Polynomial)
    sum = sum ? fma(b, sum, fraction, real(x, coefficient)) : real(x, coefficient);
  // The two products below round only once, as this instruction does.
  if (b.has_avx512 && x->getType()->isVectorTy())
    return b.by_halves("llvm.x86.avx512.mask.scalef.ps.512", {sum, whole, sum},
                       {b.getInt16(0xffff), b.getInt32(4)});
  Value* power = b.CreateSub(as_bits(b, shifted), as_bits(b, real(x, kRoundingShift)));
  Value* half = b.CreateAShr(power, 1);
  const auto factor = [&](Value* exponent) {
    return as_float(b, b.CreateShl(b.CreateAdd(exponent, b.number(exponent, 127)), 23));
  };
  return b.CreateFMul(b.CreateFMul(sum, factor(half)), factor(b.CreateSub(power, half)));
}

// Without the fence, LLVM drops a select between the root and another NaN.
Value* square_root(LaneBuilder& b, Value* x) {
  return b.CreateArithmeticFence(b.CreateUnaryIntrinsic(Intrinsic::sqrt, x), x->getType());
}

Value* rsqrt(LaneBuilder& b, Value* x) {
  if (!b.has_avx512) return b.CreateFDiv(real(x, 1), b.CreateUnaryIntrinsic(Intrinsic::sqrt, x));
  Value* guess = b.by_halves("llvm.x86.avx512.rsqrt14.ps.512", {x, x}, {b.getInt16(0xffff)});
  Value* error = fma(b, b.CreateFNeg(b.CreateFMul(x, guess)), guess, real(x, 1));
  return b.CreateSelect(is_nan(b, error), guess,
                        fma(b, b.CreateFMul(guess, real(x, 0.5)), error, guess));
}

// Which NaN an f64 operation gives depends on the order of its operands. LLVM swaps them at will,
// and folds x * 1 and inf - inf to other NaNs than the CPU's, so it gets the instruction as text.
// The interpreter runs the same one.
Value* double_arithmetic(LaneBuilder& b, Op op, const Values& reals, uint16_t marks = 0) {
  const bool is_vector = reals[0]->getType()->isVectorTy();
  const std::string name = op != Op::Fma
                               ? llvm::StringRef(ir::name_of(op)).lower()
                               : std::string(marks & lower::kNegatesProduct ? "fnm" : "fm") +
                                     (marks & lower::kNegatesAddend ? "sub231" : "add231");
  // The assembler swaps them too, for the shorter VEX prefix, unless it is told to take the longer.
  const bool is_vex = !(is_vector && b.has_avx512);
  const std::string text =
      (is_vex ? "{vex3} v" : "v") + name + (is_vector ? "pd" : "sd") + " $2, $1, $0";
  const std::string constraints =
      std::string(is_vex ? "=x,x,x" : "=v,v,v") + (op == Op::Fma ? ",0" : "");
  const auto run = [&](const Values& operands) {
    llvm::Type* type = operands[0]->getType();
    auto* signature = llvm::FunctionType::get(type, std::vector(operands.size(), type), false);
    llvm::CallInst* call =
        b.CreateCall(llvm::InlineAsm::get(signature, text, constraints, false), operands);
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    call->addFnAttr(llvm::Attribute::WillReturn);
    return call;
  };
  if (!is_vector) return run(reals);
  const uint32_t width = b.has_avx512 ? 8 : 4;
  Values parts;
  for (uint32_t first = 0; first < ir::kWarpSize; first += width) {
    Values operands;
    for (Value* lanes : reals) operands.push_back(b.slice(lanes, first, width));
    parts.push_back(run(operands));
  }
  return b.concatenate(parts);
}

const char* directed_intrinsic(Op op) {
  return op == Op::Add   ? "llvm.x86.avx512.add.ps.512"
         : op == Op::Sub ? "llvm.x86.avx512.sub.ps.512"
         : op == Op::Mul ? "llvm.x86.avx512.mul.ps.512"
         : op == Op::Div ? "llvm.x86.avx512.div.ps.512"
         : op == Op::Fma ? "llvm.x86.avx512.vfmadd.ps.512"
                         : nullptr;
}

// Gives bits.
Value* compute_float(LaneBuilder& b, const ir::Instruction& in, const Values& bits,
                     uint16_t marks = 0) {
  Values reals;
  for (Value* operand : bits) reals.push_back(as_float(b, operand));
  // LLVM knows nothing of the flushing, and would take x * 1 for x.
  if (b.flushes_denormals && ((in.op >= Op::Add && in.op <= Op::Div) || in.op == Op::Exp2))
    for (Value*& operand : reals) operand = b.CreateArithmeticFence(operand, operand->getType());
  Value* x = reals.front();
  Value* y = reals[reals.size() > 1 ? 1 : 0];
  const auto unless_nan = [&](Value* result) {
    if (in.type == ir::Type::F32) return result;
    return b.CreateSelect(is_nan(b, x), b.CreateOr(bits[0], uint64_t{1} << 51), result);
  };
  if (ir::is_directed(in)) {
    constexpr int kModes[] = {8, 11, 9, 10};
    return as_bits(b, b.by_halves(directed_intrinsic(in.op), reals,
                                  {b.getInt32(kModes[static_cast<int>(in.rounding)])}));
  }
  if (in.type == ir::Type::F64 && (in.op == Op::Add || in.op == Op::Sub || in.op == Op::Mul ||
                                   in.op == Op::Div || in.op == Op::Fma))
    return as_bits(b, double_arithmetic(b, in.op, reals, marks));
  switch (in.op) {
    case Op::Add:
      return as_bits(b, b.CreateFAdd(x, y));
    case Op::Sub:
      return as_bits(b, b.CreateFSub(x, y));
    case Op::Mul:
      return as_bits(b, b.CreateFMul(x, y));
    case Op::Div:
      return as_bits(b, b.CreateFDiv(x, y));
    case Op::Fma:
      return as_bits(b, fma(b, x, y, reals[2]));
    case Op::Sqrt:
      return as_bits(b, square_root(b, x));
    case Op::Neg:
      return unless_nan(as_bits(b, b.CreateFNeg(x)));
    case Op::Abs:
      return unless_nan(as_bits(b, b.CreateUnaryIntrinsic(Intrinsic::fabs, x)));
    case Op::Min:
    case Op::Max: {
      const bool is_min = in.op == Op::Min;
      Value* tie = is_min ? b.CreateOr(bits[0], bits[1]) : b.CreateAnd(bits[0], bits[1]);
      Value* apart =
          as_bits(b, b.CreateSelect(is_min ? b.CreateFCmpOLT(x, y) : b.CreateFCmpOGT(x, y), x, y));
      return b.CreateSelect(is_nan(b, y), unless_nan(bits[0]),
                            b.CreateSelect(b.CreateFCmpOEQ(x, y), tie, apart));
    }
    case Op::Saturate:
      x = b.CreateSelect(b.CreateFCmpOGT(x, real(x, 0)), x, real(x, 0));
      return as_bits(b, b.CreateSelect(b.CreateFCmpOLT(x, real(x, 1)), x, real(x, 1)));
    case Op::RoundToInteger: {
      constexpr Intrinsic::ID kWays[] = {Intrinsic::roundeven, Intrinsic::trunc, Intrinsic::floor,
                                         Intrinsic::ceil};
      return as_bits(b, b.CreateUnaryIntrinsic(kWays[static_cast<int>(in.rounding)], x));
    }
    case Op::Exp2:
      return as_bits(b, exp2(b, x));
    case Op::Rsqrt:
      return as_bits(b, rsqrt(b, x));
    case Op::FlushDenormal:
      return flush_denormal(b, bits[0]);
    case Op::FromHalf: {
      Value* half = b.CreateBitCast(b.CreateTrunc(bits[0], with_element(x, b.getInt16Ty())),
                                    with_element(x, b.getHalfTy()));
      return canonical(b, as_bits(b, b.CreateFPExt(half, x->getType())));
    }
    case Op::ToHalf: {
      Value* half = as_bits(b, b.CreateFPTrunc(x, with_element(x, b.getHalfTy())));
      return b.CreateSelect(is_nan(b, x), b.number(bits[0], 0x7fff),
                            b.CreateZExt(half, bits[0]->getType()));
    }
    default:
      return bits[0];
  }
}

Value* divide(LaneBuilder& b, const ir::Instruction& in, Value* x, Value* y) {
  const bool is_signed = ir::is_signed(in.type);
  Value* is_zero = b.CreateIsNull(y);
  Value* would_trap = is_zero;
  if (is_signed)
    would_trap = b.CreateOr(is_zero, b.CreateAnd(b.CreateICmpEQ(y, b.number(y, -1)),
                                                 b.CreateICmpEQ(x, b.number(x, sign_bit(x)))));
  Value* divisor = b.CreateSelect(would_trap, b.number(y, 1), y);
  Value* quotient = nullptr;
  if (x->getType()->isVectorTy() && bits_in(x) == 32 && !llvm::isa<llvm::Constant>(divisor)) {
    llvm::Type* doubles = with_element(x, b.getDoubleTy());
    const auto widen = [&](Value* value) {
      return is_signed ? b.CreateSIToFP(value, doubles) : b.CreateUIToFP(value, doubles);
    };
    if (Value* shared = llvm::getSplatValue(y)) {
      // Half a unit more keeps the product clear of the integers, whatever the rounding.
      llvm::Type* type = b.getDoubleTy();
      shared = b.CreateSelect(b.CreateIsNull(shared), b.number(shared, 1), shared);
      shared = is_signed ? b.CreateSIToFP(shared, type) : b.CreateUIToFP(shared, type);
      Value* wide = widen(x);
      Value* half = is_signed ? b.CreateCopySign(real(wide, 0.5), wide) : real(wide, 0.5);
      quotient =
          b.CreateFMul(b.CreateFAdd(wide, half), b.splat(b.CreateFDiv(real(shared, 1), shared)));
    } else {
      quotient = b.CreateFDiv(widen(x), widen(divisor));
    }
    quotient =
        is_signed ? b.CreateFPToSI(quotient, x->getType()) : b.CreateFPToUI(quotient, x->getType());
    if (is_signed) quotient = b.CreateSelect(would_trap, x, quotient);
  } else {
    quotient = is_signed ? b.CreateSDiv(x, divisor) : b.CreateUDiv(x, divisor);
  }
  return b.CreateSelect(
      is_zero, b.number(x, -1),
      in.op == Op::Div ? quotient : b.CreateSub(x, b.CreateMul(quotient, divisor)));
}

Value* shift(LaneBuilder& b, const ir::Instruction& in, Value* x, Value* count) {
  Value* last = b.number(count, bits_in(x) - 1);
  Value* is_inside = b.CreateICmpULE(count, last);
  if (in.op == Op::Shr && ir::is_signed(in.type))
    return b.CreateAShr(x, b.CreateZExt(b.CreateSelect(is_inside, count, last), x->getType()));
  count = b.CreateZExt(count, x->getType());
  return b.CreateSelect(
      is_inside, in.op == Op::Shl ? b.CreateShl(x, count) : b.CreateLShr(x, count), b.number(x, 0));
}

Value* extreme(LaneBuilder& b, bool is_min, bool is_signed, Value* x, Value* y) {
  return b.CreateBinaryIntrinsic(is_min ? (is_signed ? Intrinsic::smin : Intrinsic::umin)
                                        : (is_signed ? Intrinsic::smax : Intrinsic::umax),
                                 x, y);
}

Value* compute_integer(LaneBuilder& b, const ir::Instruction& in, Value* x, Value* y) {
  const bool is_signed = ir::is_signed(in.type);
  switch (in.op) {
    case Op::Add:
      return b.CreateAdd(x, y);
    case Op::Sub:
      return b.CreateSub(x, y);
    case Op::Mul:
      return b.CreateMul(x, y);
    case Op::MulHigh: {
      llvm::Type* wide = x->getType()->getWithNewBitWidth(2 * bits_in(x));
      Value* product =
          b.CreateMul(b.CreateIntCast(x, wide, is_signed), b.CreateIntCast(y, wide, is_signed));
      return b.CreateTrunc(b.CreateLShr(product, bits_in(x)), x->getType());
    }
    case Op::Div:
    case Op::Rem:
      return divide(b, in, x, y);
    case Op::Min:
    case Op::Max:
      return extreme(b, in.op == Op::Min, is_signed, x, y);
    case Op::Neg:
      return b.CreateNeg(x);
    case Op::Abs:
      return is_signed ? b.CreateBinaryIntrinsic(Intrinsic::abs, x, b.getFalse()) : x;
    case Op::And:
      return b.CreateAnd(x, y);
    case Op::Or:
      return b.CreateOr(x, y);
    case Op::Xor:
      return b.CreateXor(x, y);
    case Op::PopCount:
      return b.CreateUnaryIntrinsic(Intrinsic::ctpop, x);
    case Op::LeadingZeros:
      return b.CreateBinaryIntrinsic(Intrinsic::ctlz, x, b.getFalse());
    case Op::ReverseBits:
      return b.CreateUnaryIntrinsic(Intrinsic::bitreverse, x);
    default:
      return shift(b, in, x, y);
  }
}

Value* compare(LaneBuilder& b, const ir::Instruction& in, Value* x, Value* y) {
  using Predicate = llvm::CmpInst::Predicate;
  const int relation = static_cast<int>(in.comparison);
  // LLVM's float predicates are bits too: 1 equal, 2 greater, 4 less, 8 unordered.
  if (ir::is_float(in.type))
    return b.CreateFCmp(
        static_cast<Predicate>((relation & 8) | (relation & 1) << 2 | (relation >> 1 & 3)),
        as_float(b, x), as_float(b, y));
  constexpr Predicate kUnsigned[] = {Predicate::ICMP_ULT, Predicate::ICMP_EQ, Predicate::ICMP_ULE,
                                     Predicate::ICMP_UGT, Predicate::ICMP_NE, Predicate::ICMP_UGE};
  const Predicate predicate = kUnsigned[relation - 1];
  return b.CreateICmp(
      ir::is_signed(in.type) ? llvm::ICmpInst::getSignedPredicate(predicate) : predicate, x, y);
}

Value* convert(LaneBuilder& b, const ir::Instruction& in, Value* bits) {
  llvm::Type* type = with_element(bits, b.scalar_type(ir::width_of(in.type)));
  llvm::Type* real_type =
      with_element(bits, in.type == ir::Type::F32 ? b.getFloatTy() : b.getDoubleTy());
  if (!ir::is_float(in.source_type)) {
    const bool is_signed = ir::is_signed(in.source_type);
    if (!ir::is_float(in.type)) return b.CreateIntCast(bits, type, is_signed);
    return as_bits(b,
                   is_signed ? b.CreateSIToFP(bits, real_type) : b.CreateUIToFP(bits, real_type));
  }
  Value* x = as_float(b, bits);
  // LLVM would drop a conversion there and back, which makes a signalling NaN quiet.
  if (in.type == ir::Type::F32) x = b.CreateArithmeticFence(x, x->getType());
  if (ir::is_float(in.type)) return as_bits(b, b.CreateFPCast(x, real_type));

  const bool is_signed = ir::is_signed(in.type);
  Value* result = is_signed ? b.CreateFPToSI(x, type) : b.CreateFPToUI(x, type);
  const int64_t top = sign_bit(result);
  const double limit = std::ldexp(1.0, static_cast<int>(bits_in(result)) - (is_signed ? 1 : 0));
  result = b.CreateSelect(b.CreateFCmpOGT(x, real(x, is_signed ? -limit : 0)), result,
                          b.number(result, is_signed ? top : 0));
  result = b.CreateSelect(b.CreateFCmpOGE(x, real(x, limit)),
                          b.number(result, is_signed ? ~top : -1), result);
  return b.CreateSelect(
      is_nan(b, x), b.number(result, bits_in(x) == 64 || bits_in(result) == 64 ? top : 0), result);
}

Value* add_floats(LaneBuilder& b, const ir::Instruction& in, Value* old, Value* value) {
  const bool is_global = in.space == ir::Space::Global;
  const auto sum = [&](Value* x, Value* y) {
    return as_bits(b, b.CreateFAdd(as_float(b, x), as_float(b, y)));
  };
  if (in.type == ir::Type::F32) {
    // A branch keeps the rare cases out of a chain of sums.
    Value* plain = sum(old, value);
    Value* is_plain = b.CreateNot(is_nan(b, as_float(b, plain)));
    for (Value* bits : {old, value, plain})
      if (is_global)
        is_plain = b.CreateAnd(is_plain, b.CreateICmpEQ(flush_denormal(b, bits), bits));
    const auto rare = [&] {
      b.CreateIntrinsic(Intrinsic::sideeffect, {});
      Value* flushed = flush_denormal(b, sum(flush_denormal(b, old), flush_denormal(b, value)));
      return Values{as_float(b, canonical(b, is_global ? flushed : plain))};
    };
    return as_bits(b, b.choose(is_plain, [&] { return Values{as_float(b, plain)}; }, rare)[0]);
  }
  Value* total = as_bits(b, double_arithmetic(b, Op::Add, {as_float(b, old), as_float(b, value)}));
  if (!is_global) return total;
  return b.CreateSelect(is_nan(b, as_float(b, value)), value,
                        b.CreateSelect(is_nan(b, as_float(b, old)), old, total));
}

}  // namespace

bool can_compute(const ir::Instruction& in, bool has_avx512) {
  return !ir::is_directed(in) ||
         (has_avx512 && in.type == ir::Type::F32 && directed_intrinsic(in.op));
}

Value* compute(LaneBuilder& b, const lower::Instruction& in, const Values& operands) {
  if (in.op == Op::Move) return operands[0];
  if (in.op == Op::Select) return b.CreateSelect(operands[0], operands[1], operands[2]);
  if (in.op == Op::Compare) return compare(b, in, operands[0], operands[1]);
  if (in.op == Op::Convert) return convert(b, in, operands[0]);
  if (!ir::is_float(in.type)) return compute_integer(b, in, operands.front(), operands.back());
  Value* bits = compute_float(b, in, operands, in.marks);
  return ir::makes_canonical_nan(in) && !(in.flags & ir::kAnyNan) ? canonical(b, bits) : bits;
}

Value* combine(LaneBuilder& b, const ir::Instruction& in, Value* old, Value* value,
               Value* expected) {
  using enum ir::Combine;
  switch (in.combine) {
    case Add:
      return ir::is_float(in.type) ? add_floats(b, in, old, value) : b.CreateAdd(old, value);
    case Min:
    case Max:
      return extreme(b, in.combine == Min, ir::is_signed(in.type), old, value);
    case And:
      return b.CreateAnd(old, value);
    case Or:
      return b.CreateOr(old, value);
    case Xor:
      return b.CreateXor(old, value);
    case Increment:
      return b.CreateSelect(b.CreateICmpUGE(old, value), b.number(old, 0),
                            b.CreateAdd(old, b.number(old, 1)));
    case Decrement:
      return extreme(b, true, false, b.CreateSub(old, b.number(old, 1)), value);
    case Exchange:
      return value;
    case Cas:
      break;
  }
  return b.CreateSelect(b.CreateICmpEQ(old, expected), value, old);
}

bool can_reduce(const ir::Instruction& in) {
  return !ir::is_float(in.type) && in.combine <= ir::Combine::Xor;
}

Value* reduce(LaneBuilder& b, const ir::Instruction& in, Value* lanes, Value* mask) {
  const bool is_signed = ir::is_signed(in.type);
  const int64_t least = is_signed ? sign_bit(lanes) : 0;
  const std::pair<Intrinsic::ID, int64_t> ways[] = {
      {Intrinsic::vector_reduce_add, 0},
      {is_signed ? Intrinsic::vector_reduce_smin : Intrinsic::vector_reduce_umin, ~least},
      {is_signed ? Intrinsic::vector_reduce_smax : Intrinsic::vector_reduce_umax, least},
      {Intrinsic::vector_reduce_and, -1},
      {Intrinsic::vector_reduce_or, 0},
      {Intrinsic::vector_reduce_xor, 0}};
  const auto [intrinsic, identity] = ways[static_cast<int>(in.combine)];
  return b.CreateUnaryIntrinsic(intrinsic,
                                b.CreateSelect(b.to_flags(mask), lanes, b.number(lanes, identity)));
}

}  // namespace softwarp::engine::jit
