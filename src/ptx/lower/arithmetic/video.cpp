// The video instructions: on one selected part of a register, or on all its halves or bytes.
#include <algorithm>
#include <string>

#include "ptx/lower/arithmetic/operands.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Comparison;
using ir::Op;
using enum DataType;

struct Part {
  uint32_t position = 0;
  uint32_t bits = 32;
};

bool take_sign(Statement& s) { return s.type({U32, S32}) == S32; }

Comparison take_comparison(Statement& s) {
  return static_cast<Comparison>(s.expect_one_of({"lt", "eq", "le", "gt", "ne", "ge"}) + 1);
}

[[noreturn]] void refuse_selector(const Statement& s, std::string_view selector) {
  s.invalid("the selector ." + std::string(selector) + " is not allowed here");
}

Part selected_part(const Statement& s, const Operand& operand) {
  const std::string_view selector = operand.selector();
  if (selector.empty()) return {};
  const uint32_t bits = selector[0] == 'b' ? 8 : 16;
  const auto position = static_cast<uint32_t>(selector.back() - '0') * bits;
  if (selector.size() != 2 || position >= 32) refuse_selector(s, selector);
  return {position, bits};
}

// The whole register, whatever its selector. vmad applies the minus.
Operand whole(const Statement& s, size_t index) {
  Operand operand = s[index];
  s.check(!operand.is_component && (operand.displacement == Displacement::None || index == 3),
          "takes plain registers");
  operand.selector_text[0] = '\0';
  if (s.name() == "vmad") operand.minus = false;
  return operand;
}

Word read_whole(Statement& s, size_t index) { return {s, s.read(whole(s, index), U32)}; }

// The selected part, extended to 64 bits.
Word read_part(Statement& s, size_t index, bool is_signed) {
  const Part part = selected_part(s, s[index]);
  return read_whole(s, index).field(part.position, part.bits, is_signed).widen(is_signed);
}

Word merge(Word into, Word value, Part part) {
  const uint64_t mask = low_bits(part.bits) << part.position;
  const Word kept = into & ~mask;
  return kept | (value << part.position & mask);
}

// What "vadd", "vadd2" and so on do to operands that are too narrow to overflow.
Word compute(std::string_view name, Word a, Word b) {
  if (name.starts_with("vadd")) return a + b;
  if (name.starts_with("vsub")) return a - b;
  if (name.starts_with("vmin")) return a.apply(Op::Min, b, true);
  if (name.starts_with("vmax")) return a.apply(Op::Max, b, true);
  if (name.starts_with("vabsdiff")) {
    const Word larger = a.apply(Op::Max, b, true);
    return larger - a.apply(Op::Min, b, true);
  }
  const Word sum = a + b;
  return sum.is_negative().select(sum, sum + 1).apply(Op::Shr, imm32(1), true);
}

// Applies the second operation or the merge to a 64-bit result, and writes it.
void finish_scalar(Statement& s, Word result, bool is_signed, bool saturates) {
  constexpr Op kSecondOps[] = {Op::Add, Op::Min, Op::Max};
  const Part part = selected_part(s, s[0]);
  const auto second = part.bits == 32 ? s.take_one_of({"add", "min", "max"}) : std::nullopt;
  s.expect_operands(second || part.bits < 32 ? 4 : 3, 4);
  if (s.operand_count() == 4) read_whole(s, 3);
  s.check(s.operand_count() == 3 || s[3].selector().empty(), "the last operand takes no selector");
  if (saturates) result = result.saturate(part.bits, is_signed);
  if (second) result = result.apply(kSecondOps[*second], read_part(s, 3, is_signed), true);
  s.write(whole(s, 0), U32,
          part.bits < 32 ? merge(read_word(s, 3, U32), result.low(), part) : result.low());
}

// The digits of a selector such as .b3210, which must all be below `limit`.
std::string_view selector_digits(const Statement& s, const Operand& operand, uint32_t lanes,
                                 uint32_t limit) {
  const std::string_view selector = operand.selector();
  if (selector.empty()) return selector;
  const std::string_view digits = selector.substr(1);
  const auto fits = [&](char digit) { return static_cast<uint32_t>(digit - '0') < limit; };
  if (selector[0] != (lanes == 2 ? 'h' : 'b') || digits.empty() ||
      !std::all_of(digits.begin(), digits.end(), fits)) {
    refuse_selector(s, selector);
  }
  return digits;
}

