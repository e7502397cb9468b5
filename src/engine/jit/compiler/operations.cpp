// The operations of the kernel that need no span: pure ones, and those that the runtime does.
#include "engine/jit/compiler/arithmetic.h"
#include "engine/jit/compiler/emitter.h"
#include "ir/log_event.h"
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

void Emitter::emit_plain(const lower::Instruction& in) {
  if (in.op == Op::ReadSpecial) {
    emit_special(in);
  } else if (in.op == Op::Fence) {
    b_.CreateFence(
        llvm::AtomicOrdering::SequentiallyConsistent,
        in.scope >= ir::Scope::Device ? llvm::SyncScope::System : llvm::SyncScope::SingleThread);
  } else if (in.op == Op::AddressOf) {
    // Other symbols have become constants.
    Value* table = b_.load_fixed(b_.getPtrTy(), state_at(offsetof(BlockState, variables)));
    Value* place = b_.at(table, sizeof(uint64_t) * source_.kernel->symbols[in.index].location);
    write_scalar(in.results[0], b_.load_fixed(b_.scalar_type(in.results[0].width), place));
  } else if (in.op == Op::Move) {
    write(in.results[0], read(in.operands[0]));
  } else if (in.op == Op::Rsqrt && assembly_.estimates_roots && !b_.has_avx512) {
    write_results(in, call_runtime(in));
  } else {
    emit_pure(in);
  }
}

void Emitter::emit_runtime(const lower::Instruction& in) {
  if (ir::is_log_event(in)) return log_event(in);
  // Some CPUs have a directed rounding as an instruction.
  if (ir::is_directed(in) && !(in.flags & ir::kKeepsDenormals) && can_compute(in, b_.has_avx512))
    return emit_pure(in);
  write_results(in, call_runtime(in));
}

