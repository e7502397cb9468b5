// Moving lanes within pieces and among them.
#include <bit>

#include "engine/jit/compiler/quick/selector.h"

namespace softwarp::engine::jit::quick {
namespace {

constexpr Dwords kInOrder{0, 1, 2, 3, 4, 5, 6, 7};
constexpr uint32_t kDwords = kInOrder.size();

// Of kPermq and kShufps.
constexpr uint8_t picking(int a, int b, int c, int d) { return a | b << 2 | c << 4 | d << 6; }

uint64_t constant_index(Value* index) {
  return llvm::cast<llvm::ConstantInt>(index)->getZExtValue();
}

}  // namespace

Reg Selector::broadcast(Reg word, uint32_t lane_bits) {
  const bool is_wide = lane_bits == 64;
  const Reg all =
      b_.unary(is_wide ? kBroadcastq : kBroadcastd, b_.unary(kMovd.wide_if(is_wide), word));
  b_.function.registers[all].splat_dwords = lane_bits / 32;
  return all;
}

Reg Selector::permute(Reg piece, const Dwords& picks) {
  const uint32_t period = b_.function.registers[piece].splat_dwords;
  const auto is_same = [&](uint32_t a, uint32_t b) { return a % period == b % period; };
  if (std::ranges::equal(picks, kInOrder, is_same)) return piece;
  return b_.binary(kPermd, b_.vector(picks), piece);
}

Pieces Selector::widen(Opcode op, const Pieces& x, uint32_t lanes) {
  Pieces results;
  for (uint32_t i = 0; i < piece_count(lanes, 64); ++i) {
    const bool is_there = i % 2 == 0 || b_.function.registers[x[i / 2]].splat_dwords < kDwords;
    const Reg half = is_there ? x[i / 2] : b_.unary(kPermq, x[i / 2], picking(2, 3, 2, 3));
    results.push_back(b_.unary(op, half));
  }
  return results;
}

Pieces Selector::narrow(Opcode op, const Pieces& x) {
  Pieces results;
  for (size_t i = 0; i < x.size(); i += 2) {
    const Reg low = b_.unary(op, x[i]);
    results.push_back(i + 1 == x.size() ? low
                                        : b_.binary(kInsertHalf, low, b_.unary(op, x[i + 1]), 1));
  }
  return results;
}

Pieces Selector::halves_of_lanes(const Pieces& x, bool are_high) {
  Pieces results;
  for (size_t i = 0; i < x.size(); i += 2) {
    const Reg mixed = b_.binary(kShufps, x[i], x[std::min(i + 1, x.size() - 1)],
                                are_high ? picking(1, 3, 1, 3) : picking(0, 2, 0, 2));
    results.push_back(b_.unary(kPermq, mixed, picking(0, 2, 1, 3)));
  }
  return results;
}

Reg Selector::pack(Reg piece, uint32_t bits) {
  piece = b_.unary(kPermq, b_.binary(kPackusdw, piece, piece), picking(0, 2, 0, 2));
  return bits == 16 ? piece : b_.binary(kPackuswb, piece, piece);
}

// Each piece of the result is a blend of those that its dwords come from, each put in order.
Pieces Selector::shuffle(llvm::ShuffleVectorInst& in) {
  const Pieces sources[] = {pieces_of(in.getOperand(0)), pieces_of(in.getOperand(1))};
  const uint32_t width = lane_bits_of(&in) / 32, source_lanes = lanes_in(in.getOperand(0));
  const llvm::ArrayRef<int> mask = in.getShuffleMask();
  Pieces results;
  for (uint32_t first = 0; first < mask.size() * width; first += kDwords) {
    std::array<Reg, kDwords> pieces;
    Dwords places{};
    pieces.fill(kNoReg);
    for (uint32_t i = 0; i < kDwords; ++i)
      if (const uint32_t lane = (first + i) / width; lane < mask.size() && mask[lane] >= 0) {
        const uint32_t dword = mask[lane] % source_lanes * width + i % width;
        pieces[i] = sources[mask[lane] / source_lanes][dword / kDwords];
        places[i] = dword % kDwords;
      }
    Reg result = kNoReg;
    for (const Reg& piece : pieces) {
      if (piece == kNoReg) continue;
      const Reg source = piece;
      Dwords picks = kInOrder;
      uint8_t taken = 0;
      for (uint32_t i = 0; i < kDwords; ++i)
        if (pieces[i] == source) {
          picks[i] = places[i];
          pieces[i] = kNoReg;
          taken |= 1 << i;
        }
      const Reg ordered = permute(source, picks);
      result = result == kNoReg ? ordered : b_.binary(kBlendd, result, ordered, taken);
    }
    results.push_back(result == kNoReg ? b_.vector({}) : result);
  }
  return results;
}

Pieces Selector::insert(llvm::Instruction& in) {
  Value* element = in.getOperand(1);
  if (!llvm::isa<llvm::ConstantInt>(in.getOperand(2))) refuse(in);
  const uint32_t lane_bits = lane_bits_of(&in), width = lane_bits / 32;
  const uint64_t dword = constant_index(in.getOperand(2)) * width;
  Reg all = kNoReg;
  if (is_word(element)) {
    all = broadcast(word_of(element), lane_bits);
  } else {
    all = b_.unary(width == 2 ? kBroadcastq : kBroadcastd, pieces_of(element)[0]);
    b_.function.registers[all].splat_dwords = width;
  }
  Pieces pieces = pieces_of(in.getOperand(0));
  Reg& piece = pieces[dword / kDwords];
  piece = llvm::isa<llvm::UndefValue>(in.getOperand(0))
              ? all
              : b_.binary(kBlendd, piece, all, ((1 << width) - 1) << dword % kDwords);
  return pieces;
}

void Selector::extract(llvm::Instruction& in) {
  const Pieces pieces = pieces_of(in.getOperand(0));
  const uint32_t width = lane_bits_of(&in) / 32;
  // An index past the end gives poison, which may be any lane.
  const uint32_t room = std::bit_ceil(lanes_in(in.getOperand(0)));
  if (Value* index = in.getOperand(1); !llvm::isa<llvm::ConstantInt>(index)) {
    if (room * width * 4 > kScratchSize) refuse(in);
    Address place = scratch();
    for (size_t i = 0; i < pieces.size(); ++i)
      b_.store(kMovdquOut, place.plus(static_cast<int64_t>(i * kVectorSize)), pieces[i]);
    place.index = b_.binary(kAnd, word_of(index), b_.word(room - 1));
    place.shift = 1 + width;
    return give(in, load(&in, place));
  }
  const uint32_t dword = constant_index(in.getOperand(1)) % lanes_in(in.getOperand(0)) * width;
  Dwords picks = kInOrder;
  for (uint32_t i = 0; i < width; ++i) picks[i] = dword % kDwords + i;
  give_lanes(in, {permute(pieces[dword / kDwords], picks)});
}

}  // namespace softwarp::engine::jit::quick
