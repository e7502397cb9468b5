// Barriers, and instructions over a warp.
#include "ptx/lower/statement.h"

namespace softwarp::ptx::lower {
namespace {

using enum DataType;
using ir::Comparison;
using ir::Op;
using ir::Type;

// The lanes that take part in an instruction.
class Members {
 public:
  // `count` is the number of operands before the mask.
  Members(Statement& s, size_t count, bool synchronises) : s_(s), synchronises_(synchronises) {
    s.expect_operands(count + (synchronises ? 1 : 0));
    if (synchronises) {
      s.require(30, 60);
      mask_ = s.read(s[count], U32);
    } else if (s.header().sm >= 70 && s.header().version >= 64) {
      s.invalid("needs .sync on .target sm_70 and later, from PTX ISA 6.4 on");
    }
  }

  Value emit(Op op, Type type, std::vector<Value> operands) const {
    const Value result = s_.fresh(ir::Width::B32);
    operands.insert(operands.begin(), mask_);
    s_.emit(op, type, {result}, std::move(operands)).flags = synchronises_ ? 0 : ir::kActiveOnly;
    return result;
  }
  Value ballot(Value predicate) const { return emit(Op::Ballot, Type::U32, {predicate}); }
  Value present() const { return ballot(ir::imm_pred(true)); }
  Value reduce(ir::Combine combine, Type type, Value value) const {
    const Value result = emit(Op::Reduce, type, {value});
    s_.last().combine = combine;
    return result;
  }

