// Spans, the checks against them, and the accesses that those guard.
#include <bit>

#include "engine/jit/compiler/emitter.h"
#include "engine/jit/compiler/transfer.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit {

using ir::Space;
using lower::Kind;

namespace {

constexpr uint32_t kCacheLine = 64, kLead = 1024, kLeadOfZen = 256;
constexpr int64_t kNarrowReach = (int64_t{1} << 30) - 1;

}  // namespace

void Emitter::read_span(const lower::Instruction& in) {
  const auto fixed = [&](llvm::Type* type, size_t offset) {
    return b_.load_fixed(type, state_at(offset));
  };
  const auto size_at = [&](size_t offset) {
    return b_.CreateZExt(fixed(b_.getInt32Ty(), offset), b_.getInt64Ty());
  };
  SpanValues& span = spans_[in.results[0].reg()];
  if (in.space == Space::Shared || in.space == Space::Cluster) {
    span.host = fixed(b_.getPtrTy(), offsetof(BlockState, shared));
    span.limit = size_at(offsetof(BlockState, shared_size));
  } else if (in.space == Space::Const) {
    span.host = fixed(b_.getPtrTy(), offsetof(BlockState, constants));
    span.limit = size_at(offsetof(BlockState, constants_size));
  } else if (in.space == Space::Param) {
    span.host = fixed(b_.getPtrTy(), offsetof(BlockState, parameters));
    span.limit = b_.getInt64(source_.kernel->parameter_size);
  } else if (in.space == Space::Local) {
    span.limit = source_.kernel->has_dynamic_stack
                     ? size_at(offsetof(BlockState, local_size))
                     : b_.getInt64(llvm::alignTo(source_.kernel->local_size, kStackGranule));
    Value* first_thread =
        b_.CreateZExt(b_.CreateMul(warp(), b_.getInt32(ir::kWarpSize)), b_.getInt64Ty());
    span.host = b_.CreatePtrAdd(fixed(b_.getPtrTy(), offsetof(BlockState, local)),
                                b_.CreateMul(first_thread, span.limit));
  } else {
    const auto field = [&](llvm::Type* type, size_t offset) {
      offset += offsetof(BlockState, spans) + in.number * sizeof(Span);
      return in.number < kFirstMovingSlot ? fixed(type, offset) : b_.load(type, state_at(offset));
    };
    span = {field(b_.getInt64Ty(), offsetof(Span, begin)),
            field(b_.getInt64Ty(), offsetof(Span, size)),
            field(b_.getPtrTy(), offsetof(Span, host)), kSpanMargin};
  }
}

// An instruction that has a span and an address.
class Emitter::Access {
 public:
  Access(Emitter& emitter, const lower::Instruction& in)
      : e_(emitter),
        b_(emitter.b_),
        in_(in),
        span_(emitter.spans_.at(in.span.reg())),
        shape_(emitter.source_.shape_of(in.operands[0])),
        extent_(shape_.extent()),
        address_(emitter.read(in.operands[0])),
        mask_(emitter.read_lanes(in.mask)) {}

  Value* check_lanes() {
    const auto all_fit = [&] {
      Value* inside = in_.indices.is_constant
                          ? fits(lane_positions(), in_.number, in_.fact != ir::Fact::None)
                          : indices_fit();
      Value* outside = b_.CreateNot(b_.to_mask(inside));
      return Values{b_.CreateIsNull(b_.CreateAnd(mask_, outside))};
    };
    return b_.choose(e_.read_scalar(in_.guard), [&] { return Values{b_.getTrue()}; }, all_fit)[0];
  }

  Value* check_bases() {
    const bool is_aligned = in_.fact != ir::Fact::None ||
                            (!span_.begin && ir::is_aligned(shape_, in_.offset, in_.number));
    Value* is_good = shape_.jump ? b_.CreateIsNull(address_.wrapped) : b_.getTrue();
    for (uint32_t group = 0; group < shape_.groups; ++group)
      is_good = b_.CreateAnd(is_good, fits(position_of(address_.bases[group], extent_.low),
                                           extent_.high - extent_.low + in_.number, is_aligned));
    return is_good;
  }

