// Comparisons and selections.
#include "ptx/lower/arithmetic/formats.h"
#include "ptx/lower/arithmetic/operands.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Comparison;
using ir::Op;
using enum DataType;

bool is_register_type(DataType type) {
  return is_integer(type) || is_untyped(type) || type == F32 || type == F64;
}

Comparison take_comparison(Statement& s, DataType type) {
  using enum Comparison;
  if (is_untyped(type)) return s.expect_one_of({"eq", "ne"}) == 0 ? Eq : Ne;
  if (kind_of(type) == TypeKind::Unsigned) {
    constexpr Comparison kUnsigned[] = {Lt, Le, Gt, Ge};
    if (const auto choice = s.take_one_of({"lo", "ls", "hi", "hs"})) return kUnsigned[*choice];
  }
  const size_t choice = is_float(type)
                            ? s.expect_one_of({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan",
                                               "ltu", "equ", "leu", "gtu", "neu", "geu"})
                            : s.expect_one_of({"lt", "eq", "le", "gt", "ne", "ge"});
  return static_cast<Comparison>(choice + 1);
}

// The modifiers and sources that set and setp have in common.
class Test {
 public:
  Test(Statement& s, DataType type)
      : type_(type),
        comparison_(take_comparison(s, type)),
        flush_((type == F32 || is_half(type)) && s.take("ftz")),
        a_(read_word(s, 1, type)),
        b_(read_word(s, 2, type)) {
    if (is_half(type)) s.require(53, 42);
    if (is_bfloat(type)) s.require(90, 78);
    constexpr Op kCombiners[] = {Op::And, Op::Or, Op::Xor};
    const std::optional<size_t> combiner = s.take_one_of({"and", "or", "xor"});
    s.expect_operands(combiner ? 4 : 3);
    if (combiner) {
      combiner_ = kCombiners[*combiner];
      c_ = s.read_predicate(s[3]);
    }
  }

  Word compare(uint32_t element) const {
    if (!is_float(type_)) return a_.compare(comparison_, b_, is_signed(type_));
    const Real a = unpack(type_, a_, element, flush_);
    return a.compare(comparison_, unpack(type_, b_, element, flush_));
  }
  Word combine(Word outcome) const { return outcome.apply(combiner_, c_); }

 private:
  DataType type_;
  Comparison comparison_;
  bool flush_;
  Word a_, b_;
  Op combiner_ = Op::And;
  Value c_ = ir::imm_pred(true);
};

bool is_set_result(DataType result, DataType source) {
  if (result == U32 || result == S32) return true;
  if (element_count(source) == 2) return result == source;
  if (result == U16 || result == S16) return is_short_float(source);
  if (result == F32) return !is_short_float(source);
  return (result == F16 && source != BF16) || result == BF16;
}

}  // namespace

void lower_setp(Statement& s) {
  s.costs_as(Op::Compare);
  const DataType type = s.type();
  check_type(s, type, is_register_type(type) || is_short_float(type));
  const Test test(s, type);
  const auto [p, q] = s.split(s[0]);
  const Word outcome = test.compare(0);
  s.write_optional(p, Pred, test.combine(outcome));
  if (q.is(OperandKind::Sink)) return;
  s.check(type != F16 && type != BF16, "one 16-bit float gives one predicate");
  s.write_predicate(q, test.combine(element_count(type) == 2 ? test.compare(1) : ~outcome));
}

void lower_set(Statement& s) {
  const DataType result = s.type();
  const DataType type = s.type();
  check_type(s, type, is_register_type(type) || is_short_float(type));
  check_type(s, result, is_set_result(result, type));
  if (is_half(result)) s.require(53, 42);
  if (is_half(type) && !is_float(result)) s.require(53, 65);
  if (is_bfloat(result)) s.require(90, 78);
  if (is_bfloat(result) && s.has("ftz")) s.invalid("a bf16 result does not take .ftz");
  const Test test(s, type);
  const uint64_t truth =
      is_float(result) ? format_of(result).one() : low_bits(32 / element_count(type));
  s.write(s[0], result, join_elements(type, [&](uint32_t element) {
            return test.combine(test.compare(element)).select(imm32(truth), imm32(0));
          }));
}

void lower_selp(Statement& s) {
  const DataType type = s.type();
  check_type(s, type, is_register_type(type));
  s.expect_operands(4);
  const Value a = s.read(s[1], type);
  const Value b = s.read(s[2], type);
  s.write(s[0], type, read_word(s, 3, Pred).select(a, b));
}

void lower_slct(Statement& s) {
  const DataType type = s.type();
  check_type(s, type, is_register_type(type));
  const DataType test = s.type({S32, F32});
  s.expect_operands(4);
  const Value a = s.read(s[1], type);
  const Value b = s.read(s[2], type);
  const Real c = Real(read_word(s, 3, test)).flushed(test == F32 && s.take("ftz"));
  s.write(s[0], type, s.select(s.compare(Comparison::Ge, ir_type(test), c, imm32(0)), a, b));
}

}  // namespace softwarp::ptx::lower
