#include "rows.h"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

#include "ir/asynchronous.h"
#include "ir/barriers.h"
#include "ir/intrinsic.h"
#include "ir/tensor_memory/layouts.h"

namespace softwarp::differential {

using namespace ir;

namespace {

// More would only cost time to compile.
constexpr size_t kMostOperands = 20;
constexpr int kMutations = 40;
constexpr int kMostTries = 10'000'000;

Instruction instruction_of(size_t row) {
  if (row >= kOps.size())
    return {.op = Op::Call, .intrinsic = static_cast<Intrinsic>(row - kOps.size())};
  const auto op = static_cast<Op>(row);
  // A Store's row counts its operands.
  return {.op = op,
          .size = static_cast<uint8_t>(is_access(op) ? 4 : 0),
          .operands = std::vector<Value>(op == Op::Store ? 2 : 0)};
}

bool is_call(const Instruction& in, Intrinsic intrinsic) {
  return in.op == Op::Call && in.intrinsic == intrinsic;
}

// False for what the rows allow but lowering never emits, or that needs more than a case has.
bool is_usual(const Instruction& in) {
  if (in.op == Op::Convert && in.type == in.source_type) return false;
  if (in.op == Op::Atomic && is_float(in.type)) return in.combine == Combine::Add;
  if (in.op == Op::Atomic && in.type != Type::U32)
    return in.combine != Combine::Increment && in.combine != Combine::Decrement;
  if (is_call(in, Intrinsic::reduce_surface)) return in.options.texture.element_size >= 4;
  // Its 128 rows are more than a thread's box.
  if (in.options.mode == TensorMode::Wide128) return false;
  if (const TensorMemoryForm& tensor = in.options.tensor; tensor.is_paired || tensor.doublings > 1)
    return false;
  return in.order == Order::Weak || in.space <= Space::Cluster;
}

bool is_valid(const Instruction& in) {
  const Signature signature = signature_of(in);
  size_t count = 0;
  for (const Parameter& parameter : signature.operands()) {
    count += parameter.count;
    if (parameter.meaning != Meaning::Address) continue;
    const Effect& effect = parameter.effect;
    const Space last = in.op == Op::Load    ? Space::Param
                       : in.op == Op::Store ? Space::Local
                                            : Space::Cluster;
    if (effect.space > last || effect.size > Places::kLargestAccess) return false;
  }
  return signature.is_valid && (info_of(in).types & type_bit(in.type)) && count <= kMostOperands &&
         is_usual(in);
}

// Draws the type, the number of elements, or one option again.
void mutate(Instruction& in, Dice& dice) {
  std::vector<Option> options;
  for (const Option option : info_of(in).options) options.push_back(option);
  const uint32_t choice = dice.below(options.size() + 1);
  if (choice == options.size()) {
    if (info_of(in).types != kUntyped) in.type = static_cast<Type>(dice.below(7));
    if (!is_access(in.op)) return;
    const auto count = dice.one_of<size_t>({1, 1, 1, 1, 2, 2, 4, 8});
    in.size = width_of(in.type) == Width::B64 ? 8 : 4;
    if (in.op == Op::Store)
      in.operands.resize(1 + count);
    else
      in.results.resize(in.op == Op::Load ? count : dice.below(2));
    return;
  }
  // These are promises, or say where an address points.
  constexpr Option kSetElsewhere[] = {Option::any_nan, Option::aligned, Option::read_only,
                                      Option::offset, Option::first_barrier};
  const Option option = options[choice];
  if (std::ranges::count(kSetElsewhere, option) || (option == Option::size && in.op == Op::Atomic))
    return;
  const OptionValues& values = info_of(option).values;
  const int64_t most = option == Option::symbol ? 1 : values.most;
  int64_t value = values.least + dice.below(most - values.least + 1);
  // Most orders, roundings and counts in real code are the first few.
  const bool is_plain =
      values.words.empty() || option == Option::order || option == Option::rounding;
  if (is_plain && dice.one_in(2))
    value = values.words.empty() ? std::min<int64_t>(most, 1 << dice.below(3)) : 0;
  info_of(option).set(in, value);
}

// Few combinations of some rows' options are valid, so one is looked for once, and the others are
// reached from it in small steps.
Instruction draw_options(size_t row, Dice& dice) {
  static std::map<size_t, Instruction> first_valid;
  if (!first_valid.contains(row)) {
    Instruction in = instruction_of(row);
    Dice search(row);
    for (int tries = 0; tries == 0 || !is_valid(in); ++tries) {
      if (tries == kMostTries)
        throw std::runtime_error("found no valid options for " + std::string(info_of(in).name));
      if (tries % 16 == 0) in = instruction_of(row);
      mutate(in, search);
    }
    first_valid[row] = in;
  }
  Instruction in = first_valid[row];
  for (int i = 0; i < kMutations; ++i) {
    Instruction next = in;
    for (uint32_t steps = 1 + dice.below(3); steps > 0; --steps) mutate(next, dice);
    if (is_valid(next)) in = std::move(next);
  }
  return in;
}

// Its address is nowhere among the operands, so only one thread may run it.
bool writes_indirectly(const Instruction& in) {
  const Signature signature = signature_of(in);
  return signature.indirect.space != Space::Shared && signature.indirect.kinds != 0 &&
         (info_of(in).traits & kEffect) && !is_call(in, Intrinsic::print_formatted);
}

bool is_of_tensor_memory(size_t row) {
  const Instruction in = instruction_of(row);
  return in.op == Op::Call && in.intrinsic >= Intrinsic::allocate_cells &&
         in.intrinsic <= Intrinsic::tensor_product;
}

}  // namespace

// The row of Call only stands for those of the intrinsics. Which clusters are cancelled is a race.
bool is_built(size_t row) {
  return row != static_cast<size_t>(Op::Call) &&
         !is_call(instruction_of(row), Intrinsic::cancel_cluster);
}

bool needs_whole_warps(size_t row) {
  return (info_of_row(row).traits & kWholeWarp) != 0 || is_of_tensor_memory(row);
}

size_t row_of(const Instruction& in) {
  return in.op == Op::Call ? kOps.size() + static_cast<size_t>(in.intrinsic)
                           : static_cast<size_t>(in.op);
}

bool Rows::emit(size_t row, const Scope& scope) {
  const Instruction plain = instruction_of(row);
  const OpInfo& info = info_of_row(row);
  // Control flow and faults are statements of their own.
  if ((info.traits & kTerminator) || !is_built(row) || is_call(plain, Intrinsic::fail_assertion))
    return false;
  if (info.role == Role::ArriveInCluster || info.role == Role::WaitInCluster) {
    if (scope.depth > 0 || d_.made.kernel.lock_step) return false;
    meet_cluster();
    return true;
  }
  if (is_of_tensor_memory(row)) return use_tensor_memory(row, scope);
  const Instruction in = draw_options(row, d_.dice);
  if (in.op == Op::Barrier) return emit_barrier(in, scope);
  if ((info.traits & kWholeWarp) && !(scope.has_whole_block && d_.has_whole_warps())) return false;
  const bool sees_lanes = (info.traits & (kSeesLanes | kWholeWarp)) || (in.flags & kActiveOnly);
  if (sees_lanes && !scope.members) return false;

  if (sees_lanes) meet(scope);
  if (!writes_indirectly(in)) {
    emit_instruction(in, scope);
    return true;
  }
  b_.when(b_.eq(d_.id, imm32(d_.threads() / 2)), [&] {
    const size_t known = d_.offered();
    emit_instruction(in, {scope.depth + 1, false, std::nullopt});
    d_.close(known);
  });
  return true;
}

// Afterwards the lanes of the scope run together. Gives their mask.
Value Rows::meet(const Scope& scope) {
  if (!d_.has_whole_warps() || d_.dice.one_in(4))
    return b_.op(Op::Ballot, Type::U32, {*scope.members, imm_pred(true)});
  b_.emit(Op::SyncWarp, Type::U32, {}, {*scope.members});
  return *scope.members;
}

void Rows::emit_instruction(Instruction in, const Scope& scope) {
  const Signature signature = signature_of(in);
  const size_t elements = in.operands.size();
  std::vector<Value> operands;
  for (const Parameter& parameter : signature.operands())
    for (int i = 0; i < parameter.count; ++i) {
      // The operands so far tell `operand` where it is.
      in.operands = operands;
      if (in.op == Op::Store) in.operands.resize(elements);
      operands.push_back(operand(in, parameter, scope));
    }
  in.operands = operands;
  // An atomic at a counter has lost its result.
  in.results.resize(signature_of(in).results.count);
  std::ranges::generate(in.results, [&] { return b_.fresh(signature.results.width); });
  in.origin = b_.origin();
  b_.emit(in.op, in.type, {}, {}) = in;

  // A commit arrives when the scheduler sees fit.
  const Role role = info_of(in).role;
  if (role == Role::EndMbarrier || role == Role::CommitTensorWork)
    places_.init_mbarrier(in.operands[0]);
  if (is_call(in, Intrinsic::read_cycles) || is_call(in, Intrinsic::read_nanoseconds)) return;
  for (const Value result : in.results) d_.offer(result);
}

Value Rows::operand(Instruction& in, const Parameter& parameter, const Scope& scope) {
  switch (parameter.meaning) {
    case Meaning::Data: {
      if (parameter.width == Width::B32 && writes_indirectly(in))
        return b_.bit_and(d_.word(), imm32(kSurfaceCoordinates));
      const Type own = in.op == Op::Convert ? in.source_type : in.type;
      if (in.op != Op::Call && width_of(own) == parameter.width) return d_.any(own);
      const Type real = parameter.width == Width::B64 ? Type::F64 : Type::F32;
      const bool is_real = in.op == Op::Call && parameter.width != Width::Pred && d_.dice.one_in(2);
      return d_.any(is_real ? real : unsigned_type(parameter.width));
    }
    case Meaning::Address:
    case Meaning::Mbarrier:
    case Meaning::TensorMap: {
      const Address place = address(in, parameter, scope);
      if (info_of(in).options.contains(Option::offset) && !d_.dice.one_in(4)) {
        in.offset = place.offset;
        return place.base;
      }
      const Value flat = b_.flatten(place);
      return parameter.width == Width::B64 ? b_.widen(flat) : flat;
    }
    case Meaning::Bytes:
      return imm32(d_.dice.one_in(8) ? 0 : kBulkUnit);
    case Meaning::Members:
      if (!scope.members) return b_.shl(imm32(1), d_.lane);
      // Each half of the warp may meet by itself.
      if (!d_.dice.one_in(6) || (in.flags & kActiveOnly)) return *scope.members;
      return b_.bit_and(*scope.members, b_.shl(imm32(0xffff), b_.bit_and(d_.lane, imm32(16))));
    case Meaning::Object:
      if (signature_of(in).indirect.space == Space::Shared)
        return b_.widen(b_.shr(places_.warp_tile(), imm32(4)));
      return imm64(info_of(in).traits & kEffect ? kSurfaceHandle : kTextureHandle);
    case Meaning::Control:
      return control(in);
    case Meaning::Cells:
      break;
  }
  return {};
}

Value Rows::control(const Instruction& in) {
  if (in.op == Op::Shuffle) {
    const Value source = d_.dice.one_in(2) ? b_.bit_xor(d_.lane, imm32(d_.dice.below(kWarpSize)))
                                           : b_.bit_and(d_.word(), imm32(kWarpSize - 1));
    if (d_.has_whole_warps() && in.operands[0] == imm32(kAllLanes)) return source;
    // A lane that is not there has no value to give.
    const Value present = b_.op(Op::Ballot, Type::U32, {in.operands[0], imm_pred(true)});
    const Value is_there = b_.ne(b_.bit_and(b_.shr(present, source), imm32(1)), imm32(0));
    return b_.select(is_there, source, d_.lane);
  }
  if (info_of(in).role == Role::InitMbarrier) return imm32(100'000 + d_.dice.below(100));
  if (info_of(in).role == Role::ArriveAtMbarrier) return imm32(1 + d_.dice.below(3));
  if (is_call(in, Intrinsic::bulk_store)) return imm32(d_.dice.one_of({0xffff, 0x3c0f}));
  return imm32(0);
}

Address Rows::address(Instruction& in, const Parameter& parameter, const Scope& scope) {
  const Effect& effect = parameter.effect;
  if (parameter.meaning == Meaning::Mbarrier) return places_.mbarrier();
  if (parameter.meaning == Meaning::TensorMap)
    return {effect.space, d_.buffer, map_at(in.options.rank, in.options.mode)};
  if (is_access(in.op)) return address_of_access(in, scope);
  const bool is_global = address_width(effect.space) == Width::B64;
  if (effect.size == 0 && effect.size_operand == kNoOperand)
    return is_global ? Address{effect.space, d_.buffer, kTextAt} : places_.box();
  const uint32_t size = effect.size != 0 ? effect.size : kBulkUnit;
  return effect.kind == AccessKind::Read && is_global && d_.dice.one_in(2)
             ? places_.input(effect.space, size)
             : places_.own(effect.space, size, false);
}

Address Rows::address_of_access(Instruction& in, const Scope& scope) {
  const uint32_t size = access_size(in);
  const bool is_global = address_width(in.space) == Width::B64;
  if (in.space >= Space::Const ||
      (in.op == Op::Load && is_global && in.order == Order::Weak && !d_.dice.one_in(3)))
    return places_.input(in.space, size);
  // Lanes that collide take their turns in order.
  if (in.space != Space::Local && (is_global || d_.has_whole_warps()) && scope.members &&
      !scope.has_siblings && d_.dice.one_in(3)) {
    meet(scope);
    return places_.of_warp(in.space, size);
  }
  if (in.op == Op::Atomic && is_global && !is_float(in.type) && in.combine <= Combine::Xor &&
      d_.dice.one_in(2)) {
    in.results.clear();
    const uint32_t kind = 4 * static_cast<uint32_t>(in.combine) + static_cast<uint32_t>(in.type);
    const Address place = places_.counter(kind, size);
    return {in.space, place.base, place.offset};
  }
  return places_.own(in.space, size, in.op != Op::Atomic);
}

bool Rows::emit_barrier(const Instruction& in, const Scope& scope) {
  if (!scope.has_whole_block) return false;
  const auto emit = [&](BarrierKind kind, std::vector<Value> results, std::vector<Value> operands) {
    b_.emit(Op::Barrier, Type::U32, std::move(results), std::move(operands)).barrier = kind;
  };
  const Value number = imm32(d_.dice.one_in(2) ? 0 : d_.dice.below(kNamedBarriers));
  if (in.barrier == BarrierKind::Count) {
    const Value count = b_.fresh(Width::B32);
    emit(in.barrier, {count}, {number, imm32(0), d_.any(Type::Pred)});
    d_.offer(count);
  } else if (in.barrier == BarrierKind::Sync || !d_.has_whole_warps()) {
    emit(BarrierKind::Sync, {}, {number, imm32(0)});
  } else {
    // The first warp goes on at once, and must not come again before the others have.
    const std::vector<Value> operands{imm32(1 + d_.dice.below(kNamedBarriers - 1)),
                                      imm32(d_.threads())};
    const Value is_first = b_.eq(d_.warp, imm32(0));
    b_.when(is_first, [&] { emit(BarrierKind::Arrive, {}, operands); });
    b_.when(b_.bit_not(is_first), [&] { emit(BarrierKind::Sync, {}, operands); });
    d_.barrier();
  }
  return true;
}

// A kernel allocates once. Its first four warps fill some columns, one thread does the row's work
// on them, and the warps read them back.
bool Rows::use_tensor_memory(size_t row, const Scope& scope) {
  constexpr uint32_t kColumns = 128, kFilled = 16;
  if (scope.depth > 0 || !d_.has_whole_warps() || std::exchange(has_used_tensor_memory_, true))
    return false;
  const auto by_warps = [&](uint32_t count, const std::function<void()>& body) {
    b_.when(b_.below(d_.warp, imm32(count)), [&] {
      b_.emit(Op::SyncWarp, Type::U32, {}, {imm32(kAllLanes)});
      body();
    });
    d_.barrier();
  };
  const auto any_transfer = [&] {
    return draw_options(row_of({.op = Op::Call, .intrinsic = Intrinsic::load_cells}), d_.dice)
        .options;
  };
  const Value first = b_.shl(d_.warp, imm32(21));  // the columns start at 0
  by_warps(1, [&] {
    const Value place = b_.flatten(places_.own(Space::Cluster, 4, false));
    b_.call(Intrinsic::allocate_cells, {place, imm32(kColumns)});
    b_.call(Intrinsic::stop_allocating, {});
  });
  std::vector<Value> words{first, imm32(0)};
  for (uint32_t i = 0; i < 2 * kFilled; ++i) words.push_back(i < 4 ? d_.word() : words[2 + i % 3]);
  const CallOptions stored = any_transfer(), loaded = any_transfer();
  by_warps(kQuarters, [&] {
    b_.call(Intrinsic::store_cells, words, {.tensor = {.doublings = 5}});
    b_.call(Intrinsic::store_cells,
            {words.begin(), words.begin() + 2 + registers_of(stored.tensor)}, stored);
    b_.call(Intrinsic::wait_for_cells, {});
  });
  if (info_of_row(row).role == Role::TensorWork) {
    const Instruction work = draw_options(row, d_.dice);
    b_.when(b_.eq(d_.thread, imm32(0)), [&] { emit_tensor_work(work); });
    d_.barrier();
  }
  by_warps(kQuarters, [&] {
    for (const Value cell : b_.call(Intrinsic::load_cells, {first, imm32(8)}, loaded))
      d_.digest(cell);
  });
  by_warps(1, [&] { b_.call(Intrinsic::release_cells, {imm32(0), imm32(kColumns)}); });
  return true;
}

// Every factor in shared memory is one tile, again and again.
void Rows::emit_tensor_work(const Instruction& in) {
  const TensorMemoryForm& form = in.options.tensor;
  const uint32_t type = form.kind == ProductKind::TF32 ? 2 : form.kind >= ProductKind::F4By32;
  const uint32_t sums = is_scaled(form.kind) ? 1U << 23 : form.kind == ProductKind::I8 ? 32 : 16;
  const uint32_t descriptor = 128 >> 4 << 24 | (form.is_stationary ? 64 : 16) >> 3 << 17 |
                              type << 10 | type << 7 | sums |
                              uint32_t{in.options.product.is_sparse} << 2;
  std::vector<Value> operands;
  const Signature signature = signature_of(in);
  for (const Parameter& parameter : signature.operands())
    for (int i = 0; i < parameter.count; ++i) {
      const Meaning meaning = parameter.meaning;
      operands.push_back(meaning == Meaning::Cells     ? imm32(operands.empty() ? 0 : 16)
                         : meaning == Meaning::Control ? imm32(descriptor)
                         : meaning == Meaning::Object
                             ? b_.widen(b_.shr(places_.warp_tile(), imm32(4)))
                             : d_.any(unsigned_type(parameter.width)));
    }
  b_.call(in.intrinsic, operands, in.options);
}

void Rows::meet_cluster() {
  b_.call(Intrinsic::cluster_arrive, {});
  b_.repeat_until([&] { return b_.call(Intrinsic::cluster_wait, {})[0]; });
}

}  // namespace softwarp::differential