  // Zen follows a stream well by itself, but not one with requests far ahead of its loads.
  uint32_t lead() const {
    if (!(in_.marks & lower::kFollowsStream)) return 0;
    return e_.assembly_.is_zen ? std::max(2 * in_.number, kLeadOfZen) : kLead;
  }

  void prefetch() {
    for (uint32_t group = 0; group < shape_.groups; ++group) {
      Value* start = b_.CreatePtrAdd(host_at(position_of(address_.bases[group], extent_.low)),
                                     e_.read_scalar(in_.operands[1]));
      for (uint32_t at = 0; at < in_.number; at += kCacheLine)
        b_.CreateIntrinsic(
            llvm::Intrinsic::prefetch, {b_.getPtrTy()},
            {b_.at(start, lead() + at), b_.getInt32(0), b_.getInt32(3), b_.getInt32(1)});
    }
  }

  void move() {
    Transfer transfer(b_, in_, mask_);
    for (size_t i = 1; i < in_.operands.size(); ++i)
      transfer.data.push_back(e_.read_lanes(in_.operands[i]));
    // Plain loads and stores move the data, so fences give them their order.
    fence(ir::Order::Release, llvm::AtomicOrdering::Release);
    e_.write_results(in_, in_.kind == Kind::ByPattern ? by_pattern(transfer)
                          : in_.kind == Kind::ByLines ? by_lines(transfer)
                                                      : by_lanes(transfer));
    fence(ir::Order::Acquire, llvm::AtomicOrdering::Acquire);
  }

