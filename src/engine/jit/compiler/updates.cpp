// The atomics among the transfers.
#include "engine/jit/compiler/arithmetic.h"
#include "engine/jit/compiler/transfer.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit {
namespace {

using Values = LaneBuilder::Values;

constexpr auto kOrder = llvm::AtomicOrdering::SequentiallyConsistent;
constexpr uint32_t kLongestBacklog = 128;

}  // namespace

Backlog::Backlog(LaneBuilder& b, const ir::Instruction& atomic)
    : atomic(&atomic),
      place(b.variable(b.getPtrTy())),
      count(b.variable(b.getInt64Ty())),
      values(b.variable(llvm::ArrayType::get(b.getIntNTy(8 * ir::access_size(atomic)),
                                             can_reduce(atomic) ? 1 : kLongestBacklog))) {
  b.CreateStore(llvm::ConstantPointerNull::get(b.getPtrTy()), place);
  b.CreateStore(b.getInt64(0), count);
}

void Transfer::defer(const Backlog& backlog, Value* place, const std::function<void()>& make_room) {
  Value* is_due = b_.CreateOr(
      b_.CreateICmpNE(b_.get(backlog.place), place),
      b_.CreateICmpUGT(b_.get(backlog.count), b_.getInt64(kLongestBacklog - ir::kWarpSize)));
  b_.choose(b_.CreateNot(is_due), [] { return Values(); }, [&] { return make_room(), Values(); });
  b_.CreateStore(place, backlog.place);
  llvm::Type* type = b_.getIntNTy(8 * size_);
  if (can_reduce(in_)) {
    Value* own = reduce(b_, in_, data[0], mask_);
    Value* both = combine(b_, in_, b_.load(type, backlog.values), own, nullptr);
    b_.store(b_.CreateSelect(b_.CreateIsNull(b_.get(backlog.count)), own, both), backlog.values);
    b_.CreateStore(b_.getInt64(1), backlog.count);
    return;
  }
  const auto value_of = b_.lane_reader(data[0], 1);
  b_.for_each_lane(mask_, [&](Value* lane) {
    Value* count = b_.get(backlog.count);
    b_.store(value_of(lane), b_.CreateGEP(type, backlog.values, count));
    b_.CreateStore(b_.CreateAdd(count, b_.getInt64(1)), backlog.count);
  });
}

void Transfer::catch_up(const Backlog& backlog) {
  llvm::Type* type = b_.getIntNTy(8 * size_);
  Value* count = b_.get(backlog.count);
  const auto in_turn = [&](Value* first) {
    llvm::AllocaInst* done = b_.variable(b_.getInt64Ty());
    llvm::AllocaInst* sum = b_.variable(type);
    b_.CreateStore(b_.getInt64(0), done);
    b_.CreateStore(first, sum);
    BasicBlock* loop = b_.new_block();
    BasicBlock* after = b_.new_block();
    b_.CreateBr(loop);
    b_.SetInsertPoint(loop);
    Value* value = b_.load(type, b_.CreateGEP(type, backlog.values, b_.get(done)));
    b_.CreateStore(combine(b_, in_, b_.get(sum), value, nullptr), sum);
    b_.CreateStore(b_.CreateAdd(b_.get(done), b_.getInt64(1)), done);
    b_.CreateCondBr(b_.CreateICmpEQ(b_.get(done), count), after, loop);
    b_.SetInsertPoint(after);
    return b_.get(sum);
  };
  const auto apply = [&] {
    if (can_reduce(in_))
      update(b_.get(backlog.place), b_.load(type, backlog.values), nullptr);
    else
      replace(b_.get(backlog.place), in_turn);
    b_.CreateStore(b_.getInt64(0), backlog.count);
    return Values();
  };
  b_.choose(b_.CreateIsNotNull(count), apply, [] { return Values(); }, false);
}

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
