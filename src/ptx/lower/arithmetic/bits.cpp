// Logic, shifts, bit fields and byte permutations.
#include <array>
#include <span>

#include "ir/intrinsic.h"
#include "ptx/lower/arithmetic/operands.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Op;
using enum DataType;

void lower_logic(Statement& s, Op op) {
  const DataType type = s.type({Pred, B16, B32, B64});
  s.expect_operands(3);
  const Word a = read_word(s, 1, type);
  s.write(s[0], type, a.apply(op, s.read(s[2], type)));
}

// The function of `inputs` that has this truth table. The first input picks the upper half.
Word by_truth_table(uint32_t table, std::span<const Word> inputs) {
  const Word x = inputs[0];
  const uint32_t half = 1U << (inputs.size() - 1);
  const auto ones = static_cast<uint32_t>(low_bits(half));
  const uint32_t if_clear = table & ones;
  const uint32_t if_set = table >> half;
  const auto rest = [&](uint32_t part) {
    if (part == 0 || part == ones) return x.like(part == 0 ? 0 : ~uint64_t{0});
    return by_truth_table(part, inputs.subspan(1));
  };
  if (if_clear == if_set) return rest(if_set);
  if (if_clear == 0) return x & rest(if_set);
  if (if_set == 0) return ~x & rest(if_clear);
  if (if_set == ones) return x | rest(if_clear);
  const Word change = x & rest(if_clear ^ if_set);
  return change ^ rest(if_clear);
}

Word mask_of_length(Word like, Word length) { return ~(like.like(~uint64_t{0}) << length); }

// The sign of a byte, in all its bits.
Word sign_of_byte(Word word, uint32_t byte) { return word.field(byte * 8 + 7, 1, true) & 0xff; }

// Bytes that move the same distance from the same word move together.
Word permute_by_constant(Word a, Word b, uint64_t selector) {
  constexpr int kFarthest = 3;
  std::array<std::array<uint32_t, 2 * kFarthest + 1>, 2> masks{};
  Word result = a.like(0);
  for (uint32_t to = 0; to < 4; ++to) {
    const uint32_t choice = selector >> (4 * to) & 15;
    const uint32_t source = choice >> 2 & 1;
    if (choice < 8) {
      masks[source][kFarthest + to - choice % 4] |= 0xffU << (8 * to);
    } else {
      result = result | sign_of_byte(source == 0 ? a : b, choice % 4) << (8 * to);
    }
  }
  for (int source = 0; source < 2; ++source) {
    const Word word = source == 0 ? a : b;
    for (int distance = -kFarthest; distance <= kFarthest; ++distance) {
      const uint32_t mask = masks[source][kFarthest + distance];
      if (mask == 0) continue;
      result = result | ((distance < 0 ? word >> (-8 * distance) : word << (8 * distance)) & mask);
    }
  }
  return result;
}

Word permute(Word a, Word b, Word selector) {
  if (selector.is_constant()) return permute_by_constant(a, b, selector.constant());
  Word result = a.like(0);
  for (uint32_t to = 0; to < 4; ++to) {
    const Word choice = selector >> (4 * to);
    const Word byte = (choice & 4).equals(0).select(a, b) >> ((choice & 3) << 3);
    const Word sign = sign_of_byte(byte, 0);
    result = result | ((choice & 8).equals(0).select(byte, sign) & 0xff) << (8 * to);
  }
  return result;
}

// A position or length of a field.
Word read_byte(Statement& s, size_t index) {
  s.check_range(s[index], 0, 0xff);
  return read_word(s, index, U32) & 0xff;
}

// A count that is clamped to 32 or taken modulo 32.
Word read_count(Statement& s, size_t index, bool wraps) {
  const Word count = read_word(s, index, U32);
  return wraps ? count & 31 : count.at_most(32);
}

bool take_wrap(Statement& s) { return s.expect_one_of({"clamp", "wrap"}) == 1; }

void lower_bit_count(Statement& s, Op op) {
  s.costs_as(op);
  const DataType type = s.type({B32, B64});
  s.expect_operands(2);
  s.write(s[0], U32, s.low_half(s.op(op, ir_type(type), {s.read(s[1], type)})));
}

}  // namespace

void lower_and(Statement& s) { lower_logic(s, Op::And); }
void lower_or(Statement& s) { lower_logic(s, Op::Or); }
void lower_xor(Statement& s) { lower_logic(s, Op::Xor); }
void lower_popc(Statement& s) { lower_bit_count(s, Op::PopCount); }
void lower_clz(Statement& s) { lower_bit_count(s, Op::LeadingZeros); }

void lower_not(Statement& s) {
  const DataType type = s.type({Pred, B16, B32, B64});
  s.expect_operands(2);
  s.write(s[0], type, ~read_word(s, 1, type));
}

void lower_cnot(Statement& s) {
  const DataType type = s.type({B16, B32, B64});
  s.expect_operands(2);
  const Word a = read_word(s, 1, type);
  s.write(s[0], type, a.equals(0).select(a.like(1), a.like(0)));
}

