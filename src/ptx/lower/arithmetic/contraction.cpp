// Fuses multiplications and additions as ptxas does. An H100 shows these rules:
// - A product can be fused if every use of it, perhaps through mov and neg, is a plain add or sub
//   in the same basic block, with the same type and .ftz.
// - Sums take their products in order, first those that have a product to themselves.
// - A sum of two takes the one with fewer uses left, or else the first. The other one has to be
//   computed, so no later sum takes it.
#include "ptx/lower/contraction.h"

#include <array>
#include <bit>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ptx/lower/arithmetic/rounded.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Instruction;
using ir::Op;
using ir::Value;

// In Instruction::flags of a fused sum, until it is spelled out.
constexpr uint8_t kNegateFactor = 0x40;
constexpr uint8_t kNegateTerm = 0x20;

bool is_candidate(const Instruction& instruction) {
  return (instruction.flags & kMayContract) != 0;
}
FloatMode mode_of(const Instruction& instruction) {
  return std::bit_cast<FloatMode>(instruction.index);
}

// Blocks that nothing but a jump separates, as after inlining. To ptxas they are one.
using Trace = std::vector<uint32_t>;

std::vector<Trace> find_traces(const ir::Kernel& kernel) {
  std::vector<uint32_t> predecessors(kernel.blocks.size());
  predecessors[0] = 1;
  std::vector<std::optional<uint32_t>> next(kernel.blocks.size());
  for (size_t block = 0; block < kernel.blocks.size(); ++block) {
    if (kernel.blocks[block].code.empty()) continue;
    const Instruction& end = kernel.blocks[block].code.back();
    if (end.op == Op::Jump) next[block] = end.targets[0];
    if (end.op == Op::Jump || end.op == Op::Branch) ++predecessors[end.targets[0]];
    if (end.op == Op::Branch) ++predecessors[end.targets[1]];
  }
  std::vector<bool> follows(kernel.blocks.size());
  for (const std::optional<uint32_t> target : next) {
    if (target) follows[*target] = predecessors[*target] == 1;
  }
  std::vector<Trace> traces;
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block) {
    if (follows[block]) continue;
    Trace& trace = traces.emplace_back(1, block);
    for (auto target = next[block]; target && follows[*target]; target = next[*target]) {
      trace.push_back(*target);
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
    for (const uint32_t block : trace) {
      for (const Instruction& instruction : kernel.blocks[block].code) {
        for (const Value operand : instruction.operands) {
          if (!operand.is_constant && written_in[operand.reg()] != &trace)
            carried[operand.reg()] = true;
        }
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
    for (const uint32_t block : trace) {
      for (Instruction& instruction : kernel_.blocks[block].code) visit(instruction);
    }
    for (const auto& [reg, holding] : holdings_) {
      if (carried[reg]) products_[holding.product].is_needed = true;
    }
    std::vector<Sum> sharing;
    for (const Sum& sum : sums_) {
      if (is_only_use(sum.sides[0]) || is_only_use(sum.sides[1])) {
        settle(sum);
      } else {
        sharing.push_back(sum);
      }
    }
    for (const Sum& sum : sharing) settle(sum);
    for (const Product& product : products_) {
      if (product.is_needed) continue;
      for (Instruction* maker : product.makers) {
        maker->results.clear();
        maker->flags |= kMayContract;
      }
    }
  }

 private:
  struct Product {
    std::vector<Instruction*> makers;  // the Mul, then its copies and negations
    uint32_t uses_left = 0;
    bool is_needed = false;      // rounded, by something that cannot fuse it
    bool lost_a_factor = false;  // one was overwritten before a use

    Instruction& multiply() const { return *makers[0]; }
  };
  // A register's value is a product, or its negation.
  struct Holding {
    uint32_t product;
    bool negated = false;
  };
  using Sides = std::array<std::optional<Holding>, 2>;
  struct Sum {
    Instruction* instruction;
    Sides sides;
  };

  // A 16-bit value passes through a mask on its way into a register.
  static bool is_copy(const Instruction& instruction, FloatMode mode) {
    return instruction.op == Op::Move || (instruction.op == Op::And && bits_of(mode.type) == 16 &&
                                          instruction.operands[1] == ir::imm32(0xffff));
  }

  void count_use(uint32_t number) {
    Product& product = products_[number];
    ++product.uses_left;
    for (const Value factor : product.multiply().operands) {
      if (!factor.is_constant && written_after_[factor.reg()] > number)
        product.lost_a_factor = true;
    }
  }

  // Notes what the instruction does with products, and gives what its result then holds.
  std::optional<Holding> read_operands(Instruction& instruction) {
    Sides sides;
    for (size_t side = 0; side < instruction.operands.size(); ++side) {
      const Value operand = instruction.operands[side];
      const auto found = operand.is_constant ? holdings_.end() : holdings_.find(operand.reg());
      if (found == holdings_.end()) continue;
      const Holding holding = found->second;
      Product& product = products_[holding.product];
      const FloatMode mode = mode_of(product.multiply());
      const bool matches = is_candidate(instruction) && mode_of(instruction).type == mode.type &&
                           mode_of(instruction).flush == mode.flush;
      if (is_copy(instruction, mode) || (matches && instruction.op == Op::Neg)) {
        product.makers.push_back(&instruction);
        return Holding{holding.product, holding.negated != (instruction.op == Op::Neg)};
      }
      const bool is_twice = sides[0] && sides[0]->product == holding.product;
      if (matches && (instruction.op == Op::Add || instruction.op == Op::Sub) && !is_twice) {
        sides[side] = holding;
        count_use(holding.product);
      } else {
        product.is_needed = true;
      }
    }
    if (sides[0] || sides[1]) sums_.push_back({&instruction, sides});
    return std::nullopt;
  }

  void visit(Instruction& instruction) {
    std::optional<Holding> result = read_operands(instruction);
    if (is_candidate(instruction) && instruction.op == Op::Mul &&
        mode_of(instruction).clamp == Clamp::None) {
      result = Holding{static_cast<uint32_t>(products_.size())};
      products_.push_back({{&instruction}});
    }
    if (products_.empty()) return;
    for (const Value written : instruction.results) {
      holdings_.erase(written.reg());
      if (result) holdings_.emplace(written.reg(), *result);
      written_after_[written.reg()] = static_cast<uint32_t>(products_.size());
    }
  }

  Product* fusable(const std::optional<Holding>& side) {
    return side && !products_[side->product].is_needed ? &products_[side->product] : nullptr;
  }

  bool is_only_use(const std::optional<Holding>& side) {
    const Product* product = fusable(side);
    return product != nullptr && product->uses_left == 1;
  }

  void settle(const Sum& sum) {
    const std::array<Product*, 2> products{fusable(sum.sides[0]), fusable(sum.sides[1])};
    const bool takes_second =
        products[1] != nullptr &&
        (products[0] == nullptr || products[1]->uses_left < products[0]->uses_left);
    const size_t side = takes_second ? 1 : 0;
    if (products[1 - side] != nullptr) products[1 - side]->is_needed = true;
    if (const std::optional<Holding> holding = sum.sides[side];
        holding && products[side] != nullptr) {
      fuse(*sum.instruction, side, *products[side], holding->negated);
    }
  }

  void fuse(Instruction& sum, size_t side, Product& product, bool negated) {
    --product.uses_left;
    // Two more operands of the Mul name the registers that are to keep its factors.
    std::vector<Value>& factors = product.multiply().operands;
    if (std::exchange(product.lost_a_factor, false)) {
      for (const size_t i : {0, 1}) factors.push_back(kernel_.add_register(factors[i].width));
    }
    const bool subtracts = sum.op == Op::Sub;
    if (negated != (subtracts && side == 1)) sum.flags |= kNegateFactor;
    if (subtracts && side == 0) sum.flags |= kNegateTerm;
    sum.operands = {factors[factors.size() - 2], factors.back(), sum.operands[1 - side]};
    sum.op = Op::Fma;
  }

  ir::Kernel& kernel_;
  std::vector<Product> products_;
  std::vector<Sum> sums_;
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

void spell_out(ir::Builder& builder, Instruction& candidate) {
  builder.set_origin(candidate.origin);
  std::vector<Value>& operands = candidate.operands;
  if (candidate.op == Op::Mul && operands.size() > 2) {
    for (const size_t i : {0, 1}) builder.assign(operands[2 + i], operands[i]);
    operands.resize(2);
  }
  if (candidate.results.empty()) return;  // it has been fused away
  const FloatMode mode = mode_of(candidate);
  if ((candidate.flags & kNegateFactor) != 0) operands[0] = negate(builder, mode.type, operands[0]);
  if ((candidate.flags & kNegateTerm) != 0) operands[2] = negate(builder, mode.type, operands[2]);
  emit_rounded(builder, candidate.op, mode, operands);
  builder.last().results = candidate.results;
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
