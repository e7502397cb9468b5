#include "ptx/liveness.h"

#include <algorithm>

#include "ptx/limits.h"

namespace softwarp::ptx {
namespace {

std::vector<uint32_t> successors(const ir::Kernel& kernel, const Region& region, uint32_t block) {
  if (block == region.exit) return {};
  if (const auto detour = region.detours.find(block); detour != region.detours.end())
    return {detour->second};
  const ir::Instruction& last = kernel.blocks[block].code.back();
  if (last.op == ir::Op::Branch) return {last.targets[0], last.targets[1]};
  if (last.op == ir::Op::Jump) return {last.targets[0]};
  return {};
}

}  // namespace

std::vector<uint32_t> Liveness::find_blocks(const ir::Kernel& kernel, const Region& region) {
  std::vector<uint32_t> blocks{region.entry};
  node_of_[region.entry] = 0;
  nodes_.emplace_back();
  for (uint32_t node = 0; node < blocks.size(); ++node) {
    for (const uint32_t block : successors(kernel, region, blocks[node])) {
      const auto [entry, is_new] = node_of_.try_emplace(block, blocks.size());
      if (is_new) {
        blocks.push_back(block);
        nodes_.emplace_back();
      }
      nodes_[node].successors.push_back(entry->second);
      nodes_[entry->second].predecessors.push_back(node);
    }
  }
  return blocks;
}

// Walks back from the blocks that read a register to those that write it, so the work is no more
// than the size of the answer.
Liveness::Liveness(const ir::Kernel& kernel, const Region& region) {
  struct Uses {
    std::vector<uint32_t> readers, writers;
  };
  const std::vector<uint32_t> blocks = find_blocks(kernel, region);
  std::vector<Uses> uses(region.end_register - region.first_register);
  const auto note = [&](const std::vector<ir::Value>& values, uint32_t node, bool written) {
    for (const ir::Value value : values) {
      if (value.is_constant || value.reg() - region.first_register >= uses.size()) continue;
      Uses& own = uses[value.reg() - region.first_register];
      if (!own.writers.empty() && own.writers.back() == node) continue;
      std::vector<uint32_t>& list = written ? own.writers : own.readers;
      if (list.empty() || list.back() != node) list.push_back(node);
    }
  };
  for (uint32_t node = 0; node < blocks.size(); ++node) {
    if (blocks[node] == region.exit) {
      note(region.live_at_exit, node, false);
      continue;
    }
    for (const ir::Instruction& instruction : kernel.blocks[blocks[node]].code) {
      note(instruction.operands, node, false);
      note(instruction.results, node, true);
    }
  }
  for (uint32_t reg = region.first_register; reg < region.end_register && is_complete(); ++reg) {
    const Uses& own = uses[reg - region.first_register];
    for (const uint32_t node : own.writers) nodes_[node].written_mark = reg;
    if (!own.readers.empty()) spread({reg, kernel.registers[reg], false}, own.readers);
  }
}

void Liveness::spread(ir::Value value, const std::vector<uint32_t>& readers) {
  std::vector<uint32_t> work = readers;
  while (!work.empty()) {
    Node& node = nodes_[work.back()];
    work.pop_back();
    if (node.live_mark == value.reg()) continue;
    node.live_mark = value.reg();
    node.live.push_back(value);
    ++pairs_;
    for (const uint32_t before : node.predecessors) {
      if (nodes_[before].written_mark != value.reg()) work.push_back(before);
    }
  }
}

bool Liveness::is_complete() const { return pairs_ <= kMaxLivePairs; }

std::vector<ir::Value> Liveness::live_into(uint32_t block) const {
  const auto node = node_of_.find(block);
  return node == node_of_.end() ? std::vector<ir::Value>{} : nodes_[node->second].live;
}

std::vector<ir::Value> Liveness::live_out_of(uint32_t block) const {
  std::vector<ir::Value> live;
  const auto node = node_of_.find(block);
  if (node == node_of_.end()) return live;
  for (const uint32_t next : nodes_[node->second].successors) {
    live.insert(live.end(), nodes_[next].live.begin(), nodes_[next].live.end());
  }
  std::ranges::sort(live, {}, &ir::Value::bits);
  live.erase(std::unique(live.begin(), live.end()), live.end());
  return live;
}

}  // namespace softwarp::ptx
