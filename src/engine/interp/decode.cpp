#include <algorithm>
#include <cstring>
#include <numeric>
#include <queue>
#include <tuple>

#include "engine/interp/decoded.h"
#include "ir/flow.h"
#include "ir/op_table.h"
#include "support/host/cpu.h"

namespace softwarp::engine::interp {
namespace {

constexpr auto kConstantOrder = [](const std::pair<ir::Value, uint32_t>& entry) {
  return std::tuple(entry.first.width, entry.first.bits);
};

struct Lifetime {
  uint32_t first = ~0U, last = 0;

  void cover(uint32_t pc) {
    first = std::min(first, pc);
    last = std::max(last, pc);
  }
};

std::vector<Lifetime> find_lifetimes(const ir::Kernel& kernel) {
  std::vector<Lifetime> lifetimes(kernel.registers.size());
  const auto live = ir::live_in(kernel);
  uint32_t pc = 0;
  for (size_t block = 0; block < kernel.blocks.size(); ++block) {
    for (const uint32_t reg : live[block]) lifetimes[reg].cover(pc);
    for (const ir::Instruction& in : kernel.blocks[block].code) {
      for (const auto* values : {&in.operands, &in.results})
        for (const ir::Value& value : *values)
          if (!value.is_constant) lifetimes[value.reg()].cover(pc);
      for (const uint32_t next : ir::targets_of(in))
        for (const uint32_t reg : live[next]) lifetimes[reg].cover(pc);
      ++pc;
    }
  }
  return lifetimes;
}

// Registers that are never alive together share a place, so that a warp stays in the L1 cache.
// Lanes at different instructions do not disturb each other, since every write is masked.
void place_registers(const ir::Kernel& kernel, Decoded& decoded) {
  const auto lifetimes = find_lifetimes(kernel);
  std::vector<uint32_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t reg) { return lifetimes[reg].first; });
  decoded.register_offsets.resize(order.size());
  for (const ir::Width width : {ir::Width::B64, ir::Width::B32, ir::Width::Pred}) {
    using Tenant = std::pair<uint32_t, uint32_t>;  // last use, offset
    std::priority_queue<Tenant, std::vector<Tenant>, std::greater<>> taken;
    std::vector<uint32_t> vacant;
    for (const uint32_t reg : order) {
      if (kernel.registers[reg] != width || lifetimes[reg].first == ~0U) continue;
      for (; !taken.empty() && taken.top().first < lifetimes[reg].first; taken.pop())
        vacant.push_back(taken.top().second);
      if (vacant.empty()) {
        vacant.push_back(decoded.register_file_size);
        decoded.register_file_size += bytes_of(width);
      }
      decoded.register_offsets[reg] = vacant.back();
      taken.emplace(lifetimes[reg].last, vacant.back());
      vacant.pop_back();
    }
  }
  decoded.register_file_size = (decoded.register_file_size | (AlignedBuffer::kAlignment - 1)) + 1;
}

void place_constants(const ir::Kernel& kernel, Decoded& decoded) {
  auto& all = decoded.constant_offsets;
  for (const ir::Block& block : kernel.blocks)
    for (const ir::Instruction& in : block.code)
      for (const ir::Value& value : in.operands)
        if (value.is_constant) all.emplace_back(value, 0);
  std::ranges::sort(all, {}, kConstantOrder);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  uint32_t size = 0;
  for (auto& [value, offset] : all) {
    offset = size;
    size += std::max<uint32_t>(bytes_of(value.width), AlignedBuffer::kAlignment);
  }
  std::byte* bank = decoded.constants.reserve(size);
  for (const auto& [value, offset] : all)
    if (value.width == ir::Width::B64)
      std::fill_n(reinterpret_cast<uint64_t*>(bank + offset), ir::kWarpSize, value.bits);
    else if (value.width == ir::Width::B32)
      std::fill_n(reinterpret_cast<uint32_t*>(bank + offset), ir::kWarpSize, value.bits);
    else
      *reinterpret_cast<uint32_t*>(bank + offset) = value.bits ? ir::kAllLanes : 0;
}

Handler handler_of(const ir::Instruction& in) {
  static const bool is_wide = host::has_avx512();
  if (const Handler handler = general_handler(in)) return handler;
  if (ir::is_access(in.op) || in.op == ir::Op::ReadSpecial)
    return is_wide ? avx512::access_handler(in) : avx2::access_handler(in);
  if (ir::info_of(in.op).traits != ir::kPure) return nullptr;
  return is_wide ? avx512::arithmetic_handler(in) : avx2::arithmetic_handler(in);
}

}  // namespace

Place Decoded::place_of(ir::Value value) const {
  if (!value.is_constant) return {register_offsets[value.reg()], kRegisters};
  const auto found =
      std::ranges::lower_bound(constant_offsets, kConstantOrder({value, 0}), {}, kConstantOrder);
  return {found->second, kConstants};
}

Decoded decode(const ir::Kernel& kernel) {
  Decoded decoded;
  place_registers(kernel, decoded);
  place_constants(kernel, decoded);
  for (const ir::Block& block : kernel.blocks)
    for (const ir::Instruction& in : block.code)
      for (const auto* values : {&in.operands, &in.results})
        for (const ir::Value& value : *values) decoded.places.push_back(decoded.place_of(value));

  const auto starts = ir::block_starts(kernel);
  const Place* next = decoded.places.data();
  decoded.code.reserve(starts.back());
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block)
    for (const ir::Instruction& in : kernel.blocks[block].code) {
      const auto pc = static_cast<uint32_t>(decoded.code.size());
      Code& code =
          decoded.code.emplace_back(Code{.run = handler_of(in),
                                         .operands = next,
                                         .results = next + in.operands.size(),
                                         .instruction = &in,
                                         .pc = pc,
                                         .basic_block = block,
                                         .operand_count = static_cast<uint16_t>(in.operands.size()),
                                         .result_count = static_cast<uint16_t>(in.results.size()),
                                         .op = in.op,
                                         .starts_block = pc == starts[block]});
      std::ranges::transform(ir::targets_of(in), code.targets,
                             [&](uint32_t target) { return starts[target]; });
      next = code.results + in.results.size();
    }
  return decoded;
}

}  // namespace softwarp::engine::interp
