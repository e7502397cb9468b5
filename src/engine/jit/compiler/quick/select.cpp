// The order of the blocks, the flow between them, calls, and the choice among the other files.
#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/ProfDataUtils.h>

#include <stdexcept>

#include "engine/jit/compiler/quick/quick.h"
#include "engine/jit/compiler/quick/selector.h"

namespace softwarp::engine::jit::quick {
namespace {

using llvm::BasicBlock;
using Op = llvm::Instruction;

constexpr uint32_t kNoSide = 2;

uint32_t unlikely_side(const BasicBlock& block) {
  uint64_t weights[2] = {};
  if (!llvm::isa<llvm::BranchInst>(block.getTerminator()) ||
      !llvm::extractBranchWeights(*block.getTerminator(), weights[0], weights[1]))
    return kNoSide;
  return weights[0] * 16 < weights[1] ? 0 : weights[1] * 16 < weights[0] ? 1 : kNoSide;
}

// Reverse postorder, in which a branch's first side follows it.
std::vector<BasicBlock*> order_blocks(llvm::Function& function) {
  std::vector<BasicBlock*> order;
  llvm::DenseSet<BasicBlock*> seen;
  std::vector<std::pair<BasicBlock*, uint32_t>> path;
  const auto visit = [&](BasicBlock* block) {
    if (seen.insert(block).second) path.emplace_back(block, llvm::succ_size(block));
  };
  for (visit(&function.getEntryBlock()); !path.empty();) {
    if (auto& [block, left] = path.back(); left > 0) {
      visit(block->getTerminator()->getSuccessor(--left));
    } else {
      order.push_back(block);
      path.pop_back();
    }
  }
  return {order.rbegin(), order.rend()};
}

bool is_flags(const Value* value) { return value->getType()->isVectorTy() && bits_in(value) == 1; }

}  // namespace

Function select_instructions(llvm::Function& function) { return Selector().run(function); }

void Selector::refuse(const Value& value) {
  std::string text = "the quick tier has no code for ";
  llvm::raw_string_ostream(text) << value;
  throw std::runtime_error(text);
}

Function Selector::run(llvm::Function& function) {
  const std::vector<BasicBlock*> order = order_blocks(function);
  llvm::DenseSet<BasicBlock*> likely{order[0]};
  for (BasicBlock* block : order) {
    blocks_[block] = b_.add_block(!likely.contains(block));
    const uint32_t sides = llvm::succ_size(block);
    for (uint32_t side = 0; side < sides; ++side) {
      BasicBlock* target = block->getTerminator()->getSuccessor(side);
      const bool is_likely = likely.contains(block) && side != unlikely_side(*block);
      if (is_likely) likely.insert(target);
      if (sides > 1 && !target->phis().empty()) edges_[{block, side}] = b_.add_block(!is_likely);
    }
    for (llvm::PHINode& phi : block->phis()) {
      Pieces pieces(piece_count(lanes_in(&phi), lane_bits_of(&phi)));
      for (Reg& piece : pieces) piece = b_.fresh({.is_vector = !is_word(&phi)});
      give(phi, pieces);
    }
  }

  for (llvm::Argument& argument : function.args())
    give(argument, {b_.copy(kArgumentRegs.at(argument.getArgNo()))});
  for (llvm::Argument& argument : function.args())
    give(argument, {fit(word_of(&argument), bits_in(&argument))});
  for (BasicBlock* block : order) {
    b_.enter(blocks_[block]);
    for (llvm::Instruction& in : *block) select(in);
  }
  return std::move(b_.function);
}

Pieces Selector::constant_pieces(llvm::Constant* constant, uint32_t lane_bits) {
  const auto bits_of = [&](const llvm::Constant* element) -> uint64_t {
    if (const auto* integer = llvm::dyn_cast<llvm::ConstantInt>(element))
      return is_flags(constant) ? integer->getSExtValue() : integer->getZExtValue();
    if (const auto* real = llvm::dyn_cast<llvm::ConstantFP>(element))
      return real->getValue().bitcastToAPInt().getZExtValue();
    if (!llvm::isa<llvm::UndefValue>(element) && !element->isNullValue()) refuse(*constant);
    return 0;
  };
  if (is_word(constant)) return {b_.word(bits_of(constant))};
  const uint32_t lanes = lanes_in(constant);
  Pieces pieces(piece_count(lanes, lane_bits));
  if (const auto* same = constant->getType()->isVectorTy() ? constant->getSplatValue() : constant) {
    std::ranges::fill(pieces, b_.splat(bits_of(same), lane_bits));
    return pieces;
  }
  for (uint32_t piece = 0; piece < pieces.size(); ++piece) {
    Dwords dwords{};
    for (uint32_t i = 0; i < dwords.size(); ++i)
      if (const uint32_t bit = 32 * (8 * piece + i); bit / lane_bits < lanes) {
        const llvm::Constant* element = constant->getAggregateElement(bit / lane_bits);
        if (!element) refuse(*constant);
        dwords[i] = bits_of(element) >> bit % lane_bits;
      }
    pieces[piece] = b_.vector(dwords);
  }
  return pieces;
}

Pieces Selector::pieces_of(Value* value) {
  if (const auto known = values_.find(value); known != values_.end()) return known->second;
  if (llvm::isa<llvm::AllocaInst, llvm::GlobalVariable>(value))
    return {b_.load(kLea, address_of(value))};
  auto* constant = llvm::dyn_cast<llvm::Constant>(value);
  if (!constant || is_flags(value)) refuse(*value);
  Pieces pieces = constant_pieces(constant, lane_bits_of(value));
  give(*value, pieces);
  return pieces;
}

// All are read before any is written.
void Selector::pass_to_phis(BasicBlock* from, BasicBlock* to) {
  std::vector<std::pair<Reg, Reg>> moves;
  llvm::SmallDenseSet<Reg, 16> written;
  for (llvm::PHINode& phi : to->phis()) {
    Value* incoming = phi.getIncomingValueForBlock(from);
    if (llvm::isa<llvm::UndefValue>(incoming) && !is_word(incoming)) continue;
    const Pieces targets = pieces_of(&phi), sources = pieces_of(incoming);
    for (size_t i = 0; i < targets.size(); ++i)
      if (targets[i] != sources[i]) {
        moves.emplace_back(targets[i], sources[i]);
        written.insert(targets[i]);
      }
  }
  for (auto& [target, source] : moves)
    if (written.contains(source)) source = b_.copy(source);
  for (const auto& [target, source] : moves)
    b_.emit({.kind = Kind::Assign, .result = target, .reg = source});
  b_.emit({.kind = Kind::Jump, .target = blocks_[to]});
}

void Selector::select_branch(llvm::BranchInst& in) {
  BasicBlock* from = in.getParent();
  if (in.isUnconditional()) return pass_to_phis(from, in.getSuccessor(0));
  const auto target = [&](uint32_t side) {
    return edges_.lookup_or({from, side}, blocks_[in.getSuccessor(side)]);
  };
  b_.emit({.kind = Kind::Branch, .control = test(in.getCondition()), .target = target(0)});
  b_.emit({.kind = Kind::Jump, .target = target(1)});
  for (const uint32_t side : {0, 1})
    if (edges_.contains({from, side})) {
      b_.enter(target(side));
      pass_to_phis(from, in.getSuccessor(side));
    }
}

// Every function is called in the usual way, whatever it promises to preserve.
void Selector::select_call(llvm::CallInst& in) {
  if (auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&in))
    return select_intrinsic(*intrinsic);
  if (in.isInlineAsm()) return give(in, written_arithmetic(in));
  std::vector<Reg> arguments;
  for (Value* argument : in.args()) arguments.push_back(word_of(argument));
  const llvm::Function* callee = in.getCalledFunction();
  const Reg pointer = callee ? kNoReg : word_of(in.getCalledOperand());
  b_.emit({.kind = Kind::Flush});
  for (size_t i = 0; i < arguments.size(); ++i) b_.set(kArgumentRegs.at(i), arguments[i]);
  std::vector<std::string>& callees = b_.function.callees;
  if (callee)
    callees.push_back(callee->getName().str());
  else
    b_.set(kRax, pointer);
  b_.emit({.kind = in.isMustTailCall() ? Kind::Leave : Kind::Call,
           .target = callee ? static_cast<uint32_t>(callees.size() - 1) : kNoReg});
  if (!in.getType()->isVoidTy()) give(in, {fit(b_.copy(kRax), bits_in(&in))});
}

