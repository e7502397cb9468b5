#include "engine/jit/compiler/lane_mover.h"

#include <algorithm>

namespace softwarp::engine::jit {
namespace {

constexpr uint32_t kLargestPiece = 16;
constexpr uint32_t kVectorSize = 32;
constexpr uint32_t kLanesPerRound = 16;

// The accesses are volatile so that LLVM neither splits nor joins them.
void copy(LaneBuilder& b, Value* to, Value* from, uint32_t size) {
  const uint32_t piece = std::min(size, kLargestPiece);
  llvm::Type* type =
      piece == kLargestPiece ? LaneBuilder::lanes_of(b.getInt64Ty(), 2) : b.getIntNTy(8 * piece);
  for (uint32_t at = 0; at < size; at += piece)
    b.CreateAlignedStore(b.CreateAlignedLoad(type, b.at(from, at), llvm::Align(1), true),
                         b.at(to, at), llvm::Align(1), true);
}

llvm::Function* declare_mover(llvm::Module& module, const std::string& name,
                              const std::vector<llvm::Type*>& parameters) {
  llvm::Type* nothing = llvm::Type::getVoidTy(module.getContext());
  llvm::Function* function =
      declare_preserving(module, name, llvm::FunctionType::get(nothing, parameters, false));
  function->setOnlyAccessesArgMemory();
  for (const unsigned pointer : {0, 1})
    function->addParamAttr(pointer, llvm::Attribute::getWithCaptureInfo(module.getContext(),
                                                                        llvm::CaptureInfo::none()));
  return function;
}

// void (base, stack, mask): the offsets are at `stack`, and the lanes' bytes follow them.
llvm::Function* mover(LaneBuilder& caller, bool is_store, llvm::Type* offset_type, uint32_t size) {
  llvm::Module& module = *caller.GetInsertBlock()->getModule();
  const std::string name = (is_store ? "scatter_" : "gather_") + std::to_string(size) + "_" +
                           std::to_string(offset_type->getIntegerBitWidth());
  if (llvm::Function* known = module.getFunction(name)) return known;
  std::vector<llvm::Type*> parameters(2, caller.getPtrTy());
  if (is_store) parameters.push_back(caller.getInt64Ty());
  llvm::Function* function = declare_mover(module, name, parameters);
  LaneBuilder b(*function, false);
  const auto place_of = [&](Value* lane) {
    Value* offset = b.load(offset_type, b.CreateGEP(offset_type, function->getArg(1), lane));
    return b.CreatePtrAdd(function->getArg(0), b.CreateSExt(offset, b.getInt64Ty()));
  };
  const auto staged = [&](Value* lane) {
    return b.at(b.CreatePtrAdd(function->getArg(1), b.CreateMul(lane, b.getInt64(size))),
                kOperandStride);
  };
  const auto scatter = [&](Value* lane) { copy(b, place_of(lane), staged(lane), size); };
  if (is_store) {
    Value* mask = b.CreateTrunc(function->getArg(2), b.getInt32Ty());
    const auto all = [&] {
      return b.for_all_lanes(kLanesPerRound, scatter), LaneBuilder::Values();
    };
    const auto some = [&] { return b.for_each_lane(mask, scatter), LaneBuilder::Values(); };
    b.choose(b.CreateICmpEQ(mask, b.getInt32(ir::kAllLanes)), all, some, false);
  } else {
    b.for_all_lanes(kLanesPerRound,
                    [&](Value* lane) { copy(b, staged(lane), place_of(lane), size); });
  }
  b.CreateRetVoid();
  return function;
}

// void (base, stack). Whole vectors go to the stack, so the caller's loads need not wait for them.
llvm::Function* pattern_mover(LaneBuilder& caller, const Pattern& pattern, uint32_t size) {
  llvm::Module& module = *caller.GetInsertBlock()->getModule();
  std::string name = "pick_" + std::to_string(size);
  for (const int64_t offset : pattern) name += "_" + std::to_string(offset);
  if (llvm::Function* known = module.getFunction(name)) return known;
  llvm::Function* function = declare_mover(module, name, {caller.getPtrTy(), caller.getPtrTy()});
  LaneBuilder b(*function, false);
  llvm::Type* type = b.getIntNTy(8 * size);
  const uint32_t width = kVectorSize / size;
  for (uint32_t first = 0; first < ir::kWarpSize; first += width) {
    Value* lanes = llvm::PoisonValue::get(LaneBuilder::lanes_of(type, width));
    for (uint32_t lane = 0; lane < width; ++lane)
      lanes = b.CreateInsertElement(
          lanes, b.load(type, b.at(function->getArg(0), pattern[first + lane])), lane);
    b.store(lanes, b.at(function->getArg(1), kOperandStride + first * size));
  }
  b.CreateRetVoid();
  return function;
}

}  // namespace

Value* pick_to_stack(LaneBuilder& b, Value* base, const Pattern& pattern, uint32_t size) {
  b.call_preserving(pattern_mover(b, pattern, size), {base, b.spill_slot(0)});
  return staging_area(b);
}

Value* gather_to_stack(LaneBuilder& b, Value* base, Value* offsets, Value* mask, uint32_t size) {
  b.store(b.CreateSelect(b.to_flags(mask), offsets, b.number(offsets, 0)), b.spill_slot(0), 64);
  b.call_preserving(mover(b, false, offsets->getType()->getScalarType(), size),
                    {base, b.spill_slot(0)});
  return staging_area(b);
}

void scatter_from_stack(LaneBuilder& b, Value* base, Value* offsets, Value* mask, uint32_t size) {
  b.store(offsets, b.spill_slot(0), 64);
  b.call_preserving(mover(b, true, offsets->getType()->getScalarType(), size),
                    {base, b.spill_slot(0), b.CreateZExt(mask, b.getInt64Ty())});
}

}  // namespace softwarp::engine::jit
