#include "ir/builder.h"

#include <utility>

#include "ir/op_table.h"

namespace softwarp::ir {
namespace {

uint32_t bits_in(Value value) { return value.width == Width::B64 ? 64 : 32; }

}  // namespace

Builder::Builder(Kernel& kernel) : kernel_(kernel) {
  if (kernel_.blocks.empty()) add_block();
}

Instruction& Builder::emit(Op op, Type type, std::vector<Value> results,
                           std::vector<Value> operands) {
  Instruction& instruction = kernel_.blocks[block_].code.emplace_back();
  instruction.op = op;
  instruction.type = type;
  instruction.origin = origin_;
  instruction.results = std::move(results);
  instruction.operands = std::move(operands);
  return instruction;
}

Value Builder::op(Op op, Type type, std::vector<Value> operands, Rounding rounding) {
  const Value result = fresh(width_of(type));
  emit(op, type, {result}, std::move(operands)).rounding = rounding;
  return result;
}

Value Builder::unsigned_op(Op operation, Value a, Value b) {
  return op(operation, unsigned_type(a.width), {a, b});
}

Value Builder::copy(Value a) { return op(Op::Move, unsigned_type(a.width), {a}); }

void Builder::assign(Value to, Value from) {
  emit(Op::Move, unsigned_type(to.width), {to}, {from});
}

Value Builder::select(Value predicate, Value if_true, Value if_false) {
  return op(Op::Select, unsigned_type(if_true.width), {predicate, if_true, if_false});
}

Value Builder::compare(Comparison comparison, Type type, Value a, Value b) {
  const Value result = fresh(Width::Pred);
  emit(Op::Compare, type, {result}, {a, b}).comparison = comparison;
  return result;
}

Value Builder::convert(Type to, Type from, Value a, Rounding rounding) {
  const Value result = op(Op::Convert, to, {a}, rounding);
  last().source_type = from;
  return result;
}

Value Builder::sar(Value a, Value count) {
  return op(Op::Shr, a.width == Width::B64 ? Type::S64 : Type::S32, {a, count});
}

Value Builder::zero_extend(Value a, uint32_t bits) {
  if (bits >= bits_in(a)) return a;
  const uint64_t mask = (uint64_t{1} << bits) - 1;
  return a.is_constant ? imm_like(a, a.bits & mask) : bit_and(a, imm_like(a, mask));
}

Value Builder::sign_extend(Value a, uint32_t bits) {
  if (bits >= bits_in(a)) return a;
  if (a.is_constant) {
    return imm_like(a, static_cast<int64_t>(a.bits << (64 - bits)) >> (64 - bits));
  }
  const Value count = imm32(bits_in(a) - bits);
  return sar(shl(a, count), count);
}

Value Builder::widen(Value a, bool is_signed) {
  if (a.width == Width::B64) return a;
  if (a.is_constant) return is_signed ? sign_extend(imm64(a.bits), 32) : imm64(a.bits);
  return is_signed ? convert(Type::S64, Type::S32, a) : convert(Type::U64, Type::U32, a);
}

Value Builder::low_half(Value a) {
  if (a.width == Width::B32) return a;
  return a.is_constant ? imm32(a.bits) : convert(Type::U32, Type::U64, a);
}

Value Builder::high_half(Value a) {
  return a.is_constant ? imm32(a.bits >> 32) : low_half(shr(a, imm32(32)));
}

Value Builder::join_halves(Value low, Value high) {
  if (low.is_constant && high.is_constant) return imm64(low.bits | high.bits << 32);
  const Value upper = shl(widen(high), imm32(32));
  return bit_or(widen(low), upper);
}

Value Builder::special(Special which) {
  const bool wide = which == Special::GridId || which == Special::GridWorkspace;
  const Value result = op(Op::ReadSpecial, wide ? Type::U64 : Type::U32, {});
  last().special = which;
  return result;
}

Value Builder::flatten(const Address& address) {
  if (address.offset == 0) return address.base;
  return add(address.base, imm_like(address.base, address.offset));
}

Instruction& Builder::access(Op op, Type type, uint32_t size, const Address& address,
                             std::vector<Value> results, const std::vector<Value>& data) {
  std::vector<Value> operands{address.base};
  operands.insert(operands.end(), data.begin(), data.end());
  Instruction& instruction = emit(op, type, std::move(results), std::move(operands));
  instruction.space = address.space;
  instruction.offset = address.offset;
  instruction.size = static_cast<uint8_t>(size);
  return instruction;
}

Value Builder::load(Type type, uint32_t size, const Address& address) {
  const Value result = fresh(width_of(type));
  access(Op::Load, type, size, address, {result}, {});
  return result;
}

void Builder::store(uint32_t size, const Address& address, Value value) {
  access(Op::Store, unsigned_type(value.width), size, address, {}, {value});
}

std::vector<Value> Builder::call(Intrinsic intrinsic, std::vector<Value> operands,
                                 const CallOptions& options) {
  Instruction& instruction = emit(Op::Call, Type::U32, {}, std::move(operands));
  instruction.intrinsic = intrinsic;
  instruction.options = options;
  const Parameter results = signature_of(instruction).results;
  for (uint32_t i = 0; i < results.count; ++i) instruction.results.push_back(fresh(results.width));
  return instruction.results;
}

uint32_t Builder::add_block() {
  kernel_.blocks.emplace_back();
  return static_cast<uint32_t>(kernel_.blocks.size() - 1);
}

void Builder::jump(uint32_t target) { emit(Op::Jump, Type::U32, {}, {}).targets = {target, 0}; }

void Builder::branch(Value predicate, uint32_t if_true, uint32_t if_false) {
  emit(Op::Branch, Type::Pred, {}, {predicate}).targets = {if_true, if_false};
}

void Builder::trap(TrapKind kind) { emit(Op::Trap, Type::U32, {}, {}).trap = kind; }

}  // namespace softwarp::ir
