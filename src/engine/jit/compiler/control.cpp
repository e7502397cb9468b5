// The loop over warps, the masks of waiting lanes, and the points at which a warp leaves and
// enters.
#include <algorithm>
#include <iterator>

#include "engine/jit/compiler/emitter.h"

namespace softwarp::engine::jit {
namespace {

using ir::Op;

// Points between the parts of a kernel, which the runtime never sees.
constexpr uint32_t kFirstInnerPoint = 1U << 30;
constexpr uint32_t kSpinsPerYield = 64;
// A loop of compare-and-swap takes a warp up to 32 rounds, and should not cost it its compiled
// code.
constexpr uint32_t kSpinsBeforeHandover = 256;

ir::SortedSet intersect(const ir::SortedSet& a, const ir::SortedSet& b) {
  ir::SortedSet both;
  std::ranges::set_intersection(a, b, std::back_inserter(both));
  return both;
}

// The registers that may differ from the frame just before an instruction.
ir::SortedSet unsaved_before(const Plan& plan, uint32_t block, const ir::Instruction& in) {
  ir::SortedSet registers = plan.blocks[block].unsaved;
  for (const auto* earlier = plan.kernel.blocks[block].code.data(); earlier != &in; ++earlier)
    for (const ir::Value& result : earlier->results) registers.push_back(result.reg());
  std::ranges::sort(registers);
  return registers;
}

ir::SortedSet with_frontier(const Plan& plan, uint32_t block) {
  ir::SortedSet blocks = plan.blocks[block].frontier;
  ir::unite(blocks, {block});
  return blocks;
}

bool is_zero(ir::Value value) { return value.is_constant && value.bits == 0; }

}  // namespace

Emitter::Emitter(const Plan& plan, Assembly& assembly, llvm::Function& function, bool has_avx512)
    : plan_(plan),
      function_(function),
      b_(function, has_avx512),
      assembly_(assembly),
      image_(assembly.image),
      state_(function.getArg(0)) {}

uint32_t Emitter::emit(uint32_t first_block) {
  part_ = plan_.blocks[first_block].part;
  size_t most_values = 0;
  uint32_t end = first_block;
  for (; end < plan_.blocks.size() && plan_.blocks[end].part == part_; ++end) {
    for (const ir::Instruction& in : plan_.kernel.blocks[end].code)
      most_values = std::max(most_values, in.operands.size() + in.results.size());
    gates_[end] = plan_.blocks[end].may_be_skipped ? b_.new_block() : nullptr;
    bodies_[end] = plan_.blocks[end].is_reached ? b_.new_block() : nullptr;
  }
  call_values_ = b_.variable(llvm::ArrayType::get(b_.getInt8Ty(), most_values * kOperandStride));
  emit_dispatcher();
  if (first_block == 0) add_entry(PointKind::Entry, 0);
  for (uint32_t block = first_block; block < end; ++block)
    if (plan_.blocks[block].is_reached) emit_block(block);
  return end;
}

void Emitter::emit_dispatcher() {
  const uint32_t warp_count = llvm::divideCeil(plan_.specialization.block.count(), ir::kWarpSize);
  llvm::AllocaInst* warp = b_.variable(b_.getInt32Ty());
  barrier_reached_ = b_.variable(b_.getInt1Ty());
  parted_spins_ = b_.variable(b_.getInt32Ty());
  rounds_ = b_.variable(b_.getInt32Ty());
  BasicBlock* head = b_.new_block();
  BasicBlock* enter = b_.new_block();
  BasicBlock* end_of_round = b_.new_block();
  BasicBlock* finished = b_.new_block();
  BasicBlock* nowhere = b_.new_block();
  next_warp_ = b_.new_block();
  warp_exited_ = b_.new_block();
  warp_stopped_ = b_.new_block();
  // One test for each warp serves both uses: a lone warp is the last of its round.
  Value* is_whole_block = b_.CreateIsNotNull(function_.getArg(2));
  Value* last = b_.CreateSelect(is_whole_block, b_.getInt32(warp_count - 1), function_.getArg(1));
  b_.CreateStore(function_.getArg(1), warp);
  b_.CreateStore(function_.getArg(3), barrier_reached_);
  b_.CreateBr(dispatch_ = head);

  b_.SetInsertPoint(head);
  warp_ = b_.get(warp);
  b_.CreateAssumption(b_.CreateICmpULT(warp_, b_.getInt32(warp_count)));
  slot_ =
      b_.CreateGEP(llvm::ArrayType::get(b_.getInt8Ty(), sizeof(WarpSlot)),
                   state_at(offsetof(BlockState, warps)), b_.CreateZExt(warp_, b_.getInt64Ty()));
  entering_lanes_ = b_.load(b_.getInt32Ty(), b_.at(slot_, offsetof(WarpSlot, live)));
  b_.branch_likely(b_.CreateIsNotNull(entering_lanes_), enter, next_warp_);

  b_.SetInsertPoint(enter);
  b_.CreateStore(b_.getInt32(0), parted_spins_);
  b_.CreateStore(b_.getInt32(0), rounds_);
  entries_ =
      b_.CreateSwitch(b_.load(b_.getInt32Ty(), b_.at(slot_, offsetof(WarpSlot, point))), nowhere);
  b_.SetInsertPoint(nowhere);
  if (plan_.blocks.back().part == 0) {
    b_.CreateUnreachable();
  } else {
    llvm::CallInst* call = b_.CreateCall(
        assembly_.router, {state_, warp_, function_.getArg(2), b_.get(barrier_reached_)});
    call->setTailCallKind(llvm::CallInst::TCK_MustTail);
    b_.CreateRet(call);
  }

  b_.SetInsertPoint(warp_exited_);
  b_.store(b_.getInt32(0), b_.at(slot_, offsetof(WarpSlot, live)));
  b_.CreateBr(next_warp_);

  b_.SetInsertPoint(next_warp_);
  b_.CreateStore(b_.CreateAdd(warp_, b_.getInt32(1)), warp);
  b_.CreateCondBr(b_.CreateICmpNE(warp_, last), head, end_of_round);

  b_.SetInsertPoint(end_of_round);
  Value* goes_on = b_.CreateAnd(b_.get(barrier_reached_), is_whole_block);
  b_.CreateStore(b_.getInt32(0), warp);
  b_.CreateStore(b_.getFalse(), barrier_reached_);
  b_.CreateCondBr(goes_on, head, finished);

  b_.SetInsertPoint(finished);
  b_.CreateRet(b_.CreateSelect(is_whole_block, b_.getInt32(kBlockFinished), last));
  b_.SetInsertPoint(warp_stopped_);
  b_.CreateRet(warp_);
}

// The variable is valid while its block is next, or in the frontier of the one that runs.
llvm::AllocaInst* Emitter::pending(uint32_t block) {
  if (!pending_[block]) pending_[block] = b_.variable(b_.getInt32Ty());
  return pending_[block];
}

BasicBlock* Emitter::add_case(uint32_t point) {
  BasicBlock* entry = b_.new_block();
  entries_->addCase(b_.getInt32(point), entry);
  assembly_.owners.emplace_back(point, part_);
  return entry;
}

void Emitter::go_to_other_part(const Waiting& waiting) {
  const uint32_t next = waiting.begin()->first;
  ir::SortedSet unsaved;
  Value* live = b_.getInt32(0);
  uint32_t position = 0;
  for (const uint32_t block : with_frontier(plan_, next)) {
    const auto found = waiting.find(block);
    Value* mask = found == waiting.end() ? b_.getInt32(0) : found->second;
    b_.store(mask, mask_place(position++));
    live = b_.CreateOr(live, mask);
    if (found != waiting.end()) ir::unite(unsaved, plan_.blocks[block].unsaved);
  }
  save(unsaved);
  leave(kFirstInnerPoint + next, live, dispatch_);
}

void Emitter::add_part_entry(uint32_t block) {
  b_.SetInsertPoint(add_case(kFirstInnerPoint + block));
  ir::SortedSet alive;
  Waiting waiting;
  for (const uint32_t one : with_frontier(plan_, block)) {
    ir::unite(alive, plan_.live[one]);
    Value* mask = b_.load(b_.getInt32Ty(), mask_place(waiting.size()));
    waiting[one] = mask;
  }
  restore(alive);
  go_on(waiting, gates_[block] ? std::nullopt : std::optional(block));
}

void Emitter::add_entry(PointKind kind, uint32_t block, const ir::Instruction* barrier) {
  const llvm::IRBuilderBase::InsertPointGuard guard(b_);
  const ir::SortedSet& alive = block == 0 ? ir::SortedSet() : plan_.live[block];
  BasicBlock* entry = add_case(image_.points.size());
  image_.points.push_back({kind, plan_.kernel.blocks[block].code[0].origin,
                           !plan_.blocks[block].may_lack_lanes, describe(alive)});
  b_.SetInsertPoint(entry);
  restore(alive);
  if (barrier && !barrier->results.empty()) {
    const uint32_t reg = barrier->results[0].reg();
    Value* count = b_.load(b_.getInt32Ty(), b_.at(slot_, offsetof(WarpSlot, result)));
    keep(reg, b_.convert(b_.hold_uniform(ir::Width::B32, count), plan_.shapes[reg]));
  }
  go_on(
      {{block, plan_.blocks[block].may_lack_lanes ? entering_lanes_ : b_.getInt32(ir::kAllLanes)}},
      block);
}

void Emitter::emit_block(uint32_t block) {
  block_ = block;
  known_.clear();
  if (plan_.blocks[block].is_loop_head) prefetched_.clear();
  if (plan_.blocks[block].is_loop_head && plan_.specialization.enters_loops)
    add_entry(PointKind::Entry, block);
  if (plan_.blocks[block].is_part_entry) add_part_entry(block);
  if (gates_[block]) {
    b_.SetInsertPoint(gates_[block]);
    BasicBlock* skip = b_.new_block();
    b_.CreateCondBr(b_.CreateIsNotNull(b_.get(pending(block))), bodies_[block], skip);
    b_.SetInsertPoint(skip);
    go_on(waiting_lanes(), {});
  }
  b_.SetInsertPoint(bodies_[block]);
  mask_ = plan_.has_all_lanes(block) ? b_.getInt32(ir::kAllLanes) : b_.get(pending(block));
  for (const ir::Instruction& in : plan_.kernel.blocks[block].code) {
    if (in.op == Op::Barrier) return emit_barrier(in);
    if (in.op == Op::Yield) return emit_yield(in);
    if (ir::traits_of(in) & ir::kTerminator) return emit_terminator(in);
    emit_instruction(in);
  }
}

Emitter::Waiting Emitter::waiting_lanes() {
  Waiting waiting;
  for (const uint32_t block : plan_.blocks[block_].frontier)
    waiting[block] = b_.get(pending(block));
  return waiting;
}

Value* Emitter::other_lanes() {
  Value* lanes = b_.getInt32(0);
  for (const auto& [block, mask] : waiting_lanes()) lanes = b_.CreateOr(lanes, mask);
  return lanes;
}

void Emitter::send(Waiting& waiting, uint32_t target, Value* mask) {
  Value*& lanes = waiting[target];
  lanes = lanes ? b_.CreateOr(lanes, mask) : mask;
}

// `certain` is a block that is known to have lanes.
void Emitter::go_on(const Waiting& waiting, std::optional<uint32_t> certain) {
  if (waiting.empty()) {
    b_.CreateBr(warp_exited_);
    return;
  }
  const uint32_t next = waiting.begin()->first;
  if (plan_.blocks[next].part != part_) return go_to_other_part(waiting);
  for (const uint32_t block : plan_.blocks[next].frontier)
    if (!waiting.contains(block)) b_.CreateStore(b_.getInt32(0), pending(block));
  for (const auto& [block, mask] : waiting) b_.CreateStore(mask, pending(block));
  b_.CreateBr(certain == next ? bodies_[next] : gates_[next]);
}

void Emitter::emit_terminator(const ir::Instruction& last) {
  if (last.op == Op::Trap) return hand_over(last);
  if (last.op == Op::Exit) return go_on(waiting_lanes(), {});
  const auto go_to = [&](uint32_t target) {
    Waiting waiting = waiting_lanes();
    if (!plan_.is_exit(target)) send(waiting, target, mask_);
    go_on(waiting, target);
  };
  if (last.op == Op::Jump) {
    if (last.targets[0] <= block_)
      b_.CreateStore(b_.CreateAdd(b_.get(rounds_), b_.getInt32(1)), rounds_);
    if (last.targets[0] <= block_ && plan_.specialization.interruptible) {
      Value* flag = b_.load_fixed(b_.getPtrTy(), state_at(offsetof(BlockState, stop)));
      hand_over_if(b_.CreateIsNotNull(b_.CreateLoad(b_.getInt8Ty(), flag, true)), last);
    }
    return go_to(last.targets[0]);
  }
  Value* condition = read(last.operands[0]).bases[0];
  if (plan_.diverges(last)) {
    Waiting waiting = waiting_lanes();
    for (int side = 0; side < 2; ++side)
      if (!plan_.is_exit(last.targets[side]))
        send(waiting, last.targets[side],
             b_.CreateAnd(mask_, side ? b_.CreateNot(condition) : condition));
    return go_on(waiting, {});
  }
  BasicBlock* sides[] = {b_.new_block(), b_.new_block()};
  b_.CreateCondBr(condition, sides[0], sides[1]);
  for (int side = 0; side < 2; ++side) {
    b_.SetInsertPoint(sides[side]);
    go_to(last.targets[side]);
  }
}

void Emitter::leave(uint32_t point, Value* live, BasicBlock* to) {
  b_.store(b_.getInt32(point), b_.at(slot_, offsetof(WarpSlot, point)));
  if (live != b_.getInt32(ir::kAllLanes)) b_.store(live, b_.at(slot_, offsetof(WarpSlot, live)));
  b_.CreateBr(to);
}

// Gives the warp to the interpreter, with the active lanes about to run `in`.
void Emitter::hand_over(const ir::Instruction& in) {
  const size_t index = &in - plan_.kernel.blocks[block_].code.data();
  const ir::SortedSet alive = ir::live_before(plan_.kernel, plan_.live, block_, index);
  const ir::SortedSet changed = unsaved_before(plan_, block_, in);
  ir::SortedSet unsaved = intersect(changed, alive);
  Point point{PointKind::Handover, in.origin};
  const auto add_lanes = [&](uint32_t pc, Value* mask, const ir::SortedSet& registers) {
    const auto position = static_cast<uint32_t>(point.pending.size());
    b_.store(mask, mask_place(position));
    point.pending.push_back({pc, assembly_.saved_masks[position], describe(registers)});
  };
  add_lanes(in.origin, mask_, alive);
  for (const auto& [block, mask] : waiting_lanes()) {
    add_lanes(plan_.kernel.blocks[block].code[0].origin, mask, plan_.live[block]);
    ir::unite(unsaved, plan_.blocks[block].unsaved);
  }
  save(unsaved);
  image_.points.push_back(std::move(point));
  leave(image_.points.size() - 1, b_.CreateOr(mask_, other_lanes()), warp_stopped_);
}

void Emitter::hand_over_if(Value* condition, const ir::Instruction& in) {
  if (condition == b_.getFalse()) return;
  BasicBlock* stay = b_.new_block();
  BasicBlock* go = b_.new_block();
  b_.branch_likely(b_.CreateNot(condition), stay, go);
  b_.SetInsertPoint(go);
  hand_over(in);
  b_.SetInsertPoint(stay);
}

void Emitter::emit_barrier(const ir::Instruction& in) {
  hand_over_if(b_.CreateIsNotNull(other_lanes()), in);
  const bool is_plain =
      in.barrier == ir::BarrierKind::Sync && is_zero(in.operands[0]) && is_zero(in.operands[1]);
  save(intersect(unsaved_before(plan_, block_, in), plan_.live[block_ + 1]));
  if (is_plain) b_.CreateStore(b_.getTrue(), barrier_reached_);
  for (size_t i = 0; i < std::size(BlockState().barrier_operands) && !is_plain; ++i) {
    Value* operand = i < 2                    ? in_some_lane(read(in.operands[i]))
                     : i < in.operands.size() ? read_lanes(in.operands[i])
                                              : b_.getInt32(0);
    b_.store(operand, state_at(offsetof(BlockState, barrier_operands) + i * sizeof(uint32_t)));
  }
  leave(image_.points.size(), mask_, is_plain ? next_warp_ : warp_stopped_);
  add_entry(is_plain ? PointKind::PlainBarrier : PointKind::OtherBarrier, block_ + 1, &in);
}

void Emitter::emit_yield(const ir::Instruction& in) {
  // Others may have written anything by now, so no load moves out of this loop.
  b_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent, llvm::SyncScope::SingleThread);
  Value* is_parted = b_.CreateIsNotNull(other_lanes());
  Value* parted_spins = b_.CreateSelect(
      is_parted, b_.CreateAdd(b_.get(parted_spins_), b_.getInt32(1)), b_.getInt32(0));
  b_.CreateStore(parted_spins, parted_spins_);
  hand_over_if(b_.CreateICmpUGT(parted_spins, b_.getInt32(kSpinsBeforeHandover)), in);

  Value* counter = b_.at(slot_, offsetof(WarpSlot, spins));
  Value* spins = b_.CreateAdd(b_.load(b_.getInt32Ty(), counter), b_.getInt32(1));
  BasicBlock* stay = b_.new_block();
  BasicBlock* go = b_.new_block();
  b_.store(spins, counter);
  b_.branch_likely(b_.CreateOr(is_parted, b_.CreateICmpULT(spins, b_.getInt32(kSpinsPerYield))),
                   stay, go);
  b_.SetInsertPoint(go);
  b_.store(b_.getInt32(0), counter);
  save(intersect(unsaved_before(plan_, block_, in), plan_.live[block_ + 1]));
  leave(image_.points.size(), mask_, warp_stopped_);
  add_entry(PointKind::Yield, block_ + 1);

  b_.SetInsertPoint(stay);
  Waiting waiting = waiting_lanes();
  send(waiting, block_ + 1, mask_);
  go_on(waiting, block_ + 1);
}

}  // namespace softwarp::engine::jit
