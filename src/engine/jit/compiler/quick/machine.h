// A function of x86 instructions over any number of registers, each a word of 64 bits or a vector
// of 256. A register is written once, unless it stands for a phi node.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/jit/compiler/quick/x86.h"

namespace softwarp::engine::jit::quick {

// The first 16 are the CPU's own words.
using Reg = uint32_t;
inline constexpr Reg kRax = 0, kRdx = 2, kRsp = 4, kFirstVirtual = 16, kNoReg = ~0U;
inline constexpr std::array<Reg, 6> kArgumentRegs{7, 6, 2, 1, 8, 9};
inline constexpr uint32_t kVectorSize = 32;

using Dwords = std::array<uint32_t, 8>;

struct Address {
  Reg base = kNoReg;  // without one, the offset is in the pool
  Reg index = kNoReg;
  uint8_t shift = 0;
  int32_t offset = 0;

  Address plus(int64_t bytes) const {
    return {base, index, shift, static_cast<int32_t>(offset + bytes)};
  }
};

enum class Kind : uint8_t {
  Pure,    // `op`, which is dropped if nothing reads its result
  Effect,  // `op`
  Assign,  // of `reg` to a phi node's `result`
  Flush,   // no virtual register stays in one of the CPU's
  Call,    // of the function `target`, or else of the one at kRax
  Leave,   // by a jump to the function `target`, or else by a return
  Branch,  // to the block `target`, if the flags meet the condition `control`
  Jump,
};

// Operands go by their places in the encoding.
struct Instruction {
  Kind kind = Kind::Pure;
  Opcode op{};
  Reg result = kNoReg;
  Reg reg = kNoReg;  // if the result is there too, it takes this operand's place
  Reg vvvv = kNoReg;
  Reg rm = kNoReg;  // without one, the operand is at `address`
  Reg is4 = kNoReg;
  Address address{};
  uint8_t control = 0;
  uint32_t target = kNoReg;

  std::array<Reg, 6> inputs() const { return {reg, vvvv, is4, address.base, address.index, rm}; }
};

struct Register {
  bool is_vector = false;
  uint8_t splat_dwords = 8;  // a vector repeats after so many
  int32_t pool_offset = -1;  // of a constant
};

struct Block {
  std::vector<Instruction> code;
  bool is_cold = false;
};

struct Function {
  std::vector<Block> blocks;  // each after those that dominate it
  std::vector<Register> registers{kFirstVirtual};
  std::vector<std::string> callees;
  std::string pool;
  uint32_t frame_size = 0;  // of the variables, which start at kRsp
};

// Appends to a block. An operation on vectors that the block has already done is not done again,
// so one on a vector of equal lanes is done for only one of its pieces.
class Builder {
 public:
  Function function;

  uint32_t add_block(bool is_cold);
  void enter(uint32_t block);
  Reg fresh(Register kind);
  void emit(const Instruction& in) { function.blocks[block_].code.push_back(in); }
  // Gives it a result.
  Reg compute(Instruction in);

  Reg word(uint64_t value);
  Reg vector(const Dwords& value);
  Reg splat(uint64_t value, uint32_t bits);
  Address in_pool(std::string_view bytes, uint32_t alignment);
  Address in_frame(uint64_t size, uint32_t alignment);

  Reg unary(Opcode op, Reg x, uint8_t control = 0);
  Reg binary(Opcode op, Reg x, Reg y, uint8_t control = 0);
  Reg load(Opcode op, Address address) { return compute({.op = op, .address = address}); }
  void store(Opcode op, Address address, Reg x) {
    emit({.kind = Kind::Effect, .op = op, .reg = x, .address = address});
  }
  Reg copy(Reg x);
  // One of the CPU's own registers.
  void set(Reg own, Reg x) {
    emit({.kind = Kind::Effect, .op = kMov.with(kWide), .result = own, .rm = x});
  }

 private:
  Reg share(const Instruction& in);

  uint32_t block_ = 0;
  std::map<uint64_t, Reg> words_;
  std::map<Dwords, Reg> vectors_;
  llvm::DenseMap<std::pair<uint64_t, uint64_t>, Reg> done_;
};

}  // namespace softwarp::engine::jit::quick
