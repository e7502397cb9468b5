// Each expansion serves scalars and vectors alike, and may use operations that are expanded in
// turn.
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "engine/jit/compiler/quick/quick.h"

namespace softwarp::engine::jit::quick {
namespace {

using llvm::Value;
using Op = llvm::Instruction;
using IrBuilder = llvm::IRBuilderBase;
namespace Intrinsic = llvm::Intrinsic;

uint32_t bits_in(Value* value) { return value->getType()->getScalarSizeInBits(); }

Value* number(Value* like, uint64_t value) {
  return llvm::ConstantInt::get(like->getType(), value, false, true);
}

Value* sign_bit(Value* like) { return number(like, uint64_t{1} << (bits_in(like) - 1)); }

// The low half of every field of twice so many bits.
Value* low_halves(Value* like, uint32_t bits) {
  return number(like, ~uint64_t{0} / ((uint64_t{1} << bits) + 1));
}

Value* as_bits(IrBuilder& b, Value* real) {
  return b.CreateBitCast(real, real->getType()->getWithNewType(b.getIntNTy(bits_in(real))));
}

Value* lane_by_lane(IrBuilder& b, llvm::Instruction& in) {
  Value* all = llvm::PoisonValue::get(in.getType());
  const uint32_t count = llvm::cast<llvm::FixedVectorType>(in.getType())->getNumElements();
  for (uint32_t lane = 0; lane < count; ++lane) {
    llvm::Instruction* one = in.clone();
    one->mutateType(in.getType()->getScalarType());
    for (llvm::Use& operand : one->operands()) operand = b.CreateExtractElement(operand, lane);
    all = b.CreateInsertElement(all, b.Insert(one), lane);
  }
  return all;
}

// The quotient of two doubles is never so close to an integer that it rounds to it.
Value* divide_lanes(IrBuilder& b, llvm::Instruction& in) {
  if (bits_in(&in) == 64) return lane_by_lane(b, in);
  const bool is_signed = in.getOpcode() == Op::SDiv || in.getOpcode() == Op::SRem;
  const auto real = [&](int operand) {
    return b.CreateCast(is_signed ? Op::SIToFP : Op::UIToFP, in.getOperand(operand),
                        in.getType()->getWithNewType(b.getDoubleTy()));
  };
  Value* quotient = b.CreateCast(is_signed ? Op::FPToSI : Op::FPToUI,
                                 b.CreateFDiv(real(0), real(1)), in.getType());
  if (in.getOpcode() == Op::SDiv || in.getOpcode() == Op::UDiv) return quotient;
  return b.CreateSub(in.getOperand(0), b.CreateMul(quotient, in.getOperand(1)));
}

Value* from_unsigned(IrBuilder& b, Value* x, llvm::Type* type) {
  if (bits_in(x) == 32) {
    llvm::Type* doubles = type->getWithNewType(b.getDoubleTy());
    Value* lowered = b.CreateSIToFP(b.CreateXor(x, sign_bit(x)), doubles);
    return b.CreateFPCast(b.CreateFAdd(lowered, llvm::ConstantFP::get(doubles, 0x1p31)), type);
  }
  // Half of a large number, with its last bit kept for the rounding.
  Value* is_large = b.CreateIsNeg(x);
  Value* half = b.CreateOr(b.CreateLShr(x, 1), b.CreateAnd(x, 1));
  Value* real = b.CreateSIToFP(b.CreateSelect(is_large, half, x), type);
  return b.CreateSelect(is_large, b.CreateFAdd(real, real), real);
}

Value* to_unsigned(IrBuilder& b, Value* x, llvm::Type* type) {
  Value* limit = llvm::ConstantFP::get(x->getType(), std::exp2(type->getScalarSizeInBits() - 1));
  Value* is_large = b.CreateFCmpOGE(x, limit);
  Value* rest = b.CreateFPToSI(b.CreateSelect(is_large, b.CreateFSub(x, limit), x), type);
  return b.CreateSelect(is_large, b.CreateXor(rest, sign_bit(rest)), rest);
}

Value* unsigned_high_product(IrBuilder& b, Value* x, Value* y) {
  const auto low = [&](Value* value) { return b.CreateAnd(value, UINT32_MAX); };
  const auto high = [&](Value* value) { return b.CreateLShr(value, 32); };
  Value* first = b.CreateAdd(b.CreateMul(high(x), low(y)), high(b.CreateMul(low(x), low(y))));
  Value* second = b.CreateAdd(b.CreateMul(low(x), high(y)), low(first));
  return b.CreateAdd(b.CreateAdd(b.CreateMul(high(x), high(y)), high(first)), high(second));
}

// Of a value of 128 bits, which only the high half of a product has. The low one comes first.
std::pair<Value*, Value*> halves_of(IrBuilder& b, Value* wide) {
  llvm::Type* type = wide->getType()->getWithNewBitWidth(64);
  if (llvm::isa<llvm::Constant>(wide))
    return {b.CreateTrunc(wide, type), b.CreateTrunc(b.CreateLShr(wide, 64), type)};
  const auto& in = llvm::cast<llvm::Instruction>(*wide);
  Value* x = in.getOperand(0);
  Value* zero = llvm::Constant::getNullValue(type);
  if (in.getOpcode() == Op::ZExt) return {b.CreateZExt(x, type), zero};
  if (in.getOpcode() == Op::SExt)
    return {b.CreateSExt(x, type), b.CreateAShr(b.CreateSExt(x, type), 63)};
  if (in.getOpcode() == Op::LShr && in.getOperand(1) == number(wide, 64))
    return {halves_of(b, x).second, zero};
  if (in.getOpcode() != Op::Mul) throw std::runtime_error("the quick tier has no such wide value");
  const auto [x_low, x_high] = halves_of(b, x);
  const auto [y_low, y_high] = halves_of(b, in.getOperand(1));
  return {b.CreateMul(x_low, y_low),
          b.CreateAdd(unsigned_high_product(b, x_low, y_low),
                      b.CreateAdd(b.CreateMul(x_low, y_high), b.CreateMul(x_high, y_low)))};
}

Value* count_ones(IrBuilder& b, Value* x) {
  for (uint32_t bits = 1; bits < bits_in(x); bits *= 2)
    x = b.CreateAdd(b.CreateAnd(x, low_halves(x, bits)),
                    b.CreateAnd(b.CreateLShr(x, bits), low_halves(x, bits)));
  return x;
}

Value* count_leading_zeros(IrBuilder& b, Value* x) {
  for (uint32_t bits = 1; bits < bits_in(x); bits *= 2) x = b.CreateOr(x, b.CreateLShr(x, bits));
  return count_ones(b, b.CreateNot(x));
}

Value* reverse_bits(IrBuilder& b, Value* x) {
  for (uint32_t bits = 1; bits < bits_in(x); bits *= 2)
    x = b.CreateOr(b.CreateShl(b.CreateAnd(x, low_halves(x, bits)), bits),
                   b.CreateAnd(b.CreateLShr(x, bits), low_halves(x, bits)));
  return x;
}

Value* reduce(IrBuilder& b, Intrinsic::ID id, Value* lanes) {
  const uint32_t opcode = llvm::getArithmeticReductionInstruction(id);
  std::vector<int> picks(llvm::cast<llvm::FixedVectorType>(lanes->getType())->getNumElements());
  while (picks.size() > 1) {
    picks.resize(picks.size() / 2);
    const auto half = [&](size_t first) {
      std::iota(picks.begin(), picks.end(), first);
      return b.CreateShuffleVector(lanes, picks);
    };
    Value* low = half(0);
    Value* high = half(picks.size());
    lanes = opcode == Op::ICmp
                ? b.CreateBinaryIntrinsic(llvm::getMinMaxReductionIntrinsicOp(id), low, high)
                : b.CreateBinOp(static_cast<Op::BinaryOps>(opcode), low, high);
  }
  return b.CreateExtractElement(lanes, uint64_t{0});
}

Value* expand_intrinsic(IrBuilder& b, llvm::IntrinsicInst& in) {
  if (in.arg_empty()) return nullptr;
  Value* x = in.getArgOperand(0);
  Value* y = in.getArgOperand(in.arg_size() > 1 ? 1 : 0);
  const bool is_vector = in.getType()->isVectorTy();
  switch (const Intrinsic::ID id = in.getIntrinsicID()) {
    case Intrinsic::smin:
    case Intrinsic::smax:
    case Intrinsic::umin:
    case Intrinsic::umax:
      if (is_vector && bits_in(x) == 32) return nullptr;
      return b.CreateSelect(b.CreateICmp(llvm::MinMaxIntrinsic::getPredicate(id), x, y), x, y);
    case Intrinsic::abs:
      return b.CreateBinaryIntrinsic(Intrinsic::smax, x, b.CreateNeg(x));
    case Intrinsic::usub_sat:
      return b.CreateSub(b.CreateBinaryIntrinsic(Intrinsic::umax, x, y), y);
    case Intrinsic::fshr: {
      Value* count = b.CreateAnd(in.getArgOperand(2), bits_in(x) - 1);
      Value* rest = b.CreateXor(count, bits_in(x) - 1);
      return b.CreateOr(b.CreateShl(b.CreateShl(x, 1), rest), b.CreateLShr(y, count));
    }
    case Intrinsic::ctpop:
      return is_vector ? count_ones(b, x) : nullptr;
    case Intrinsic::ctlz:
      return is_vector ? count_leading_zeros(b, x) : nullptr;
    case Intrinsic::bitreverse:
      return reverse_bits(b, x);
    case Intrinsic::vector_reduce_add:
    case Intrinsic::vector_reduce_and:
    case Intrinsic::vector_reduce_or:
    case Intrinsic::vector_reduce_xor:
    case Intrinsic::vector_reduce_smin:
    case Intrinsic::vector_reduce_smax:
    case Intrinsic::vector_reduce_umin:
    case Intrinsic::vector_reduce_umax:
      return reduce(b, id, x);
    case Intrinsic::copysign: {
      Value* sign = b.CreateAnd(as_bits(b, y), sign_bit(as_bits(b, y)));
      Value* size = as_bits(b, b.CreateUnaryIntrinsic(Intrinsic::fabs, x));
      return b.CreateBitCast(b.CreateOr(size, sign), in.getType());
    }
    default:
      return nullptr;
  }
}

// Flags have no one width, so between blocks they are words.
Value* pass_as_words(IrBuilder& b, llvm::PHINode& flags) {
  llvm::Type* type = flags.getType()->getWithNewBitWidth(32);
  llvm::PHINode* words = b.CreatePHI(type, flags.getNumIncomingValues());
  for (llvm::BasicBlock* from : flags.blocks()) {
    b.SetInsertPoint(from->getTerminator());
    words->addIncoming(b.CreateSExt(flags.getIncomingValueForBlock(from), type), from);
  }
  b.SetInsertPoint(flags.getParent()->getFirstInsertionPt());
  return b.CreateIsNotNull(words);
}

// Gives nothing for an instruction that stays.
Value* expand(IrBuilder& b, llvm::Instruction& in) {
  if (auto* phi = llvm::dyn_cast<llvm::PHINode>(&in);
      phi && in.getType()->isVectorTy() && bits_in(phi) == 1)
    return pass_as_words(b, *phi);
  if (auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&in))
    return expand_intrinsic(b, *intrinsic);
  // LLVM's passes leave these where a loop ends, for values of any type.
  if (auto* phi = llvm::dyn_cast<llvm::PHINode>(&in)) return phi->hasConstantValue();
  if (!in.isCast() && !in.isBinaryOp()) return nullptr;
  Value* x = in.getOperand(0);
  const bool is_vector = in.getType()->isVectorTy();
  switch (in.getOpcode()) {
    case Op::UDiv:
    case Op::URem:
      if (const auto* divisor = llvm::dyn_cast<llvm::Constant>(in.getOperand(1)))
        if (const auto* same = llvm::dyn_cast_or_null<llvm::ConstantInt>(
                is_vector ? divisor->getSplatValue() : divisor);
            same && same->getValue().isPowerOf2())
          return in.getOpcode() == Op::UDiv ? b.CreateLShr(x, same->getValue().logBase2())
                                            : b.CreateAnd(x, same->getZExtValue() - 1);
      [[fallthrough]];
    case Op::SDiv:
    case Op::SRem:
      return is_vector ? divide_lanes(b, in) : nullptr;
    case Op::AShr: {
      if (!is_vector || bits_in(x) != 64) return nullptr;
      Value* sign = b.CreateLShr(sign_bit(x), in.getOperand(1));
      return b.CreateSub(b.CreateXor(b.CreateLShr(x, in.getOperand(1)), sign), sign);
    }
    case Op::UIToFP:
      return from_unsigned(b, x, in.getType());
    case Op::FPToUI:
      return to_unsigned(b, x, in.getType());
    case Op::SIToFP:
      return is_vector && bits_in(x) == 64 ? lane_by_lane(b, in) : nullptr;
    case Op::FPToSI:
      return is_vector && bits_in(&in) == 64 ? lane_by_lane(b, in) : nullptr;
    case Op::Trunc:
      return bits_in(x) == 128 ? b.CreateTrunc(halves_of(b, x).first, in.getType()) : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace

void expand_operations(llvm::Function& function) {
  std::vector<llvm::Instruction*> work;
  for (llvm::Instruction& in : llvm::instructions(function)) work.push_back(&in);
  llvm::IRBuilder<llvm::ConstantFolder, llvm::IRBuilderCallbackInserter> b(
      function.getContext(), llvm::ConstantFolder(),
      llvm::IRBuilderCallbackInserter([&](llvm::Instruction* made) { work.push_back(made); }));
  while (!work.empty()) {
    llvm::Instruction* in = work.back();
    work.pop_back();
    b.SetInsertPoint(in);
    if (Value* expanded = expand(b, *in)) {
      in->replaceAllUsesWith(expanded);
      in->eraseFromParent();
    }
  }
}

}  // namespace softwarp::engine::jit::quick
