// Fuses multiplications and additions as ptxas does. An H100 shows these rules:
// - Every use of the product, perhaps through mov and neg, is a plain add or sub in the same basic
//   block, with the same type and .ftz. Then all of them are fused; otherwise none is.
// - A sum of two products takes the one that has no other use, or else the first.
#include "ptx/lower/contraction.h"

#include <algorithm>
#include <bit>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ptx/lower/arithmetic/rounded.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Instruction;
using ir::Op;
using ir::Value;

constexpr uint32_t kNone = ~0U;
// In Instruction::flags of what awaits spelling out.
constexpr uint8_t kNegateFactor = 0x40;
constexpr uint8_t kNegateTerm = 0x20;
constexpr uint8_t kKeepFactors = 0x10;  // a fused Mul: its results are copies of its factors

bool is_candidate(const Instruction& instruction) {
  return (instruction.flags & kMayContract) != 0;
}
FloatMode mode_of(const Instruction& instruction) {
  return std::bit_cast<FloatMode>(instruction.index);
}

// IR blocks that make one basic block of the PTX. A guard splits it in three, and inlining in two.
struct Step {
  uint32_t block;
  bool is_guarded;
};
using Trace = std::vector<Step>;

std::vector<uint32_t> count_predecessors(const ir::Kernel& kernel) {
  std::vector<uint32_t> counts(kernel.blocks.size());
  counts[0] = 1;
  for (const ir::Block& block : kernel.blocks) {
    if (block.code.empty()) continue;
    const Instruction& end = block.code.back();
    if (end.op == Op::Jump || end.op == Op::Branch) ++counts[end.targets[0]];
    if (end.op == Op::Branch) ++counts[end.targets[1]];
  }
  return counts;
}

// Whether the branch skips one block, which comes from the same PTX instruction.
bool is_guard(const ir::Kernel& kernel, const Instruction& branch) {
  const std::vector<Instruction>& inside = kernel.blocks[branch.targets[0]].code;
  return !inside.empty() && inside.front().origin == branch.origin &&
         inside.back().op == Op::Jump && inside.back().targets[0] == branch.targets[1];
}

std::vector<Trace> find_traces(const ir::Kernel& kernel) {
  const std::vector<uint32_t> predecessors = count_predecessors(kernel);
  std::vector<Trace> sequels(kernel.blocks.size());
  std::vector<bool> follows(kernel.blocks.size());
  for (size_t block = 0; block < kernel.blocks.size(); ++block) {
    if (kernel.blocks[block].code.empty()) continue;
    const Instruction& end = kernel.blocks[block].code.back();
    const auto [first, second] = end.targets;
    if (end.op == Op::Jump && predecessors[first] == 1) {
      sequels[block] = {{first, false}};
    } else if (end.op == Op::Branch && predecessors[first] == 1 && predecessors[second] == 2 &&
               is_guard(kernel, end)) {
      sequels[block] = {{first, true}, {second, false}};
    }
    for (const Step step : sequels[block]) follows[step.block] = true;
  }
  std::vector<Trace> traces;
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block) {
    if (follows[block]) continue;
    Trace& trace = traces.emplace_back(Trace{{block, false}});
    while (!sequels[trace.back().block].empty()) {
      const Trace& sequel = sequels[trace.back().block];
      trace.insert(trace.end(), sequel.begin(), sequel.end());
    }
  }
  return traces;
}

// The registers that some trace reads before it writes them.
std::vector<bool> find_carried_registers(const ir::Kernel& kernel,
                                         const std::vector<Trace>& traces) {
  std::vector<bool> carried(kernel.registers.size());
  std::vector<const Trace*> written_in(kernel.registers.size());
  for (const Trace& trace : traces) {
    for (const Step step : trace) {
      for (const Instruction& instruction : kernel.blocks[step.block].code) {
        for (const Value operand : instruction.operands) {
          if (!operand.is_constant && written_in[operand.reg()] != &trace)
            carried[operand.reg()] = true;
        }
        if (step.is_guarded) continue;
        for (const Value result : instruction.results) written_in[result.reg()] = &trace;
      }
    }
  }
  return carried;
}

// Finds and fuses the products of one trace.
class Fuser {
 public:
  explicit Fuser(ir::Kernel& kernel) : kernel_(kernel) {}

  void run(const Trace& trace, const std::vector<bool>& carried) {
    for (const Step step : trace) {
      for (Instruction& instruction : kernel_.blocks[step.block].code) {
        visit(instruction, step.is_guarded);
      }
    }
    for (const auto& [reg, holding] : holdings_) {
      if (carried[reg]) products_[holding.product].escapes = true;
    }
    for (const bool only_single_uses : {true, false}) {
      for (const uint32_t product : candidates_) {
        if (!only_single_uses || products_[product].uses.size() == 1) fuse(products_[product]);
      }
    }
  }

 private:
  struct Use {
    Instruction* sum;
    size_t side;
    bool negated;
  };
  struct Product {
    Instruction* multiply;
    std::vector<Instruction*> copies;
    std::vector<Use> uses;
    bool escapes = false;
    bool lost_a_factor = false;  // one was overwritten before a use
  };
  // A register's value is a product, or its negation.
  struct Holding {
    uint32_t product = kNone;
    bool negated = false;
  };

  Holding holding_of(Value value) const {
    const auto found = value.is_constant ? holdings_.end() : holdings_.find(value.reg());
    return found == holdings_.end() ? Holding{} : found->second;
  }

