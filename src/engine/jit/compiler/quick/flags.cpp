// Comparisons of lanes, and what is done with their results.
#include "engine/jit/compiler/quick/selector.h"

namespace softwarp::engine::jit::quick {

Selector::Flags Selector::flags_of(Value* value, uint32_t lane_bits) {
  Flags flags = flags_.lookup(value);
  if (auto* constant = llvm::dyn_cast<llvm::Constant>(value))
    flags = {constant_pieces(constant, std::max(lane_bits, 32U)), std::max(lane_bits, 32U)};
  if (flags.pieces.empty()) refuse(*value);
  if (flags.lane_bits == lane_bits) return flags;
  const uint32_t lanes = lanes_in(value);
  if ((lane_bits == 0 || flags.lane_bits == 0) && lanes > 32) refuse(*value);
  Pieces pieces;
  if (lane_bits == 0) {
    const Opcode signs = flags.lane_bits == 64 ? kMovmskps.with(k66) : kMovmskps;
    Reg mask = b_.unary(signs, flags.pieces[0]);
    for (uint32_t i = 1; i < flags.pieces.size(); ++i) {
      const Reg place = b_.word(uint64_t{1} << i * 8 * kVectorSize / flags.lane_bits);
      mask = b_.binary(kOr, mask, b_.binary(kImul, b_.unary(signs, flags.pieces[i]), place));
    }
    pieces = {lanes == 32 ? mask : fit(mask, lanes)};
  } else if (flags.lane_bits == 0) {
    const Reg mask = broadcast(flags.pieces[0], 32);
    for (uint32_t piece = 0; piece < piece_count(lanes, lane_bits); ++piece) {
      Dwords shifts;
      for (uint32_t i = 0; i < shifts.size(); ++i)
        shifts[i] = 31 - (8 * piece + i) * 32 / lane_bits;
      pieces.push_back(b_.binary(kPsllv, mask, b_.vector(shifts)));
    }
  } else {
    pieces = lane_bits == 64 ? widen(kPmovsxdq, flags.pieces, lanes)
                             : halves_of_lanes(flags.pieces, true);
  }
  return {pieces, lane_bits, flags.is_negated};
}

Pieces Selector::true_flags_of(Value* value, uint32_t lane_bits) {
  const Flags flags = flags_of(value, lane_bits);
  if (!flags.is_negated) return flags.pieces;
  if (lane_bits != 0) return each_with(kPxor, flags.pieces, UINT32_MAX, 32);
  return {b_.binary(kXor, flags.pieces[0], b_.word(llvm::maxUIntN(lanes_in(value))))};
}

void Selector::select_compare(llvm::CmpInst& in) {
  using Predicate = llvm::CmpInst::Predicate;
  Value* left = in.getOperand(0);
  if (is_word(left))
    return give(in,
                {choose(compare_words(llvm::cast<llvm::ICmpInst>(in)), b_.word(1), b_.word(0))});
  const uint32_t bits = bits_in(left), lane_bits = lane_bits_of(left);
  const bool is_wide = bits == 64;
  if (bits != lane_bits && (in.isFPPredicate() || in.isSigned())) refuse(in);
  Pieces x = pieces_of(left), y = pieces_of(in.getOperand(1));
  Flags flags{{}, lane_bits};
  if (in.isFPPredicate()) {
    // In the order of LLVM's predicates, and all quiet.
    constexpr uint8_t kControls[] = {0x0b, 0x00, 0x1e, 0x1d, 0x11, 0x12, 0x0c, 0x07,
                                     0x03, 0x08, 0x16, 0x15, 0x19, 0x1a, 0x04, 0x0f};
    flags.pieces = each(is_wide ? kCmpps.with(k66) : kCmpps, x, y, kControls[in.getPredicate()]);
    if (is_word(&in)) return give(in, {fit(b_.unary(kMovdOut, flags.pieces[0]), 1)});
  } else if (in.isEquality()) {
    flags.pieces = each(is_wide ? kPcmpeqq : kPcmpeqd, x, y);
    flags.is_negated = in.getPredicate() == Predicate::ICMP_NE;
  } else {
    if (in.isUnsigned())
      for (Pieces* side : {&x, &y})
        *side = each_with(kPxor, *side, uint64_t{1} << (lane_bits - 1), lane_bits);
    flags.is_negated = in.isNonStrictPredicate();
    const Predicate strict = flags.is_negated ? in.getInversePredicate() : in.getPredicate();
    if (llvm::ICmpInst::isLT(strict)) std::swap(x, y);
    flags.pieces = each(is_wide ? kPcmpgtq : kPcmpgtd, x, y);
  }
  flags_[&in] = std::move(flags);
}

void Selector::select_logic(llvm::Instruction& in) {
  if (!in.isBitwiseLogicOp()) refuse(in);
  const uint32_t lane_bits = std::max(flags_.lookup(in.getOperand(0)).lane_bits, 32U);
  const Opcode op = in.getOpcode() == llvm::Instruction::And  ? kPand
                    : in.getOpcode() == llvm::Instruction::Or ? kPor
                                                              : kPxor;
  const Pieces x = true_flags_of(in.getOperand(0), lane_bits);
  const Pieces y = true_flags_of(in.getOperand(1), lane_bits);
  flags_[&in] = {each(op, x, y), lane_bits};
}

Pieces Selector::blend(llvm::SelectInst& in) {
  Pieces chosen = pieces_of(in.getTrueValue()), others = pieces_of(in.getFalseValue());
  const uint32_t lane_bits = lane_bits_of(&in);
  Flags flags;
  if (is_word(in.getCondition()))
    flags.pieces.assign(chosen.size(), broadcast(sign_extend(word_of(in.getCondition()), 1), 32));
  else
    flags = flags_of(in.getCondition(), lane_bits);
  if (flags.is_negated) std::swap(chosen, others);
  for (size_t i = 0; i < chosen.size(); ++i)
    chosen[i] = b_.compute({.op = lane_bits == 64 ? kBlendvpd : kBlendvps,
                            .vvvv = others[i],
                            .rm = chosen[i],
                            .is4 = flags.pieces[i]});
  return chosen;
}

}  // namespace softwarp::engine::jit::quick
