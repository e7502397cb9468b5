#include "ir/analysis/terms.h"

#include <fmt/core.h>

#include <utility>

#include "ir/fold.h"
#include "ir/op_table.h"
#include "ir/text/text.h"

namespace softwarp::ir {
namespace {

constexpr int kDeepestDefinition = 12;

uint64_t cut(Width width, uint64_t bits) { return constant(width, bits).bits; }

}  // namespace

Term operator+(Term a, const Term& b) {
  a.addend = cut(a.width, a.addend + b.addend);
  for (const auto& [atom, factor] : b.factors)
    if (uint64_t& sum = a.factors[atom]; (sum = cut(a.width, sum + factor)) == 0)
      a.factors.erase(atom);
  return a;
}

Term operator+(Term a, int64_t addend) {
  a.addend = cut(a.width, a.addend + addend);
  return a;
}

Term operator*(Term a, int64_t factor) {
  a.addend = cut(a.width, a.addend * factor);
  for (auto& [atom, own] : a.factors) own = cut(a.width, own * factor);
  std::erase_if(a.factors, [](const auto& entry) { return entry.second == 0; });
  return a;
}

bool is_repeatable(const Instruction& in) {
  if (in.op == Op::Load) return in.space == Space::Param && in.operands[0].is_constant;
  return in.op != Op::Call && traits_of(in) == kPure;
}

Term Terms::unknown(Width width) {
  atom_values_.emplace_back();
  return {width, 0, {{atom_values_.size() - 1, 1}}};
}

void Terms::record(Value value, const Term& term) {
  if (term.addend != 0 || term.factors.size() != 1) return;
  if (const auto [atom, factor] = *term.factors.begin(); factor == 1 && !atom_values_[atom])
    atom_values_[atom] = value;
}

std::optional<Value> Terms::value_of(uint32_t atom) const { return atom_values_[atom]; }

Term Terms::of(Value value, int depth) {
  if (value.is_constant) return {value.width, value.bits};
  if (const auto known = bound_.find(value.reg()); known != bound_.end()) return known->second;
  const Definition& definition = values_.definition(value.reg());
  const Instruction* in = definition.instruction;
  Term term;
  if (in && is_repeatable(*in) && depth < kDeepestDefinition) {
    std::vector<Term> operands;
    for (const Value operand : in->operands) operands.push_back(of(operand, depth + 1));
    term = apply(*in, operands, definition.index);
  } else {
    term = unknown(value.width);
  }
  if (definition.block < first_) record(value, term);
  return bound_[value.reg()] = term;
}

Term Terms::atom(const Instruction& in, const std::vector<Term>& operands, uint32_t result) {
  const auto [place, is_new] =
      atoms_.try_emplace({fmt::format("{} {} {} {}", print_operation(in),
                                      in.flags & kKeepsDenormals, result, in.results.size()),
                          operands},
                         atom_values_.size());
  if (is_new) atom_values_.emplace_back();
  return {in.results.empty() ? Width::B32 : in.results[result].width, 0, {{place->second, 1}}};
}

std::optional<Term> Terms::widened(const Instruction& in, const Term& narrow) {
  Widening widening{narrow, as_signed(Width::B32, narrow.addend)};
  widening.start.addend = 0;
  Term way{Width::B64};
  for (const uint32_t round : {kRound, kLaterRound})
    if (const auto counted = widening.start.factors.extract(round)) {
      const int64_t step = as_signed(Width::B32, counted.mapped());
      widening.step = std::max(widening.step, std::abs(step));
      way.factors[round] = step;
    }
  const auto is_fixed = [&](const auto& entry) { return value_of(entry.first).has_value(); };
  if (in.source_type != Type::S32 || !std::ranges::all_of(widening.start.factors, is_fixed))
    return {};
  widenings_.push_back(widening);
  const Term start =
      widening.start.factors.empty() ? Term{Width::B64} : atom(in, {widening.start}, 0);
  return start + way + widening.offset;
}

std::optional<Term> Terms::as_sum(const Instruction& in, const std::vector<Term>& operands) {
  if (in.op == Op::Move) return operands[0];
  if (operands.empty() || in.results.empty() || is_float(in.type) || in.type == Type::Pred)
    return {};
  const Term& a = operands.front();
  const Term& b = operands.back();
  const bool is_known = b.factors.empty();
  const auto number = static_cast<int64_t>(b.addend);
  if (in.op == Op::Add) return a + b;
  if (in.op == Op::Sub) return a - b;
  if (in.op == Op::Neg) return a * -1;
  if (in.op == Op::Mul && is_known) return a * number;
  if (in.op == Op::Shl && is_known && b.addend < 32) return a * (int64_t{1} << number);
  if (in.op == Op::Xor && is_known && as_signed(b.width, b.addend) == -1) return a * -1 + -1;
  if (in.op == Op::Convert && width_of(in.type) == Width::B64) return widened(in, a);
  return {};
}

Term Terms::apply(const Instruction& in, const std::vector<Term>& operands, uint32_t result) {
  if (std::optional<Term> sum = as_sum(in, operands)) return std::move(*sum);
  return atom(in, operands, result);
}

std::optional<Term> Terms::run(const Block& block, Term memory) {
  for (Instruction in : std::span(block.code).first(block.code.size() - 1)) {
    std::vector<Term> operands;
    for (const Value operand : in.operands) operands.push_back(of(operand));
    if (!is_repeatable(in)) {
      if ((in.op != Op::Load && in.op != Op::Store) || in.order != Order::Weak) return {};
      operands[0] = operands[0] + std::exchange(in.offset, 0);
      operands.push_back(memory);
      memory = atom(in, operands, 0);
    }
    for (uint32_t i = 0; i < in.results.size(); ++i) {
      bind(in.results[i], apply(in, operands, i));
      if (records) record(in.results[i], of(in.results[i]));
    }
  }
  return memory;
}

}  // namespace softwarp::ir
