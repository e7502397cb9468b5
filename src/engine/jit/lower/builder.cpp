#include "engine/jit/lower/builder.h"

#include <numeric>
#include <utility>

#include "ir/analysis/divergence.h"
#include "ir/builder.h"
#include "ir/fold.h"

namespace softwarp::engine::jit::lower {

using ir::Op;
using ir::Width;

Value Builder::fresh(Width width, const ir::Shape& shape) {
  function_.shapes.push_back(shape);
  function_.registers.push_back(width);
  return {function_.registers.size() - 1, width, false};
}

Instruction& Builder::emit(Instruction in) {
  return function_.blocks[block_].code.emplace_back(std::move(in));
}

Instruction& Builder::emit(Kind kind, std::vector<Value> results, std::vector<Value> operands) {
  return emit({{.results = std::move(results), .operands = std::move(operands)}, kind});
}

Value Builder::scalar(Kind kind, Width width, std::vector<Value> operands) {
  return emit(kind, {fresh(width, ir::uniform_shape())}, std::move(operands)).results[0];
}

Value Builder::vector(Kind kind, Width width, std::vector<Value> operands) {
  return emit(kind, {fresh(width, {})}, std::move(operands)).results[0];
}

Value Builder::compute(ir::Instruction in, Width width) {
  in.results = {{0, width, false}};
  if (const std::optional<Value> known = ir::fold(in)) return *known;
  in.results[0] = fresh(width, ir::result_shape(in, function_.geometry,
                                                [&](Value value) { return shape_of(value); }));
  return emit({std::move(in)}).results[0];
}

Value Builder::op(Op op, std::vector<Value> operands) {
  const ir::Type type = ir::unsigned_type(operands.back().width);
  return Builder::op(op, type, std::move(operands));
}

Value Builder::op(Op op, ir::Type type, std::vector<Value> operands) {
  return compute({.op = op, .type = type, .operands = std::move(operands)}, ir::width_of(type));
}

Value Builder::real(Op op, std::vector<Value> operands) {
  return compute(
      {.op = op, .type = ir::Type::F32, .flags = ir::kAnyNan, .operands = std::move(operands)},
      Width::B32);
}

Value Builder::compare(ir::Comparison comparison, Value a, Value b, std::optional<ir::Type> type) {
  return compute({.op = Op::Compare,
                  .type = type.value_or(ir::unsigned_type(b.width)),
                  .comparison = comparison,
                  .operands = {a, b}},
                 Width::Pred);
}

Value Builder::both(Value a, Value b) { return op(Op::And, {a, b}); }

Value Builder::either(Value a, Value b) { return op(Op::Or, {a, b}); }

Value Builder::convert(ir::Type to, ir::Type from, Value value) {
  return compute({.op = Op::Convert, .type = to, .source_type = from, .operands = {value}},
                 ir::width_of(to));
}

Value Builder::lane_number() {
  return compute({.op = Op::ReadSpecial, .special = ir::Special::Lane}, Width::B32);
}

Value Builder::to_bits(Value mask) {
  if (mask.is_constant) return ir::imm32(mask == kTrue ? ir::kAllLanes : 0);
  return scalar(Kind::ToBits, Width::B32, {mask});
}

Value Builder::any(Value mask) { return compare(ir::Comparison::Ne, to_bits(mask), ir::imm32(0)); }

Value Builder::first(Value lanes, Value mask) {
  if (shape_of(lanes).is_uniform()) return lanes;
  const Value value = scalar(Kind::First, lanes.width, {lanes});
  last().mask = mask;
  return value;
}

Value Builder::read_warp(size_t offset) {
  const Value word = scalar(Kind::ReadWarp, Width::B32, {});
  last().number = offset;
  return word;
}

Value Builder::base_of(Value lanes) {
  return scalar(Kind::Extract, lanes.width, {lanes, ir::imm32(0)});
}

uint32_t Builder::add_block(uint32_t source, uint32_t part) {
  function_.blocks.push_back({.source = source, .part = part});
  return function_.blocks.size() - 1;
}

uint32_t Builder::add_block() {
  return add_block(function_.blocks[block_].source, function_.blocks[block_].part);
}

void Builder::branch(Value condition, uint32_t if_true, uint32_t if_false, uint8_t marks) {
  emit({{.op = Op::Branch, .targets = {if_true, if_false}, .operands = {condition}}}).marks = marks;
}

Instruction& Builder::leave(Kind kind, Value living, uint32_t number) {
  return emit({{.op = Op::Exit}, kind, 0, number, living});
}

void Builder::unless(Value rare_condition, const std::function<void()>& leave_instead) {
  if (rare_condition == kFalse) return;
  const uint32_t rare = add_block();
  const uint32_t usual = add_block();
  branch(opposite(rare_condition), usual, rare, kLikely);
  enter(rare);
  leave_instead();
  enter(usual);
}

void Builder::rewrite(const std::function<void(Instruction&)>& replace) {
  const size_t count = function_.blocks.size();
  for (uint32_t block = 0; block < count; ++block) {
    enter(block);
    std::vector<Instruction> code = std::exchange(function_.blocks[block].code, {});
    function_.blocks[block].code.reserve(code.size());
    std::ranges::for_each(code, replace);
  }
  if (function_.blocks.size() != count) sort_blocks();
}

void Builder::sort_blocks() {
  std::vector<uint32_t> order(function_.blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(
      order, {}, [&](uint32_t block) { return std::pair(function_.blocks[block].source, block); });
  std::vector<uint32_t> numbers(order.size());
  std::vector<Block> blocks;
  blocks.reserve(order.size());
  for (const uint32_t block : order) {
    numbers[block] = blocks.size();
    blocks.push_back(std::move(function_.blocks[block]));
  }
  for (Block& block : blocks)
    for (uint32_t& target : ir::targets_of(block.code.back())) target = numbers[target];
  for (Pause& pause : function_.pauses)
    if (pause.entry != ir::kNone) pause.entry = numbers[pause.entry];
  for (Crossing& crossing : function_.crossings) crossing.entry = numbers[crossing.entry];
  function_.blocks = std::move(blocks);
}

}  // namespace softwarp::engine::jit::lower