void Selector::select_intrinsic(llvm::IntrinsicInst& in) {
  const auto count = [&](Opcode op) {
    if (!is_word(&in) || bits_in(&in) < 32) refuse(in);
    give(in, {b_.unary(op.wide_if(bits_in(&in) == 64), word_of(in.getArgOperand(0)))});
  };
  switch (in.getIntrinsicID()) {
    case llvm::Intrinsic::assume:
    case llvm::Intrinsic::sideeffect:
      return;
    case llvm::Intrinsic::prefetch:
      return b_.store(kPrefetch, address_of(in.getArgOperand(0)), kNoReg);
    case llvm::Intrinsic::masked_store:
      return store_masked(in);
    case llvm::Intrinsic::ctpop:
      return count(kPopcnt);
    case llvm::Intrinsic::ctlz:
      return count(kLzcnt);
    case llvm::Intrinsic::cttz:
      return count(kTzcnt);
    default:
      return give(in, lane_intrinsic(in));
  }
}

void Selector::select(llvm::Instruction& in) {
  // The expansions have left those unused.
  if (bits_in(&in) == 128) return;
  if (in.isBinaryOp() || in.isUnaryOp()) {
    if (is_flags(&in)) return select_logic(in);
    return give(in, is_word(&in) ? Pieces{word_arithmetic(in)} : lane_arithmetic(in));
  }
  Value* first = in.getNumOperands() > 0 ? in.getOperand(0) : nullptr;
  if (in.isCast()) {
    if (is_word(first) && is_word(&in)) return give(in, {word_cast(in)});
    if (in.getOpcode() == Op::BitCast && is_word(first) && is_flags(&in))
      return static_cast<void>(flags_[&in] = {pieces_of(first)});
    if (in.getOpcode() == Op::BitCast && is_flags(first) && is_word(&in))
      return give(in, true_flags_of(first, 0));
    return give_lanes(in, lane_cast(in));
  }
  switch (in.getOpcode()) {
    case Op::PHI:
    case Op::Alloca:
    case Op::Unreachable:
      return;
    case Op::Freeze:
      return give(in, pieces_of(first));
    case Op::ICmp:
    case Op::FCmp:
      return select_compare(llvm::cast<llvm::CmpInst>(in));
    case Op::Select: {
      if (!is_word(&in)) return give(in, blend(llvm::cast<llvm::SelectInst>(in)));
      const Reg if_true = word_of(in.getOperand(1)), if_false = word_of(in.getOperand(2));
      return give(in, {choose(test(first), if_true, if_false)});
    }
    case Op::ShuffleVector:
      return give(in, shuffle(llvm::cast<llvm::ShuffleVectorInst>(in)));
    case Op::InsertElement:
      return give(in, insert(in));
    case Op::ExtractElement:
      return extract(in);
    case Op::ExtractValue:
      return give(in, {pieces_of(first)[llvm::cast<llvm::ExtractValueInst>(in).getIndices()[0]]});
    case Op::GetElementPtr:
      return give(in, {b_.load(kLea, address_of(&in))});
    case Op::Load:
      return give(in, load(&in, address_of(first)));
    case Op::Store:
      return store(first, address_of(in.getOperand(1)));
    case Op::Fence:
    case Op::AtomicRMW:
    case Op::AtomicCmpXchg:
      return select_atomic(in);
    case Op::Call:
      return select_call(llvm::cast<llvm::CallInst>(in));
    case Op::Br:
      return select_branch(llvm::cast<llvm::BranchInst>(in));
    case Op::Ret:
      if (in.getParent()->getTerminatingMustTailCall()) return;
      if (first) b_.set(kRax, word_of(first));
      return b_.emit({.kind = Kind::Leave});
    default:
      refuse(in);
  }
}

}  // namespace softwarp::engine::jit::quick
