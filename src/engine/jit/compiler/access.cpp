// Loads, stores and atomics: a quick test that the whole warp stays in one span, and the cheapest
// instructions for its addresses. When the test fails, the runtime takes the lanes one by one.
#include <algorithm>
#include <bit>

#include "engine/jit/compiler/arithmetic.h"
#include "engine/jit/compiler/emitter.h"
#include "engine/jit/compiler/transfer.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit {

using ir::kWarpSize;
using ir::Op;
using ir::Space;

namespace {

constexpr uint32_t kCacheLine = 64;
constexpr uint32_t kPrefetchDistance = 1024;
// A tile has many rows in flight, and its neighbour is only a row's width away.
constexpr uint32_t kTilePrefetchDistance = 256;
constexpr uint32_t kLongLoop = 8;
constexpr uint32_t kRoundsAhead = 8;

}  // namespace

class Emitter::Access {
 public:
  Access(Emitter& emitter, const ir::Instruction& in)
      : e_(emitter),
        b_(emitter.b_),
        in_(in),
        size_(ir::access_size(in)),
        shape_(emitter.plan_.shape_of(in.operands[0])),
        result_(emitter.plan_.result_shape_of(in)),
        address_(emitter.read(in.operands[0])),
        transfer_(b_, in, emitter.mask_) {
    for (size_t i = 1; i < in.operands.size(); ++i)
      transfer_.data.push_back(emitter.read_lanes(in.operands[i]));
  }

  // For each result a vector, or a scalar for each group.
  void emit() {
    const Values values = choose_path();
    const uint32_t parts = std::max(result_.groups, 1U);
    for (size_t i = 0; i < in_.results.size(); ++i) {
      Held held{&result_, in_.results[i].width};
      std::copy_n(&values[i * parts], parts, held.bases.begin());
      e_.write(in_.results[i], held);
    }
  }

 private:
  Values choose_path() {
    const bool is_read_only = in_.space == Space::Const || in_.space == Space::Param;
    // A generic atomic may be a shared one, which adds floats differently.
    if ((is_read_only && in_.op != Op::Load) ||
        (in_.op == Op::Atomic &&
         (in_.space == Space::Local || (in_.space == Space::Generic && ir::is_float(in_.type)))))
      return slow();

    find_span();
    if (in_.space == Space::Local) return local();
    // The CPU's manuals promise a whole move only for each lane's own 16 bytes.
    if (in_.order != ir::Order::Weak && ir::must_not_tear(in_)) return apart();
    const bool is_aligned =
        std::ranges::all_of(shape_.pattern, [&](int64_t offset) { return offset % size_ == 0; });
    if (shape_.is_vector()) return scattered();
    return is_aligned ? affine() : slow();
  }

  Values slow() { return in_result_shape(e_.call_runtime(in_)); }

  Values in_result_shape(const Values& vectors) {
    Values values;
    for (Value* lanes : vectors) {
      lanes = b_.CreateFreeze(lanes);
      if (result_.is_vector()) values.push_back(lanes);
      for (uint32_t group = 0; group < result_.groups; ++group) {
        Value* lane = b_.first_lane(
            b_.CreateAnd(e_.mask_, ir::kAllLanes << group * kWarpSize / result_.groups));
        values.push_back(b_.CreateExtractElement(lanes, b_.CreateAnd(lane, kWarpSize - 1)));
      }
    }
    return values;
  }

  // Whether the slow path can only fault, since the test was exact and every lane counted.
  bool is_test_final() const {
    if (begin_ || in_.space == Space::Cluster) return false;
    return shape_.is_vector() || shape_.is_uniform() ||
           (e_.plan_.has_all_lanes(e_.block_) && !shape_.jump);
  }

  Values unless_slow(Value* is_good, const LaneBuilder::Arm& fast) {
    if (is_test_final() && is_good != b_.getTrue()) {
      BasicBlock* good = b_.new_block();
      BasicBlock* bad = b_.new_block();
      b_.branch_likely(is_good, good, bad);
      b_.SetInsertPoint(bad);
      e_.call_runtime(in_);
      b_.CreateUnreachable();
      b_.SetInsertPoint(good);
      return fast();
    }
    return b_.choose(is_good, fast, [&] { return slow(); });
  }

