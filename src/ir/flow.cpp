#include "ir/flow.h"

#include <iterator>
#include <set>

namespace softwarp::ir {

bool unite(SortedSet& set, const SortedSet& more) {
  if (std::ranges::includes(set, more)) return false;
  SortedSet both;
  std::ranges::set_union(set, more, std::back_inserter(both));
  set = std::move(both);
  return true;
}

std::vector<SortedSet> predecessors(const Kernel& kernel) {
  std::vector<SortedSet> result(kernel.blocks.size());
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block)
    for (const uint32_t next : successors(kernel.blocks[block]))
      if (result[next].empty() || result[next].back() != block) result[next].push_back(block);
  return result;
}

// Walks back from each register's reads, so the work is the size of the answer.
std::vector<SortedSet> live_in(const Kernel& kernel) {
  std::vector<SortedSet> writers(kernel.registers.size());
  std::vector<SortedSet> readers(kernel.registers.size());
  const auto ends_with = [](const SortedSet& set, uint32_t last) {
    return !set.empty() && set.back() == last;
  };
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block)
    for (const Instruction& in : kernel.blocks[block].code) {
      for (const Value& value : in.operands)
        if (!value.is_constant && !ends_with(writers[value.reg()], block) &&
            !ends_with(readers[value.reg()], block))
          readers[value.reg()].push_back(block);
      for (const Value& value : in.results)
        if (!ends_with(writers[value.reg()], block)) writers[value.reg()].push_back(block);
    }

  const auto before = predecessors(kernel);
  std::vector<SortedSet> live(kernel.blocks.size());
  for (uint32_t reg = 0; reg < kernel.registers.size(); ++reg) {
    std::vector<uint32_t>& work = readers[reg];
    while (!work.empty()) {
      const uint32_t block = work.back();
      work.pop_back();
      if (ends_with(live[block], reg)) continue;
      live[block].push_back(reg);
      for (const uint32_t previous : before[block])
        if (!contains(writers[reg], previous)) work.push_back(previous);
    }
  }
  return live;
}

SortedSet live_before(const Kernel& kernel, const std::vector<SortedSet>& live, uint32_t block,
                      size_t index) {
  std::set<uint32_t> result;
  for (const uint32_t next : successors(kernel.blocks[block]))
    result.insert(live[next].begin(), live[next].end());
  const auto& code = kernel.blocks[block].code;
  for (size_t i = code.size(); i-- > index;) {
    for (const Value& value : code[i].results) result.erase(value.reg());
    for (const Value& value : code[i].operands)
      if (!value.is_constant) result.insert(value.reg());
  }
  return {result.begin(), result.end()};
}

Usage count_usage(const Kernel& kernel) {
  Usage usage{std::vector<uint32_t>(kernel.registers.size()),
              std::vector<uint32_t>(kernel.registers.size())};
  for (const Block& block : kernel.blocks)
    for (const Instruction& in : block.code) {
      for (const Value& value : in.results) ++usage.writes[value.reg()];
      for (const Value& value : in.operands)
        if (!value.is_constant) ++usage.reads[value.reg()];
    }
  return usage;
}

void reorder_blocks(Kernel& kernel, const std::vector<uint32_t>& order) {
  std::vector<uint32_t> number(kernel.blocks.size());
  std::vector<Block> blocks;
  for (const uint32_t block : order) {
    number[block] = blocks.size();
    blocks.push_back(std::move(kernel.blocks[block]));
  }
  for (Block& block : blocks)
    for (uint32_t& target : targets_of(block.code.back())) target = number[target];
  kernel.blocks = std::move(blocks);
}

std::vector<uint32_t> block_starts(const Kernel& kernel) {
  std::vector<uint32_t> starts{0};
  for (const Block& block : kernel.blocks) starts.push_back(starts.back() + block.code.size());
  return starts;
}

}  // namespace softwarp::ir
