#include "engine/jit/compiler/lane_builder.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>

#include <algorithm>
#include <numeric>

namespace softwarp::engine::jit {
namespace {

constexpr uint32_t kSpillSlots = 9;  // a vector of offsets, and 64 bytes for each lane
constexpr Form kVectorForm{};
constexpr Form kUniformForm{.groups = 1};

}  // namespace

llvm::Function* declare_preserving(llvm::Module& module, const std::string& name,
                                   llvm::FunctionType* type) {
  auto* function = llvm::Function::Create(type, llvm::GlobalValue::InternalLinkage, name, module);
  function->addFnAttr(kPreservesAll);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  function->addFnAttr("disable-tail-calls", "true");
  function->addFnAttr("prefer-vector-width", "512");
  function->addFnAttr("min-legal-vector-width", "512");
  return function;
}

LaneBuilder::LaneBuilder(llvm::Function& function, bool has_avx512)
    : IRBuilder(function.getContext(), llvm::InstSimplifyFolder(function.getDataLayout())),
      has_avx512(has_avx512),
      function_(function) {
  SetInsertPoint(new_block());
  spills_ = variable(llvm::ArrayType::get(getInt8Ty(), size_t{kSpillSlots} * kOperandStride));
}

llvm::Type* LaneBuilder::scalar_type(ir::Width width) {
  return getIntNTy(width == ir::Width::Pred ? 1 : width == ir::Width::B32 ? 32 : 64);
}

llvm::Type* LaneBuilder::vector_type(ir::Width width) {
  return width == ir::Width::Pred ? getInt32Ty() : lanes_of(scalar_type(width));
}

Value* LaneBuilder::constant_lanes(llvm::Type* element, const Pattern& values) {
  std::vector<llvm::Constant*> lanes;
  for (const int64_t value : values)
    lanes.push_back(llvm::ConstantInt::get(element, value, true, true));
  return llvm::ConstantVector::get(lanes);
}

Value* LaneBuilder::opaque(Value* scalar) {
  auto* type = llvm::FunctionType::get(scalar->getType(), {scalar->getType()}, false);
  return CreateCall(llvm::InlineAsm::get(type, "", "=r,0", false), {scalar});
}

Value* LaneBuilder::lane_numbers() {
  Pattern numbers;
  std::iota(numbers.begin(), numbers.end(), 0);
  return constant_lanes(getInt32Ty(), numbers);
}

Value* LaneBuilder::pick_flags(Value* mask, const std::vector<int>& lanes) {
  const auto is_gap = [](int lane, int next) { return next != lane + 1; };
  if (has_avx512 && std::ranges::adjacent_find(lanes, is_gap) == lanes.end() &&
      lanes.back() < static_cast<int>(ir::kWarpSize))
    return slice(to_flags(mask), lanes[0], lanes.size());
  // LLVM would take the bits out of the mask one by one for any other shuffle.
  std::vector<uint32_t> bits;
  bits.reserve(lanes.size());
  for (const uint32_t lane : lanes) bits.push_back(lane < ir::kWarpSize ? 1U << lane : 0);
  return CreateIsNotNull(CreateAnd(CreateVectorSplat(lanes.size(), mask),
                                   llvm::ConstantDataVector::get(getContext(), bits)));
}

Value* LaneBuilder::first_lane(Value* mask) {
  return CreateBinaryIntrinsic(llvm::Intrinsic::cttz, mask, getFalse());
}

Value* LaneBuilder::last_lane(Value* mask) {
  return CreateXor(CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, mask, getTrue()),
                   ir::kWarpSize - 1);
}

Value* LaneBuilder::slice(Value* vector, uint32_t first, uint32_t count) {
  std::vector<int> picks(count);
  std::iota(picks.begin(), picks.end(), first);
  return CreateShuffleVector(vector, picks);
}

Value* LaneBuilder::concatenate(std::vector<Value*> parts) {
  const auto length = [](Value* vector) {
    return llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
  };
  for (; parts.size() > 1; parts.resize(parts.size() / 2)) {
    std::vector<int> picks(size_t{2} * length(parts[0]));
    std::iota(picks.begin(), picks.end(), 0);
    for (size_t i = 0; i < parts.size() / 2; ++i)
      parts[i] = CreateShuffleVector(parts[2 * i], parts[2 * i + 1], picks);
  }
  return parts[0];
}

Held LaneBuilder::hold_vector(ir::Width width, Value* vector) {
  return {&kVectorForm, width, {vector}};
}

Held LaneBuilder::hold_uniform(ir::Width width, Value* scalar) {
  return {&kUniformForm, width, {scalar}};
}

Value* LaneBuilder::expand(const Held& held) {
  if (held.is_vector()) return held.bases[0];
  if (held.width == ir::Width::Pred) return CreateSExt(held.bases[0], getInt32Ty());
  const Form& form = *held.form;
  std::vector<Value*> groups(form.groups);
  for (uint32_t group = 0; group < form.groups; ++group)
    groups[group] = CreateVectorSplat(ir::kWarpSize / form.groups, held.bases[group]);
  Value* lanes =
      CreateAdd(concatenate(groups), constant_lanes(scalar_type(held.width), form.pattern));
  if (!form.jump) return lanes;
  return CreateSelect(to_flags(held.wrapped), CreateAdd(lanes, number(lanes, form.jump)), lanes);
}

Value* LaneBuilder::in_lane(const Held& held, uint32_t lane) {
  Value* base = held.bases[lane * held.form->groups / ir::kWarpSize];
  return CreateAdd(base, number(base, held.form->pattern[lane]));
}

