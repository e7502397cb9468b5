#include "ir/analysis/liveness.h"

#include <bit>
#include <functional>
#include <queue>
#include <tuple>

namespace softwarp::ir {

Liveness::Liveness(const Kernel& kernel, const Loops& loops)
    : starts_(block_starts(kernel)),
      ranges_(kernel.registers.size()),
      defining_blocks_(kernel.registers.size()) {
  std::vector<uint32_t> last_blocks(ranges_.size());
  for (uint32_t number = 0; number < kernel.blocks.size(); ++number) {
    const Block& block = kernel.blocks[number];
    size_t parameters_left = block.parameters.size();
    for_each_register(
        block,
        [&](Value value, uint32_t index) {
          ranges_[value.reg()].last = reading_at(pc_of(number, index));
          last_blocks[value.reg()] = number;
        },
        [&](Value value, uint32_t index) {
          const uint32_t pc = pc_of(number, index);
          const uint32_t position = parameters_left > 0 ? reading_at(pc) : writing_at(pc);
          parameters_left -= parameters_left > 0 ? 1 : 0;
          ranges_[value.reg()] = {position, position};
          defining_blocks_[value.reg()] = last_blocks[value.reg()] = number;
          by_definition_.push_back(value.reg());
        });
  }

  const size_t leaves = std::bit_ceil(by_definition_.size());
  reach_.resize(2 * leaves);
  for (size_t i = 0; i < by_definition_.size(); ++i) {
    const uint32_t reg = by_definition_[i];
    if (const Loop* loop = loops.outermost_without(last_blocks[reg], defining_blocks_[reg]))
      ranges_[reg].last = writing_at(starts_[loop->latch + 1] - 1);
    reach_[leaves + i] = ranges_[reg].last + 1;
  }
  for (size_t node = leaves; node-- > 1;)
    reach_[node] = std::max(reach_[2 * node], reach_[2 * node + 1]);
}

std::vector<uint32_t> Liveness::live_before(uint32_t block, uint32_t index,
                                            const Dominators& dominators) const {
  const uint32_t position = reading_at(pc_of(block, index));
  const size_t leaves = reach_.size() / 2;
  std::vector<uint32_t> live;
  for (std::vector<size_t> nodes{1}; !nodes.empty();) {
    const size_t node = nodes.back();
    nodes.pop_back();
    if (reach_[node] <= position) continue;
    if (node < leaves) {
      nodes.insert(nodes.end(), {2 * node + 1, 2 * node});
      continue;
    }
    const uint32_t reg = by_definition_[node - leaves];
    if (ranges_[reg].first > position) break;
    if (dominators.dominates(defining_blocks_[reg], block)) live.push_back(reg);
  }
  return live;
}

// A linear scan for each size.
std::vector<uint32_t> share_places(std::span<const LiveRange> ranges,
                                   std::span<const uint32_t> sizes, uint32_t& end) {
  std::vector<uint32_t> order;
  for (uint32_t i = 0; i < ranges.size(); ++i)
    if (!ranges[i].is_empty()) order.push_back(i);
  std::ranges::sort(order, {},
                    [&](uint32_t i) { return std::tuple(~sizes[i], ranges[i].first, i); });

  std::vector<uint32_t> offsets(ranges.size(), kNone);
  using Tenant = std::pair<uint32_t, uint32_t>;  // its last pc, and the offset
  std::priority_queue<Tenant, std::vector<Tenant>, std::greater<>> taken;
  std::vector<uint32_t> vacant;
  uint32_t size = 0;
  for (const uint32_t i : order) {
    if (size != sizes[i]) {
      size = sizes[i];
      taken = {};
      vacant.clear();
    }
    for (; !taken.empty() && taken.top().first < ranges[i].first / 2; taken.pop())
      vacant.push_back(taken.top().second);
    if (vacant.empty()) {
      vacant.push_back(end);
      end += size;
    }
    offsets[i] = vacant.back();
    vacant.pop_back();
    taken.emplace(ranges[i].last / 2, offsets[i]);
  }
  return offsets;
}

}  // namespace softwarp::ir