 private:
  Statement& s_;
  bool synchronises_;
  Value mask_ = imm32(ir::kAllLanes);
};

Members synchronised(Statement& s, size_t count) {
  s.expect("sync");
  return {s, count, true};
}

// Reduces integers that are ordered as the floats are.
void reduce_floats(Statement& s, const Members& members, ir::Combine combine) {
  s.require_specific({100}, true);
  const auto reorder = [&](Value bits) {
    return s.bit_xor(bits, s.shr(s.sar(bits, imm32(31)), imm32(1)));
  };
  Value value = s.read(s[1], F32);
  if (s.take("abs")) value = s.bit_and(value, imm32(0x7fffffff));
  const bool nan_wins = s.take("NaN");
  const Value nan_key = imm32((combine == ir::Combine::Max) == nan_wins ? 0x7fffffff : 0x80000000);
  const Value is_nan = s.compare(Comparison::Unordered, Type::F32, value, value);
  const Value key = members.reduce(combine, Type::S32, s.select(is_nan, nan_key, reorder(value)));
  s.write(s[0], F32, s.select(s.eq(key, nan_key), imm32(0x7fffffff), reorder(key)));
}

}  // namespace

void lower_barrier(Statement& s) {
  if (s.take("cta")) s.require(20, 78);
  const bool aligned = s.name() == "bar" || s.take("aligned");
  const auto kind = static_cast<ir::BarrierKind>(s.expect_one_of({"sync", "arrive", "red"}));
  const size_t first = kind == ir::BarrierKind::Count ? 1 : 0;
  const size_t least = 1 + 2 * first;
  s.expect_operands(kind == ir::BarrierKind::Arrive ? 2 : least, least + 1);
  const Value number = s.read(s[first], U32);
  const Value threads = s.operand_count() > least ? s.read(s[first + 1], U32) : imm32(0);
  if (number.is_constant && number.bits > 15) s.invalid("barriers are numbered from 0 to 15");
  if (threads.is_constant && threads.bits % ir::kWarpSize != 0)
    s.invalid("the thread count must be a multiple of 32");

  if (kind == ir::BarrierKind::Arrive && threads == imm32(0)) s.invalid("needs a thread count");

  const auto emit = [&](std::vector<Value> results, std::vector<Value> operands) {
    ir::Instruction& barrier =
        s.emit(Op::Barrier, Type::U32, std::move(results), std::move(operands));
    barrier.barrier = kind;
    barrier.flags = aligned ? ir::kAligned : 0;
  };
  if (kind != ir::BarrierKind::Count) return emit({}, {number, threads});

  enum Reduction : uint8_t { kCount, kAll, kAny };
  const size_t reduction = s.expect_one_of({"popc", "and", "or"});
  const DataType type = s.type({reduction == kCount ? U32 : Pred});
  const Value vote = s.read_predicate(s[s.operand_count() - 1]);
  const Value count = s.fresh(ir::Width::B32);
  emit({count}, {number, threads, reduction == kAll ? s.bit_not(vote) : vote});
  if (reduction == kCount) return s.write(s[0], type, count);
  s.write(s[0], type, reduction == kAll ? s.eq(count, imm32(0)) : s.ne(count, imm32(0)));
}

void lower_sync_warp(Statement& s) {
  s.expect_operands(1);
  s.emit(Op::SyncWarp, Type::U32, {}, {s.read(s[0], U32)});
}

void lower_shfl(Statement& s) {
  enum Mode : uint8_t { kUp, kDown, kButterfly, kIndex };
  const Members members(s, 4, s.take("sync"));
  const size_t mode = s.expect_one_of({"up", "down", "bfly", "idx"});
  s.type({B32});
  const Value lane_bits = imm32(ir::kWarpSize - 1);
  const Value lane = s.special(ir::Special::Lane);
  const Value step = s.bit_and(s.read(s[2], B32), lane_bits);
  const Value control = s.read(s[3], B32);
  const Value segment = s.bit_and(s.shr(control, imm32(8)), lane_bits);
  const Value within = s.bit_xor(segment, lane_bits);
  const Value start = s.bit_and(lane, segment);
  const Value bound = s.bit_or(start, s.bit_and(control, within));

  Value source;
  switch (mode) {
    case kUp:
      source = s.sub(lane, step);
      break;
    case kDown:
      source = s.add(lane, step);
      break;
    case kButterfly:
      source = s.bit_xor(lane, step);
      break;
    default:
      source = s.bit_or(start, s.bit_and(step, within));
  }
  const Value in_range =
      s.compare(mode == kUp ? Comparison::Ge : Comparison::Le, Type::S32, source, bound);
  const Value chosen = s.select(in_range, source, lane);
  const auto [data, predicate] = s.split(s[0]);
  s.write(data, B32, members.emit(Op::Shuffle, Type::U32, {s.read(s[1], B32), chosen}));
  s.write_optional(predicate, Pred, in_range);
}

void lower_vote(Statement& s) {
  enum Mode : uint8_t { kAll, kAny, kUniform, kBallot };
  const Members members(s, 2, s.take("sync"));
  const size_t mode = s.expect_one_of({"all", "any", "uni", "ballot"});
  const DataType type = s.type({mode == kBallot ? B32 : Pred});
  const Value vote = s.read_predicate(s[1]);
  if (mode == kBallot) return s.write(s[0], type, members.ballot(vote));
  if (mode == kAny) return s.write(s[0], type, s.ne(members.ballot(vote), imm32(0)));
  Value holds = s.eq(members.ballot(s.bit_not(vote)), imm32(0));
  if (mode == kUniform) holds = s.bit_or(holds, s.eq(members.ballot(vote), imm32(0)));
  s.write(s[0], type, holds);
}

void lower_match(Statement& s) {
  const Members members = synchronised(s, 2);
  const bool any = s.expect_one_of({"any", "all"}) == 0;
  const DataType type = s.type({B32, B64});
  const Value equal = members.emit(Op::Match, ir_type(type), {s.read(s[1], type)});
  if (any) return s.write(s[0], U32, equal);
  const Value all = s.eq(equal, members.present());
  const auto [mask, predicate] = s.split(s[0]);
  s.write_optional(mask, U32, s.select(all, equal, imm32(0)));
  s.write_optional(predicate, Pred, all);
}

void lower_redux(Statement& s) {
  const Members members = synchronised(s, 2);
  const auto combine =
      static_cast<ir::Combine>(s.expect_one_of({"add", "min", "max", "and", "or", "xor"}));
  const DataType type = combine >= ir::Combine::And ? s.type({B32}) : s.type({U32, S32, F32});
  if (type == F32 && combine == ir::Combine::Add) s.invalid("does not add floats");
  if (type == F32) return reduce_floats(s, members, combine);
  s.write(s[0], type, members.reduce(combine, ir_type(type), s.read(s[1], type)));
}

void lower_elect(Statement& s) {
  const Value present = synchronised(s, 1).present();
  if (!s[0].is(OperandKind::Pair)) s.invalid("needs the two results lane|predicate");
  const Value leader =
      s.op(Op::LeadingZeros, Type::U32, {s.op(Op::ReverseBits, Type::U32, {present})});
  const auto [lane, predicate] = s.split(s[0]);
  s.write_optional(lane, U32, leader);
  s.write_predicate(predicate, s.eq(s.special(ir::Special::Lane), leader));
}

void lower_activemask(Statement& s) {
  s.expect_operands(1);
  s.write(s[0], s.type({B32}), s.active_mask());
}

}  // namespace softwarp::ptx::lower
