// LLVM's builder, with the idioms of 32 lanes.
#pragma once

#include <llvm/Analysis/InstSimplifyFolder.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <array>
#include <functional>

#include "engine/jit/code.h"

namespace softwarp::engine::jit {

using llvm::BasicBlock;
using llvm::Value;

// A register's value, as its Form says. A vector of predicates is one 32-bit mask.
struct Held {
  const Form* form = nullptr;
  ir::Width width = ir::Width::B32;
  std::array<Value*, kMaxGroups> bases{};  // or, first, the vector
  Value* wrapped = nullptr;                // if the form has a jump

  bool is_vector() const { return form->groups == 0; }
};

inline constexpr const char* kPreservesAll = "no_caller_saved_registers";

// A function that saves whichever registers it uses, so that its callers spill none. Its arguments
// must have 64 bits: LLVM takes a register to survive the call unless all of it is an argument.
llvm::Function* declare_preserving(llvm::Module& module, const std::string& name,
                                   llvm::FunctionType* type);

class LaneBuilder : public llvm::IRBuilder<llvm::InstSimplifyFolder> {
 public:
  LaneBuilder(llvm::Function& function, bool has_avx512);

  llvm::Type* scalar_type(ir::Width width);
  llvm::Type* vector_type(ir::Width width);
  static llvm::Type* lanes_of(llvm::Type* element, uint32_t count = ir::kWarpSize) {
    return llvm::FixedVectorType::get(element, count);
  }
  // A constant of `like`'s type, scalar or vector.
  static Value* number(Value* like, int64_t value) {
    return llvm::ConstantInt::get(like->getType(), value, true, true);
  }
  // The same scalar, of which LLVM knows nothing.
  Value* opaque(Value* scalar);
  Value* constant_lanes(llvm::Type* element, const Pattern& values);
  Value* lane_numbers();
  Value* splat(Value* scalar) { return CreateVectorSplat(ir::kWarpSize, scalar); }
  Value* to_flags(Value* mask) { return CreateBitCast(mask, lanes_of(getInt1Ty())); }
  Value* to_mask(Value* flags) { return CreateBitCast(flags, getInt32Ty()); }
  // A flag for each of `lanes`: whether the mask has it. A number past the last lane gives false.
  Value* pick_flags(Value* mask, const std::vector<int>& lanes);
  Value* first_lane(Value* mask);
  Value* last_lane(Value* mask);
  // The part of a vector, and 2^n vectors of equal length joined.
  Value* slice(Value* vector, uint32_t first, uint32_t count);
  Value* concatenate(std::vector<Value*> parts);

  static Held hold_vector(ir::Width width, Value* vector);
  static Held hold_uniform(ir::Width width, Value* scalar);
  Value* expand(const Held& held);
  // One lane of a value that is no vector, without its wrap.
  Value* in_lane(const Held& held, uint32_t lane);
  Held convert(const Held& held, const Form& form);

  Value* at(Value* pointer, uint64_t offset) { return CreatePtrAdd(pointer, getInt64(offset)); }
  Value* load(llvm::Type* type, Value* pointer, uint32_t alignment = 1);
  void store(Value* value, Value* pointer, uint32_t alignment = 1);
  // Of what does not change while the function runs.
  Value* load_fixed(llvm::Type* type, Value* pointer);
  llvm::AllocaInst* variable(llvm::Type* type);
  Value* get(llvm::AllocaInst* variable) {
    return CreateLoad(variable->getAllocatedType(), variable);
  }

  BasicBlock* new_block() { return BasicBlock::Create(getContext(), "", &function_); }
  void branch_likely(Value* condition, BasicBlock* likely, BasicBlock* unlikely);
  using Values = std::vector<Value*>;
  using Arm = std::function<Values()>;
  // An if statement whose arms give values.
  Values choose(Value* condition, const Arm& then, const Arm& otherwise, bool is_likely = true);
  // A loop over the lanes of a mask that is not empty, lowest first.
  void for_each_lane(Value* mask, const std::function<void(Value* lane)>& body);
  // A loop over all lanes, unrolled so many times.
  void for_all_lanes(uint32_t unrolled, const std::function<void(Value* lane)>& body);
  void call_preserving(llvm::Function* function, const Values& arguments);
  // Puts a vector on the stack. The function that it gives reads one lane, as `for_each_lane`
  // needs.
  std::function<Value*(Value* lane)> lane_reader(Value* vector, uint32_t slot);
  Value* spill_slot(uint32_t slot) { return at(spills_, size_t{slot} * kOperandStride); }
  // Calls an AVX-512 intrinsic on each half of some vectors of floats.
  Value* by_halves(const char* intrinsic, const Values& vectors, const Values& more);

  const bool has_avx512;
  bool flushes_denormals = false;  // the CPU does, while the code runs

 private:
  llvm::Function& function_;
  Value* spills_;
};

}  // namespace softwarp::engine::jit
