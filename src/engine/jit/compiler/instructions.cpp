// Instructions that neither branch nor touch memory.
#include "engine/jit/compiler/arithmetic.h"
#include "engine/jit/compiler/emitter.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit {

using ir::kWarpSize;
using ir::Op;
using ir::Width;

namespace {

// Saves every register around a runtime call. Spilling them in each access's slow path instead
// would be most of a kernel's code, and most of the time to compile it.
llvm::Function* preserving_caller(llvm::Module& module, llvm::FunctionType* type, size_t offset) {
  const std::string name = "preserving_" + std::to_string(offset);
  if (llvm::Function* known = module.getFunction(name)) return known;
  llvm::Function* caller = declare_preserving(module, name, type);
  LaneBuilder b(*caller, false);
  std::vector<Value*> arguments;
  for (llvm::Argument& argument : caller->args()) arguments.push_back(&argument);
  b.CreateCall(type, b.load(b.getPtrTy(), b.at(arguments[0], offsetof(BlockState, calls) + offset)),
               arguments);
  b.CreateRetVoid();
  return caller;
}

}  // namespace

void Emitter::emit_instruction(const ir::Instruction& in) {
  if (ir::is_access(in.op)) return emit_access(in);
  if (ir::info_of(in.op).traits & ir::kCollective) return emit_collective(in);
  if (in.op == Op::ReadSpecial) return emit_special(in);
  if (in.op == Op::ActiveMask) return write(in.results[0], b_.hold_uniform(Width::B32, mask_));
  if (in.op == Op::Fence) {
    b_.CreateFence(
        llvm::AtomicOrdering::SequentiallyConsistent,
        in.scope >= ir::Scope::Device ? llvm::SyncScope::System : llvm::SyncScope::SingleThread);
  } else if (in.op == Op::AddressOf) {
    // Other symbols have become constants.
    Value* table = b_.load_fixed(b_.getPtrTy(), state_at(offsetof(BlockState, variables)));
    const Width width = in.results[0].width;
    Value* place = b_.at(table, sizeof(uint64_t) * plan_.kernel.symbols[in.index].location);
    write(in.results[0], b_.hold_uniform(width, b_.load_fixed(b_.scalar_type(width), place)));
  } else if (in.op == Op::Call || !can_compute(in, b_.has_avx512)) {
    const Values results = call_runtime(in);
    for (size_t i = 0; i < results.size(); ++i)
      write(in.results[i], b_.hold_vector(in.results[i].width, results[i]));
  } else {
    emit_pure(in);
  }
}

LaneBuilder::Values Emitter::call_runtime(const ir::Instruction& in) {
  const auto place = [&](size_t index) { return b_.at(call_values_, index * kOperandStride); };
  Values arguments{state_, warp_, mask_, b_.getInt32(in.origin), call_values_};
  size_t function = offsetof(RuntimeCalls, execute);
  for (size_t i = 0; i < in.operands.size(); ++i) {
    const Held operand = read(in.operands[i]);
    if (i > 0 || !ir::is_access(in.op) || operand.is_vector()) {
      b_.store(b_.expand(operand), place(i), 64);
      continue;
    }
    // Expanding the address is left to the runtime, which keeps this cold code short.
    const Form& form = *operand.form;
    for (uint32_t part = 0; part < form.groups + (form.jump ? 1 : 0); ++part)
      b_.store(b_.CreateZExt(part < form.groups ? operand.bases[part] : operand.wrapped,
                             b_.getInt64Ty()),
               b_.at(call_values_, part * sizeof(uint64_t)));
    const AffineAccess access{in.origin, form};
    llvm::Constant* bytes = llvm::ConstantDataArray::getString(
        b_.getContext(), {reinterpret_cast<const char*>(&access), sizeof access}, false);
    auto* description = new llvm::GlobalVariable(*function_.getParent(), bytes->getType(), true,
                                                 llvm::GlobalValue::PrivateLinkage, bytes);
    description->setAlignment(llvm::Align(alignof(AffineAccess)));
    arguments[3] = description;
    function = offsetof(RuntimeCalls, access);
  }
  std::vector<llvm::Type*> types;
  for (Value*& argument : arguments) {
    if (argument->getType()->isIntegerTy()) argument = b_.CreateZExt(argument, b_.getInt64Ty());
    types.push_back(argument->getType());
  }
  auto* type = llvm::FunctionType::get(b_.getVoidTy(), types, false);
  if (ir::is_access(in.op))
    b_.call_preserving(preserving_caller(*function_.getParent(), type, function), arguments);
  else
    b_.CreateCall(type, b_.load(b_.getPtrTy(), state_at(offsetof(BlockState, calls) + function)),
                  arguments);
  Values results;
  for (size_t i = 0; i < in.results.size(); ++i)
    results.push_back(
        b_.load(b_.vector_type(in.results[i].width), place(in.operands.size() + i), 64));
  return results;
}

