#include "ptx/lower/asynchronous/operands.h"

namespace softwarp::ptx::lower {

Value shared_address(Statement& s, const Operand& operand, ir::Space space) {
  if (space != ir::Space::Generic && !is_shared(space))
    s.invalid("the address must be in shared memory");
  if (operand.is(OperandKind::Register) && s.name().ends_with(".tensor")) {
    s.lack("an address without brackets");
    return s.read(operand, DataType::U32);
  }
  // The window of shared memory starts at a multiple of 2^32.
  return s.low_half(s.flatten(s.address(operand, space)));
}

Value global_address(Statement& s, const Operand& operand) {
  return s.flatten(s.address(operand, ir::Space::Global));
}

// Generic and shared addresses hold the rank in the same bits.
Value in_block(Statement& s, Value address, Value rank) {
  s.kernel().has_ranked_addresses = true;
  const Value tag = s.shl(rank, imm32(ir::kClusterRankShift));
  const Value untagged =
      s.bit_and(address, imm_like(address, ~(uint64_t{0xff} << ir::kClusterRankShift)));
  return s.add(untagged, address.width == ir::Width::B64 ? s.widen(tag) : tag);
}

void for_each_block(Statement& s, Value mask, const std::function<void(Value rank)>& body) {
  const Value rank = s.copy(imm32(0));
  const Value rest = s.copy(mask);
  s.repeat_until([&] {
    s.when(s.ne(s.bit_and(rest, imm32(1)), imm32(0)), [&] { body(rank); });
    s.assign(rank, s.add(rank, imm32(1)));
    s.assign(rest, s.shr(rest, imm32(1)));
    return s.eq(rest, imm32(0));
  });
}

ir::Combine take_combine(Statement& s) {
  using enum ir::Combine;
  constexpr ir::Combine kCombines[] = {Add, Min, Max, And, Or, Xor, Increment, Decrement};
  return kCombines[s.expect_one_of({"add", "min", "max", "and", "or", "xor", "inc", "dec"})];
}

ir::ElementType element_in_memory(DataType type) {
  using ir::ElementType;
  switch (type) {
    case DataType::S32:
      return ElementType::S32;
    case DataType::S64:
      return ElementType::S64;
    case DataType::F16:
      return ElementType::F16;
    case DataType::BF16:
      return ElementType::BF16;
    case DataType::F32:
      return ElementType::F32;
    case DataType::F64:
      return ElementType::F64;
    default:
      return bits_of(type) == 64 ? ElementType::U64 : ElementType::U32;
  }
}

Value take_multicast(Statement& s, size_t& next) {
  return s.take("multicast::cluster") ? s.read(s[next++], DataType::U16) : imm32(0);
}

void expect_operands_and_policy(Statement& s, size_t count) {
  const bool has_policy = s.take_cache_policy();
  s.expect_operands(count + (has_policy ? 1 : 0));
  if (has_policy) s.read(s[count], DataType::U64);
}

}  // namespace softwarp::ptx::lower
