// The loop over warps, and the choice of an expansion for each instruction.
#include <algorithm>
#include <unordered_set>

#include "engine/jit/compiler/arithmetic.h"
#include "engine/jit/compiler/emitter.h"

namespace softwarp::engine::jit {

using lower::Kind;

namespace {

uint32_t warp_count(const lower::Function& source) {
  return llvm::divideCeil(source.geometry.threads(), ir::kWarpSize);
}

}  // namespace

Assembly::Assembly(const lower::Function& source)
    : source(source), outlives_block(source.registers.size()) {
  std::vector<uint32_t> writers(source.registers.size(), ir::kNone);
  for (uint32_t block = 0; block < source.blocks.size(); ++block)
    for (const lower::Instruction& in : source.blocks[block].code) {
      lower::for_each_input(in, [&](ir::Value value) {
        if (writers[value.reg()] != block) outlives_block[value.reg()] = true;
      });
      for (const ir::Value result : in.results) writers[result.reg()] = block;
    }
  for (uint32_t point = 0; point < source.pauses.size(); ++point)
    if (source.pauses[point].entry != ir::kNone)
      entries.emplace_back(point, source.pauses[point].entry);
  for (uint32_t crossing = 0; crossing < source.crossings.size(); ++crossing)
    entries.emplace_back(source.pauses.size() + crossing, source.crossings[crossing].entry);
}

Emitter::Emitter(const Assembly& assembly, llvm::Function& function, bool has_avx512)
    : assembly_(assembly),
      source_(assembly.source),
      function_(function),
      b_(function, has_avx512),
      state_(function.getArg(0)) {
  b_.flushes_denormals = source_.kernel->flushes_denormals;
}

uint32_t Emitter::emit(uint32_t first_block) {
  first_block_ = first_block;
  size_t most_values = 0;
  uint32_t end = first_block;
  const std::vector<lower::Block>& blocks = source_.blocks;
  for (; end < blocks.size() && blocks[end].part == blocks[first_block].part; ++end)
    for (const lower::Instruction& in : blocks[end].code) {
      most_values = std::max(most_values, in.operands.size() + in.results.size());
      if (in.marks & lower::kIsDeferred) backlogs_.try_emplace(in.origin, b_, in);
    }
  call_values_ = b_.variable(
      llvm::ArrayType::get(b_.getInt8Ty(), most_values * (kOperandStride + sizeof(void*))));
  warp_ = b_.variable(b_.getInt32Ty());
  const bool is_for_warps = source_.image.extent == Extent::Warp;
  if (is_for_warps) emit_loop_over_warps();
  for (uint32_t block = first_block; block < end; ++block) blocks_.push_back(b_.new_block());
  if (!is_for_warps) {
    block_x_ = b_.variable(b_.getInt32Ty());
    b_.CreateBr(blocks_[0]);
  }
  for (const auto& [point, block] : assembly_.entries)
    if (block >= first_block && block < end) {
      entries_->addCase(b_.getInt32(point), blocks_[block - first_block]);
      b_.SetInsertPoint(blocks_[block - first_block]);
      b_.CreateAssumption(b_.CreateICmpULT(warp(), b_.getInt32(warp_count(source_))));
      clear_variables(block);
    }

  for (uint32_t block = first_block; block < end; ++block) {
    b_.SetInsertPoint(blocks_[block - first_block]);
    known_.clear();
    frame_ = nullptr;
    if (assembly_.is_quick && blocks[block].starts_source) count_runs(blocks[block]);
    call_slots_.forget();
    for (const lower::Instruction& in : blocks[block].code) emit_instruction(in);
  }
  return end;
}

void Emitter::count_runs(const lower::Block& block) {
  Value* frames = b_.load_fixed(b_.getPtrTy(), state_at(offsetof(BlockState, frames)));
  Value* count = b_.at(frames, (block.part - source_.image.parts.size()) * sizeof(uint64_t));
  const size_t size = source_.kernel->blocks[block.source].code.size();
  b_.store(b_.CreateAdd(b_.load(b_.getInt64Ty(), count), b_.getInt64(size)), count);
}

// Without this, values would seem to come from the warp before.
void Emitter::clear_variables(uint32_t entry) {
  std::unordered_set<uint32_t> cleared;
  for (const uint32_t block : reached_from(source_, entry))
    for (const lower::Instruction& in : source_.blocks[block].code)
      lower::for_each_input(in, [&](ir::Value value) {
        if (!assembly_.outlives_block[value.reg()] || !cleared.insert(value.reg()).second) return;
        for (llvm::AllocaInst* variable : variables_of(value.reg()))
          b_.CreateStore(llvm::Constant::getNullValue(variable->getAllocatedType()), variable);
      });
}

Value* Emitter::slot_at(size_t offset) {
  return b_.CreateGEP(llvm::ArrayType::get(b_.getInt8Ty(), sizeof(WarpSlot)),
                      state_at(offsetof(BlockState, warps) + offset),
                      b_.CreateZExt(warp(), b_.getInt64Ty()));
}

void Emitter::emit_loop_over_warps() {
  barrier_reached_ = b_.variable(b_.getInt1Ty());
  dispatch_ = b_.new_block();
  BasicBlock* enter = b_.new_block();
  BasicBlock* finished = b_.new_block();
  BasicBlock* elsewhere = b_.new_block();
  next_warp_ = b_.new_block();
  end_of_round_ = b_.new_block();
  // One test for each warp serves both uses: a lone warp is the last of its round.
  is_whole_block_ = b_.CreateIsNotNull(function_.getArg(2));
  last_warp_ =
      b_.CreateSelect(is_whole_block_, b_.getInt32(warp_count(source_) - 1), function_.getArg(1));
  b_.CreateStore(function_.getArg(1), warp_);
  b_.CreateStore(function_.getArg(3), barrier_reached_);
  b_.CreateBr(dispatch_);

  b_.SetInsertPoint(dispatch_);
  Value* living = b_.load(b_.getInt32Ty(), slot_at(offsetof(WarpSlot, live)));
  b_.branch_likely(b_.CreateIsNotNull(living), enter, next_warp_);

  b_.SetInsertPoint(enter);
  entries_ =
      b_.CreateSwitch(b_.load(b_.getInt32Ty(), slot_at(offsetof(WarpSlot, point))), elsewhere);
  b_.SetInsertPoint(elsewhere);
  if (assembly_.router) {
    llvm::CallInst* call = b_.CreateCall(
        assembly_.router, {state_, warp(), function_.getArg(2), b_.get(barrier_reached_)});
    call->setTailCallKind(llvm::CallInst::TCK_MustTail);
    b_.CreateRet(call);
  } else {
    b_.CreateUnreachable();
  }

  b_.SetInsertPoint(next_warp_);
  Value* is_last = b_.CreateICmpEQ(warp(), last_warp_);
  b_.CreateStore(b_.CreateAdd(warp(), b_.getInt32(1)), warp_);
  b_.CreateCondBr(is_last, end_of_round_, dispatch_);

  b_.SetInsertPoint(end_of_round_);
  Value* goes_on = b_.CreateAnd(b_.get(barrier_reached_), is_whole_block_);
  b_.CreateStore(b_.getInt32(0), warp_);
  b_.CreateStore(b_.getFalse(), barrier_reached_);
  b_.CreateCondBr(goes_on, dispatch_, finished);

  b_.SetInsertPoint(finished);
  b_.CreateRet(b_.CreateSelect(is_whole_block_, b_.getInt32(kBlockFinished), last_warp_));
}

// Goes on in a new block if the warp does not stand at the point.
void Emitter::enter_if_at(uint32_t point) {
  const lower::Pause& pause = source_.pauses[point];
  const auto field = [&](size_t offset) { return b_.load(b_.getInt32Ty(), slot_at(offset)); };
  Value* is_there = b_.CreateICmpEQ(field(offsetof(WarpSlot, point)), b_.getInt32(point));
  Value* is_alive = b_.CreateIsNotNull(field(offsetof(WarpSlot, live)));
  BasicBlock* otherwise = b_.new_block();
  b_.branch_likely(b_.CreateAnd(is_there, is_alive), blocks_[pause.entry - first_block_],
                   otherwise);
  b_.SetInsertPoint(otherwise);
}

void Emitter::go_to_next_warp(const lower::Instruction& in) {
  if (in.operands.empty()) return static_cast<void>(b_.CreateBr(next_warp_));
  BasicBlock* next = b_.new_block();
  BasicBlock* after_last = b_.new_block();
  b_.CreateCondBr(b_.CreateICmpNE(warp(), last_warp_), next, after_last);
  b_.SetInsertPoint(next);
  b_.CreateStore(b_.CreateAdd(warp(), b_.getInt32(1)), warp_);
  for (const ir::Value point : in.operands) enter_if_at(point.bits);
  b_.CreateBr(dispatch_);

  // The first warp has most likely come to the same barrier.
  b_.SetInsertPoint(after_last);
  const uint32_t resumed = in.kind == Kind::Arrive ? source_.pauses[in.number].entry : ir::kNone;
  if (resumed - first_block_ >= blocks_.size())
    return static_cast<void>(b_.CreateBr(end_of_round_));
  BasicBlock* next_round = b_.new_block();
  b_.branch_likely(is_whole_block_, next_round, end_of_round_);
  b_.SetInsertPoint(next_round);
  b_.CreateStore(b_.getInt32(0), warp_);
  b_.CreateStore(b_.getFalse(), barrier_reached_);
  enter_if_at(in.number);
  b_.CreateBr(dispatch_);
}

void Emitter::emit_branch(const lower::Instruction& in) {
  const auto target = [&](int side) { return blocks_[in.targets[side] - first_block_]; };
  if (in.op == ir::Op::Jump)
    b_.CreateBr(target(0));
  else if (in.marks & lower::kLikely)
    b_.branch_likely(read_scalar(in.operands[0]), target(0), target(1));
  else
    b_.CreateCondBr(read_scalar(in.operands[0]), target(0), target(1));
}

void Emitter::note_place(const lower::Instruction& in, uint32_t point) {
  if (in.kind != Kind::Finish) b_.store(b_.getInt32(point), slot_at(offsetof(WarpSlot, point)));
  if (in.mask != lower::kTrue || block_x_)
    b_.store(read_lanes(in.mask), slot_at(offsetof(WarpSlot, live)));
}

void Emitter::emit_instruction(const lower::Instruction& in) {
  const auto give = [&](Value* scalar) { write_scalar(in.results[0], scalar); };
  switch (in.kind) {
    case Kind::Plain:
      return ir::targets_of(in).empty() ? emit_plain(in) : emit_branch(in);
    case Kind::Runtime:
      return emit_runtime(in);
    case Kind::ToBits:
      return give(read_lanes(in.operands[0]));
    case Kind::ToMask:
      return write_vector(in.results[0], read_scalar(in.operands[0]));
    case Kind::Extract:
      return give(extract(read(in.operands[0]), read_scalar(in.operands[1])));
    case Kind::First:
      if (source_.shape_of(in.results[0]).groups > 1)
        return write_results(in, in_result_shape(in, {read_lanes(in.operands[0])}));
      return give(extract(read(in.operands[0]), b_.first_lane(read_lanes(in.mask))));
    case Kind::Permute:
      return write_vector(in.results[0],
                          permute(read_lanes(in.operands[0]), read_lanes(in.operands[1])));
    case Kind::Fold:
      return give(reduce(b_, in, read_lanes(in.operands[0]), read_lanes(in.mask)));
    case Kind::FoldEach:
    case Kind::MatchEach:
      return write_vector(in.results[0], for_each_lane(in));
    case Kind::ReadSpan:
      return read_span(in);
    case Kind::CheckLanes:
    case Kind::CheckBases:
    case Kind::ByLanes:
    case Kind::ByPattern:
    case Kind::ByLines:
    case Kind::BySelects:
    case Kind::Prefetch:
      return emit_in_span(in);
    case Kind::Save:
      return save(in);
    case Kind::Restore:
      return restore(in);
    case Kind::ReadWarp:
      return give(b_.load(b_.getInt32Ty(), slot_at(in.number)));
    case Kind::WriteWarp:
      return b_.store(read_scalar(in.operands[0]), slot_at(in.number));
    case Kind::WriteBlock:
      return b_.store(read_scalar(in.operands[0]), state_at(in.number));
    case Kind::IsStopped: {
      Value* flag = b_.load_fixed(b_.getPtrTy(), state_at(offsetof(BlockState, stop)));
      return give(b_.CreateIsNotNull(b_.CreateLoad(b_.getInt8Ty(), flag, true)));
    }
    case Kind::Arrive:
      b_.CreateStore(b_.getTrue(), barrier_reached_);
      [[fallthrough]];
    case Kind::Finish:
      note_place(in, in.number);
      return go_to_next_warp(in);
    case Kind::Return:
      note_place(in, in.number);
      return static_cast<void>(b_.CreateRet(warp()));
    case Kind::Cross:
      note_place(in, source_.pauses.size() + in.number);
      return static_cast<void>(b_.CreateBr(dispatch_));
    case Kind::Argument:
      return give(function_.getArg(1 + in.number));
    case Kind::EnterBlock:
      b_.CreateStore(read_scalar(in.operands[0]), block_x_);
      return b_.store(b_.CreateZExt(b_.get(block_x_), b_.getInt64Ty()),
                      state_at(special_offset(ir::Special::BlockX)));
    case Kind::EnterWarp:
      frame_ = nullptr;
      b_.CreateStore(read_scalar(in.operands[0]), warp_);
      b_.CreateAssumption(b_.CreateICmpULT(warp(), b_.getInt32(warp_count(source_))));
      return;
    case Kind::End:
      catch_up();
      return static_cast<void>(b_.CreateRet(b_.getInt32(kBlockFinished)));
  }
}

}  // namespace softwarp::engine::jit
