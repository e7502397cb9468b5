// Chooses x86 instructions for those of LLVM, one at a time.
//
// An integer or a pointer is a word, with zeros above its bits. All else is *pieces* of 256 bits,
// with lanes of 32 bits, or of 64 for elements that have those; a scalar float is a first lane.
// So slices, joins and casts of bits cost nothing: they name the same registers.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/IntrinsicInst.h>

#include "engine/jit/compiler/quick/machine.h"

namespace softwarp::engine::jit::quick {

using llvm::Value;
using Pieces = llvm::SmallVector<Reg, 8>;

inline constexpr uint32_t kScratchSize = 256;

inline bool is_word(const Value* value) { return value->getType()->isIntOrPtrTy(); }

// Of a scalar, or of a vector's element.
inline uint32_t bits_in(const Value* value) {
  return value->getType()->isPointerTy() ? 64 : value->getType()->getScalarSizeInBits();
}

inline uint32_t lane_bits_of(const Value* value) { return bits_in(value) == 64 ? 64 : 32; }

inline uint32_t lanes_in(const Value* value) {
  const auto* type = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return type ? type->getNumElements() : 1;
}

constexpr uint32_t piece_count(uint32_t lanes, uint32_t lane_bits) {
  return llvm::divideCeil(lanes * lane_bits, 8 * kVectorSize);
}

class Selector {
 public:
  Function run(llvm::Function& function);

 private:
  // A vector of i1, in the form in which it was made.
  struct Flags {
    Pieces pieces;
    uint32_t lane_bits = 0;  // the sign of each lane tells; 0 for a word with a bit for each
    bool is_negated = false;
  };

  // select.cpp
  [[noreturn]] static void refuse(const Value& value);
  void select(llvm::Instruction& in);
  void select_branch(llvm::BranchInst& in);
  void pass_to_phis(llvm::BasicBlock* from, llvm::BasicBlock* to);
  void select_call(llvm::CallInst& in);
  void select_intrinsic(llvm::IntrinsicInst& in);
  Pieces pieces_of(Value* value);
  Pieces constant_pieces(llvm::Constant* constant, uint32_t lane_bits);
  Reg word_of(Value* value) { return pieces_of(value)[0]; }
  void give(Value& value, Pieces pieces) { values_[&value] = std::move(pieces); }

  // words.cpp
  Reg fit(Reg x, uint32_t bits);
  Reg sign_extend(Reg x, uint32_t bits);
  // Sets the CPU's flags.
  Condition test(Value* truth);
  Condition compare_words(llvm::ICmpInst& in);
  Reg choose(Condition condition, Reg if_true, Reg if_false);
  Reg word_arithmetic(llvm::Instruction& in);
  Reg divide(llvm::Instruction& in);
  Reg word_cast(llvm::Instruction& in);

  // lanes.cpp
  // These take a word for a first lane, and make one of it.
  Pieces lanes_of(Value* value);
  void give_lanes(Value& value, Pieces pieces);
  Pieces each(Opcode op, const Pieces& x, uint8_t control = 0);
  Pieces each(Opcode op, const Pieces& x, const Pieces& y, uint8_t control = 0);
  Pieces each_with(Opcode op, const Pieces& x, uint64_t constant, uint32_t bits);
  Pieces lane_arithmetic(llvm::Instruction& in);
  Pieces multiply(Value* x, Value* y);
  Pieces multiply_add(llvm::CallInst& in, Opcode op);
  Pieces written_arithmetic(llvm::CallInst& in);
  Pieces lane_intrinsic(llvm::IntrinsicInst& in);
  Pieces lane_cast(llvm::Instruction& in);
  Pieces resize_integers(llvm::Instruction& in);

  // flags.cpp
  Flags flags_of(Value* value, uint32_t lane_bits);
  Pieces true_flags_of(Value* value, uint32_t lane_bits);
  void select_compare(llvm::CmpInst& in);
  void select_logic(llvm::Instruction& in);
  Pieces blend(llvm::SelectInst& in);

  // shuffles.cpp
  Reg broadcast(Reg word, uint32_t lane_bits);
  Reg permute(Reg piece, const Dwords& picks);
  // With an operation from the lanes of half a piece to those of a whole one, or the reverse.
  Pieces widen(Opcode op, const Pieces& x, uint32_t lanes);
  Pieces narrow(Opcode op, const Pieces& x);
  Pieces halves_of_lanes(const Pieces& x, bool are_high);
  // The lanes as elements of 8 or 16 bits, side by side.
  Reg pack(Reg piece, uint32_t bits);
  Pieces shuffle(llvm::ShuffleVectorInst& in);
  Pieces insert(llvm::Instruction& in);
  void extract(llvm::Instruction& in);

  // memory.cpp
  Address address_of(Value* pointer);
  void add_to_address(Address& address, Value* term, int64_t factor);
  Address scratch();
  void copy_bytes(Address to, Address from, uint32_t size);
  Reg load_word(Address from, uint32_t bits);
  Pieces load(Value* like, Address from);
  void store(Value* value, Address to);
  void store_masked(llvm::IntrinsicInst& in);
  void select_atomic(llvm::Instruction& in);

  Builder b_;
  llvm::DenseMap<Value*, Pieces> values_;
  llvm::DenseMap<Value*, Flags> flags_;
  llvm::DenseMap<Value*, Address> variables_;
  llvm::DenseMap<llvm::BasicBlock*, uint32_t> blocks_;
  // The block on the way to each side of a branch, where its target has phi nodes.
  llvm::DenseMap<std::pair<llvm::BasicBlock*, uint32_t>, uint32_t> edges_;
  Address scratch_;
};

}  // namespace softwarp::engine::jit::quick