void lower_lop3(Statement& s) {
  s.type({B32});
  const std::optional<size_t> combiner = s.take_one_of({"and", "or"});
  s.expect_operands(combiner ? 6 : 5);
  const std::array inputs{read_word(s, 1, B32), read_word(s, 2, B32), read_word(s, 3, B32)};
  const Word result = by_truth_table(s.integer(s[4]) & 0xff, inputs);
  if (!combiner) return s.write_optional(s[0], B32, result);
  s.require(70, 82);
  const auto [d, p] = s.split(s[0]);
  s.write_optional(d, B32, result);
  const Word is_set = result.compare(ir::Comparison::Ne, imm32(0));
  s.write_predicate(p, is_set.apply(*combiner == 0 ? Op::And : Op::Or, s.read_predicate(s[5])));
}

void lower_shl(Statement& s) {
  s.costs_as(Op::Shl);
  const DataType type = s.type({B16, B32, B64});
  s.expect_operands(3);
  const Word a = read_word(s, 1, type);
  s.write(s[0], type, a << s.read(s[2], U32));
}

void lower_shr(Statement& s) {
  const DataType type = s.type();
  check_type(s, type, is_integer(type) || is_untyped(type));
  s.expect_operands(3);
  const Word a = read_word(s, 1, type);
  s.write(s[0], type, a.apply(Op::Shr, s.read(s[2], U32), is_signed(type)));
}

void lower_shf(Statement& s) {
  s.type({B32});
  const bool left = s.expect_one_of({"l", "r"}) == 0;
  s.expect_operands(4);
  const Word low = read_word(s, 1, B32);
  const Word high = read_word(s, 2, B32);
  const Word count = read_count(s, 3, take_wrap(s));
  const Word rest = count.like(32) - count;
  const Word upper = high << (left ? count : rest);
  s.write(s[0], B32, upper | low >> (left ? rest : count));
}

void lower_prmt(Statement& s) {
  // Each mode's four selectors, for the values 3 to 0 of the last operand.
  constexpr std::array<uint64_t, 6> kModes = {0x6543'5432'4321'3210, 0x0123'7012'6701'5670,
                                              0x3333'2222'1111'0000, 0x3333'3222'3211'3210,
                                              0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  s.type({B32});
  s.expect_operands(4);
  const Word a = read_word(s, 1, B32);
  const Word b = read_word(s, 2, B32);
  Word selector = read_word(s, 3, B32);
  if (const auto mode = s.take_one_of({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"})) {
    selector = (Word(s, imm64(kModes[*mode])) >> ((selector & 3) << 4)).low();
  }
  s.write(s[0], B32, permute(a, b, selector));
}

void lower_brev(Statement& s) {
  s.costs_as(Op::ReverseBits);
  const DataType type = s.type({B32, B64});
  s.expect_operands(2);
  s.write(s[0], type, s.op(Op::ReverseBits, ir_type(type), {s.read(s[1], type)}));
}

void lower_bfind(Statement& s) {
  s.costs_as(Op::LeadingZeros);
  const DataType type = s.type({U32, S32, U64, S64});
  s.expect_operands(2);
  Word a = read_word(s, 1, type);
  if (is_signed(type)) a = a ^ a.field(a.size() - 1, 1, true);
  const Word zeros = a.with(s.op(Op::LeadingZeros, ir::unsigned_type(width_of(type)), {a})).low();
  s.write(s[0], U32,
          s.take("shiftamt") ? a.equals(0).select(imm32(~0U), zeros)
                             : zeros.like(a.size() - 1) - zeros);
}

void lower_fns(Statement& s) {
  s.type({B32});
  s.expect_operands(4);
  const std::vector<Value> operands{s.read(s[1], B32), s.read(s[2], B32), s.read(s[3], B32)};
  s.write(s[0], B32, s.call(ir::Intrinsic::find_nth_set, operands)[0]);
}

void lower_bfe(Statement& s) {
  const DataType type = s.type({U32, S32, U64, S64});
  s.expect_operands(4);
  const Word a = read_word(s, 1, type);
  const Word position = read_byte(s, 2);
  const Word length = read_byte(s, 3);
  if (!is_signed(type)) {
    const Word shifted = a >> position;
    return s.write(s[0], type, shifted & mask_of_length(a, length));
  }
  const Word above = position.like(a.size()) - (position + length).at_most(a.size());
  const Word at_top = a << above;
  const Word field = at_top.apply(Op::Shr, above + position, true);
  s.write(s[0], type, length.equals(0).select(a.like(0), field));
}

void lower_bfi(Statement& s) {
  const DataType type = s.type({B32, B64});
  s.expect_operands(5);
  const Word field = read_word(s, 1, type);
  const Word base = read_word(s, 2, type);
  const Word position = read_byte(s, 3);
  const Word mask = mask_of_length(base, read_byte(s, 4)) << position;
  const Word kept = base & ~mask;
  s.write(s[0], type, kept | (field << position & mask));
}

void lower_bmsk(Statement& s) {
  s.type({B32});
  s.expect_operands(3);
  const bool wraps = take_wrap(s);
  const Word position = read_count(s, 1, wraps);
  s.write(s[0], B32, mask_of_length(position, read_count(s, 2, wraps)) << position);
}

void lower_szext(Statement& s) {
  const DataType type = s.type({U32, S32});
  s.expect_operands(3);
  const Word a = read_word(s, 1, type);
  const Word above = a.like(32) - read_count(s, 2, take_wrap(s));
  s.write(s[0], type, (a << above).apply(Op::Shr, above, is_signed(type)));
}

}  // namespace softwarp::ptx::lower