 private:
  void fence(ir::Order half, llvm::AtomicOrdering ordering) {
    if (in_.order == ir::Order::Weak) return;
    b_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent, llvm::SyncScope::SingleThread);
    if (in_.order == half || in_.order >= ir::Order::AcquireRelease) b_.CreateFence(ordering);
  }

  // Of an address or a vector of them, within the span.
  Value* position_of(Value* address, int64_t more = 0) {
    Value* position = b_.CreateAdd(address, b_.number(address, in_.offset + more));
    if (!span_.begin) return position;
    return b_.CreateSub(position,
                        address->getType()->isVectorTy() ? b_.splat(span_.begin) : span_.begin);
  }

  Value* lane_positions() { return position_of(b_.expand(address_)); }

  Value* host_at(Value* position) {
    return b_.CreatePtrAdd(
        span_.host, b_.CreateIntCast(position, b_.getInt64Ty(), in_.marks & lower::kOverhangs));
  }

  // Whether `length` bytes from there are inside. Rotating the low bits to the top tests the
  // alignment in the same comparison.
  Value* fits(Value* position, uint64_t length, bool is_aligned) {
    const uint32_t size = in_.number;
    Value* limit = span_.limit;
    if (length > span_.margin + size || (span_.margin == 0 && length > 1))
      limit = b_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, limit,
                                       b_.getInt64(length - span_.margin - size));
    limit = b_.CreateTrunc(limit, position->getType()->getScalarType());
    Value* shift = b_.number(position, std::countr_zero(size));
    limit = b_.CreateLShr(limit, std::countr_zero(size));
    if (is_aligned)
      limit = b_.CreateShl(limit, std::countr_zero(size));
    else
      position = b_.CreateIntrinsic(llvm::Intrinsic::fshr, {position->getType()},
                                    {position, position, shift});
    return b_.CreateICmpULT(position, position->getType()->isVectorTy() ? b_.splat(limit) : limit);
  }

  // The indices that stay in the span, as far as their positions from the first fit 31 bits.
  struct Window {
    Value* first;     // index
    Value* position;  // of that one, in the span
    Value* count;
  };

  Window index_window() {
    const int shift = std::countr_zero(in_.scale);
    const auto clamp = [&](Value* value, int64_t least, int64_t most) {
      value = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, value, b_.getInt64(least));
      return b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, value, b_.getInt64(most));
    };
    Value* start = position_of(address_.bases[0]);
    const int64_t reach = kNarrowReach >> shift;
    // The first index whose position is not negative, and the first that is beyond the limit.
    Value* first = b_.CreateNeg(b_.CreateAShr(start, shift));
    Value* end = b_.CreateAShr(b_.CreateSub(span_.limit, start), shift);
    first = clamp(first, in_.marks & lower::kSignedIndex ? -reach / 8 : 0, reach);
    Value* count = clamp(b_.CreateSub(end, first), 0, reach);
    Value* position = b_.CreateAdd(start, b_.CreateShl(first, shift));
    return {b_.CreateTrunc(first, b_.getInt32Ty()), position,
            b_.CreateSelect(b_.CreateICmpULT(position, span_.limit),
                            b_.CreateTrunc(count, b_.getInt32Ty()), b_.getInt32(0))};
  }

  Value* indices_fit() {
    const Window window = index_window();
    return b_.CreateICmpULT(b_.CreateSub(e_.read_lanes(in_.indices), b_.splat(window.first)),
                            b_.splat(window.count));
  }

  Values by_runtime() {
    if (in_.marks & lower::kIsDeferred) e_.catch_up();
    return e_.call_runtime(in_);
  }

  Values guarded(const LaneBuilder::Arm& in_span) {
    Value* guard = e_.read_scalar(in_.guard);
    if (!(in_.marks & lower::kOnlyFaults))
      return b_.choose(guard, in_span, [&] { return by_runtime(); });
    BasicBlock* good = b_.new_block();
    BasicBlock* bad = b_.new_block();
    b_.branch_likely(guard, good, bad);
    b_.SetInsertPoint(bad);
    e_.call_runtime(in_);
    b_.CreateUnreachable();
    b_.SetInsertPoint(good);
    return in_span();
  }

  // The usual way needs only the position in the span, and leaves a float in its own register.
  Values guarded_scalar(const LaneBuilder::Arm& in_span) {
    const bool is_float = ir::is_float(in_.type) && in_.size >= 4;
    llvm::Type* bits = b_.scalar_type(in_.results[0].width);
    llvm::Type* own = !is_float ? bits : in_.size == 4 ? b_.getFloatTy() : b_.getDoubleTy();
    const auto cast = [&](Values values, llvm::Type* type) {
      for (Value*& value : values) value = b_.CreateBitCast(value, type);
      return values;
    };
    const auto by_position = [&] {
      Value* position = b_.opaque(position_of(address_.bases[0]));
      Held address = address_;
      address.bases[0] = b_.CreateAdd(position, b_.CreateSub(span_.begin, b_.getInt64(in_.offset)));
      return cast(e_.call_runtime(in_, &address), own);
    };
    return cast(b_.choose(
                    e_.read_scalar(in_.guard), [&] { return cast(in_span(), own); }, by_position),
                bits);
  }

  Values by_pattern(Transfer& transfer) {
    Values starts;
    for (uint32_t group = 0; group < shape_.groups; ++group)
      // Apart from the base, a constant offset folds into the instruction.
      starts.push_back(
          in_.marks & lower::kBaseInside
              ? b_.at(host_at(address_.bases[group]), in_.offset)
              : b_.at(host_at(position_of(address_.bases[group], extent_.low)), -extent_.low));
    for (uint32_t group = 0; group < shape_.groups && (in_.marks & lower::kMayIdle); ++group) {
      const uint32_t run = ir::kWarpSize / shape_.groups;
      Value* margins = b_.load_fixed(b_.getPtrTy(), e_.state_at(offsetof(BlockState, shared)));
      Value* own = b_.CreateAnd(mask_, ir::kAllLanes >> (ir::kWarpSize - run) << group * run);
      starts[group] = b_.CreateSelect(b_.CreateIsNull(own), margins, starts[group]);
    }
    const uint32_t groups = in_.results.empty() ? 0 : e_.source_.shape_of(in_.results[0]).groups;
    const auto in_span = [&] {
      if (!(in_.marks & lower::kIsDeferred))
        return transfer.by_pattern(starts, shape_.pattern, groups);
      transfer.defer(e_.backlogs_.at(in_.origin), starts[0], [&] { e_.catch_up(); });
      return Values();
    };
    if (!(in_.marks & lower::kIsStaged))
      return span_.begin && shape_.is_uniform() && groups == 1 && !(in_.marks & lower::kOnlyFaults)
                 ? guarded_scalar(in_span)
                 : guarded(in_span);
    const auto staged = [&] {
      const Values values = by_runtime();
      for (size_t i = 0; i < values.size(); ++i)
        b_.store(b_.CreateTrunc(values[i], b_.getIntNTy(8 * in_.size)),
                 b_.at(b_.spill_slot(0), i * in_.size));
      return Values{b_.spill_slot(0)};
    };
    starts = b_.choose(e_.read_scalar(in_.guard), [&] { return starts; }, staged);
    return in_span();
  }

  // Of an offset in local memory, in a warp's interleaved lines.
  Value* interleave(Value* offset) {
    return b_.CreateOr(b_.CreateMul(b_.CreateLShr(offset, 2), b_.number(offset, kLocalLine)),
                       b_.CreateAnd(offset, 3));
  }

  Values by_lines(Transfer& transfer) {
    return guarded([&] {
      Value* offset = position_of(address_.bases[0]);
      Value* line = host_at(interleave(b_.CreateAnd(offset, ~3U)));
      if ((in_.flags & ir::kOneLane) && ir::access_size(in_) <= 4) {
        Value* within = b_.CreateOr(b_.CreateShl(b_.first_lane(mask_), 2), b_.CreateAnd(offset, 3));
        return transfer.by_pattern({b_.CreatePtrAdd(line, within)}, {},
                                   in_.results.empty() ? 0 : 1);
      }
      return e_.in_result_shape(in_, in_.size >= 4
                                         ? transfer.by_lines(line)
                                         : transfer.within_line(line, b_.CreateAnd(offset, 3)));
    });
  }

  // The fact says that the lanes are less than 2 GB apart.
  Values near_first(Transfer& transfer) {
    const int shift = std::countr_zero(in_.scale);
    Value* first = e_.extract(e_.read(in_.indices), b_.first_lane(mask_));
    Value* wide = b_.CreateIntCast(first, b_.getInt64Ty(), in_.marks & lower::kSignedIndex);
    Value* start = position_of(b_.CreateAdd(address_.bases[0], b_.CreateShl(wide, shift)));
    Value* steps = b_.CreateSub(e_.read_lanes(in_.indices), b_.splat(first));
    return transfer.by_lanes(host_at(start), b_.CreateShl(steps, shift));
  }

  Values by_lanes(Transfer& transfer) {
    return guarded([&] {
      if (!in_.indices.is_constant && in_.fact == ir::Fact::IsInside) return near_first(transfer);
      if (!in_.indices.is_constant) {
        const Window window = index_window();
        Value* steps = b_.CreateSub(e_.read_lanes(in_.indices), b_.splat(window.first));
        return transfer.by_lanes(host_at(window.position),
                                 b_.CreateShl(steps, std::countr_zero(in_.scale)));
      }
      if (in_.kind == Kind::BySelects)
        return e_.in_result_shape(in_,
                                  transfer.by_selects(span_.host, lane_positions(), in_.number));
      if (in_.space != Space::Local)
        return e_.in_result_shape(in_, transfer.by_lanes(span_.host, lane_positions()));
      return transfer.by_local_lanes(span_.host, b_.CreateAdd(interleave(lane_positions()),
                                                              b_.CreateShl(b_.lane_numbers(), 2)));
    });
  }

  Emitter& e_;
  LaneBuilder& b_;
  const lower::Instruction& in_;
  const SpanValues span_;
  const ir::Shape shape_;
  const ir::Interval extent_;
  const Held address_;
  Value* const mask_;
};

void Emitter::catch_up() {
  for (const auto& [origin, backlog] : backlogs_)
    Transfer(b_, *backlog.atomic, nullptr).catch_up(backlog);
}

void Emitter::emit_in_span(const lower::Instruction& in) {
  Access access(*this, in);
  if (in.kind == Kind::CheckLanes) return write_scalar(in.results[0], access.check_lanes());
  if (in.kind == Kind::CheckBases) return write_scalar(in.results[0], access.check_bases());
  return in.kind == Kind::Prefetch ? access.prefetch() : access.move();
}

}  // namespace softwarp::engine::jit
