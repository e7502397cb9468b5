// Emits IR. Each helper appends to the current block and gives its result in a fresh register.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "ir/ir.h"

namespace softwarp::ir {

constexpr Value imm32(uint64_t bits) { return constant(Width::B32, bits); }
constexpr Value imm64(uint64_t bits) { return constant(Width::B64, bits); }
constexpr Value imm_pred(bool holds) { return constant(Width::Pred, holds ? 1 : 0); }
constexpr Value imm_f32(float value) { return imm32(std::bit_cast<uint32_t>(value)); }
constexpr Value imm_f64(double value) { return imm64(std::bit_cast<uint64_t>(value)); }
// A constant as wide as `like`.
constexpr Value imm_like(Value like, uint64_t bits) { return constant(like.width, bits); }

// Where a memory instruction points.
struct Address {
  Space space = Space::Generic;
  Value base;  // 64 bits for Generic and Global, else 32
  int64_t offset = 0;
};

class Builder {
 public:
  // Starts in the kernel's first block, which it makes if there is none.
  explicit Builder(Kernel& kernel);

  Kernel& kernel() { return kernel_; }
  Value fresh(Width width) { return kernel_.add_register(width); }
  void set_origin(uint32_t origin) { origin_ = origin; }
  uint32_t origin() const { return origin_; }

  // The reference, like last()'s, holds until the next instruction or block is made.
  Instruction& emit(Op op, Type type, std::vector<Value> results, std::vector<Value> operands);
  Instruction& last() { return kernel_.blocks[block_].code.back(); }
  // Any operation whose one result has the width of `type`.
  Value op(Op op, Type type, std::vector<Value> operands, Rounding rounding = Rounding::Nearest);

  Value copy(Value a);
  void assign(Value to, Value from);
  Value select(Value predicate, Value if_true, Value if_false);
  Value compare(Comparison comparison, Type type, Value a, Value b);
  Value convert(Type to, Type from, Value a, Rounding rounding = Rounding::Nearest);

  // These take the unsigned type of their first operand's width.
  Value add(Value a, Value b) { return unsigned_op(Op::Add, a, b); }
  Value sub(Value a, Value b) { return unsigned_op(Op::Sub, a, b); }
  Value mul(Value a, Value b) { return unsigned_op(Op::Mul, a, b); }
  Value div(Value a, Value b) { return unsigned_op(Op::Div, a, b); }
  Value rem(Value a, Value b) { return unsigned_op(Op::Rem, a, b); }
  Value bit_and(Value a, Value b) { return unsigned_op(Op::And, a, b); }
  Value bit_or(Value a, Value b) { return unsigned_op(Op::Or, a, b); }
  Value bit_xor(Value a, Value b) { return unsigned_op(Op::Xor, a, b); }
  Value bit_not(Value a) { return bit_xor(a, imm_like(a, ~uint64_t{0})); }
  Value shl(Value a, Value count) { return unsigned_op(Op::Shl, a, count); }
  Value shr(Value a, Value count) { return unsigned_op(Op::Shr, a, count); }
  Value sar(Value a, Value count);
  Value eq(Value a, Value b) { return compare(Comparison::Eq, unsigned_type(a.width), a, b); }
  Value ne(Value a, Value b) { return compare(Comparison::Ne, unsigned_type(a.width), a, b); }
  Value below(Value a, Value b) { return compare(Comparison::Lt, unsigned_type(a.width), a, b); }

  // The low `bits` bits, extended to the value's own width.
  Value zero_extend(Value a, uint32_t bits);
  Value sign_extend(Value a, uint32_t bits);
  // Between 32 and 64 bits. A value that has the width already is given back.
  Value widen(Value a, bool is_signed = false);
  Value low_half(Value a);
  Value high_half(Value a);
  Value join_halves(Value low, Value high);

  Value special(Special which);
  Value active_mask() { return op(Op::ActiveMask, Type::U32, {}); }

  // The base plus the offset.
  Value flatten(const Address& address);
  // One weak access of `size` bytes; set last().order for another kind.
  Value load(Type type, uint32_t size, const Address& address);
  void store(uint32_t size, const Address& address, Value value);
  Instruction& access(Op op, Type type, uint32_t size, const Address& address,
                      std::vector<Value> results, const std::vector<Value>& data);

  // Gives a fresh register for each result of the intrinsic's signature. The options that it
  // shares with operations, such as `space`, are set in last() afterwards.
  std::vector<Value> call(Intrinsic intrinsic, std::vector<Value> operands,
                          const CallOptions& options = {});

  uint32_t add_block();
  uint32_t block() const { return block_; }
  void enter(uint32_t block) { block_ = block; }
  void jump(uint32_t target);
  void branch(Value predicate, uint32_t if_true, uint32_t if_false);
  void trap(TrapKind kind);

  // Runs what `body` emits only in lanes where the predicate holds.
  template <class Body>
  void when(Value predicate, Body body) {
    const uint32_t inside = add_block();
    const uint32_t after = add_block();
    branch(predicate, inside, after);
    enter(inside);
    body();
    jump(after);
    enter(after);
  }

  // Repeats what `body` emits until the predicate that it returns holds.
  template <class Body>
  void repeat_until(Body body) {
    const uint32_t head = add_block();
    const uint32_t after = add_block();
    jump(head);
    enter(head);
    branch(body(), after, head);
    enter(after);
  }

 private:
  Value unsigned_op(Op operation, Value a, Value b);

  Kernel& kernel_;
  uint32_t block_ = 0;
  uint32_t origin_ = 0;
};

}  // namespace softwarp::ir
