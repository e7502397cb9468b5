#include "engine/jit/compiler/transfer.h"

#include <algorithm>
#include <bit>
#include <set>

#include "engine/jit/compiler/lane_mover.h"
#include "ir/builder.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit {
namespace {

using ir::kWarpSize;
using ir::Op;
using Values = LaneBuilder::Values;

constexpr uint32_t kShortestRun = 8;
constexpr uint32_t kWideRegister = 64;  // bytes

// A wide access and a shuffle beat single elements while this share of what they cover is used.
constexpr int64_t kSparsestLoad = 4;
constexpr int64_t kSparsestStore = 4;

}  // namespace

Transfer::Transfer(LaneBuilder& builder, const ir::Instruction& in, Value* mask)
    : b_(builder),
      in_(in),
      mask_(mask),
      is_whole_(ir::must_not_tear(in) ||
                (in.size == 8 && ir::address_width(in.space) == ir::Width::B64)),
      size_(in.op == Op::Atomic ? ir::access_size(in) : in.size),
      count_(ir::access_size(in) / size_) {}

// LLVM cuts a volatile access into the CPU's vectors, but no further, and makes it only once.
Value* Transfer::load(llvm::Type* type, Value* place) {
  // A vector may come from the stack, where a gather has put it.
  if (in_.space == ir::Space::Param && !type->isVectorTy()) return b_.load_fixed(type, place);
  return b_.CreateAlignedLoad(type, place, llvm::Align(1), is_whole_);
}

void Transfer::store(Value* value, Value* place) {
  b_.CreateAlignedStore(value, place, llvm::Align(1), is_whole_);
}

Value* Transfer::widen(Value* elements) {
  if (size_ >= 4) return elements;
  return b_.CreateIntCast(elements, elements->getType()->getWithNewBitWidth(32),
                          ir::is_signed(in_.type));
}

Value* Transfer::narrow(Value* lanes) {
  return b_.CreateTrunc(lanes, lanes->getType()->getWithNewBitWidth(8 * size_));
}

// Cuts the warp into the fewest equal runs of lanes that each lie close together.
bool Transfer::find_runs(const Values& starts, const Pattern& pattern,
                         std::vector<Run>& runs) const {
  // Shorter runs that are dense are better than long ones with gaps.
  for (const int64_t sparsest : {int64_t{1}, in_.op == Op::Load ? kSparsestLoad : kSparsestStore})
    for (uint32_t lanes = kWarpSize / starts.size(); lanes >= kShortestRun; lanes /= 2) {
      runs.clear();
      for (uint32_t first = 0; first < kWarpSize; first += lanes) {
        const std::set<int64_t> offsets(&pattern[first], &pattern[first] + lanes);
        const int64_t elements = (*offsets.rbegin() - *offsets.begin()) / size_ + count_;
        if (elements <= sparsest * lanes * count_ &&
            (in_.op == Op::Load || offsets.size() == lanes))
          runs.push_back({starts[first * starts.size() / kWarpSize], first, lanes, *offsets.begin(),
                          elements});
      }
      if (runs.size() * lanes == kWarpSize) return true;
    }
  return false;
}

Values Transfer::load_runs(const std::vector<Run>& runs, const Pattern& pattern) {
  std::vector<Values> parts(count_);
  for (const Run& run : runs) {
    Value* all =
        load(b_.lanes_of(b_.getIntNTy(8 * size_), run.elements), b_.at(run.start, run.low));
    for (uint32_t element = 0; element < count_; ++element) {
      std::vector<int> picks;
      for (uint32_t lane = run.first; lane < run.first + run.lanes; ++lane)
        picks.push_back(static_cast<int>((pattern[lane] - run.low) / size_ + element));
      parts[element].push_back(b_.CreateShuffleVector(all, picks));
    }
  }
  Values results;
  for (const Values& part : parts) results.push_back(widen(b_.concatenate(part)));
  // LLVM would compute on the gaps too and shuffle last, which for a mask goes bit by bit.
  if (runs[0].elements > int64_t{runs[0].lanes} * count_)
    for (Value*& lanes : results) {
      llvm::Type* reals = b_.lanes_of(size_ == 8 ? b_.getDoubleTy() : b_.getFloatTy());
      lanes = b_.CreateBitCast(b_.CreateArithmeticFence(b_.CreateBitCast(lanes, reals), reals),
                               lanes->getType());
    }
  return results;
}