// The lanes in which a 32-bit value has passed the end of its type. Nearly always there are none.
Value* Emitter::find_wrapped(const ir::Instruction& in, const Held& narrow) {
  const Interval extent = plan_.shape_of(in.operands[0]).extent();
  const bool is_signed = ir::is_signed(in.source_type);
  const bool is_rising = extent.high > 0;
  const int64_t least = is_signed ? INT32_MIN : 0;
  const auto below = is_signed ? llvm::CmpInst::ICMP_SLE : llvm::CmpInst::ICMP_ULE;
  const auto order = is_rising ? below : llvm::CmpInst::getSwappedPredicate(below);
  Value* limit =
      b_.number(narrow.bases[0], is_rising ? least + UINT32_MAX - extent.high : least - extent.low);
  Value* is_safe = b_.getTrue();
  for (uint32_t group = 0; group < narrow.form->groups; ++group)
    is_safe = b_.CreateAnd(is_safe, b_.CreateICmp(order, narrow.bases[group], limit));
  return b_.choose(
      is_safe, [&] { return Values{b_.getInt32(0)}; },
      [&] {
        // The call keeps LLVM from running this arm always, in order to save the branch.
        b_.CreateIntrinsic(llvm::Intrinsic::sideeffect, {});
        Value* lanes = b_.expand(narrow);
        Value* bases =
            b_.CreateSub(lanes, b_.constant_lanes(b_.getInt32Ty(), narrow.form->pattern));
        return Values{b_.CreateNot(b_.to_mask(b_.CreateICmp(order, bases, lanes)))};
      })[0];
}

// Consecutive lanes against one limit give a run of ones, which needs no vector.
Value* Emitter::compare_run(const ir::Instruction& in) {
  using enum ir::Comparison;
  if (in.type != ir::Type::S32 && in.type != ir::Type::U32) return nullptr;
  const bool is_signed = ir::is_signed(in.type);
  for (int side = 0; side < 2; ++side) {
    const Shape lanes = plan_.shape_of(in.operands[side]);
    bool is_run = lanes.groups == 1 && lanes.never_wraps(is_signed);
    for (uint32_t lane = 0; lane < kWarpSize; ++lane)
      is_run = is_run && lanes.pattern[lane] == lane;
    if (!is_run || !plan_.shape_of(in.operands[1 - side]).is_uniform()) continue;
    const auto wide = [&](int index) {
      return b_.CreateIntCast(read(in.operands[index]).bases[0], b_.getInt64Ty(), is_signed);
    };
    Value* distance = b_.CreateSub(wide(1 - side), wide(side));
    const bool is_equality = in.comparison == Eq || in.comparison == Ne;
    const bool is_strict = (in.comparison == Lt || in.comparison == Ge) == (side == 0);
    const bool is_opposite = is_equality
                                 ? in.comparison == Ne
                                 : (in.comparison == Gt || in.comparison == Ge) == (side == 0);
    // The lane that equals the limit, or the first that has passed it.
    Value* edge = b_.CreateAdd(distance, b_.getInt64(is_equality || is_strict ? 0 : 1));
    Value* bit = b_.CreateShl(b_.getInt32(1), b_.CreateTrunc(edge, b_.getInt32Ty()));
    Value* mask = b_.CreateSelect(
        b_.CreateICmpULT(edge, b_.getInt64(kWarpSize)),
        is_equality ? bit : b_.CreateSub(bit, b_.getInt32(1)),
        is_equality ? b_.getInt32(0) : b_.CreateSExt(b_.CreateIsNotNeg(edge), b_.getInt32Ty()));
    return is_opposite ? b_.CreateNot(mask) : mask;
  }
  return nullptr;
}

