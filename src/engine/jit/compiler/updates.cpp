// The atomics among the transfers.
#include "engine/jit/compiler/arithmetic.h"
#include "engine/jit/compiler/transfer.h"

namespace softwarp::engine::jit {
namespace {

using Values = LaneBuilder::Values;

constexpr auto kOrder = llvm::AtomicOrdering::SequentiallyConsistent;

}  // namespace

bool Transfer::is_locked_sum() const {
  return !is_private() && in_.combine == ir::Combine::Add && !ir::is_float(in_.type);
}

// Gives the old value. `next` may run several times.
Value* Transfer::replace(Value* place, const std::function<Value*(Value*)>& next) {
  llvm::Type* type = b_.getIntNTy(8 * size_);
  const llvm::Align alignment(size_);
  if (is_private()) {
    Value* old = b_.load(type, place, size_);
    b_.store(next(old), place, size_);
    return old;
  }
  BasicBlock* attempt = b_.new_block();
  BasicBlock* exchange = b_.new_block();
  BasicBlock* done = b_.new_block();
  b_.CreateBr(attempt);
  b_.SetInsertPoint(attempt);
  llvm::LoadInst* old = b_.CreateAlignedLoad(type, place, alignment);
  old->setAtomic(kOrder);
  Value* updated = next(old);
  b_.CreateCondBr(b_.CreateICmpEQ(updated, old), done, exchange);
  b_.SetInsertPoint(exchange);
  Value* outcome = b_.CreateAtomicCmpXchg(place, old, updated, alignment, kOrder, kOrder);
  b_.branch_likely(b_.CreateExtractValue(outcome, 1), done, attempt);
  b_.SetInsertPoint(done);
  return old;
}

// Gives the old value.
Value* Transfer::update(Value* place, Value* value, Value* expected) {
  if (is_locked_sum())
    return b_.CreateAtomicRMW(llvm::AtomicRMWInst::Add, place, value, llvm::Align(size_), kOrder);
  return replace(place, [&](Value* old) { return combine(b_, in_, old, value, expected); });
}

// The operands and results of an atomic, on the stack, where a loop over the lanes reaches them.
class Transfer::Lanes {
 public:
  explicit Lanes(const Transfer& transfer)
      : value_of(transfer.b_.lane_reader(transfer.data.back(), 1)),
        expected_of(transfer.data.size() > 1 ? transfer.b_.lane_reader(transfer.data[0], 2)
                                             : value_of),
        b_(transfer.b_),
        type_(transfer.in_.results.empty() ? nullptr : transfer.data[0]->getType()) {}

  void give(Value* lane, Value* old) const {
    if (type_) b_.store(old, b_.CreateGEP(old->getType(), b_.spill_slot(3), lane));
  }
  Values results() const {
    return type_ ? Values{b_.CreateFreeze(b_.load(type_, b_.spill_slot(3), 64))} : Values();
  }

  const std::function<Value*(Value*)> value_of, expected_of;

 private:
  LaneBuilder& b_;
  llvm::Type* type_;  // null without results
};

// The lanes take their turns in a register, and other threads see one change.
Values Transfer::update_one_place(Value* place) {
  if (in_.results.empty() && can_reduce(in_)) {
    update(place, reduce(b_, in_, data[0], mask_), nullptr);
    return {};
  }
  const Lanes lanes(*this);
  const auto in_turn = [&](Value* first) {
    llvm::AllocaInst* cell = b_.variable(first->getType());
    b_.CreateStore(first, cell);
    b_.for_each_lane(mask_, [&](Value* lane) {
      Value* old = b_.get(cell);
      lanes.give(lane, old);
      b_.CreateStore(combine(b_, in_, old, lanes.value_of(lane), lanes.expected_of(lane)), cell);
    });
    return b_.get(cell);
  };
  if (is_locked_sum())
    in_turn(update(place, reduce(b_, in_, data[0], mask_), nullptr));
  else
    replace(place, in_turn);
  return lanes.results();
}

Values Transfer::update_lanes(Value* base, Value* offsets) {
  const Lanes lanes(*this);
  const auto offset_of = b_.lane_reader(offsets, 0);
  const auto body = [&](Value* lane) {
    lanes.give(lane, update(b_.CreatePtrAdd(base, offset_of(lane)), lanes.value_of(lane),
                            lanes.expected_of(lane)));
  };
  const auto some = [&] {
    b_.for_each_lane(mask_, body);
    return Values();
  };
  const auto all = [&] {
    b_.for_all_lanes(8, body);
    return Values();
  };
  // Next to a locked instruction the loop costs nothing, but next to a plain one it does.
  b_.choose(is_private() ? b_.CreateICmpEQ(mask_, b_.getInt32(ir::kAllLanes)) : b_.getFalse(), all,
            some, false);
  return lanes.results();
}

}  // namespace softwarp::engine::jit
