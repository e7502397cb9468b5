// Runs the program over ranges; range_program.cpp writes it.
#include "ir/analysis/facts.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ir/op_table.h"

namespace softwarp::ir {
namespace {

// A shape's pattern can carry no lane from here to the end of a 32-bit type.
constexpr int64_t kSmall = (int64_t{1} << 31) - (int64_t{1} << 29);

Range special_range(Special special, const FactFinder::Launch& launch, const Box& box) {
  using enum Special;
  const auto axis = [&](Special x) { return static_cast<int>(special) - static_cast<int>(x); };
  const auto from_to = [](uint32_t low, uint32_t high) {
    return low == high ? range_of(constant(Width::B32, low)) : Range{low, high};
  };
  const uint32_t last_thread = launch.block[0] * launch.block[1] * launch.block[2] - 1;
  if (special <= ThreadZ) return from_to(0, launch.block[axis(ThreadX)] - 1);
  if (special == Lane) return from_to(0, std::min(last_thread, kWarpSize - 1));
  if (special == Warp) return from_to(0, last_thread / kWarpSize);
  if (special <= BlockZ) return from_to(box.low[axis(BlockX)], box.high[axis(BlockX)]);
  const uint32_t size =
      special <= BlockSizeZ ? launch.block[axis(BlockSizeX)] : launch.grid[axis(GridSizeX)];
  return from_to(size, size);
}

bool is_small(const Range& range, Type type) {
  return view(range, Type::S32).is_within(is_signed(type) ? -kSmall : 0, kSmall);
}

FactSet only_if(bool holds, Fact fact) { return holds ? set_of(fact) : 0; }

FactSet facts_of(const Instruction& in, const Range& first, const Range& second,
                 const Range& result) {
  if (in.op == Op::Convert) return only_if(is_small(first, in.source_type), Fact::IsSmall);
  if (in.op == Op::Select)
    return only_if(first.low == 1, Fact::IsFormer) | only_if(first.high == 0, Fact::IsLatter);
  if (in.op == Op::Div || in.op == Op::Rem) {
    const Range a = view(first, in.type);
    const Range b = view(second, in.type);
    if (a.low < 0 || b.low <= 0) return 0;
    return only_if(in.op == Op::Rem && a.high < b.low, Fact::IsFormer) |
           only_if(in.op == Op::Rem && a.is_within(b.high, 2 * b.low - 1), Fact::IsLatter) |
           only_if(b.zero_bits >= std::countr_zero(kWarpSize), Fact::IsAligned);
  }
  if (in.op == Op::Min || in.op == Op::Max) {
    const Range a = view(first, in.type);
    const Range b = view(second, in.type);
    return only_if(a.high <= b.low, in.op == Op::Min ? Fact::IsFormer : Fact::IsLatter) |
           only_if(b.high <= a.low, in.op == Op::Min ? Fact::IsLatter : Fact::IsFormer);
  }
  return only_if(result.low == 1, Fact::IsTrue) | only_if(result.high == 0, Fact::IsFalse) |
         only_if(in.op == Op::Compare && width_of(in.type) == Width::B32 &&
                     is_small(first, in.type) && is_small(second, in.type),
                 Fact::IsSmall);
}

}  // namespace

Fact best_of(FactSet facts) {
  facts &= ~set_of(Fact::None);
  return facts == 0 ? Fact::None : static_cast<Fact>(std::countr_zero(facts));
}

FactSet FactFinder::facts_of_access(const Site& site, const Range* ranges, Judge& judge) {
  const Instruction& access = *site.instruction;
  const Range& base = ranges[site.steps[0]];
  const uint32_t size = access_size(access);
  if (base.zero_bits < static_cast<uint32_t>(std::countr_zero(size)) || access.offset % size != 0 ||
      access.offset <= -kSmall || access.offset >= kSmall)
    return 0;
  const Width width = access.operands[0].width;
  const Range starts =
      view({base.low + access.offset, base.high + access.offset}, unsigned_type(width));
  // So the distance between two lanes has 32 bits.
  const bool is_inside = starts.high < INT64_MAX && starts.high - starts.low <= INT32_MAX &&
                         judge.is_inside(access, starts.low, starts.high + size - 1);
  return only_if(is_inside, Fact::IsInside) |
         only_if(width == Width::B32 || (site.pointer != 0 &&
                                         judge.is_in_main_memory(access, ranges[site.pointer].low)),
                 Fact::IsAligned);
}

uint64_t FactFinder::input_of(const Step& step, const Launch& launch) const {
  const Instruction& in = *step.instruction;
  if (in.op == Op::AddressOf) return launch.variables[kernel_.symbols[in.index].location];
  const uint64_t at = in.operands[0].bits + in.offset + size_t{step.index} * in.size;
  const std::span bytes = in.space == Space::Const ? launch.constants : launch.parameters;
  uint64_t bits = 0;
  // Beyond them, the load faults.
  if (at < bytes.size() && in.size <= bytes.size() - at) std::memcpy(&bits, &bytes[at], in.size);
  const int unused = 64 - 8 * in.size;
  return is_signed(in.type) ? static_cast<int64_t>(bits << unused) >> unused : bits;
}

bool FactFinder::reads_constants() const {
  return std::ranges::any_of(
      inputs_, [&](uint32_t step) { return steps_[step].instruction->space == Space::Const; });
}

void FactFinder::add_inputs(const Launch& launch, std::vector<uint64_t>& inputs) const {
  for (const uint32_t step : inputs_) inputs.push_back(input_of(steps_[step], launch));
}

Range FactFinder::evaluate(const Step& step, const Range* earlier, const Launch& launch,
                           const Box& box) const {
  const Range* operands[] = {&earlier[step.operands[0]], &earlier[step.operands[1]],
                             &earlier[step.operands[2]]};
  const auto [a, b, c] = operands;
  const Width width = width_of(step.type);
  switch (step.kind) {
    case Step::Kind::Fixed:
      break;
    case Step::Kind::Input:
      return range_of(constant(width, input_of(step, launch)));
    case Step::Kind::Special:
      return special_range(step.instruction->special, launch, box);
    case Step::Kind::Operation:
      return result_range(*step.instruction, {operands, step.instruction->operands.size()});
    case Step::Kind::Sum:
      return sum_range(*a, *b, width);
    case Step::Kind::Hull:
      return hull(*a, *b, width);
    case Step::Kind::Constrained:
      return constrain(*a, step.comparison, *b, step.type);
    case Step::Kind::Passes:
      return {most_passes(*a, *b, step.comparison, *c, step.type)};
    case Step::Kind::Shrunk:
      // It loses its low zeros on the way.
      return hull(view(*a, step.type), Range(), width);
    case Step::Kind::Fewer:
      return a->low < 0 || (b->low >= 0 && b->low < a->low) ? *b : *a;
    case Step::Kind::Stepped:
      return after_steps(*a, *b, c->low, width);
  }
  return step.value;
}

std::vector<Range> FactFinder::evaluate_all(const Launch& launch, const Box& box) const {
  std::vector<Range> ranges(steps_.size());
  for (size_t i = 0; i < steps_.size(); ++i)
    ranges[i] = evaluate(steps_[i], ranges.data(), launch, box);
  return ranges;
}

std::optional<uint64_t> FactFinder::most_rounds(const Launch& launch) const {
  const std::vector<Range> ranges =
      evaluate_all(launch, {{}, {launch.grid[0] - 1, launch.grid[1] - 1, launch.grid[2] - 1}});
  const Step& count = steps_[sites_[0].steps[0]];
  const __int128 passes = ranges[sites_[0].steps[0]].low;
  const Range step = view(ranges[count.operands[1]], count.type);
  if (passes < 0 || passes > UINT32_MAX || step.low <= 0 ||
      view(ranges[count.operands[0]], count.type).high + passes * step.high >
          full_range(count.type).high)
    return {};
  return passes + 1;
}

std::vector<FactSet> FactFinder::find(const Launch& launch, const Box& box, Judge& judge) const {
  const std::vector<Range> ranges = evaluate_all(launch, box);
  std::vector<FactSet> facts(length_, set_of(Fact::None));
  for (const Site& site : sites_) {
    const auto [first, second, result] = site.steps;
    facts[site.pc] |= is_access(site.instruction->op) ? facts_of_access(site, ranges.data(), judge)
                                                      : facts_of(*site.instruction, ranges[first],
                                                                 ranges[second], ranges[result]);
  }
  return facts;
}

void assume(Kernel& kernel, std::span<const Fact> facts) {
  if (facts.empty()) return;
  auto next = facts.begin();
  for (Block& block : kernel.blocks)
    for (Instruction& in : block.code) {
      in.fact = *next++;
      // An inactive lane may lie below zero, and hold the base of the others.
      if (in.fact == Fact::IsSmall) (in.op == Op::Convert ? in.source_type : in.type) = Type::S32;
      if (in.fact == Fact::IsLatter && in.op == Op::Rem)
        in = {.op = Op::Sub,
              .type = in.type,
              .origin = in.origin,
              .results = in.results,
              .operands = in.operands};
      if (in.fact == Fact::IsInside && in.space == Space::Generic) in.space = Space::Global;
    }
}

std::optional<Value> known_result(const Instruction& in) {
  if (in.fact == Fact::IsFalse || in.fact == Fact::IsTrue)
    return constant(Width::Pred, in.fact == Fact::IsTrue ? 1 : 0);
  if (in.fact == Fact::IsFormer) return in.operands[in.operands.size() - 2];
  return in.fact == Fact::IsLatter ? std::optional(in.operands.back()) : std::nullopt;
}

}  // namespace softwarp::ir
