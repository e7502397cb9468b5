// Addresses and accesses. They keep their order, and one of 1 to 32 bytes that is a power of two
// stays one access.
#include <llvm/ADT/MapVector.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include <bit>

#include "engine/jit/compiler/quick/selector.h"

namespace softwarp::engine::jit::quick {
namespace {

namespace pattern = llvm::PatternMatch;

// Offsets stay so far from the end of their 32 bits that the pieces of a vector can be added.
constexpr int kOffsetBits = 30;

// One of those whose opcode for a byte comes before it.
Opcode sized(Opcode op, uint32_t bits) {
  return bits <= 8 ? op.plus(-1) : bits == 16 ? op.with(k66) : op.wide_if(bits == 64);
}

// For the first 4, 8, 16 or 32 bytes of a piece.
Opcode loading(uint32_t size) {
  return size == 32 ? kMovdqu : size == 16 ? kMovdquHalf : kMovd.wide_if(size == 8);
}

Opcode storing(uint32_t size) {
  return size == 32 ? kMovdquOut : size == 16 ? kMovdquHalfOut : kMovdOut.wide_if(size == 8);
}

bool is_one_move(uint32_t size) { return size >= 4 && std::has_single_bit(size); }

Dwords first_dwords(uint32_t count) {
  Dwords mask{};
  std::fill_n(mask.begin(), count, UINT32_MAX);
  return mask;
}

}  // namespace

void Selector::add_to_address(Address& address, Value* term, int64_t factor) {
  const llvm::APInt* known = nullptr;
  Value* other = nullptr;
  if (pattern::match(term, pattern::m_APInt(known))) {
    const uint64_t sum = address.offset + known->getSExtValue() * static_cast<uint64_t>(factor);
    if (llvm::isInt<kOffsetBits>(static_cast<int64_t>(sum)))
      return static_cast<void>(address.offset = static_cast<int32_t>(sum));
  } else if (bits_in(term) == 64) {
    if (pattern::match(term, pattern::m_Add(pattern::m_Value(other), pattern::m_APInt(known)))) {
      add_to_address(address, llvm::cast<llvm::Instruction>(term)->getOperand(1), factor);
      return add_to_address(address, other, factor);
    }
    if (pattern::match(term, pattern::m_Mul(pattern::m_Value(other), pattern::m_Power2(known))) &&
        known->ule(8) && factor == 1)
      return add_to_address(address, other, known->getSExtValue());
  }
  Reg index = sign_extend(word_of(term), bits_in(term));
  if (factor > 8 || !std::has_single_bit(static_cast<uint64_t>(factor)) || factor < 0)
    index = b_.binary(kImul.with(kWide), index, b_.word(std::exchange(factor, 1)));
  if (address.index != kNoReg || address.base == kNoReg) address = {b_.load(kLea, address)};
  address.index = index;
  address.shift = std::countr_zero(static_cast<uint64_t>(factor));
}

Address Selector::address_of(Value* pointer) {
  if (const auto known = variables_.find(pointer); known != variables_.end()) return known->second;
  if (auto* variable = llvm::dyn_cast<llvm::AllocaInst>(pointer))
    return variables_[pointer] =
               b_.in_frame(*variable->getAllocationSize(variable->getDataLayout()),
                           variable->getAlign().value());
  if (auto* global = llvm::dyn_cast<llvm::GlobalVariable>(pointer)) {
    auto* data = llvm::dyn_cast<llvm::ConstantDataSequential>(global->getInitializer());
    if (!data) refuse(*global);
    return variables_[pointer] = b_.in_pool(data->getRawDataValues(), kVectorSize);
  }
  auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(pointer);
  if (!step) return {word_of(pointer)};
  if (step->getNumIndices() != 1 || !is_word(step)) refuse(*step);
  // The word of an earlier step with an index serves, where one more index would not fit.
  auto* earlier = llvm::dyn_cast<llvm::GetElementPtrInst>(step->getPointerOperand());
  Address address = earlier && !step->hasAllConstantIndices() && !earlier->hasAllConstantIndices()
                        ? Address{word_of(earlier)}
                        : address_of(step->getPointerOperand());
  const uint64_t size = step->getDataLayout().getTypeAllocSize(step->getSourceElementType());
  add_to_address(address, step->getOperand(1), static_cast<int64_t>(size));
  return address;
}

Address Selector::scratch() {
  if (scratch_.base == kNoReg) scratch_ = b_.in_frame(kScratchSize, kVectorSize);
  return scratch_;
}

Reg Selector::load_word(Address from, uint32_t bits) {
  return b_.load(bits <= 8 ? kMovzxByte : bits == 16 ? kMovzxHalf : kMov.wide_if(bits == 64), from);
}

void Selector::copy_bytes(Address to, Address from, uint32_t size) {
  for (uint32_t done = 0, step = 0; done < size; done += step) {
    step = std::bit_floor(size - done);
    if (step > 8)
      b_.store(storing(step), to.plus(done), b_.load(loading(step), from.plus(done)));
    else
      b_.store(sized(kStore, 8 * step), to.plus(done), load_word(from.plus(done), 8 * step));
  }
}

Pieces Selector::load(Value* like, Address from) {
  const uint32_t bits = bits_in(like);
  if (!std::has_single_bit(bits) || (bits < 8 && !is_word(like))) refuse(*like);
  if (is_word(like)) return {load_word(from, bits)};
  const uint32_t size = lanes_in(like) * bits / 8, whole = kVectorSize * bits / lane_bits_of(like);
  const Opcode spreading = bits == 8 ? kPmovzxbd : kPmovzxwd;
  Pieces pieces;
  for (uint32_t done = 0; done < size; done += whole) {
    const uint32_t own = std::min(whole, size - done);
    Address place = from.plus(done);
    if (bits >= 32) {
      pieces.push_back(is_one_move(own) ? b_.load(loading(own), place)
                                        : b_.compute({.op = kMaskmov,
                                                      .vvvv = b_.vector(first_dwords(own / 4)),
                                                      .address = place}));
      continue;
    }
    if (own < whole) copy_bytes(scratch(), std::exchange(place, scratch()), own);
    pieces.push_back(b_.load(spreading, place));
  }
  return pieces;
}

void Selector::store(Value* value, Address to) {
  const uint32_t bits = bits_in(value);
  if (!std::has_single_bit(bits)) refuse(*value);
  if (is_word(value)) return b_.store(sized(kStore, bits), to, word_of(value));
  const uint32_t size = lanes_in(value) * bits / 8;
  const uint32_t whole = kVectorSize * bits / lane_bits_of(value);
  const Pieces pieces = pieces_of(value);
  for (uint32_t done = 0; done < size; done += whole) {
    const uint32_t own = std::min(whole, size - done);
    const Reg piece = bits < 32 ? pack(pieces[done / whole], bits) : pieces[done / whole];
    if (is_one_move(own)) {
      b_.store(storing(own), to.plus(done), piece);
    } else {
      b_.store(kMovdquOut, scratch(), piece);
      copy_bytes(to.plus(done), scratch(), own);
    }
  }
}

void Selector::store_masked(llvm::IntrinsicInst& in) {
  Value* value = in.getArgOperand(0);
  const uint32_t bits = bits_in(value);
  if (bits < 32) refuse(in);
  const Address to = address_of(in.getArgOperand(1));
  const Pieces pieces = pieces_of(value);
  Pieces masks = true_flags_of(in.getArgOperand(in.arg_size() - 1), bits);
  if (const uint32_t rest = lanes_in(value) * bits / 32 % 8)
    masks.back() = b_.binary(kPand, masks.back(), b_.vector(first_dwords(rest)));
  for (uint32_t i = 0; i < pieces.size(); ++i)
    b_.emit({.kind = Kind::Effect,
             .op = kMaskmovOut.wide_if(bits == 64),
             .reg = pieces[i],
             .vvvv = masks[i],
             .address = to.plus(int64_t{i} * kVectorSize)});
}

void Selector::select_atomic(llvm::Instruction& in) {
  if (const auto* fence = llvm::dyn_cast<llvm::FenceInst>(&in)) {
    // The CPU keeps all other orders by itself.
    if (fence->getOrdering() == llvm::AtomicOrdering::SequentiallyConsistent &&
        fence->getSyncScopeID() != llvm::SyncScope::SingleThread)
      b_.emit({.kind = Kind::Effect, .op = kMfence, .rm = kRax});
    return;
  }
  const Address place = address_of(in.getOperand(0));
  const uint32_t bits = bits_in(in.getOperand(1));
  const Reg operand = word_of(in.getOperand(1));
  if (const auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&in)) {
    if (update->getOperation() != llvm::AtomicRMWInst::Add) refuse(in);
    return give(
        in,
        {b_.compute(
            {.kind = Kind::Effect, .op = sized(kXadd, bits), .reg = operand, .address = place})});
  }
  const Reg wanted = word_of(in.getOperand(2));
  b_.set(kRax, operand);
  b_.store(sized(kCmpxchg, bits), place, wanted);
  give(in, {b_.copy(kRax), choose(kEqual, b_.word(1), b_.word(0))});
}

}  // namespace softwarp::engine::jit::quick
