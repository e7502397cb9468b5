// Encodes instructions whose registers are the CPU's own.
#pragma once

#include "engine/jit/compiler/object.h"
#include "engine/jit/compiler/quick/machine.h"

namespace softwarp::engine::jit::quick {

// Appends one function to an object, after its pool.
class Assembler {
 public:
  Assembler(Object& object, const Function& function, const std::string& name);

  // Its `reg` is the result too, unless that is its `rm`.
  void encode(const Instruction& in);
  void start_block(uint32_t block) { starts_[block] = bytes_.size(); }
  void branch(uint8_t condition, uint32_t block);
  void jump(uint32_t block);
  // For these, kNoReg is no function.
  void call(uint32_t callee);
  void leave(uint32_t callee);
  void finish(uint32_t frame_size);

 private:
  void put(std::initializer_list<uint32_t> bytes);
  void put_dword(uint32_t value);
  void patch(size_t place, uint32_t value);
  void put_operand(uint32_t reg, const Instruction& in);
  void refer_to(uint32_t callee);

  Object& object_;
  std::string& bytes_;
  const Function& function_;
  size_t pool_, frame_size_at_;
  std::vector<size_t> starts_;
  std::vector<std::pair<size_t, uint32_t>> jumps_;  // the place of the distance, and the block
};

}  // namespace softwarp::engine::jit::quick
