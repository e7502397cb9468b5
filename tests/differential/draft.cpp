#include "draft.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace softwarp::differential {

using namespace ir;

Draft::Draft(uint32_t seed, bool wants_whole_warps) : dice(seed) {
  choose_launch(wants_whole_warps);
  add_basics();
}

void Draft::choose_launch(bool wants_whole_warps) {
  constexpr engine::Dim3 kShapes[] = {{32},      {64}, {96},   {256}, {16, 16}, {8, 8}, {32, 4},
                                      {4, 4, 4}, {48}, {5, 7}, {1},   {48, 2},  {16, 3}};
  do {
    made.block = dice.among(kShapes);
    may_exit = dice.one_in(6);
  } while (wants_whole_warps && !has_whole_warps());
  made.grid = {dice.one_in(4) ? 1U : 2U};
  made.kernel.lock_step = !wants_whole_warps && dice.one_in(8);
  if (!made.kernel.lock_step && dice.one_in(6)) made.cluster = made.grid;
  made.alternates = dice.one_in(4);
  made.has_timeout = dice.one_in(8);
  made.finds_facts = !dice.one_in(3);
  std::ranges::generate(made.parameters, [&] { return dice.data(); });
  made.parameters[0] = kBufferAddress;
  made.kernel.name = "random";
  made.kernel.parameter_size = sizeof made.parameters;
  made.kernel.symbols = {{"global", Space::Global, 0}, {"shared", Space::Shared, kSharedStart}};
  made.kernel.origins.emplace_back();
}

void Draft::add_basics() {
  const auto special = [this](Special which) {
    return lazy(Width::B32, [this, which] { return b.special(which); });
  };
  const auto parameter = [this](Width width, uint32_t at) {
    return lazy(width, [=, this] {
      return b.load(unsigned_type(width), width == Width::B64 ? 8 : 4, {Space::Param, imm32(at)});
    });
  };
  buffer = parameter(Width::B64, 0);
  x = special(Special::ThreadX);
  y = special(Special::ThreadY);
  lane = special(Special::Lane);
  block = special(Special::BlockX);
  warp = special(Special::Warp);
  thread = lazy(Width::B32, [this] {
    if (made.block.x == threads()) return x;
    const Value row = b.add(b.mul(b.special(Special::ThreadZ), imm32(made.block.y)), y);
    return b.add(b.mul(row, b.special(Special::BlockSizeX)), x);
  });
  id = lazy(Width::B32, [this] { return b.add(b.mul(block, imm32(threads())), thread); });
  indices_ = {x, y, lane, block, thread, id, lazy(Width::B64, [this] { return b.widen(id); })};

  for (const Width width : {Width::B32, Width::B64}) {
    const uint32_t size = width == Width::B64 ? 8 : 4;
    inputs_.push_back(parameter(width, 8 + size));
    for (int i = 0; i < 2; ++i)
      inputs_.push_back(lazy(width, [=, this, start = 8 * dice.below(kInputSize / 16)] {
        const Value address = b.add(buffer, b.mul(b.widen(id), imm64(size)));
        return b.load(unsigned_type(width), size, {Space::Global, address, start});
      }));
  }
  for (const Type type : {Type::U32, Type::F32, Type::F64}) {
    const Value first = any(type);
    variables.push_back(lazy(first.width, [first] { return first; }));
  }
  variables.push_back(lazy(Width::Pred, [holds = dice.one_in(2)] { return imm_pred(holds); }));
  for (const Width width : {Width::B32, Width::B64})
    digests.push_back(lazy(width, [width] { return ir::constant(width, 0); }));
}

Value Draft::lazy(Width width, std::function<Value()> define) {
  return lazy_.emplace_back(b.fresh(width), std::move(define)).first;
}

bool Draft::is_read(Value reg) const {
  for (const Block& one : made.kernel.blocks)
    for (const Instruction& in : one.code)
      if (std::ranges::count(in.operands, reg) > 0) return true;
  return false;
}

// A definition reads only registers that were made before its own.
void Draft::finish() {
  b.enter(0);
  b.set_origin(0);
  for (const auto& [reg, define] : std::views::reverse(lazy_)) {
    if (!is_read(reg)) continue;
    std::vector<Instruction>& code = made.kernel.blocks[0].code;
    const auto old_size = std::ssize(code);
    const Value value = define();
    b.assign(reg, value);
    std::ranges::rotate(code, code.begin() + old_size);
  }
}

Value Draft::constant(Type type) {
  if (type == Type::Pred) return imm_pred(dice.one_in(2));
  const bool is_real = is_float(type) || dice.one_in(8);
  if (width_of(type) == Width::B32)
    return imm32(is_real ? dice.real<uint32_t>() : dice.integer<uint32_t>());
  return imm64(is_real ? dice.real<uint64_t>() : dice.integer<uint64_t>());
}

Value Draft::any(Type type) {
  const Width width = width_of(type);
  if (dice.one_in(width == Width::Pred ? 16 : 5)) return constant(type);
  // Chains of instructions are what passes work on, so the latest results come first.
  for (Offer& one : std::views::reverse(offered_))
    if (one.value.width == width && dice.one_in(2)) {
      one.is_used = true;
      return one.value;
    }
  if (dice.one_in(4))
    if (const Value one = variables.empty() ? Value() : dice.among(variables);
        !one.is_constant && one.width == width)
      return one;
  if (width == Width::Pred) return condition();
  const std::vector<Value>& pool = dice.below(8) < (is_float(type) ? 7 : 3) ? inputs_ : indices_;
  for (;;)
    if (const Value one = dice.among(pool); one.width == width) return one;
}

// Mostly one that parts the lanes.
Value Draft::condition() {
  const auto comparison = static_cast<Comparison>(1 + dice.below(6));
  const Type type = dice.one_of({Type::U32, Type::S32});
  const Value left = word();
  switch (dice.below(4)) {
    case 0:
      return b.compare(comparison, type, dice.one_of({x, lane, thread}), imm32(dice.below(40)));
    case 1:
      return b.eq(b.bit_and(left, imm32(1 << dice.below(6))), imm32(0));
    case 2: {
      // A few lanes can make any addresses look like a pattern.
      const uint64_t some = dice.bits();
      const uint32_t lanes = some & some >> 32 & dice.one_of({~0U, 0x11111111U, 0x00010101U});
      return b.ne(b.bit_and(b.shr(imm32(lanes), lane), imm32(1)), imm32(0));
    }
    default:
      return b.compare(comparison, type, left, word());
  }
}

void Draft::digest(Value value) {
  if (value.width == Width::Pred) value = b.select(value, imm32(0x9e3779b1), imm32(0));
  const Value sum = digests[value.width == Width::B64 ? 1 : 0];
  b.emit(Op::Add, unsigned_type(sum.width), {sum}, {sum, value});
}

void Draft::assign_variable() {
  const Value variable = dice.among(variables);
  const bool counts = variable.width != Width::Pred && dice.one_in(3);
  b.assign(variable, counts ? b.add(variable, imm_like(variable, dice.one_of({1, 4, 32})))
                            : any(unsigned_type(variable.width)));
}

// A digest sees all the bits of a NaN, so a result that is used is often left out.
void Draft::close(size_t count) {
  for (const Offer& one : offered_ | std::views::drop(count))
    if (dice.one_in(3) || !one.is_used) digest(one.value);
  offered_.resize(count);
}

void Draft::replace_offers(size_t count) {
  for (const Offer& one : offered_ | std::views::drop(count))
    b.assign(one.value, imm_like(one.value, 1));
}

}  // namespace softwarp::differential
