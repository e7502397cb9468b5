// Leaving SSA form. A parameter and an argument get one register if their live ranges are apart,
// those of inner loops first, and so do the two sides of a copy. Any other argument is copied on
// its edge: before the terminator if that harms no other edge, and else in a block of its own.
#include "ir/register_form.h"

#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

// Sets of values that share a register, each named by one of them.
class Webs {
 public:
  explicit Webs(std::vector<LiveRange> ranges)
      : ranges_(std::move(ranges)), leaders_(ranges_.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  uint32_t leader(uint32_t value) {
    while (leaders_[value] != value) value = leaders_[value] = leaders_[leaders_[value]];
    return value;
  }

  bool is_live(uint32_t value, uint32_t position) {
    return overlaps(members(leader(value)), {position, position});
  }

  void join_if_apart(uint32_t first, uint32_t second) {
    uint32_t large = leader(first);
    uint32_t small = leader(second);
    if (large == small) return;
    if (members(large).size() < members(small).size()) std::swap(large, small);
    for (const auto& [start, last] : members(small))
      if (overlaps(members(large), {start, last})) return;
    members(large).merge(members(small));
    leaders_[small] = large;
  }

 private:
  using Ranges = std::map<uint32_t, uint32_t>;  // first position, last

  Ranges& members(uint32_t leader) {
    const auto [entry, is_new] = members_.try_emplace(leader);
    if (is_new) entry->second.emplace(ranges_[leader].first, ranges_[leader].last);
    return entry->second;
  }

  static bool overlaps(const Ranges& ranges, LiveRange range) {
    const auto after = ranges.upper_bound(range.last);
    return after != ranges.begin() && std::prev(after)->second >= range.first;
  }

  std::vector<LiveRange> ranges_;
  std::vector<uint32_t> leaders_;
  std::unordered_map<uint32_t, Ranges> members_;
};

Webs coalesce(const Kernel& kernel, const Loops& loops, const Liveness& liveness) {
  std::vector<LiveRange> ranges = liveness.ranges();
  std::vector<uint32_t> order(kernel.blocks.size());
  std::iota(order.begin(), order.end(), 0);
  // The interpreter may write a load's first element before it has read the address for the next.
  for (const Block& block : kernel.blocks)
    for (const Instruction& in : block.code)
      if (in.op == Op::Load && in.results.size() > 1)
        for (const Value result : in.results) --ranges[result.reg()].first;

  Webs webs(std::move(ranges));
  std::ranges::sort(order, {},
                    [&](uint32_t block) { return std::pair(~loops.depth(block), block); });
  for (const uint32_t number : order) {
    const Block& block = kernel.blocks[number];
    const auto targets = successors(block);
    for (size_t side = 0; side < targets.size(); ++side)
      for (size_t i = 0; i < block.arguments[side].size(); ++i)
        if (const Value argument = block.arguments[side][i]; !argument.is_constant)
          webs.join_if_apart(argument.reg(), kernel.blocks[targets[side]].parameters[i].reg());
    for (const Instruction& in : block.code)
      if (in.op == Op::Move && !in.operands[0].is_constant)
        webs.join_if_apart(in.operands[0].reg(), in.results[0].reg());
  }
  return webs;
}

class SsaLeaver {
 public:
  explicit SsaLeaver(Kernel kernel)
      : kernel_(std::move(kernel)),
        loops_(kernel_),
        liveness_(kernel_, loops_),
        webs_(coalesce(kernel_, loops_, liveness_)),
        edge_blocks_(kernel_.blocks.size()) {}

  RegisterForm run(Correspondence* correspondence) {
    const auto count = static_cast<uint32_t>(kernel_.blocks.size());
    rename();
    std::vector<std::vector<uint32_t>> indices(count);
    for (uint32_t block = 0; block < count; ++block) indices[block] = rewrite(block);

    std::vector<uint32_t> order;
    std::vector<uint32_t> pcs;
    for (uint32_t block = 0, pc = 0; block < count; ++block) {
      for (const uint32_t edge : edge_blocks_[block]) {
        order.push_back(edge);
        pc += kernel_.blocks[edge].code.size();
      }
      order.push_back(block);
      for (const uint32_t index : indices[block]) pcs.push_back(pc + index);
      pc += kernel_.blocks[block].code.size();
      kernel_.blocks[block].parameters.clear();
      kernel_.blocks[block].arguments = {};
    }
    reorder_blocks(kernel_, order);
    if (correspondence) *correspondence = {std::move(registers_), std::move(pcs)};
    return {std::move(kernel_), std::move(lifetimes_)};
  }

 private:
  struct Copy {
    Value to, from;
  };

  Value add_register(Width width, uint32_t value) {
    values_.push_back(value);
    lifetimes_.emplace_back();
    return kernel_.add_register(width);
  }

  void rename() {
    const std::vector<Width> widths = std::exchange(kernel_.registers, {});
    registers_.assign(widths.size(), kNone);
    for (uint32_t value = 0; value < widths.size(); ++value) {
      if (liveness_.ranges()[value].is_empty()) continue;
      uint32_t& shared = registers_[webs_.leader(value)];
      if (shared == kNone) shared = add_register(widths[value], value).reg();
      registers_[value] = shared;
      lifetimes_[shared].cover(liveness_.ranges()[value]);
    }
    const auto to_register = [&](Value& value, uint32_t) { value.bits = registers_[value.reg()]; };
    for (Block& block : kernel_.blocks) for_each_register(block, to_register, to_register);
  }