  uint32_t span_slot() {
    const bool for_writing = in_.op != Op::Load;
    const ir::Value address = in_.operands[0];
    const auto parameter =
        address.is_constant ? std::nullopt : e_.plan_.parameter_of[address.reg()];
    auto& spans = e_.image_.parameter_spans;
    if (!parameter) return moving_slot(in_.origin, for_writing);
    for (const ParameterSpan& span : spans)
      if (span.parameter_offset == *parameter && span.for_writing == for_writing) return span.slot;
    if (spans.size() == kFirstMovingSlot) return moving_slot(in_.origin, for_writing);
    return spans
        .emplace_back(ParameterSpan{static_cast<uint32_t>(spans.size()), *parameter, for_writing})
        .slot;
  }

  void find_span() {
    const auto fixed = [&](llvm::Type* type, size_t offset) {
      return b_.load_fixed(type, e_.state_at(offset));
    };
    const auto size_at = [&](size_t offset) {
      return b_.CreateZExt(fixed(b_.getInt32Ty(), offset), b_.getInt64Ty());
    };
    const ir::Kernel& kernel = e_.plan_.kernel;
    if (in_.space == Space::Shared || in_.space == Space::Cluster) {
      host_ = fixed(b_.getPtrTy(), offsetof(BlockState, shared));
      limit_ = size_at(offsetof(BlockState, shared_size));
      least_size_ = ir::kSharedStart + kernel.static_shared_size;
    } else if (in_.space == Space::Const) {
      host_ = fixed(b_.getPtrTy(), offsetof(BlockState, constants));
      limit_ = size_at(offsetof(BlockState, constants_size));
    } else if (in_.space == Space::Param) {
      host_ = fixed(b_.getPtrTy(), offsetof(BlockState, parameters));
      limit_ = b_.getInt64(least_size_ = kernel.parameter_size);
    } else if (in_.space == Space::Local) {
      limit_ = size_at(offsetof(BlockState, local_size));
      least_size_ = kernel.local_size;
      Value* first_thread =
          b_.CreateZExt(b_.CreateMul(e_.warp_, b_.getInt32(kWarpSize)), b_.getInt64Ty());
      host_ = b_.CreatePtrAdd(fixed(b_.getPtrTy(), offsetof(BlockState, local)),
                              b_.CreateMul(first_thread, limit_));
    } else {
      const uint32_t slot = span_slot();
      const auto field = [&](llvm::Type* type, size_t offset) {
        offset += offsetof(BlockState, spans) + slot * sizeof(Span);
        return slot < kFirstMovingSlot ? fixed(type, offset) : b_.load(type, e_.state_at(offset));
      };
      begin_ = field(b_.getInt64Ty(), offsetof(Span, begin));
      limit_ = field(b_.getInt64Ty(), offsetof(Span, size));
      host_ = field(b_.getPtrTy(), offsetof(Span, host));
      margin_ = kSpanMargin;
    }
  }

  // Of an address or a vector of them, within the span.
  Value* position_of(Value* address, int64_t more = 0) {
    Value* position = b_.CreateAdd(address, b_.number(address, in_.offset + more));
    if (!begin_) return position;
    return b_.CreateSub(position, address->getType()->isVectorTy() ? b_.splat(begin_) : begin_);
  }