LaneBuilder::Values Emitter::call_runtime(const lower::Instruction& in, const Held* address) {
  if (in.op == Op::Call) return call_intrinsic(in);
  const auto place = [&](size_t index) { return b_.at(call_values_, index * kOperandStride); };
  Values arguments{state_, warp(), read_lanes(in.mask), b_.getInt32(in.origin), call_values_};
  size_t function = offsetof(RuntimeCalls, execute);
  for (size_t i = 0; i < in.operands.size(); ++i) {
    Held operand = i == 0 && address ? *address : read(in.operands[i]);
    if (i == 0 && !in.indices.is_constant) {
      Value* wide = b_.CreateIntCast(read_lanes(in.indices), b_.vector_type(Width::B64),
                                     in.marks & lower::kSignedIndex);
      operand = b_.hold_vector(
          Width::B64,
          b_.CreateAdd(b_.expand(operand), b_.CreateMul(wide, b_.number(wide, in.scale))));
    }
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
  call_function(in, function, arguments);
  Values fields;
  for (size_t i = 0; i < in.results.size(); ++i)
    load_result(in, in.results[i], place(in.operands.size() + i), fields);
  return fields;
}

// It gets a table with the place of each operand and result.
LaneBuilder::Values Emitter::call_intrinsic(const lower::Instruction& in) {
  Values places;
  const auto next_place = [&] { return b_.at(call_values_, places.size() * kOperandStride); };
  const auto takes_slot = [&](ir::Value result) {
    return result.width == Width::B32 && source_.shapes[result.reg()].is_vector();
  };
  call_slots_.begin_call();
  for (const ir::Value operand : in.operands) {
    Value* lanes = read_lanes(operand);
    places.push_back(operand.width == Width::B32 ? call_slots_.holding(lanes) : next_place());
    if (operand.width != Width::B32) b_.store(lanes, places.back(), 64);
  }
  for (const ir::Value result : in.results)
    places.push_back(takes_slot(result) ? call_slots_.for_result() : next_place());
  Value* table = next_place();
  for (size_t i = 0; i < places.size(); ++i) b_.store(places[i], b_.at(table, i * sizeof(void*)));
  call_function(in, offsetof(RuntimeCalls, execute),
                {state_, warp(), read_lanes(in.mask), b_.getInt32(in.origin), table});
  Values fields;
  for (size_t i = 0; i < in.results.size(); ++i) {
    Value* place = places[in.operands.size() + i];
    if (takes_slot(in.results[i]))
      fields.push_back(call_slots_.load_result(place));
    else
      load_result(in, in.results[i], place, fields);
  }
  // That is only the slow arm of a choice.
  if (ir::is_log_event(in)) call_slots_.forget();
  return fields;
}

void Emitter::call_function(const lower::Instruction& in, size_t function, Values arguments) {
  std::vector<llvm::Type*> types;
  for (Value*& argument : arguments) {
    if (argument->getType()->isIntegerTy()) argument = b_.CreateZExt(argument, b_.getInt64Ty());
    types.push_back(argument->getType());
  }
  auto* type = llvm::FunctionType::get(b_.getVoidTy(), types, false);
  if (ir::is_access(in.op) || ir::is_log_event(in))
    b_.call_preserving(preserving_caller(*function_.getParent(), type, function), arguments);
  else
    b_.CreateCall(type, b_.load(b_.getPtrTy(), state_at(offsetof(BlockState, calls) + function)),
                  arguments);
}

void Emitter::load_result(const lower::Instruction& in, ir::Value result, Value* place,
                          Values& fields) {
  const Width width = result.width;
  const uint32_t groups = source_.shapes[result.reg()].groups;
  if (groups == 0) fields.push_back(b_.CreateFreeze(b_.load(b_.vector_type(width), place, 64)));
  for (uint32_t group = 0; group < groups; ++group) {
    Value* own = b_.CreateGEP(b_.scalar_type(width), place, first_of_group(in, group, groups));
    fields.push_back(b_.CreateFreeze(b_.load(b_.scalar_type(width), own)));
  }
}

// The lanes in which a 32-bit value has passed the end of its type. Nearly always there are none.
Value* Emitter::find_wrapped(const lower::Instruction& in, const Held& narrow) {
  const ir::Interval extent = source_.shape_of(in.operands[0]).extent();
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

void Emitter::emit_pure(const lower::Instruction& in) {
  const ir::Value target = in.results[0];
  const ir::Shape& shape = source_.shapes[target.reg()];
  std::vector<Held> operands;
  for (const ir::Value& operand : in.operands) operands.push_back(read(operand));
  Values values(operands.size());

  // Only some of these have scalar code.
  if (!shape.is_vector() && b_.has_avx512 && (in.op == Op::Rsqrt || ir::is_directed(in))) {
    for (size_t i = 0; i < operands.size(); ++i) values[i] = b_.expand(operands[i]);
    return write_scalar(target, b_.CreateExtractElement(compute(b_, in, values), uint64_t{0}));
  }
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

  for (size_t i = 0; i < operands.size(); ++i) values[i] = b_.expand(operands[i]);
  if (in.op == Op::Select && !operands[0].is_vector())
    values[0] = operands[0].bases[0];
  else if (in.op == Op::Select && in.type != ir::Type::Pred)
    values[0] = b_.to_flags(values[0]);
  Value* result = in.op == Op::Select && in.type == ir::Type::Pred && operands[0].is_vector()
                      ? b_.CreateOr(b_.CreateAnd(values[0], values[1]),
                                    b_.CreateAnd(b_.CreateNot(values[0]), values[2]))
                      : compute(b_, in, values);
  write_vector(target, in.op == Op::Compare ? b_.to_mask(result) : result);
}

void Emitter::emit_special(const lower::Instruction& in) {
  const ir::Shape& shape = source_.shapes[in.results[0].reg()];
  const ir::Geometry& geometry = source_.geometry;
  Held result{&shape, in.results[0].width};
  llvm::Type* type = b_.scalar_type(result.width);
  if (shape.range && shape.range->low == shape.range->high) {
    result.bases.fill(llvm::ConstantInt::get(type, shape.range->low));
  } else if (in.special == ir::Special::Warp) {
    result.bases[0] = b_.CreateZExt(warp(), type);
  } else if (in.special == ir::Special::BlockX && block_x_) {
    result.bases[0] = b_.CreateZExt(b_.get(block_x_), type);
  } else if (in.special > ir::Special::Warp) {
    result.bases[0] = b_.load_fixed(type, state_at(special_offset(in.special)));
  } else {
    const uint32_t divisors[] = {1, geometry.block[0], geometry.block[0] * geometry.block[1],
                                 geometry.threads()};
    const uint32_t* divisor = &divisors[static_cast<int>(in.special)];
    const auto index_of = [&](Value* thread) {
      if (divisor[1] != geometry.threads())
        thread = b_.CreateURem(thread, b_.number(thread, divisor[1]));
      return b_.CreateZExt(b_.CreateUDiv(thread, b_.number(thread, divisor[0])),
                           thread->getType()->getWithNewType(type));
    };
    Value* first = b_.CreateMul(warp(), b_.getInt32(kWarpSize));
    if (shape.is_vector())
      result.bases[0] = index_of(b_.CreateAdd(b_.splat(first), b_.lane_numbers()));
    for (uint32_t group = 0; group < shape.groups; ++group)
      result.bases[group] =
          index_of(b_.CreateAdd(first, b_.getInt32(group * kWarpSize / shape.groups)));
  }
  write(in.results[0], result);
}

}  // namespace softwarp::engine::jit