Held LaneBuilder::convert(const Held& held, const Form& form) {
  Held result{&form, held.width};
  if (form.groups == 0) result.bases[0] = expand(held);
  for (uint32_t group = 0; group < form.groups; ++group)
    result.bases[group] = in_lane(held, group * ir::kWarpSize / form.groups);
  if (form.jump) result.wrapped = held.form->jump ? held.wrapped : getInt32(0);
  return result;
}

Value* LaneBuilder::load(llvm::Type* type, Value* pointer, uint32_t alignment) {
  return CreateAlignedLoad(type, pointer, llvm::Align(alignment));
}

void LaneBuilder::store(Value* value, Value* pointer, uint32_t alignment) {
  CreateAlignedStore(value, pointer, llvm::Align(alignment));
}

Value* LaneBuilder::load_fixed(llvm::Type* type, Value* pointer) {
  llvm::LoadInst* value = CreateAlignedLoad(type, pointer, llvm::Align(1));
  value->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(getContext(), {}));
  return value;
}

llvm::AllocaInst* LaneBuilder::variable(llvm::Type* type) {
  BasicBlock& entry = function_.getEntryBlock();
  auto* slot = new llvm::AllocaInst(type, 0, nullptr, llvm::Align(64));
  slot->insertInto(&entry, entry.begin());
  return slot;
}

void LaneBuilder::branch_likely(Value* condition, BasicBlock* likely, BasicBlock* unlikely) {
  CreateCondBr(condition, likely, unlikely,
               llvm::MDBuilder(getContext()).createLikelyBranchWeights());
}

LaneBuilder::Values LaneBuilder::choose(Value* condition, const Arm& then, const Arm& otherwise,
                                        bool is_likely) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition))
    return known->isOne() ? then() : otherwise();
  BasicBlock* arms[] = {new_block(), new_block()};
  BasicBlock* after = new_block();
  if (is_likely)
    branch_likely(condition, arms[0], arms[1]);
  else
    CreateCondBr(condition, arms[0], arms[1]);
  Values given[2];
  for (int arm = 0; arm < 2; ++arm) {
    SetInsertPoint(arms[arm]);
    given[arm] = arm == 0 ? then() : otherwise();
    arms[arm] = GetInsertBlock();
    CreateBr(after);
  }
  SetInsertPoint(after);
  Values merged;
  for (size_t i = 0; i < given[0].size(); ++i) {
    llvm::PHINode* phi = CreatePHI(given[0][i]->getType(), 2);
    for (int arm = 0; arm < 2; ++arm) phi->addIncoming(given[arm][i], arms[arm]);
    merged.push_back(phi);
  }
  return merged;
}

void LaneBuilder::for_each_lane(Value* mask, const std::function<void(Value*)>& body) {
  llvm::AllocaInst* left = variable(getInt32Ty());
  BasicBlock* loop = new_block();
  CreateStore(mask, left);
  CreateBr(loop);
  SetInsertPoint(loop);
  Value* lanes = get(left);
  body(CreateZExt(CreateBinaryIntrinsic(llvm::Intrinsic::cttz, lanes, getTrue()), getInt64Ty()));
  lanes = CreateAnd(lanes, CreateSub(lanes, getInt32(1)));
  CreateStore(lanes, left);
  BasicBlock* after = new_block();
  CreateCondBr(CreateIsNull(lanes), after, loop);
  SetInsertPoint(after);
}

void LaneBuilder::for_all_lanes(uint32_t unrolled, const std::function<void(Value*)>& body) {
  llvm::AllocaInst* next = variable(getInt64Ty());
  BasicBlock* loop = new_block();
  CreateStore(getInt64(0), next);
  CreateBr(loop);
  SetInsertPoint(loop);
  Value* first = get(next);
  for (uint32_t lane = 0; lane < unrolled; ++lane) body(CreateAdd(first, getInt64(lane)));
  first = CreateAdd(first, getInt64(unrolled));
  CreateStore(first, next);
  BasicBlock* after = new_block();
  CreateCondBr(CreateICmpEQ(first, getInt64(ir::kWarpSize)), after, loop);
  SetInsertPoint(after);
}

void LaneBuilder::call_preserving(llvm::Function* function, const Values& arguments) {
  CreateCall(function, arguments)->addFnAttr(llvm::Attribute::get(getContext(), kPreservesAll));
}

std::function<Value*(Value*)> LaneBuilder::lane_reader(Value* vector, uint32_t slot) {
  auto* known = llvm::dyn_cast<llvm::Constant>(vector);
  if (Value* same = known ? known->getSplatValue() : nullptr) return [=](Value*) { return same; };
  Value* place = spill_slot(slot);
  store(vector, place, 64);
  return [=, this, type = vector->getType()->getScalarType()](Value* lane) {
    return load(type, CreateGEP(type, place, lane));
  };
}

Value* LaneBuilder::by_halves(const char* intrinsic, const Values& vectors, const Values& more) {
  Values halves;
  for (const uint32_t first : {0, 16}) {
    Values arguments;
    for (Value* vector : vectors) arguments.push_back(slice(vector, first, 16));
    arguments.insert(arguments.end(), more.begin(), more.end());
    halves.push_back(CreateIntrinsic(llvm::Intrinsic::lookupIntrinsicID(intrinsic), {}, arguments));
  }
  return concatenate(halves);
}

}  // namespace softwarp::engine::jit
