// One sweep in execution order, which meets a value's definition before its uses.
#include <iterator>
#include <optional>

#include "ir/analysis/loops.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

// An argument that is not the parameter's own register costs a copy on its edge. So a copy that
// goes over many edges stays where it is.
constexpr uint32_t kMostEdgesForCopy = 4;

class Propagation {
 public:
  explicit Propagation(Kernel& kernel)
      : kernel_(kernel),
        loops_(kernel),
        incoming_(incoming_edges(kernel)),
        sources_(kernel.registers.size()),
        defining_blocks_(kernel.registers.size(), kNone),
        edge_counts_(kernel.registers.size()),
        stays_parameter_(kernel.registers.size(), true) {}

  void run() {
    for (const Block& block : kernel_.blocks)
      for (const auto& arguments : block.arguments)
        for (const Value argument : arguments)
          if (!argument.is_constant) ++edge_counts_[argument.reg()];
    for (uint32_t block = 0; block < kernel_.blocks.size(); ++block) {
      fold_parameters(block);
      for (Instruction& in : kernel_.blocks[block].code) fold_instruction(in, block);
      for (auto& arguments : kernel_.blocks[block].arguments)
        for (Value& argument : arguments)
          if (!argument.is_constant && edge_counts_[argument.reg()] <= kMostEdgesForCopy)
            argument = source_of(argument);
    }
    keep_parameters(kernel_, stays_parameter_);
  }

 private:
  Value source_of(Value value) const {
    return value.is_constant ? value : sources_[value.reg()].value_or(value);
  }

  std::optional<Value> only_value(uint32_t block, size_t index) const {
    const Value parameter = kernel_.blocks[block].parameters[index];
    std::optional<Value> only;
    for (const Edge edge : incoming_[block]) {
      const Value given = source_of(kernel_.blocks[edge.from].arguments[edge.side][index]);
      if (given == parameter) continue;
      if (given != only.value_or(given)) return {};
      only = given;
    }
    if (!only) return constant(parameter.width, 0);
    if (only->is_constant) return only;
    // A parameter that closes a loop must stay.
    const uint32_t from = defining_blocks_[only->reg()];
    return from == kNone || loops_.outermost_without(from, block) ? std::nullopt : only;
  }

  void fold_parameters(uint32_t number) {
    Block& block = kernel_.blocks[number];
    std::vector<Instruction> moves;
    for (size_t i = 0; i < block.parameters.size(); ++i) {
      const Value parameter = block.parameters[i];
      if (const std::optional<Value> only = only_value(number, i)) {
        moves.push_back(move_to(parameter, *only, block.code[0].origin));
        stays_parameter_[parameter.reg()] = false;
      }
    }
    for (const Value parameter : block.parameters) defining_blocks_[parameter.reg()] = number;
    block.code.insert(block.code.begin(), std::make_move_iterator(moves.begin()),
                      std::make_move_iterator(moves.end()));
  }

  void fold_instruction(Instruction& in, uint32_t block) {
    for (Value& operand : in.operands) operand = source_of(operand);
    for (const Value result : in.results) defining_blocks_[result.reg()] = block;
    std::optional<Value> same = fold(in);
    if (in.op == Op::AddressOf && kernel_.symbols[in.index].space != Space::Global)
      same = constant(in.results[0].width, kernel_.symbols[in.index].location);
    if (!same) return;
    sources_[in.results[0].reg()] = same;
    if (in.op == Op::Move)
      in.operands[0] = *same;
    else
      in = move_to(in.results[0], *same, in.origin);
  }

  Kernel& kernel_;
  const Loops loops_;
  const std::vector<std::vector<Edge>> incoming_;
  std::vector<std::optional<Value>> sources_;
  std::vector<uint32_t> defining_blocks_, edge_counts_;
  std::vector<bool> stays_parameter_;
};

}  // namespace

void propagate(Kernel& kernel) { Propagation(kernel).run(); }

}  // namespace softwarp::ir