// Both sources choose from the lanes of a and then b.
Word read_lane(Statement& s, size_t index, uint32_t lanes, uint32_t lane, bool is_signed) {
  const std::string_view digits = selector_digits(s, s[index], lanes, 2 * lanes);
  if (!digits.empty() && digits.size() != lanes) refuse_selector(s, s[index].selector());
  const size_t choice =
      digits.empty() ? (index - 1) * lanes + lane : digits[lanes - 1 - lane] - '0';
  const uint32_t bits = 32 / lanes;
  return read_whole(s, 1 + choice / lanes).field(choice % lanes * bits, bits, is_signed);
}

template <class Operation>
void lower_lanes(Statement& s, uint32_t lanes, Operation operation) {
  const bool a_signed = take_sign(s);
  const bool b_signed = take_sign(s);
  const bool accumulates = s.take("add");
  s.expect_operands(4);
  for (const size_t index : {1, 2, 3}) {
    s.check(s[index].is(OperandKind::Register) && s[index].displacement == Displacement::None,
            "expected a register");
    read_whole(s, index);
  }
  const std::string_view written = selector_digits(s, s[0], lanes, lanes);
  const uint32_t bits = 32 / lanes;
  Word result = read_word(s, 3, U32);
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    if (!written.empty() && written.find(static_cast<char>('0' + lane)) == written.npos) continue;
    const Word a = read_lane(s, 1, lanes, lane, a_signed);
    const Word value = operation(a, read_lane(s, 2, lanes, lane, b_signed));
    result = accumulates ? result + value : merge(result, value, {lane * bits, bits});
  }
  s.write(whole(s, 0), U32, result);
}

uint32_t lane_count(const Statement& s) { return s.name().back() - '0'; }

}  // namespace

void lower_video(Statement& s) {
  const bool is_signed = take_sign(s);
  const Word a = read_part(s, 1, take_sign(s));
  const Word b = read_part(s, 2, take_sign(s));
  finish_scalar(s, compute(s.name(), a, b), is_signed, s.take("sat"));
}

void lower_video_shift(Statement& s) {
  const bool is_signed = take_sign(s);
  const Word a = read_part(s, 1, take_sign(s));
  s.type({U32});
  Word count = read_part(s, 2, false).low();
  count = s.expect_one_of({"clamp", "wrap"}) == 0 ? count.at_most(32) : count & 31;
  const Word result = s.name() == "vshl" ? a << count : a.apply(Op::Shr, count, true);
  finish_scalar(s, result, is_signed, s.take("sat"));
}

void lower_vset(Statement& s) {
  s.check(!is_float(s[0].type), "the result is an integer");
  const Word a = read_part(s, 1, take_sign(s));
  const Word b = read_part(s, 2, take_sign(s));
  finish_scalar(s, a.compare(take_comparison(s), b, true).select(imm64(1), imm64(0)), false, false);
}

void lower_vmad(Statement& s) {
  take_sign(s);  // the result's sign follows from the sources
  const bool a_signed = take_sign(s);
  const bool b_signed = take_sign(s);
  s.expect_operands(4);
  s.check(s[3].selector().empty(), "the last operand takes no selector");
  const bool negates_product = s[1].minus != s[2].minus;
  const bool plus_one = s.take("po");
  if ((negates_product ? 1 : 0) + (s[3].minus ? 1 : 0) + (plus_one ? 1 : 0) > 1) {
    s.invalid("vmad takes only one of a negated product, a negated addend and .po");
  }
  const bool is_signed = a_signed || b_signed || negates_product || s[3].minus;
  const Word a = read_part(s, 1, a_signed);
  const Word product = a * read_part(s, 2, b_signed);
  const Word c = read_part(s, 3, is_signed);
  Word result = negates_product ? c - product : product.apply(s[3].minus ? Op::Sub : Op::Add, c);
  if (plus_one) result = result + 1;
  if (const auto scale = s.take_one_of({"shr7", "shr15"})) {
    result = result.apply(Op::Shr, imm32(*scale == 0 ? 7 : 15), is_signed);
  }
  if (s.take("sat")) result = is_signed ? result.saturate(32, true) : result.at_most(low_bits(32));
  s.write(s[0], U32, result.low());
}

void lower_video_lanes(Statement& s) {
  const bool is_signed = take_sign(s);
  const bool saturates = !s.has("add") && s.take("sat");
  const uint32_t lanes = lane_count(s);
  lower_lanes(s, lanes, [&](Word a, Word b) {
    const Word result = compute(s.name(), a, b);
    return saturates ? result.saturate(32 / lanes, is_signed) : result;
  });
}

void lower_vset_lanes(Statement& s) {
  const Comparison comparison = take_comparison(s);
  lower_lanes(s, lane_count(s), [&](Word a, Word b) {
    return a.compare(comparison, b, true).select(imm32(1), imm32(0));
  });
}

}  // namespace softwarp::ptx::lower
