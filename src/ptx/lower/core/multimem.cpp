// multimem: a loop over the memory that each device has bound at a multicast address, with an
// ordinary access in it.
#include "ptx/lower/multimem.h"

#include "ptx/lower/arithmetic/formats.h"
#include "ptx/lower/atomic.h"

namespace softwarp::ptx::lower {
namespace {

using enum DataType;
using ir::Combine;
using ir::Order;

struct Form {
  Order order;
  ir::Scope scope;
  std::optional<Combine> combine;
  DataType type;
  DataType accumulator;  // of one element
  uint32_t count;
  Value address;

  uint32_t bytes() const { return count * bytes_of(type); }
  // Memory is reached in words, or in one piece of 8 bytes.
  uint32_t part_size() const { return bytes_of(type) == 8 ? 8 : 4; }
};

bool loads(const Statement& s) { return s.name() == "multimem.ld_reduce"; }

Order take_order(Statement& s) {
  const bool has_scope = s.has("cta") || s.has("cluster") || s.has("gpu") || s.has("sys");
  const Order order = s.take_order(Order::Weak);
  if (order != Order::Weak && order != Order::Relaxed &&
      order != (loads(s) ? Order::Acquire : Order::Release)) {
    s.invalid("does not take this memory order");
  }
  s.check(has_scope == (order != Order::Weak), "a memory order and a scope go together");
  return order == Order::Weak && s.name() == "multimem.red" ? Order::Relaxed : order;
}

DataType take_type(Statement& s, std::optional<Combine> combine) {
  const DataType type = s.type({B32, B64, U32, U64, S32, S64, F16, F16x2, BF16, BF16x2, F32, F64,
                                E4M3, E4M3x2, E4M3x4, E5M2, E5M2x2, E5M2x4});
  const bool is_bits = kind_of(type) == TypeKind::Bits;
  const bool is_fp8 = type >= E4M3;
  if (is_fp8) s.require_specific({100, 101, 110, 120}, true);
  bool fits = !combine || is_bits == (combine >= Combine::And);
  if (combine == Combine::Add) fits = fits && type != S64;
  if (combine == Combine::Min || combine == Combine::Max)
    fits = fits && type != F32 && type != F64 &&
           (s.name() != "multimem.red" || !is_float(type) || s.has("v2") || s.has("v4") ||
            s.has("v8"));
  if (!fits || (is_fp8 && s.name() == "multimem.red"))
    s.invalid("the operation does not take this type");
  return type;
}

DataType take_accumulator(Statement& s, std::optional<Combine> combine, DataType type) {
  const auto wider = loads(s) ? s.take_one_of({"acc::f16", "acc::f32"}) : std::nullopt;
  if (!wider) return element_of(type);
  s.require(90, 82);
  s.check(combine == Combine::Add && (wider == 0 ? type >= E4M3 : is_short_float(type)),
          "this sum has no such accumulator");
  return wider == 0 ? F16 : F32;
}

Form take_form(Statement& s) {
  Form form{.order = take_order(s), .scope = s.take_scope(ir::Scope::System)};
  const ir::Space space = s.take("global") ? ir::Space::Global : ir::Space::Generic;
  if (s.name() != "multimem.st")
    form.combine = static_cast<Combine>(s.expect_one_of({"add", "min", "max", "and", "or", "xor"}));
  form.type = take_type(s, form.combine);
  form.accumulator = take_accumulator(s, form.combine, form.type);
  form.count = s.take_vector_size();
  if (form.bytes() < 4 || form.bytes() > 16 ||
      (form.count != 1 && (!is_float(form.type) || form.type == F64))) {
    s.invalid("the vector does not fit the type");
  }
  s.expect_operands(2);
  s.check(s[loads(s) ? 0 : 1].is(OperandKind::Vector) == (form.count != 1),
          "takes braces with a vector size, and only then");
  form.address = s.widen(s.flatten(s.address(s[loads(s) ? 1 : 0], space)));
  return form;
}

ir::Instruction& access(Statement& s, const Form& form, ir::Op op, Value member,
                        std::vector<Value> results, const std::vector<Value>& data) {
  const ir::Type type = op == ir::Op::Atomic    ? ir_type(form.type)
                        : form.part_size() == 8 ? ir::Type::U64
                                                : ir::Type::U32;
  ir::Instruction& made =
      s.access(op, type, form.part_size(), {ir::Space::Global, member}, std::move(results), data);
  made.order = form.order;
  made.scope = form.scope;
  return made;
}

// Fields of `bits` bits, the first in the low bits of the first word.
std::vector<Value> join_fields(Statement& s, const std::vector<Value>& fields, uint32_t bits) {
  if (bits >= 32) return fields;
  std::vector<Value> words(fields.size() * bits / 32, imm32(0));
  for (size_t i = 0; i < fields.size(); ++i) {
    Value& word = words[i * bits / 32];
    word = Word(s, word) | (Word(s, fields[i]) & low_bits(bits)) << (i * bits % 32);
  }
  return words;
}

std::vector<Value> split_fields(Statement& s, const std::vector<Value>& words, uint32_t bits) {
  if (bits >= 32) return words;
  std::vector<Value> fields;
  for (const Value word : words) {
    for (uint32_t at = 0; at < 32; at += bits) fields.push_back(Word(s, word).field(at, bits));
  }
  return fields;
}

// Floating-point numbers come and go as f32 or f64.
Value combine(Statement& s, const Form& form, Value a, Value b) {
  using enum ir::Op;
  constexpr ir::Op kOps[] = {Add, Min, Max, And, Or, Xor};
  const ir::Op op = kOps[static_cast<size_t>(form.combine.value_or(Combine::Add))];
  if (!is_float(form.type)) return s.op(op, ir_type(form.type), {a, b});
  return unpack(form.accumulator, pack(form.accumulator, Real(s, a).apply(op, b)));
}

}  // namespace

void lower_multimem_load(Statement& s) {
  const Form form = take_form(s);
  const DataType element = element_of(form.type);
  const Value zero = form.part_size() == 8 ? imm64(0) : imm32(0);
  std::vector<Value> totals(form.bytes() / bytes_of(element));
  for (Value& total : totals) total = s.copy(zero);
  for_each_member(s, form.address, [&](Value member, Value is_first) {
    std::vector<Value> words(form.bytes() / form.part_size());
    for (Value& word : words) word = s.fresh(zero.width);
    access(s, form, ir::Op::Load, member, words, {});
    const std::vector<Value> codes = split_fields(s, words, bits_of(element));
    for (size_t i = 0; i < codes.size(); ++i) {
      const Value own = is_float(element) ? Value(unpack(element, {s, codes[i]})) : codes[i];
      s.assign(totals[i], s.select(is_first, own, combine(s, form, totals[i], own)));
    }
  });
  if (is_float(element)) {
    for (Value& total : totals) total = pack(element, {s, total});
  }
  s.write_vector(s[0], form.type,
                 split_fields(s, join_fields(s, totals, bits_of(element)), bits_of(form.type)));
}

void lower_multimem_store(Statement& s) {
  const Form form = take_form(s);
  const std::vector<Value> words =
      join_fields(s, s.read_vector(s[1], form.count, form.type), bits_of(form.type));
  for_each_member(s, form.address,
                  [&](Value member, Value) { access(s, form, ir::Op::Store, member, {}, words); });
}

void lower_multimem_reduction(Statement& s) {
  const Form form = take_form(s);
  const Combine how = form.combine.value_or(Combine::Add);
  s.mark_reduction();
  for_each_member(s, form.address, [&](Value member, Value) {
    if (form.count != 1 || is_short_float(form.type)) {
      emit_float_atomic(s, {how,
                            form.type,
                            form.count,
                            form.order,
                            form.scope,
                            {ir::Space::Global, member},
                            kSink,
                            s[1],
                            kSink});
    } else {
      access(s, form, ir::Op::Atomic, member, {}, s.read_vector(s[1], 1, form.type)).combine = how;
    }
  });
}

}  // namespace softwarp::ptx::lower