void Emitter::emit_pure(const ir::Instruction& in) {
  const ir::Value target = in.results[0];
  const Shape shape = plan_.result_shape_of(in);
  std::vector<Held> operands;
  for (const ir::Value& operand : in.operands) operands.push_back(read(operand));
  Values values(operands.size());

  if (!shape.is_vector()) {
    // A base is the value in its group's first lane, whatever the operation.
    Held result{&shape, target.width};
    for (uint32_t group = 0; group < shape.groups; ++group) {
      for (size_t i = 0; i < operands.size(); ++i)
        values[i] = b_.in_lane(operands[i], group * kWarpSize / shape.groups);
      result.bases[group] = compute(b_, in, values);
    }
    if (shape.jump && in.op == Op::Select)
      result.wrapped = b_.CreateSelect(values[0], b_.convert(operands[1], shape).wrapped,
                                       b_.convert(operands[2], shape).wrapped);
    else if (shape.jump && operands[0].width == Width::B32)
      result.wrapped = find_wrapped(in, operands[0]);
    else if (shape.jump)
      result.wrapped = operands[0].form->jump ? operands[0].wrapped : operands.back().wrapped;
    return write(target, result);
  }

  if (Value* mask = in.op == Op::Compare ? compare_run(in) : nullptr)
    return write(target, b_.hold_vector(Width::Pred, mask));
  for (size_t i = 0; i < operands.size(); ++i) values[i] = b_.expand(operands[i]);
  if (in.op == Op::Select && !operands[0].is_vector())
    values[0] = operands[0].bases[0];
  else if (in.op == Op::Select && in.type != ir::Type::Pred)
    values[0] = b_.to_flags(values[0]);
  Value* result = in.op == Op::Select && in.type == ir::Type::Pred && operands[0].is_vector()
                      ? b_.CreateOr(b_.CreateAnd(values[0], values[1]),
                                    b_.CreateAnd(b_.CreateNot(values[0]), values[2]))
                      : compute(b_, in, values);
  write(target, b_.hold_vector(target.width, in.op == Op::Compare ? b_.to_mask(result) : result));
}

void Emitter::emit_special(const ir::Instruction& in) {
  const Shape shape = plan_.result_shape_of(in);
  const Dim3 block = plan_.specialization.block;
  Held result{&shape, in.results[0].width};
  llvm::Type* type = b_.scalar_type(result.width);
  if (shape.range && shape.range->low == shape.range->high) {
    result.bases.fill(llvm::ConstantInt::get(type, shape.range->low));
  } else if (in.special == ir::Special::Warp) {
    result.bases[0] = b_.CreateZExt(warp_, type);
  } else if (in.special > ir::Special::Warp) {
    result.bases[0] =
        b_.load_fixed(type, state_at(offsetof(BlockState, specials) +
                                     sizeof(uint64_t) * static_cast<size_t>(in.special)));
  } else {
    const uint32_t divisors[] = {1, block.x, block.x * block.y,
                                 static_cast<uint32_t>(block.count())};
    const uint32_t* divisor = &divisors[static_cast<int>(in.special)];
    const auto index_of = [&](Value* thread) {
      if (divisor[1] != block.count())
        thread = b_.CreateURem(thread, b_.number(thread, divisor[1]));
      return b_.CreateZExt(b_.CreateUDiv(thread, b_.number(thread, divisor[0])),
                           thread->getType()->getWithNewType(type));
    };
    Value* first = b_.CreateMul(warp_, b_.getInt32(kWarpSize));
    if (shape.is_vector())
      result.bases[0] = index_of(b_.CreateAdd(b_.splat(first), b_.lane_numbers()));
    for (uint32_t group = 0; group < shape.groups; ++group)
      result.bases[group] =
          index_of(b_.CreateAdd(first, b_.getInt32(group * kWarpSize / shape.groups)));
  }
  write(in.results[0], result);
}

Value* Emitter::in_some_lane(const Held& value) {
  if (value.form->groups == 1 && value.form->pattern == Pattern() && !value.form->jump)
    return value.bases[0];
  return b_.CreateExtractElement(b_.expand(value), b_.first_lane(mask_));
}