  // Whether `length` bytes from there are inside. Rotating the low bits to the top tests the
  // alignment in the same comparison.
  Value* fits(Value* position, uint64_t length, bool is_aligned) {
    Value* limit = limit_;
    if (length > margin_ + size_ || (margin_ == 0 && length > 1))
      limit = b_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, limit,
                                       b_.getInt64(length - margin_ - size_));
    limit = b_.CreateTrunc(limit, position->getType()->getScalarType());
    Value* shift = b_.number(position, std::countr_zero(size_));
    limit = b_.CreateLShr(limit, std::countr_zero(size_));
    position = is_aligned ? b_.CreateLShr(position, shift)
                          : b_.CreateIntrinsic(llvm::Intrinsic::fshr, {position->getType()},
                                               {position, position, shift});
    return b_.CreateICmpULT(position, position->getType()->isVectorTy() ? b_.splat(limit) : limit);
  }

  Value* all_fit(Value* positions) {
    return b_.CreateIsNull(
        b_.CreateAnd(e_.mask_, b_.CreateNot(b_.to_mask(fits(positions, size_, false)))));
  }

  Value* host_at(Value* position) {
    return b_.CreatePtrAdd(host_, b_.CreateIntCast(position, b_.getInt64Ty(), may_overhang()));
  }

  bool has_aligned_bases() const {
    return !begin_ && shape_.zero_bits >= static_cast<uint32_t>(std::countr_zero(size_)) &&
           in_.offset % size_ == 0;
  }

  bool is_proven_inside() const {
    const Interval extent = shape_.extent();
    return has_aligned_bases() && shape_.range &&
           shape_.range->low + extent.low + in_.offset >= 0 &&
           shape_.range->high + extent.high + in_.offset + size_ <= least_size_;
  }

  // Later warps and blocks mostly go on where this one ends. The CPU's own prefetcher stops at
  // every page, and loses track of a block's many rows.
  void prefetch(Value* start, uint32_t length) {
    // Such as a store to where a load has been, or a load of the next element.
    const int64_t line = (in_.offset + kCacheLine / 2) >> std::countr_zero(kCacheLine);
    if (!e_.prefetched_.emplace(in_.operands[0].bits, line).second) return;
    Value* distance = b_.getInt64(e_.plan_.specialization.block.y > 1 ? kTilePrefetchDistance
                                                                      : kPrefetchDistance);
    // In a long loop, such as one that strides by the grid, the warp's own next rounds come sooner.
    if (e_.plan_.blocks[e_.block_].is_in_loop) {
      llvm::AllocaInst* previous = b_.variable(b_.getPtrTy());
      Value* stride = b_.CreateFreeze(b_.CreatePtrDiff(b_.getInt8Ty(), start, b_.get(previous)));
      b_.CreateStore(start, previous);
      distance = b_.CreateSelect(b_.CreateICmpUGE(b_.get(e_.rounds_), b_.getInt32(kLongLoop)),
                                 b_.CreateMul(stride, b_.getInt64(kRoundsAhead)), distance);
    }
    for (uint32_t at = 0; at < length; at += kCacheLine)
      b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                         {b_.at(b_.CreatePtrAdd(start, distance), at), b_.getInt32(0),
                          b_.getInt32(3), b_.getInt32(1)});
  }

  // Whether the access can go its usual way although the addresses of inactive lanes lie outside.
  bool may_overhang() const {
    const Interval extent = shape_.extent();
    return (in_.space == Space::Shared || in_.space == Space::Cluster) && shape_.groups == 1 &&
           !shape_.is_uniform() && !e_.plan_.has_all_lanes(e_.block_) &&
           extent.high - extent.low + size_ <= kSharedMargin;
  }

  Values affine() {
    const Interval extent = shape_.extent();
    Values starts;
    Value* is_good = shape_.jump ? b_.CreateIsNull(address_.wrapped) : b_.getTrue();
    for (uint32_t group = 0; group < shape_.groups; ++group) {
      Value* position = position_of(address_.bases[group], extent.low);
      if (!is_proven_inside())
        is_good = b_.CreateAnd(
            is_good, fits(position, extent.high - extent.low + size_, has_aligned_bases()));
      // Apart from the base, a constant offset folds into the instruction.
      starts.push_back(is_proven_inside() && shape_.range->low >= 0
                           ? b_.at(host_at(address_.bases[group]), in_.offset)
                           : b_.at(host_at(position), -extent.low));
    }
    if (is_good != b_.getTrue() && may_overhang())
      is_good = b_.choose(
          is_good, [&] { return Values{b_.getTrue()}; },
          [&] { return Values{all_fit(position_of(b_.expand(address_)))}; })[0];
    if (begin_ && shape_.groups == 1 && extent.high - extent.low + size_ == kWarpSize * size_)
      prefetch(b_.at(starts[0], extent.low), kWarpSize * size_);
    if (shape_.is_uniform() && !result_.is_vector() && !is_test_final()) {
      // Choosing the place, not the value, lets the load fold into the instruction that uses it.
      starts = b_.choose(
          is_good, [&] { return starts; },
          [&] {
            const Values values = slow();
            for (size_t i = 0; i < values.size(); ++i)
              b_.store(b_.CreateTrunc(values[i], b_.getIntNTy(8 * in_.size)),
                       b_.at(b_.spill_slot(0), i * in_.size));
            return Values{b_.spill_slot(0)};
          });
      is_good = b_.getTrue();
    }
    return unless_slow(
        is_good, [&] { return transfer_.by_pattern(starts, shape_.pattern, result_.groups); });
  }

  Values apart() {
    Value* positions = position_of(b_.expand(address_));
    return unless_slow(all_fit(positions),
                       [&] { return in_result_shape(transfer_.by_lanes(host_, positions)); });
  }

  // Where the analysis has lost track, the lanes are often consecutive all the same.
  Values scattered() {
    if (in_.op == Op::Atomic || e_.plan_.has_many_gathers ||
        !e_.plan_.may_be_run[in_.operands[0].reg()])
      return apart();
    Value* addresses = address_.bases[0];
    Pattern steps;
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) steps[lane] = int64_t{lane} * size_;
    Value* starts =
        b_.CreateSub(addresses, b_.constant_lanes(b_.scalar_type(address_.width), steps));
    Value* start = b_.CreateExtractElement(starts, b_.first_lane(e_.mask_));
    Value* strays = b_.CreateAnd(b_.to_mask(b_.CreateICmpNE(starts, b_.splat(start))), e_.mask_);
    Value* position = position_of(start);
    return b_.choose(
        b_.CreateAnd(b_.CreateIsNull(strays), fits(position, uint64_t{kWarpSize} * size_, false)),
        [&] {
          if (begin_) prefetch(host_at(position), kWarpSize * size_);
          return transfer_.by_pattern({host_at(position)}, steps, 0);
        },
        [&] { return apart(); }, false);
  }

  Values local() {
    const auto interleave = [&](Value* offset) {
      return b_.CreateOr(b_.CreateMul(b_.CreateLShr(offset, 2), b_.number(offset, kLocalLine)),
                         b_.CreateAnd(offset, 3));
    };
    if (shape_.is_uniform() && (in_.size >= 4 || size_ <= 4)) {
      Value* offset = position_of(address_.bases[0]);
      return unless_slow(is_proven_inside() ? b_.getTrue() : fits(offset, size_, false), [&] {
        Value* line = host_at(interleave(b_.CreateAnd(offset, ~3U)));
        return in_.size >= 4 ? transfer_.by_lines(line)
                             : transfer_.within_line(line, b_.CreateAnd(offset, 3));
      });
    }
    if (in_.size < 4 && size_ > 4) return slow();
    Value* offsets = position_of(b_.expand(address_));
    return unless_slow(all_fit(offsets), [&] {
      return transfer_.by_local_lanes(
          host_, b_.CreateAdd(interleave(offsets), b_.CreateShl(b_.lane_numbers(), 2)));
    });
  }

  Emitter& e_;
  LaneBuilder& b_;
  const ir::Instruction& in_;
  const uint32_t size_;
  const Shape shape_, result_;
  const Held address_;
  Transfer transfer_;
  Value* host_ = nullptr;
  Value* begin_ = nullptr;  // null for a space that starts at 0
  Value* limit_ = nullptr;
  uint64_t margin_ = 0;     // the span goes on for so long after its limit
  int64_t least_size_ = 0;  // of the space, whatever the launch
};

void Emitter::emit_access(const ir::Instruction& in) {
  // The CPU keeps the order of loads and of stores; LLVM must be told to.
  const auto keep_order = [&] {
    if (in.order != ir::Order::Weak)
      b_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent, llvm::SyncScope::SingleThread);
  };
  keep_order();
  Access(*this, in).emit();
  keep_order();
}

}  // namespace softwarp::engine::jit