void Transfer::store_runs(const std::vector<Run>& runs, const Pattern& pattern, Value* mask) {
  Values elements;
  for (Value* lanes : data) elements.push_back(narrow(lanes));
  elements.resize(std::bit_ceil(elements.size()), elements[0]);
  Value* all = b_.concatenate(elements);
  for (const Run& run : runs) {
    std::vector<int> picks(run.elements, 0);
    std::vector<int> owners(run.elements, kWarpSize);
    for (uint32_t lane = run.first; lane < run.first + run.lanes; ++lane)
      for (uint32_t element = 0; element < count_; ++element) {
        const int64_t place = (pattern[lane] - run.low) / size_ + element;
        picks[place] = static_cast<int>(element * kWarpSize + lane);
        owners[place] = static_cast<int>(lane);
      }
    Value* written = b_.pick_flags(mask, owners);
    Value* value = b_.CreateShuffleVector(all, picks);
    Value* place = b_.at(run.start, run.low);
    if (auto* known = llvm::dyn_cast<llvm::Constant>(written); known && known->isAllOnesValue())
      store(value, place);
    else if (is_private() && !b_.has_avx512)
      store(b_.CreateSelect(written, value, load(value->getType(), place)), place);
    else if (b_.has_avx512 && !std::has_single_bit(owners.size()))
      store_by_registers(all, picks, place, mask, owners);
    else
      b_.CreateMaskedStore(value, place, llvm::Align(1), written);
  }
}

// LLVM would build a mask of another length bit by bit.
void Transfer::store_by_registers(Value* all, std::vector<int> picks, Value* place, Value* mask,
                                  std::vector<int> owners) {
  const size_t width = std::min<size_t>(kWideRegister / size_, std::bit_ceil(picks.size()));
  picks.resize(llvm::alignTo(picks.size(), width));
  owners.resize(picks.size(), kWarpSize);
  for (size_t at = 0; at < picks.size(); at += width)
    b_.CreateMaskedStore(b_.CreateShuffleVector(all, llvm::ArrayRef(picks).slice(at, width)),
                         b_.at(place, at * size_), llvm::Align(1),
                         b_.pick_flags(mask, {&owners[at], &owners[at] + width}));
}

Values Transfer::scatter_pattern(const Values& starts, const Pattern& pattern) {
  if (starts.size() == 1 && in_.op == Op::Load && count_ == 1 && !b_.has_avx512)
    return {widen(
        load(b_.lanes_of(b_.getIntNTy(8 * size_)), pick_to_stack(b_, starts[0], pattern, size_)))};
  if (starts.size() == 1) {
    const int64_t low = std::ranges::min(pattern);
    Value* offsets = b_.constant_lanes(b_.getInt32Ty(), pattern);
    return by_lanes(b_.at(starts[0], low), b_.CreateSub(offsets, b_.number(offsets, low)));
  }
  const Form form{.groups = static_cast<uint32_t>(starts.size()), .pattern = pattern};
  Held offsets{&form, ir::Width::B64};
  for (size_t group = 0; group < starts.size(); ++group)
    offsets.bases[group] = b_.CreatePtrDiff(b_.getInt8Ty(), starts[group], starts[0]);
  return by_lanes(starts[0], b_.expand(offsets));
}