  // Gives the new index of each instruction. The terminator's is that of the copies before it.
  std::vector<uint32_t> rewrite(uint32_t number) {
    std::vector<Instruction> old = std::exchange(kernel_.blocks[number].code, {});
    const uint32_t position = reading_at(liveness_.pc_of(number, old.size() - 1));
    std::vector<Instruction> code;
    std::vector<uint32_t> indices;
    for (Instruction& in : old) {
      indices.push_back(code.size());
      if (&in != &old.back() && (in.op != Op::Move || in.results != in.operands))
        code.push_back(std::move(in));
    }

    Instruction& last = old.back();
    const auto targets = targets_of(last);
    bool has_copied = false;
    for (size_t side = 0; side < targets.size(); ++side) {
      const std::vector<Copy> copies = copies_on(number, side, targets[side], position);
      if (copies.empty()) continue;
      const auto is_harmful = [&](const Copy& copy) {
        return webs_.is_live(values_[copy.to.reg()], position);
      };
      if (last.op == Op::Jump || (!has_copied && !loops_.outermost_without(number, targets[side]) &&
                                  std::ranges::none_of(copies, is_harmful))) {
        emit_copies(copies, position, last.origin, code);
        has_copied = true;
        continue;
      }
      Block edge;
      emit_copies(copies, position, last.origin, edge.code);
      edge.code.push_back(jump_to(targets[side], last.origin));
      edge_blocks_[targets[side]].push_back(kernel_.blocks.size());
      targets[side] = kernel_.blocks.size();
      kernel_.blocks.push_back(std::move(edge));
    }
    code.push_back(std::move(last));
    kernel_.blocks[number].code = std::move(code);
    return indices;
  }

  std::vector<Copy> copies_on(uint32_t block, size_t side, uint32_t target, uint32_t position) {
    std::vector<Copy> copies;
    const std::vector<Value>& parameters = kernel_.blocks[target].parameters;
    for (size_t i = 0; i < parameters.size(); ++i) {
      const Value argument = kernel_.blocks[block].arguments[side][i];
      if (argument == parameters[i]) continue;
      copies.push_back({parameters[i], argument});
      lifetimes_[parameters[i].reg()].cover({position, position});
    }
    return copies;
  }

  // The copies happen at once, so each waits until no other needs its target. What is left then are
  // cycles, which a spare register breaks.
  void emit_copies(const std::vector<Copy>& copies, uint32_t position, uint32_t origin,
                   std::vector<Instruction>& code) {
    std::unordered_map<uint32_t, uint32_t> readers;
    std::unordered_map<uint32_t, Value> pending;  // the source for each target
    for (const Copy& copy : copies) {
      pending.emplace(copy.to.reg(), copy.from);
      if (!copy.from.is_constant) ++readers[copy.from.reg()];
    }
    // Emits the copy to `to`, and then to its source if that was the last to need it, and so on.
    const auto emit_chain = [&](Value to, Value saved, Value spare) {
      while (!to.is_constant && pending.contains(to.reg()) && readers[to.reg()] == 0) {
        const Value from = pending.extract(to.reg()).mapped();
        code.push_back(move_to(to, from == saved ? spare : from, origin));
        if (!from.is_constant) --readers[from.reg()];
        to = from;
      }
    };
    for (const Copy& copy : copies) emit_chain(copy.to, copy.to, copy.to);
    for (const Copy& copy : copies) {
      if (!pending.contains(copy.to.reg())) continue;
      const Value spare = add_register(copy.to.width, kNone);
      lifetimes_.back() = {position, position};
      code.push_back(move_to(spare, copy.to, origin));
      readers[copy.to.reg()] = 0;
      emit_chain(copy.to, copy.to, spare);
    }
  }

  Kernel kernel_;
  const Loops loops_;
  const Liveness liveness_;
  Webs webs_;
  std::vector<std::vector<uint32_t>> edge_blocks_;  // those that stand before each block
  std::vector<uint32_t> registers_;                 // by value
  std::vector<uint32_t> values_;                    // one for each register
  std::vector<LiveRange> lifetimes_;
};

}  // namespace

RegisterForm leave_ssa(Kernel kernel, Correspondence* correspondence) {
  return SsaLeaver(std::move(kernel)).run(correspondence);
}

RegisterForm as_lowered(Kernel kernel) {
  order_blocks(kernel);
  Kernel twin{.blocks = kernel.blocks, .registers = kernel.registers};
  const std::vector<uint32_t> sources = enter_ssa(twin);
  add_yields(twin);
  for (size_t block = 0; block < twin.blocks.size(); ++block) {
    std::vector<Instruction>& code = kernel.blocks[block].code;
    if (const auto& longer = twin.blocks[block].code; longer.size() > code.size())
      code.insert(code.end() - 1, longer[code.size() - 1]);
  }

  const Liveness liveness(twin, Loops(twin));
  std::vector<LiveRange> lifetimes(kernel.registers.size());
  for (size_t value = 0; value < sources.size(); ++value)
    lifetimes[sources[value]].cover(liveness.ranges()[value]);
  return {std::move(kernel), std::move(lifetimes)};
}

}  // namespace softwarp::ir
