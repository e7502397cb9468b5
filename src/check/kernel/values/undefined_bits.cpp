#include "check/kernel/values/undefined_bits.h"

#include <algorithm>

namespace softwarp::check {
namespace {

using ir::Op;

constexpr uint64_t kAll = ~uint64_t{0};

uint64_t extend(uint64_t bits, ir::Type type) {
  return type == ir::Type::S32 ? static_cast<uint64_t>(static_cast<int32_t>(bits)) : bits;
}

// A carry takes an undefined bit upwards only.
uint64_t upwards(uint64_t bits) { return bits | (0 - bits); }

uint64_t shifted(const ir::Instruction& instruction, uint64_t bits, uint64_t count) {
  if (ir::is_signed(instruction.type) && instruction.op == Op::Shr) {
    return static_cast<int64_t>(extend(bits, instruction.type)) >> std::min<uint64_t>(count, 63);
  }
  if (count > 63) return 0;
  return instruction.op == Op::Shl ? bits << count : bits >> count;
}

}  // namespace

uint64_t undefined_bits(const ir::Instruction& instruction, PartlyKnown a, PartlyKnown b) {
  if (instruction.op == Op::Move) return a.undefined;
  if (ir::is_float(instruction.type)) return kAll;
  const uint64_t either = a.undefined | b.undefined;
  switch (instruction.op) {
    case Op::And:
      return either & (a.undefined | a.value) & (b.undefined | b.value);
    case Op::Or:
      return either & (a.undefined | ~a.value) & (b.undefined | ~b.value);
    case Op::Xor:
      return either;
    case Op::Shl:
    case Op::Shr:
      return b.undefined != 0 ? kAll : shifted(instruction, a.undefined, b.value);
    case Op::Convert:
      return ir::is_float(instruction.source_type) ? kAll
                                                   : extend(a.undefined, instruction.source_type);
    case Op::Mul:
      return (a.undefined | a.value) == 0 || (b.undefined | b.value) == 0 ? 0 : upwards(either);
    case Op::Add:
    case Op::Sub:
    case Op::Neg:
      return upwards(either);
    case Op::Compare: {
      const bool is_equality = instruction.comparison == ir::Comparison::Eq ||
                               instruction.comparison == ir::Comparison::Ne;
      return is_equality && ((a.value ^ b.value) & ~either) != 0 ? 0 : kAll;
    }
    default:
      return kAll;
  }
}

bool only_moves_bits(const ir::Instruction& instruction, uint64_t second) {
  switch (instruction.op) {
    case Op::Move:
    case Op::And:
    case Op::Or:
    case Op::Xor:
      return true;
    case Op::Shl:
    case Op::Shr:
      return second % 8 == 0;
    case Op::Convert:
      return !ir::is_float(instruction.type) && !ir::is_float(instruction.source_type);
    default:
      return false;
  }
}

}  // namespace softwarp::check