Values Transfer::by_pattern(const Values& starts, const Pattern& pattern, uint32_t result_groups) {
  llvm::Type* type = b_.getIntNTy(8 * size_);
  Values results(size_t{count_} * result_groups);
  for (uint32_t group = 0; group < result_groups; ++group) {
    const uint32_t lane = group * kWarpSize / result_groups;
    Value* place = b_.at(starts[lane * starts.size() / kWarpSize], pattern[lane]);
    Value* all = ir::must_not_tear(in_) ? load(b_.lanes_of(type, count_), place) : nullptr;
    for (uint32_t element = 0; element < count_; ++element)
      results[element * result_groups + group] =
          widen(all ? b_.CreateExtractElement(all, element)
                    : load(type, b_.at(place, size_t{element} * size_)));
  }
  if (result_groups) return results;

  const bool is_one_place = starts.size() == 1 && pattern == Pattern();
  if (is_one_place && in_.op == Op::Store) {
    Value* last = b_.last_lane(mask_);
    Value* all = llvm::PoisonValue::get(b_.lanes_of(type, count_));
    for (uint32_t element = 0; element < count_; ++element)
      all = b_.CreateInsertElement(all, narrow(b_.CreateExtractElement(data[element], last)),
                                   element);
    store(all, starts[0]);
    return {};
  }
  if (is_one_place && in_.op == Op::Atomic) return update_one_place(starts[0]);
  std::vector<Run> runs;
  if (in_.op == Op::Atomic || !find_runs(starts, pattern, runs))
    return scatter_pattern(starts, pattern);
  if (in_.op == Op::Load) return load_runs(runs, pattern);

  const auto store_with = [&](Value* mask) {
    store_runs(runs, pattern, mask);
    return Values();
  };
  const bool is_dense = std::ranges::all_of(
      runs, [&](const Run& run) { return run.elements == int64_t{run.lanes} * count_; });
  // Some CPUs do AVX2's masked stores an element at a time, and it has none for narrow elements.
  const bool can_mask = b_.has_avx512 || is_private() || (size_ >= 4 && !ir::must_not_tear(in_));
  const auto store_some = [&] {
    return can_mask ? store_with(mask_) : scatter_pattern(starts, pattern);
  };
  if (!is_dense || (b_.has_avx512 && count_ == 1)) return store_some();
  Value* all = b_.getInt32(ir::kAllLanes);
  return b_.choose(b_.CreateICmpEQ(mask_, all), [&] { return store_with(all); }, store_some, false);
}

Values Transfer::by_lanes(Value* base, Value* offsets) {
  if (in_.op == Op::Atomic) return update_lanes(base, offsets);
  const uint32_t whole = size_ * count_;
  Pattern steps;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) steps[lane] = int64_t{lane} * whole;
  const auto side_by_side = [&](Value* start) {
    return std::vector<Run>{{start, 0, kWarpSize, 0, int64_t{kWarpSize} * count_}};
  };
  const bool has_instruction = b_.has_avx512 && size_ >= 4 && count_ == 1;
  // With 64-bit offsets the CPU's own gather takes twice as long, and loses to plain loads.
  if (in_.op == Op::Load && has_instruction && offsets->getType()->getScalarSizeInBits() == 32) {
    llvm::Type* type = b_.lanes_of(b_.getIntNTy(8 * size_));
    return {b_.CreateMaskedGather(type, b_.CreatePtrAdd(base, offsets), llvm::Align(size_),
                                  b_.to_flags(mask_), llvm::Constant::getNullValue(type))};
  }
  if (in_.op == Op::Load)
    return load_runs(side_by_side(gather_to_stack(b_, base, offsets, mask_, whole)), steps);
  if (has_instruction) {
    b_.CreateMaskedScatter(data[0], b_.CreatePtrAdd(base, offsets), llvm::Align(size_),
                           b_.to_flags(mask_));
    return {};
  }
  store_runs(side_by_side(staging_area(b_)), steps, b_.getInt32(ir::kAllLanes));
  scatter_from_stack(b_, base, offsets, mask_, whole);
  return {};
}

// Local memory keeps the halves of a 64-bit element in two lines.
Values Transfer::in_words(const std::function<Values()>& move) {
  if (size_ < 8) return move();
  size_ = 4;
  count_ *= 2;
  Values words;
  for (Value* lanes : data)
    for (const int shift : {0, 32}) words.push_back(narrow(b_.CreateLShr(lanes, shift)));
  data = words;
  words = move();
  Values results;
  const auto wide = [&](size_t word) {
    return b_.CreateZExt(words[word], b_.vector_type(ir::Width::B64));
  };
  for (size_t word = 0; word < words.size(); word += 2)
    results.push_back(b_.CreateOr(wide(word), b_.CreateShl(wide(word + 1), 32)));
  return results;
}

