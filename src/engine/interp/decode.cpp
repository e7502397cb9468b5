#include <algorithm>
#include <cstring>
#include <tuple>

#include "engine/interp/decoded.h"
#include "ir/flow.h"
#include "ir/op_table.h"
#include "ir/register_form.h"
#include "support/host/cpu.h"
#include "support/host/float_control.h"

namespace softwarp::engine::interp {
namespace {

constexpr auto kConstantOrder = [](const std::pair<ir::Value, uint32_t>& entry) {
  return std::tuple(entry.first.width, entry.first.bits);
};

// Registers that are never alive together share a place, so that a warp stays in the L1 cache.
// Lanes at different instructions do not disturb each other, since every write is masked.
void place_registers(const ir::RegisterForm& form, Decoded& decoded) {
  std::vector<uint32_t> sizes;
  sizes.reserve(form.lifetimes.size());
  for (const ir::Width width : form.kernel.registers) sizes.push_back(bytes_of(width));
  decoded.register_offsets = ir::share_places(form.lifetimes, sizes, decoded.register_file_size);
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

void run_keeping_denormals(const Code& code, const Frame& frame) {
  const host::DefaultFloatControl keeps_denormals;
  handler_of (*code.instruction)(code, frame);
}

}  // namespace

Place Decoded::place_of(ir::Value value) const {
  if (!value.is_constant) return {register_offsets[value.reg()], kRegisters};
  const auto found =
      std::ranges::lower_bound(constant_offsets, kConstantOrder({value, 0}), {}, kConstantOrder);
  return {found->second, kConstants};
}

Decoded decode(const ir::RegisterForm& form) {
  const ir::Kernel& kernel = form.kernel;
  Decoded decoded;
  place_registers(form, decoded);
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
      Code& code = decoded.code.emplace_back(
          Code{.run = in.flags & ir::kKeepsDenormals ? run_keeping_denormals : handler_of(in),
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
