// Where a tangled kernel (see Plan) has its vectors and its waiting lanes: in the frame.
//
// The frame starts with a copy of the interpreter's register file, and a vector that outlives its
// block has its *home* where the interpreter has it. Writes to it are masked. Most parameters share
// a home with their arguments, so edges pass little, and a warp changes sides by one copy. After
// the homes comes a mask for each block at which lanes can wait, which is 0 unless they do.
#pragma once

#include <vector>

#include "engine/jit/lower/builder.h"
#include "engine/jit/lower/plan.h"

namespace softwarp::engine::jit::lower {

// The interpreter's.
struct RegisterFile {
  std::vector<uint32_t> offsets;  // by value
  uint32_t size = 0;
};

class Homes {
 public:
  // Notes them in the builder's function.
  Homes(Builder& b, const Plan& plan, const RegisterFile& file);

  bool has_home(Value value) const { return function_.has_home(value); }
  // Gives a value its register, once in each block of the kernel.
  void fetch(Value value, uint32_t block);
  // After an instruction of that block has written the value.
  void keep(Value value, uint32_t block, Value mask);
  // Passes the arguments of the parameters that have homes. No other has a vector for one.
  void pass_arguments(ir::Edge edge, Value mask);

  bool can_wait_at(uint32_t block) const { return mask_offsets_[block] != ir::kNone; }
  uint32_t mask_offset(uint32_t block) const { return mask_offsets_[block]; }
  Value lanes_at(uint32_t block);
  void set_lanes_at(uint32_t block, Value mask);

 private:
  void write(Value target, Value source, Value mask);

  Builder& b_;
  Function& function_;
  const ir::Kernel& kernel_;
  std::vector<uint32_t> held_in_;  // the block that last had each value in its register
  std::vector<uint32_t> mask_offsets_;
};

}  // namespace softwarp::engine::jit::lower
