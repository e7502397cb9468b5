// Where each value of a kernel in SSA form comes from, and where it goes.
#pragma once

#include <span>
#include <vector>

#include "ir/flow.h"

namespace softwarp::ir {

struct Definition {
  const Instruction* instruction = nullptr;  // null for a parameter
  uint32_t block = kNone;                    // none for a register that the kernel does not name
  uint32_t index = 0;                        // among the results, or the block's parameters
};

struct Use {
  const Instruction* instruction = nullptr;  // null for an argument
  uint32_t block = 0;
  uint32_t parameter = kNone;  // the register that an argument goes to
};

// It points into the kernel, which must not change meanwhile.
class DefUse {
 public:
  explicit DefUse(const Kernel& kernel);

  const Kernel& kernel() const { return kernel_; }
  const Definition& definition(uint32_t reg) const { return definitions_[reg]; }
  // Null for a constant or a parameter.
  const Instruction* producer(Value value) const {
    return value.is_constant ? nullptr : definitions_[value.reg()].instruction;
  }
  std::span<const Use> uses(uint32_t reg) const {
    return {uses_.data() + first_uses_[reg], uses_.data() + first_uses_[reg + 1]};
  }
  const std::vector<Edge>& incoming(uint32_t block) const { return incoming_[block]; }
  // What a parameter is given on one of its block's incoming edges.
  Value argument(uint32_t parameter, Edge edge) const {
    return kernel_.blocks[edge.from].arguments[edge.side][definitions_[parameter].index];
  }

  // Marks `seeds` and the values that they are computed from: the arguments of parameters, and the
  // operands of the instructions for which `passes` holds.
  template <class Predicate>
  std::vector<bool> sources(std::vector<Value> seeds, const Predicate& passes) const {
    std::vector<bool> marked(definitions_.size());
    while (!seeds.empty()) {
      const Value value = seeds.back();
      seeds.pop_back();
      if (value.is_constant || marked[value.reg()]) continue;
      marked[value.reg()] = true;
      const Definition& from = definitions_[value.reg()];
      if (!from.instruction)
        for (const Edge edge : incoming_[from.block]) seeds.push_back(argument(value.reg(), edge));
      else if (passes(*from.instruction))
        seeds.insert(seeds.end(), from.instruction->operands.begin(),
                     from.instruction->operands.end());
    }
    return marked;
  }

  // The reverse: marks `seeds` and what is computed from them. `passes` gets an instruction and the
  // register that it reads, and says whether the results are marked.
  template <class Predicate>
  std::vector<bool> dependents(std::vector<Value> seeds, const Predicate& passes) const {
    std::vector<bool> marked(definitions_.size());
    while (!seeds.empty()) {
      const Value value = seeds.back();
      seeds.pop_back();
      if (value.is_constant || marked[value.reg()]) continue;
      marked[value.reg()] = true;
      for (const Use& use : uses(value.reg()))
        if (!use.instruction)
          seeds.push_back({use.parameter, value.width, false});
        else if (passes(*use.instruction, value))
          seeds.insert(seeds.end(), use.instruction->results.begin(),
                       use.instruction->results.end());
    }
    return marked;
  }

 private:
  const Kernel& kernel_;
  std::vector<std::vector<Edge>> incoming_;
  std::vector<Definition> definitions_;
  std::vector<uint32_t> first_uses_;
  std::vector<Use> uses_;
};

}  // namespace softwarp::ir
