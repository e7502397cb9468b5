// Addresses without a shape are mostly consecutive all the same: a clamp or a remainder changes
// few.
#include "engine/jit/lower/memory/indexed.h"
#include "engine/jit/lower/passes.h"
#include "ir/builder.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Op;
using ir::Space;

// With more, each gets one path only, or they would take too long to compile.
constexpr size_t kMostGuesses = 96;

// In a narrow block a warp is several rows, and each may be a run of its own.
uint32_t rows_in_warp(const ir::Geometry& geometry) {
  const uint32_t width = geometry.block[0];
  const bool is_narrow = width < geometry.threads() && ir::kWarpSize % width == 0 &&
                         ir::kWarpSize / width <= ir::kMaxGroups;
  return is_narrow ? ir::kWarpSize / width : 1;
}

// The consecutive values that agree with the first active lane of each row, and the lanes that
// stray.
struct Guess {
  Value run, strays;
};

Value first_in_rows(Builder& b, Value lanes, Value mask) {
  const Value first = b.fresh(lanes.width, ir::uniform_shape(rows_in_warp(b.function().geometry)));
  b.emit(Kind::First, {first}, {lanes}).mask = mask;
  return first;
}

Guess guess_addresses(Builder& b, const Instruction& access) {
  const Value address = access.operands[0];
  const ir::Type type = ir::unsigned_type(address.width);
  const Value steps = b.op(Op::Mul, {b.convert(type, ir::Type::U32, b.lane_number()),
                                     ir::imm_like(address, ir::access_size(access))});
  const Value starts = b.op(Op::Sub, {address, steps});
  const Value start = first_in_rows(b, starts, access.mask);
  return {b.op(Op::Add, {start, steps}), b.compare(ir::Comparison::Ne, starts, start)};
}

Value address_of(Builder& b, const Indexed& parts, Value wide_index) {
  return b.op(Op::Add, {parts.base, b.op(Op::Mul, {wide_index, ir::imm64(parts.scale)})});
}

// Indices take half the registers. A start is clamped, so that no index of its run wraps.
Guess guess_indices(Builder& b, const Indexed& parts, Value mask) {
  using ir::Type;
  const Value starts = b.op(Op::Sub, {parts.index, b.lane_number()});
  Value start = first_in_rows(b, starts, mask);
  start = b.op(Op::Min, parts.is_signed ? Type::S32 : Type::U32,
               {start, ir::imm32(INT32_MAX - ir::kWarpSize)});
  const Value run = b.op(Op::Add, {b.convert(Type::S64, Type::S32, start),
                                   b.convert(Type::U64, Type::U32, b.lane_number())});
  return {address_of(b, parts, run), b.compare(ir::Comparison::Ne, starts, start)};
}

void guess_run(Builder& b, Instruction& access, std::optional<Indexed> parts) {
  const Value address = access.operands[0];
  if (parts && parts->scale != ir::access_size(access)) parts.reset();
  const Guess guess = parts ? guess_indices(b, *parts, access.mask) : guess_addresses(b, access);
  const Value strays = b.both(guess.strays, access.mask);

  Instruction run = access;
  run.kind = Kind::ByPattern;
  run.operands[0] = guess.run;
  Value fits = kTrue;
  if (!trust(b, run)) {
    // The span follows the pointer that the kernel's own address comes from.
    read_span(b, run);
    b.last().operands[0] = address;
    fits = check(b, Kind::CheckBases, run);
  }
  const uint32_t together = b.add_block();
  const uint32_t apart = b.add_block();
  const uint32_t after = b.add_block();
  b.branch(b.both(b.opposite(b.any(strays)), fits), together, apart);
  b.enter(together);
  b.emit(std::move(run));
  b.jump(after);
  b.enter(apart);
  b.emit(std::move(access));
  b.jump(after);
  b.enter(after);
}

}  // namespace

void guess_runs(Function& function, const Plan& plan) {
  const auto is_scattered = [&](const Instruction& in) {
    return may_move_together(in) && in.op != Op::Atomic && in.space != Space::Local &&
           function.shape_of(in.operands[0]).is_vector();
  };
  size_t count = 0;
  for (const Block& block : function.blocks)
    count += std::ranges::count_if(block.code, is_scattered);
  if (count > kMostGuesses) return;
  Builder b(function);
  IndexedAddresses addresses(b);
  b.rewrite([&](Instruction& in) {
    addresses.note(in);
    if (is_scattered(in) && !plan.is_loaded[in.operands[0].reg()])
      guess_run(b, in, addresses.find(in.operands[0]));
    else
      b.emit(std::move(in));
  });
}

}  // namespace softwarp::engine::jit::lower
