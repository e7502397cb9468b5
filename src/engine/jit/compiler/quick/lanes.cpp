// Arithmetic and conversions, a piece at a time.
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/PatternMatch.h>

#include "engine/jit/compiler/quick/selector.h"

namespace softwarp::engine::jit::quick {
namespace {

using Op = llvm::Instruction;
namespace Intrinsic = llvm::Intrinsic;
namespace pattern = llvm::PatternMatch;

// Controls of kRoundps and kCvtps2ph.
constexpr uint8_t kToNearest = 8, kDown = 9, kUp = 10, kToZero = 11, kAsMxcsr = 4;

Opcode for_floats(Opcode op, const Value* like) { return bits_in(like) == 64 ? op.with(k66) : op; }

// Whether the low half of each lane has all of its value.
bool fits_dword(Value* value, bool is_signed) {
  if (const llvm::APInt* known = nullptr; pattern::match(value, pattern::m_APInt(known)))
    return is_signed ? known->isSignedIntN(32) : known->isIntN(32);
  return is_signed ? llvm::isa<llvm::SExtInst>(value) : llvm::isa<llvm::ZExtInst>(value);
}

}  // namespace

Pieces Selector::lanes_of(Value* value) {
  if (!is_word(value)) return pieces_of(value);
  return {b_.unary(kMovd.wide_if(bits_in(value) == 64), word_of(value))};
}

void Selector::give_lanes(Value& value, Pieces pieces) {
  if (is_word(&value) && b_.function.registers[pieces[0]].is_vector)
    pieces = {b_.unary(kMovdOut.wide_if(bits_in(&value) == 64), pieces[0])};
  give(value, std::move(pieces));
}

Pieces Selector::each(Opcode op, const Pieces& x, uint8_t control) {
  Pieces results;
  for (const Reg piece : x) results.push_back(b_.unary(op, piece, control));
  return results;
}

Pieces Selector::each(Opcode op, const Pieces& x, const Pieces& y, uint8_t control) {
  Pieces results;
  for (size_t i = 0; i < x.size(); ++i) results.push_back(b_.binary(op, x[i], y[i], control));
  return results;
}

Pieces Selector::each_with(Opcode op, const Pieces& x, uint64_t constant, uint32_t bits) {
  return each(op, x, Pieces(x.size(), b_.splat(constant, bits)));
}

Pieces Selector::multiply(Value* x, Value* y) {
  const uint32_t bits = bits_in(x);
  const Pieces left = pieces_of(x), right = pieces_of(y);
  if (const llvm::APInt* factor = nullptr; pattern::match(y, pattern::m_Power2(factor)))
    return each_with(kPsllv.wide_if(bits == 64), left, factor->logBase2(), bits);
  if (bits == 32) return each(kPmulld, left, right);
  for (const bool is_signed : {false, true})
    if (fits_dword(x, is_signed) && fits_dword(y, is_signed))
      return each(is_signed ? kPmuldq : kPmuludq, left, right);
  const Reg half = b_.splat(32, 64);
  Pieces results;
  for (size_t i = 0; i < left.size(); ++i) {
    const auto cross = [&](Reg high, Reg low) {
      return b_.binary(kPmuludq, b_.binary(kPsrlv.with(kWide), high, half), low);
    };
    Reg middle = cross(left[i], right[i]);
    if (!fits_dword(y, false)) middle = b_.binary(kPaddq, middle, cross(right[i], left[i]));
    middle = b_.binary(kPsllv.with(kWide), middle, half);
    results.push_back(b_.binary(kPaddq, middle, b_.binary(kPmuludq, left[i], right[i])));
  }
  return results;
}

Pieces Selector::lane_arithmetic(llvm::Instruction& in) {
  const uint32_t bits = bits_in(&in);
  if (bits != lane_bits_of(&in) && !in.isBitwiseLogicOp()) refuse(in);
  const bool is_wide = bits == 64;
  const Pieces x = pieces_of(in.getOperand(0));
  const auto run = [&](Opcode op) { return each(op, x, pieces_of(in.getOperand(1))); };
  switch (in.getOpcode()) {
    case Op::Add:
      return run(is_wide ? kPaddq : kPaddd);
    case Op::Sub:
      return run(is_wide ? kPsubq : kPsubd);
    case Op::Mul:
      return multiply(in.getOperand(0), in.getOperand(1));
    case Op::And:
      return run(kPand);
    case Op::Or:
      return run(kPor);
    case Op::Xor:
      return run(kPxor);
    case Op::Shl:
      return run(kPsllv.wide_if(is_wide));
    case Op::LShr:
      return run(kPsrlv.wide_if(is_wide));
    case Op::AShr:
      return run(kPsravd);
    case Op::FAdd:
      return run(for_floats(kAddps, &in));
    case Op::FSub:
      return run(for_floats(kSubps, &in));
    case Op::FMul:
      return run(for_floats(kMulps, &in));
    case Op::FDiv:
      return run(for_floats(kDivps, &in));
    case Op::FNeg:
      return each_with(kPxor, x, uint64_t{1} << (bits - 1), bits);
    default:
      refuse(in);
  }
}

Pieces Selector::multiply_add(llvm::CallInst& in, Opcode op) {
  const Pieces x = pieces_of(in.getArgOperand(0)), y = pieces_of(in.getArgOperand(1));
  Pieces sums = pieces_of(in.getArgOperand(2));
  // An f32 NaN is the GPU's, or cannot be seen.
  op = bits_in(&in) == 64 ? op.with(kWide) : op.with(kCommutes);
  for (size_t i = 0; i < sums.size(); ++i)
    sums[i] = b_.compute({.op = op, .reg = sums[i], .vvvv = x[i], .rm = y[i]});
  return sums;
}

// That on f64, which the emitter writes as assembly, and values that it hides from LLVM.
Pieces Selector::written_arithmetic(llvm::CallInst& in) {
  const llvm::StringRef text = llvm::cast<llvm::InlineAsm>(in.getCalledOperand())->getAsmString();
  if (text.empty()) return pieces_of(in.getArgOperand(0));
  for (const auto& [name, op] : {std::pair("vfmadd", kFmadd231),
                                 {"vfmsub", kFmsub231},
                                 {"vfnmadd", kFnmadd231},
                                 {"vfnmsub", kFnmsub231}})
    if (text.contains(name)) return multiply_add(in, op);
  for (const auto& [name, op] :
       {std::pair("vadd", kAddps), {"vsub", kSubps}, {"vmul", kMulps}, {"vdiv", kDivps}})
    if (text.contains(name))
      return each(for_floats(op, &in), pieces_of(in.getArgOperand(0)),
                  pieces_of(in.getArgOperand(1)));
  refuse(in);
}

Pieces Selector::lane_intrinsic(llvm::IntrinsicInst& in) {
  const uint32_t bits = bits_in(&in);
  if (is_word(&in) || bits != lane_bits_of(&in)) refuse(in);
  const Pieces x = pieces_of(in.getArgOperand(0));
  const auto run = [&](Opcode op) { return each(op, x, pieces_of(in.getArgOperand(1))); };
  const auto round = [&](uint8_t way) { return each(bits == 64 ? kRoundpd : kRoundps, x, way); };
  switch (in.getIntrinsicID()) {
    case Intrinsic::arithmetic_fence:
      return pieces_of(in.getArgOperand(0));
    case Intrinsic::fma:
      return multiply_add(in, kFmadd231);
    case Intrinsic::sqrt:
      return each(for_floats(kSqrtps, &in), x);
    case Intrinsic::fabs:
      return each_with(kPand, x, llvm::maxUIntN(bits - 1), bits);
    case Intrinsic::roundeven:
      return round(kToNearest);
    case Intrinsic::floor:
      return round(kDown);
    case Intrinsic::ceil:
      return round(kUp);
    case Intrinsic::trunc:
      return round(kToZero);
    case Intrinsic::smin:
      return run(kPminsd);
    case Intrinsic::smax:
      return run(kPmaxsd);
    case Intrinsic::umin:
      return run(kPminud);
    case Intrinsic::umax:
      return run(kPmaxud);
    default:
      if (in.getCalledFunction()->getName() != "llvm.x86.avx2.permd") refuse(in);
      return each(kPermd, pieces_of(in.getArgOperand(1)), x);
  }
}

Pieces Selector::resize_integers(llvm::Instruction& in) {
  Value* source = in.getOperand(0);
  const uint32_t from = bits_in(source), to = bits_in(&in);
  const bool is_signed = in.getOpcode() == Op::SExt;
  if (to == 1) refuse(in);
  Pieces x = from == 1 ? true_flags_of(source, 32) : pieces_of(source);
  if (from == 1)
    x = each_with(is_signed ? kPsravd : kPsrlv, x, 31, 32);
  else if (is_signed && from < 32)
    x = each_with(kPsravd, each_with(kPsllv, x, 32 - from, 32), 32 - from, 32);
  if (to == 64) return widen(is_signed ? kPmovsxdq : kPmovzxdq, x, lanes_in(&in));
  if (from == 64) x = halves_of_lanes(x, false);
  return to < 32 ? each_with(kPand, x, llvm::maxUIntN(to), 32) : x;
}

// A conversion to i64 gives the word itself.
Pieces Selector::lane_cast(llvm::Instruction& in) {
  Value* source = in.getOperand(0);
  const uint32_t from = bits_in(source), to = bits_in(&in), lanes = lanes_in(&in);
  const auto is = [&](uint32_t opcode, uint32_t from_bits, uint32_t to_bits) {
    return in.getOpcode() == opcode && from == from_bits && to == to_bits;
  };
  if (llvm::isa<llvm::TruncInst, llvm::ZExtInst, llvm::SExtInst>(in)) return resize_integers(in);
  if (in.getOpcode() == Op::SIToFP && from == 64)
    return {b_.binary(to == 64 ? kCvtsi2ss.with(kF2) : kCvtsi2ss, b_.vector({}), word_of(source))};
  Pieces x = lanes_of(source);
  if (in.getOpcode() == Op::BitCast && (from == to || (from >= 32 && to >= 32))) return x;
  if (in.getOpcode() == Op::FPToSI && to == 64)
    return each(from == 64 ? kCvttss2si.with(kF2) : kCvttss2si, x);
  if (is(Op::SIToFP, 32, 32)) return each(kCvtdq2ps, x);
  if (is(Op::SIToFP, 32, 64)) return widen(kCvtdq2pd, x, lanes);
  if (is(Op::FPToSI, 32, 32)) return each(kCvttps2dq, x);
  if (is(Op::FPToSI, 64, 32)) return narrow(kCvttpd2dq, x);
  if (is(Op::FPExt, 32, 64)) return widen(kCvtps2pd, x, lanes);
  if (is(Op::FPTrunc, 64, 32)) return narrow(kCvtpd2ps, x);
  if (is(Op::FPTrunc, 32, 16)) return each(kPmovzxwd, each(kCvtps2ph, x, kAsMxcsr));
  if (!is(Op::FPExt, 16, 32)) refuse(in);
  for (Reg& piece : x) piece = b_.unary(kCvtph2ps, pack(piece, 16));
  return x;
}

}  // namespace softwarp::engine::jit::quick
