// The loop over warps, and the choice of an expansion for each instruction.
#include <algorithm>

#include "engine/jit/compiler/arithmetic.h"
#include "engine/jit/compiler/emitter.h"

namespace softwarp::engine::jit {

using lower::Kind;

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
      state_(function.getArg(0)) {}

uint32_t Emitter::emit(uint32_t first_block) {
  first_block_ = first_block;
  size_t most_values = 0;
  uint32_t end = first_block;
  const std::vector<lower::Block>& blocks = source_.blocks;
  for (; end < blocks.size() && blocks[end].part == blocks[first_block].part; ++end)
    for (const lower::Instruction& in : blocks[end].code)
      most_values = std::max(most_values, in.operands.size() + in.results.size());
  call_values_ = b_.variable(llvm::ArrayType::get(b_.getInt8Ty(), most_values * kOperandStride));
  emit_loop_over_warps();
  for (uint32_t block = first_block; block < end; ++block) blocks_.push_back(b_.new_block());
  for (const auto& [point, block] : assembly_.entries)
    if (block >= first_block && block < end)
      entries_->addCase(b_.getInt32(point), blocks_[block - first_block]);

  for (uint32_t block = first_block; block < end; ++block) {
    b_.SetInsertPoint(blocks_[block - first_block]);
    known_.clear();
    for (const lower::Instruction& in : blocks[block].code) emit_instruction(in);
  }
  return end;
}

void Emitter::emit_loop_over_warps() {
  const uint32_t warp_count = llvm::divideCeil(source_.geometry.threads(), ir::kWarpSize);
  llvm::AllocaInst* warp = b_.variable(b_.getInt32Ty());
  barrier_reached_ = b_.variable(b_.getInt1Ty());
  dispatch_ = b_.new_block();
  BasicBlock* enter = b_.new_block();
  BasicBlock* end_of_round = b_.new_block();
  BasicBlock* finished = b_.new_block();
  BasicBlock* elsewhere = b_.new_block();
  next_warp_ = b_.new_block();
  warp_stopped_ = b_.new_block();
  // One test for each warp serves both uses: a lone warp is the last of its round.
  Value* is_whole_block = b_.CreateIsNotNull(function_.getArg(2));
  Value* last = b_.CreateSelect(is_whole_block, b_.getInt32(warp_count - 1), function_.getArg(1));
  b_.CreateStore(function_.getArg(1), warp);
  b_.CreateStore(function_.getArg(3), barrier_reached_);
  b_.CreateBr(dispatch_);

  b_.SetInsertPoint(dispatch_);
  warp_ = b_.get(warp);
  b_.CreateAssumption(b_.CreateICmpULT(warp_, b_.getInt32(warp_count)));
  slot_ =
      b_.CreateGEP(llvm::ArrayType::get(b_.getInt8Ty(), sizeof(WarpSlot)),
                   state_at(offsetof(BlockState, warps)), b_.CreateZExt(warp_, b_.getInt64Ty()));
  Value* living = b_.load(b_.getInt32Ty(), b_.at(slot_, offsetof(WarpSlot, live)));
  b_.branch_likely(b_.CreateIsNotNull(living), enter, next_warp_);

  b_.SetInsertPoint(enter);
  entries_ =
      b_.CreateSwitch(b_.load(b_.getInt32Ty(), b_.at(slot_, offsetof(WarpSlot, point))), elsewhere);
  b_.SetInsertPoint(elsewhere);
  if (assembly_.router) {
    llvm::CallInst* call = b_.CreateCall(
        assembly_.router, {state_, warp_, function_.getArg(2), b_.get(barrier_reached_)});
    call->setTailCallKind(llvm::CallInst::TCK_MustTail);
    b_.CreateRet(call);
  } else {
    b_.CreateUnreachable();
  }

  b_.SetInsertPoint(next_warp_);
  b_.CreateStore(b_.CreateAdd(warp_, b_.getInt32(1)), warp);
  b_.CreateCondBr(b_.CreateICmpNE(warp_, last), dispatch_, end_of_round);

  b_.SetInsertPoint(end_of_round);
  Value* goes_on = b_.CreateAnd(b_.get(barrier_reached_), is_whole_block);
  b_.CreateStore(b_.getInt32(0), warp);
  b_.CreateStore(b_.getFalse(), barrier_reached_);
  b_.CreateCondBr(goes_on, dispatch_, finished);

  b_.SetInsertPoint(finished);
  b_.CreateRet(b_.CreateSelect(is_whole_block, b_.getInt32(kBlockFinished), last));
  b_.SetInsertPoint(warp_stopped_);
  b_.CreateRet(warp_);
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

void Emitter::leave(const lower::Instruction& in, uint32_t point, BasicBlock* to) {
  if (in.kind != Kind::Finish)
    b_.store(b_.getInt32(point), b_.at(slot_, offsetof(WarpSlot, point)));
  if (in.mask != lower::kTrue)
    b_.store(read_lanes(in.mask), b_.at(slot_, offsetof(WarpSlot, live)));
  b_.CreateBr(to);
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
    case Kind::Prefetch:
      return emit_in_span(in);
    case Kind::Save:
      return save(in);
    case Kind::Restore:
      return restore(in);
    case Kind::ReadWarp:
      return give(b_.load(b_.getInt32Ty(), b_.at(slot_, in.number)));
    case Kind::WriteWarp:
      return b_.store(read_scalar(in.operands[0]), b_.at(slot_, in.number));
    case Kind::WriteBlock:
      return b_.store(read_scalar(in.operands[0]), state_at(in.number));
    case Kind::IsStopped: {
      Value* flag = b_.load_fixed(b_.getPtrTy(), state_at(offsetof(BlockState, stop)));
      return give(b_.CreateIsNotNull(b_.CreateLoad(b_.getInt8Ty(), flag, true)));
    }
    case Kind::Finish:
      return leave(in, 0, next_warp_);
    case Kind::Arrive:
      b_.CreateStore(b_.getTrue(), barrier_reached_);
      return leave(in, in.number, next_warp_);
    case Kind::Return:
      return leave(in, in.number, warp_stopped_);
    case Kind::Cross:
      return leave(in, source_.pauses.size() + in.number, dispatch_);
  }
}

}  // namespace softwarp::engine::jit
