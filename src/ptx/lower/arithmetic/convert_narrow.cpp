#include "ptx/lower/arithmetic/convert_narrow.h"

#include "ptx/lower/arithmetic/formats.h"
#include "ptx/lower/arithmetic/operands.h"

namespace softwarp::ptx::lower {
namespace {

using ir::kSingle;
using ir::Rounding;
using enum DataType;

constexpr DataType kRandomBits = BF16x2;  // as for that type, only a .b32 register will do
constexpr uint32_t kTf32Dropped = kSingle.fraction_bits - ir::kTensorFloat.fraction_bits;

bool is_minifloat_pair(DataType type) {
  return is_one_of(type, {E4M3x2, E5M2x2, E2M3x2, E3M2x2, E2M1x2});
}

void check_target(const Statement& s, DataType small) {
  if (small == E4M3x2 || small == E5M2x2) {
    s.require(89, s.header().sm == 89 ? 81 : 78);
  } else {
    s.require(100, 86);
    s.require_specific({100, 101, 110, 120}, true);
  }
}

// The first of two f32 sources makes the upper element.
Real read_element(Statement& s, DataType to, DataType from, uint32_t index) {
  if (from != F32) return unpack(from, read_word(s, 1, from), index);
  return Real(read_word(s, element_count(to) - index, F32));
}

// Adds random bits to those that the format drops, and cuts.
Word round_stochastically(DataType to, Real value, Word random) {
  const uint32_t dropped = kSingle.fraction_bits - format_of(to).fraction_bits;
  const Word noise = random & low_bits(dropped);
  const Word is_finite = (value.bits() & kSingle.infinity()) < kSingle.infinity();
  // Cut here: a carry out of the largest numbers must leave infinity, and not the bits of a NaN.
  const Real noisy = value.unless(is_finite, (value.bits() + noise) & ~low_bits(dropped));
  if (is_bfloat(to)) return pack(to, noisy, Rounding::Zero);
  // An f16 denormal drops more bits: its noise is a part of 2^-24.
  const Real step(noise.with(noise.builder().convert(ir::Type::F32, ir::Type::U32, noise)));
  const Real small(value.bits().with(noise.builder().op(
      ir::Op::Add, ir::Type::F32, {value, (step * 0x1p-37).with_sign_of(value)}, Rounding::Zero)));
  const Real sum = noisy.unless(value.abs() < 0x1p-14, small);
  return (sum.abs() < 0x1p16).select(pack(to, sum, Rounding::Zero), pack(to, sum));
}

void to_short_floats(Statement& s, DataType to) {
  if (to != F16 || s.has("relu")) s.require(80, 70);
  const bool stochastic = element_count(to) == 2 && take_since(s, "rs", 100, 87);
  if (stochastic) s.require_specific({100, 103});
  const auto rounding = static_cast<Rounding>(stochastic ? 0 : s.expect_one_of({"rn", "rz"}));
  const bool relu = s.take("relu");
  const bool finite = take_since(s, "satfinite", 0, 81);
  s.expect_operands(1 + element_count(to) + (stochastic ? 1 : 0));
  s.write(s[0], to,
          join_elements(to,
                        [&](uint32_t index) {
                          const Real value = read_element(s, to, F32, index);
                          Word code = stochastic ? round_stochastically(
                                                       to, value,
                                                       read_word(s, 3, kRandomBits) >> (16 * index))
                                                 : pack(to, value, rounding);
                          if (finite) code = without_infinity(to, code);
                          return relu ? without_negatives(to, code) : code;
                        }),
          is_half(to) ? Fit::Wider : Fit::Exact);
}

void to_tf32(Statement& s) {
  s.expect_operands(2);
  const Real a(read_word(s, 1, F32));
  Word code = a.bits();
  if (take_since(s, "rna", 80, 70)) {
    // Only finite numbers are rounded. The others are cut, so a NaN can become an infinity.
    const Word is_finite = (code & kSingle.infinity()) < kSingle.infinity();
    code = is_finite.select(code + (1U << (kTf32Dropped - 1)), code) >> kTf32Dropped;
    if (take_since(s, "satfinite", 80, 81)) {
      const uint64_t top = ir::kTensorFloat.infinity();
      code = (code & top).equals(top).select(code - 1, code);
    }
  } else {
    s.require(90, 78);
    code = pack(TF32, a, static_cast<Rounding>(s.expect_one_of({"rn", "rz"})));
    if (take_since(s, "satfinite", 100, 86)) code = without_infinity(TF32, code);
    if (s.take("relu")) code = without_negatives(TF32, code);
  }
  s.write(s[0], TF32, code << kTf32Dropped);
}

void with_minifloats(Statement& s, DataType to, DataType from) {
  const bool narrows = is_minifloat_pair(to);
  check_target(s, narrows ? to : from);
  if (from == BF16x2 || (from == F16x2 && to != E4M3x2 && to != E5M2x2)) {
    s.require(100, 91);
    s.require_specific({100, 110, 120}, true);
  }
  s.expect("rn");
  if (narrows) s.expect("satfinite");
  const bool relu = s.take("relu");
  s.expect_operands(from == F32 ? 3 : 2);
  s.write(s[0], to, join_elements(to, [&](uint32_t index) {
            const Word code = pack(to, read_element(s, to, from, index));
            return relu ? without_negatives(to, code) : code;
          }));
}

// Adds 16 random bits just below the last bit that the format keeps, cuts, and saturates.
Word round_minifloat_stochastically(ir::FloatFormat format, Real value, Word random) {
  constexpr int kRandom = 16;
  const Real magnitude =
      value.abs().apply(ir::Op::Min, value.like(ir::decode(format, format.largest())));
  const uint32_t least_field = kSingle.bias() + format.min_exponent();
  const Word field =
      (magnitude.bits() >> kSingle.fraction_bits).apply(ir::Op::Max, imm32(least_field));
  const Word scale = (field.like(2 * kSingle.bias() + format.fraction_bits + kRandom) - field)
                     << kSingle.fraction_bits;
  const Word scaled = field.with(
      field.builder().convert(ir::Type::U32, ir::Type::F32, magnitude * scale, Rounding::Zero));
  const Word code =
      ((scaled + random) >> kRandom) + ((field - least_field) << format.fraction_bits);
  return value.is_nan().select(imm32(format.nan()),
                               code | value.bits() >> 31 << (format.bits() - 1));
}

// The lower two elements share 16 random bits, and the upper two the others. The higher of each two
// takes them in reverse order.
void to_stochastic_quad(Statement& s, DataType to) {
  s.require(100, 87);
  s.require_specific({100, 103});
  s.expect("rs");
  s.expect("satfinite");
  const bool relu = s.take("relu");
  s.expect_operands(3);
  const std::vector<Value> sources = s.read_vector(s[1], 4, F32);
  const Word random = read_word(s, 2, kRandomBits);
  s.write(s[0], to, join_elements(to, [&](uint32_t index) {
            const uint32_t half = index / 2;
            Word noise = to == E2M1x4
                             ? random.field(16 + 8 * half, 8) << 8 | random.field(8 * half, 8)
                             : random.field(16 * half, 16);
            if (index % 2 == 1)
              noise = noise.with(s.op(ir::Op::ReverseBits, ir::Type::U32, {noise})) >> 16;
            const Word code =
                round_minifloat_stochastically(format_of(to), {s, sources[3 - index]}, noise);
            return relu ? without_negatives(to, code) : code;
          }));
}

// The value of a ue8m0, as an f32 or, without its low 16 bits, as a bf16.
Word unpack_scale(Word code) {
  const Word bits =
      code.equals(0).select(imm32(kSingle.min_normal() / 2), code << kSingle.fraction_bits);
  return code.equals(0xff).select(imm32(kSingle.nan()), bits);
}

// An s2f6 is a signed byte that counts 64ths.
void with_fixed_point(Statement& s, DataType to, DataType from) {
  constexpr double kUnits = 64;
  s.require(100, 91);
  s.require_specific({100, 103, 110, 120, 121});
  s.expect("rn");
  if (to == S2F6x2) s.expect("satfinite");
  const bool finite = s.take("satfinite");
  const bool relu = s.take("relu");
  const bool is_scaled = s.take("scaled::n2::ue8m0");
  const size_t count = from == F32 ? 3 : 2;
  s.expect_operands(count + (is_scaled ? 1 : 0));
  const Word scales = is_scaled ? read_word(s, count, UE8M0x2) : Word(s, imm32(0x7f7f));
  s.write(s[0], to, join_elements(to, [&](uint32_t index) {
            const Word scale = unpack_scale(scales.field(8 * index, 8));
            if (to == S2F6x2) {
              const Real units = read_element(s, to, from, index) / scale * kUnits;
              const Word code(
                  s, s.convert(ir::Type::S32, ir::Type::F32, units.apply(ir::Op::RoundToInteger)));
              return units.is_nan().select(imm32(INT8_MAX),
                                           code.clamp(relu ? 0 : INT8_MIN, INT8_MAX) & 0xff);
            }
            const Real units(s, s.convert(ir::Type::F32, ir::Type::S32,
                                          read_word(s, 1, from).field(8 * index, 8, true)));
            Word code = pack(to, units * (1 / kUnits) * scale);
            if (finite) code = without_infinity(to, code);
            return relu ? without_negatives(to, code) : code;
          }));
}

// A ue8m0 is an exponent field alone: it has no sign and no zero, and 0xff is NaN.
void to_scales(Statement& s, DataType from) {
  check_target(s, UE8M0x2);
  const bool up = s.expect_one_of({"rz", "rp"}) == 1;
  const bool finite = s.take("satfinite");
  s.expect_operands(from == F32 ? 3 : 2);
  s.write(s[0], UE8M0x2, join_elements(UE8M0x2, [&](uint32_t index) {
            const Real value = read_element(s, UE8M0x2, from, index);
            const Word magnitude = value.bits() & (kSingle.sign() - 1);
            const Word field = (magnitude + (up ? kSingle.min_normal() - 1 : 0)) >> 23;
            const Word code = (magnitude < kSingle.min_normal() / 2 + 1).select(imm32(0), field);
            return value.is_nan().select(imm32(0xff), code.at_most(finite ? 0xfe : 0xff));
          }));
}

void from_scales(Statement& s) {
  check_target(s, UE8M0x2);
  s.expect("rn");
  s.expect_operands(2);
  const Word pair = read_word(s, 1, UE8M0x2);
  s.write(s[0], BF16x2, join_elements(BF16x2, [&](uint32_t index) {
            return unpack_scale(pair.field(8 * index, 8)) >> 16;
          }));
}

}  // namespace

void lower_narrow_conversion(Statement& s, DataType to, DataType from) {
  if (from == F32 && is_short_float(to)) {
    to_short_floats(s, to);
  } else if (from == F32 && to == TF32) {
    to_tf32(s);
  } else if ((is_one_of(from, {F32, F16x2, BF16x2}) && is_minifloat_pair(to)) ||
             (is_minifloat_pair(from) && to == F16x2)) {
    with_minifloats(s, to, from);
  } else if (to == UE8M0x2 && (from == F32 || from == BF16x2)) {
    to_scales(s, from);
  } else if (to == BF16x2 && from == UE8M0x2) {
    from_scales(s);
  } else if (from == F32 && element_count(to) == 4) {
    to_stochastic_quad(s, to);
  } else if ((to == S2F6x2 && (from == F32 || from == BF16x2)) ||
             (to == BF16x2 && from == S2F6x2)) {
    with_fixed_point(s, to, from);
  } else {
    s.invalid("no such conversion from ." + std::string(name_of(from)) + " to ." +
              std::string(name_of(to)));
  }
}

}  // namespace softwarp::ptx::lower