Value* Emitter::permute(Value* values, Value* sources) {
  sources = b_.CreateAnd(sources, kWarpSize - 1);
  if (const auto* known = llvm::dyn_cast<llvm::Constant>(sources);
      known && !known->containsConstantExpression() && !llvm::isa<llvm::ConstantExpr>(known)) {
    llvm::SmallVector<int> picks;
    llvm::ShuffleVectorInst::getShuffleMask(known, picks);
    return b_.CreateShuffleVector(values, picks);
  }
  const uint32_t width = b_.has_avx512 ? 16 : 8;
  Values parts;
  for (uint32_t first = 0; first < kWarpSize; first += width) {
    Value* picks = b_.slice(sources, first, width);
    const auto call = [&](const char* name, const Values& arguments) {
      return b_.CreateIntrinsic(llvm::Intrinsic::lookupIntrinsicID(name), {}, arguments);
    };
    if (b_.has_avx512) {
      parts.push_back(call("llvm.x86.avx512.vpermi2var.d.512",
                           {b_.slice(values, 0, 16), picks, b_.slice(values, 16, 16)}));
      continue;
    }
    Value* part = nullptr;
    for (uint32_t from = 0; from < kWarpSize; from += width) {
      Value* picked = call("llvm.x86.avx2.permd", {b_.slice(values, from, width), picks});
      part = part ? b_.CreateSelect(b_.CreateICmpSGE(picks, b_.number(picks, from)), picked, part)
                  : picked;
    }
    parts.push_back(part);
  }
  return b_.concatenate(parts);
}

void Emitter::emit_collective(const ir::Instruction& in) {
  const bool is_active_only = in.flags & ir::kActiveOnly;
  const Held named = is_active_only ? b_.hold_uniform(Width::B32, mask_) : read(in.operands[0]);
  const bool is_one_group = is_active_only || plan_.shape_of(in.operands[0]).is_uniform();
  Value* members = is_one_group ? named.bases[0] : b_.expand(named);
  if (!is_active_only && !plan_.kernel.lock_step && !plan_.blocks[block_].frontier.empty())
    hand_over_if(b_.CreateIsNotNull(
                     is_one_group ? b_.CreateAnd(members, other_lanes())
                                  : b_.CreateAnd(mask_, b_.to_mask(b_.CreateIsNotNull(b_.CreateAnd(
                                                            members, b_.splat(other_lanes())))))),
                 in);
  if (in.op == Op::SyncWarp) return;

  const auto give = [&](Value* result) {
    write(in.results[0], result->getType()->isVectorTy()
                             ? b_.hold_vector(in.results[0].width, result)
                             : b_.hold_uniform(in.results[0].width, result));
  };
  const auto among_members = [&](Value* lanes) {
    const bool is_vector = lanes->getType()->isVectorTy();
    lanes = b_.CreateAnd(lanes, is_vector ? b_.splat(mask_) : mask_);
    if (is_vector == is_one_group)
      return is_vector ? b_.CreateAnd(lanes, b_.splat(members))
                       : b_.CreateAnd(b_.splat(lanes), members);
    return b_.CreateAnd(lanes, members);
  };
  const Held offered = read(in.operands[1]);
  Value* values = b_.expand(offered);
  if (in.op == Op::Ballot) return give(among_members(values));
  if (in.op == Op::Shuffle) {
    if (plan_.shape_of(in.operands[1]).is_uniform()) return give(offered.bases[0]);
    if (!plan_.shape_of(in.operands[2]).is_uniform())
      return give(permute(values, read_lanes(in.operands[2])));
    return give(b_.CreateExtractElement(
        values, b_.CreateAnd(read(in.operands[2]).bases[0], kWarpSize - 1)));
  }
  if (in.op == Op::Reduce && is_one_group)
    return give(reduce(b_, in, values, b_.CreateAnd(members, mask_)));

  const auto lane_of = b_.lane_reader(in.op == Op::Match ? values : members, 0);
  b_.for_each_lane(mask_, [&](Value* lane) {
    b_.store(in.op == Op::Match ? b_.to_mask(b_.CreateICmpEQ(values, b_.splat(lane_of(lane))))
                                : reduce(b_, in, values, b_.CreateAnd(lane_of(lane), mask_)),
             b_.CreateGEP(b_.getInt32Ty(), b_.spill_slot(1), lane));
  });
  Value* results = b_.CreateFreeze(b_.load(b_.vector_type(Width::B32), b_.spill_slot(1), 64));
  give(in.op == Op::Match ? among_members(results) : results);
}

}  // namespace softwarp::engine::jit
