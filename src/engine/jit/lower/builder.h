// Emits the lower form. Each helper appends to the current block, and a result is a fresh register
// with the shape that follows from the operands'.
#pragma once

#include <functional>

#include "engine/jit/lower/function.h"

namespace softwarp::engine::jit::lower {

class Builder {
 public:
  explicit Builder(Function& function) : function_(function) {}

  Function& function() { return function_; }
  ir::Shape shape_of(Value value) const { return function_.shape_of(value); }
  Value fresh(ir::Width width, const ir::Shape& shape);

  // The reference holds until the next instruction or block is made.
  Instruction& emit(Instruction in);
  Instruction& emit(Kind kind, std::vector<Value> results, std::vector<Value> operands);
  Instruction& last() { return function_.blocks[block_].code.back(); }
  // With one result.
  Value scalar(Kind kind, ir::Width width, std::vector<Value> operands);
  Value vector(Kind kind, ir::Width width, std::vector<Value> operands);

  // Most of these take the unsigned type of their last operand's width.
  Value op(ir::Op op, std::vector<Value> operands);
  Value op(ir::Op op, ir::Type type, std::vector<Value> operands);
  Value real(ir::Op op, std::vector<Value> operands);  // of f32, with any NaN
  Value compare(ir::Comparison comparison, Value a, Value b, std::optional<ir::Type> type = {});
  Value both(Value a, Value b);
  Value either(Value a, Value b);
  Value opposite(Value predicate) { return op(ir::Op::Xor, {predicate, kTrue}); }
  Value convert(ir::Type to, ir::Type from, Value value);
  Value lane_number();
  void assign(Value to, Value from) { emit({ir::move_to(to, from, 0)}); }

  Value to_bits(Value mask);
  Value to_mask(Value bits) { return vector(Kind::ToMask, ir::Width::Pred, {bits}); }
  // Whether the mask has a lane.
  Value any(Value mask);
  Value first(Value lanes, Value mask);
  // A word of the WarpSlot.
  Value read_warp(size_t offset);
  // The value in lane 0.
  Value base_of(Value lanes);

  uint32_t add_block(uint32_t source, uint32_t part);
  // With the source of the current one.
  uint32_t add_block();
  uint32_t block() const { return block_; }
  void enter(uint32_t block) { block_ = block; }
  void jump(uint32_t target) { emit({ir::jump_to(target, 0)}); }
  void branch(Value condition, uint32_t if_true, uint32_t if_false, uint8_t marks = 0);
  Instruction& leave(Kind kind, Value living, uint32_t number = 0);
  // Goes on in a new block if the condition fails. What `leave_instead` emits must end its block.
  void unless(Value rare_condition, const std::function<void()>& leave_instead);

  // Empties each block, and has `replace` emit what is to stand for each of its instructions.
  void rewrite(const std::function<void(Instruction&)>& replace);
  // Puts the blocks in the order of their sources.
  void sort_blocks();

 private:
  Value compute(ir::Instruction in, ir::Width width);

  Function& function_;
  uint32_t block_ = 0;
};

}  // namespace softwarp::engine::jit::lower