  // Notes what the instruction does with an operand, and gives what its result then holds.
  Holding use(Instruction& instruction, size_t side, bool is_guarded) {
    const Holding holding = holding_of(instruction.operands[side]);
    if (holding.product == kNone) return {};
    Product& product = products_[holding.product];
    const FloatMode mode = mode_of(*product.multiply);
    const bool matches = is_candidate(instruction) && mode_of(instruction).type == mode.type &&
                         mode_of(instruction).flush == mode.flush;
    if (matches && (instruction.op == Op::Add || instruction.op == Op::Sub)) {
      product.uses.push_back({&instruction, side, holding.negated});
      candidates_.push_back(holding.product);
      for (const Value factor : product.multiply->operands) {
        if (!factor.is_constant && written_after_[factor.reg()] > holding.product) {
          product.lost_a_factor = true;
        }
      }
    } else if (!is_guarded &&
               (is_copy(instruction, mode) || (matches && instruction.op == Op::Neg))) {
      product.copies.push_back(&instruction);
      return {holding.product, holding.negated != (instruction.op == Op::Neg)};
    } else {
      product.escapes = true;
    }
    return {};
  }

  // A 16-bit value passes through a mask on its way into a register.
  static bool is_copy(const Instruction& instruction, FloatMode mode) {
    return instruction.op == Op::Move || (instruction.op == Op::And && bits_of(mode.type) == 16 &&
                                          instruction.operands[1] == ir::imm32(0xffff));
  }

  void visit(Instruction& instruction, bool is_guarded) {
    Holding result;
    for (size_t side = 0; side < instruction.operands.size(); ++side) {
      const Holding passed = use(instruction, side, is_guarded);
      if (passed.product != kNone) result = passed;
    }
    if (is_candidate(instruction) && instruction.op == Op::Mul && !is_guarded &&
        mode_of(instruction).clamp == Clamp::None) {
      result = {static_cast<uint32_t>(products_.size())};
      products_.push_back({&instruction});
    }
    for (const Value written : instruction.results) {
      const Holding old = holding_of(written);
      if (is_guarded && old.product != kNone) products_[old.product].escapes = true;
      holdings_.erase(written.reg());
      if (result.product != kNone) holdings_[written.reg()] = result;
      if (!products_.empty())
        written_after_[written.reg()] = static_cast<uint32_t>(products_.size());
    }
  }

  static bool can_fuse(const Product& product) {
    const Instruction* previous = nullptr;
    return !product.escapes && std::all_of(product.uses.begin(), product.uses.end(), [&](Use use) {
      return use.sum->op != Op::Fma && use.sum != std::exchange(previous, use.sum);
    });
  }

  void fuse(Product& product) {
    const bool is_fusable = can_fuse(product);
    product.escapes = true;  // it has had its turn
    if (!is_fusable) return;
    Instruction& multiply = *product.multiply;
    std::vector<Value> factors = multiply.operands;
    multiply.results.clear();
    if (product.lost_a_factor) {
      for (Value& factor : factors) factor = kernel_.add_register(factor.width);
      multiply.results = factors;
      multiply.flags |= kKeepFactors;
    }
    for (Instruction* copy : product.copies) {
      copy->results.clear();
      copy->flags |= kMayContract;
    }
    for (const auto [sum, side, negated] : product.uses) {
      const bool subtracts = sum->op == Op::Sub;
      if (negated != (subtracts && side == 1)) sum->flags |= kNegateFactor;
      if (subtracts && side == 0) sum->flags |= kNegateTerm;
      sum->operands = {factors[0], factors[1], sum->operands[1 - side]};
      sum->op = Op::Fma;
    }
  }

  ir::Kernel& kernel_;
  std::vector<Product> products_;
  std::vector<uint32_t> candidates_;  // products, in the order of their uses
  std::unordered_map<uint32_t, Holding> holdings_;
  // How many products had been made when a register was last written.
  std::unordered_map<uint32_t, uint32_t> written_after_;
};

Value negate(ir::Builder& builder, DataType type, Value value) {
  if (type == DataType::F32 || type == DataType::F64)
    return builder.op(Op::Neg, ir_type(type), {value});
  const uint64_t signs = type == DataType::F32x2 ? 0x8000'0000'8000'0000 : 0x8000'8000;
  return builder.bit_xor(value, ir::imm_like(value, signs));
}

// A candidate without results has been fused away.
void spell_out(ir::Builder& builder, Instruction& candidate) {
  builder.set_origin(candidate.origin);
  std::vector<Value>& operands = candidate.operands;
  if ((candidate.flags & kKeepFactors) != 0) {
    for (size_t i = 0; i < operands.size(); ++i) builder.assign(candidate.results[i], operands[i]);
  } else if (!candidate.results.empty()) {
    const FloatMode mode = mode_of(candidate);
    if ((candidate.flags & kNegateFactor) != 0)
      operands[0] = negate(builder, mode.type, operands[0]);
    if ((candidate.flags & kNegateTerm) != 0) operands[2] = negate(builder, mode.type, operands[2]);
    emit_rounded(builder, candidate.op, mode, operands);
    builder.last().results = candidate.results;
  }
}

}  // namespace

void contract_multiplies(ir::Kernel& kernel) {
  const std::vector<Trace> traces = find_traces(kernel);
  const std::vector<bool> carried = find_carried_registers(kernel, traces);
  for (const Trace& trace : traces) Fuser(kernel).run(trace, carried);

  ir::Builder builder(kernel);
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block) {
    builder.enter(block);
    for (Instruction& instruction : std::exchange(kernel.blocks[block].code, {})) {
      if (is_candidate(instruction)) {
        spell_out(builder, instruction);
      } else {
        kernel.blocks[block].code.push_back(std::move(instruction));
      }
    }
  }
}

}  // namespace softwarp::ptx::lower