Values Transfer::by_lines(Value* line) {
  return in_words([&] {
    Values results;
    for (uint32_t word = 0; word < count_; ++word) {
      Value* place = b_.at(line, size_t{word} * kLocalLine);
      Value* old = b_.load(b_.vector_type(ir::Width::B32), place, 64);
      if (in_.op == Op::Load)
        results.push_back(old);
      else
        b_.store(b_.CreateSelect(b_.to_flags(mask_), data[word], old), place, 64);
    }
    return results;
  });
}

Values Transfer::within_line(Value* line, Value* first_byte) {
  llvm::Type* type = b_.vector_type(ir::Width::B32);
  Value* old = b_.load(type, line, 64);
  Value* words = old;
  Values results;
  for (uint32_t element = 0; element < count_; ++element) {
    Value* shift =
        b_.splat(b_.CreateShl(b_.CreateAdd(first_byte, b_.getInt32(element * size_)), 3));
    if (in_.op == Op::Load) {
      results.push_back(widen(narrow(b_.CreateLShr(old, shift))));
      continue;
    }
    Value* field = b_.CreateShl(b_.number(old, (1 << 8 * size_) - 1), shift);
    Value* changes = b_.CreateXor(words, b_.CreateShl(data[element], shift));
    words = b_.CreateXor(words, b_.CreateAnd(changes, field));
  }
  if (in_.op == Op::Store) b_.store(b_.CreateSelect(b_.to_flags(mask_), words, old), line, 64);
  return results;
}

// Each bit of the numbers halves the candidates.
Value* Transfer::select_word(Value* base, Value* numbers, uint32_t words) {
  Values left;
  for (uint32_t word = 0; word < words; ++word)
    left.push_back(b_.load(numbers->getType(), b_.at(base, size_t{word} * kLocalLine), 64));
  for (int bit = 0; left.size() > 1; ++bit, left.resize((left.size() + 1) / 2)) {
    Value* is_odd = b_.CreateIsNeg(b_.CreateShl(numbers, 31 - bit));
    for (size_t i = 0; i < left.size(); i += 2)
      left[i / 2] = i + 1 < left.size() ? b_.CreateSelect(is_odd, left[i + 1], left[i]) : left[i];
  }
  return left[0];
}

Values Transfer::by_selects(Value* base, Value* offsets, uint32_t words) {
  return in_words([&] {
    Values results;
    for (uint32_t element = 0; element < count_; ++element) {
      Value* place = b_.CreateAdd(offsets, b_.number(offsets, int64_t{element} * size_));
      Value* numbers = b_.CreateLShr(place, 2);
      Value* shift = size_ < 4 ? b_.CreateShl(b_.CreateAnd(place, 3), 3) : b_.number(place, 0);
      if (in_.op == Op::Load) {
        results.push_back(widen(narrow(b_.CreateLShr(select_word(base, numbers, words), shift))));
        continue;
      }
      Value* field = b_.CreateShl(b_.number(place, (int64_t{1} << 8 * size_) - 1), shift);
      Value* bits = b_.CreateAnd(b_.CreateShl(data[element], shift), field);
      numbers = b_.CreateSelect(b_.to_flags(mask_), numbers, b_.number(numbers, -1));
      for (uint32_t word = 0; word < words; ++word) {
        Value* line = b_.at(base, size_t{word} * kLocalLine);
        Value* old = b_.load(place->getType(), line, 64);
        b_.store(b_.CreateSelect(b_.CreateICmpEQ(numbers, b_.number(numbers, word)),
                                 b_.CreateOr(b_.CreateAnd(old, b_.CreateNot(field)), bits), old),
                 line, 64);
      }
    }
    return results;
  });
}

Values Transfer::by_local_lanes(Value* base, Value* offsets) {
  return in_words([&] {
    if (size_ < 4) return by_lanes(base, offsets);
    Values results;
    for (uint32_t word = 0; word < count_; ++word) {
      Transfer one = *this;
      one.count_ = 1;
      if (in_.op == Op::Store) one.data = {data[word]};
      for (Value* lanes : one.by_lanes(b_.at(base, size_t{word} * kLocalLine), offsets))
        results.push_back(lanes);
    }
    return results;
  });
}

}  // namespace softwarp::engine::jit
