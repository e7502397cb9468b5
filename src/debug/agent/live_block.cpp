#include "debug/agent/live_block.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "engine/schedule/grid.h"
#include "ir/intrinsic.h"

namespace softwarp::debug {
namespace {

using ir::kWarpSize;

constexpr uint64_t window_at(uint64_t address) { return address >> 56 << 56; }

[[noreturn]] void refuse(uint64_t address) {
  throw Error(fmt::format("Cannot access memory at address {:#x}", address));
}

}  // namespace

bool calls(const ir::Kernel& kernel, ir::Intrinsic intrinsic) {
  for (const ir::Block& block : kernel.blocks)
    for (const ir::Instruction& in : block.code)
      if (in.op == ir::Op::Call && in.intrinsic == intrinsic) return true;
  return false;
}

AgentCode::AgentCode(const ptx::Program& program, size_t kernel)
    : traced(program, kernel), executable(traced.form), marks(traced.origins.size()) {
  for (const ptx::MappedCopy& callee : traced.map.copies)
    for (const uint32_t call : callee.calls)
      if (callee.cycle != kNone && callee.cycle == traced.map.copies[traced.copy_of(call)].cycle &&
          traced.first_pcs[call] != kNone)
        marks[traced.first_pcs[call]] = Mark::Call;
  // What was pushed is taken off the stack first.
  for (const engine::interp::Code& code : executable.decoded.code)
    if (code.op == ir::Op::Sub && code.instruction->operands[0] == traced.map.stack_pointer &&
        marks[traced.first_pcs[code.instruction->origin]] == Mark::Call)
      marks[code.pc] = Mark::Return;
}

LiveBlock::LiveBlock(const AgentCode& code, engine::Block& block)
    : code_(code),
      block_(block),
      number_(number_in(triple(block.grid().launch.grid), triple(block.index()))),
      visits_(block.grid().warps_per_block * code.traced.origins.size()) {
  const size_t warps = block.grid().warps_per_block;
  const engine::interp::Decoded& decoded = code.executable.decoded;
  const ir::Value first{0, code.executable.kernel.registers[0], false};
  auto* lanes = static_cast<std::byte*>(const_cast<void*>(block.registers().lanes(0, first)));
  std::fill_n(lanes - decoded.register_offsets[0], warps * decoded.register_file_size, std::byte{});
  std::fill_n(block.state().local, warps * kWarpSize * block.state().local_size, std::byte{});
}

uint64_t LiveBlock::value_of(uint32_t thread, ir::Value value, uint32_t saved) const {
  if (value.is_constant) return value.bits;
  if (const std::span<const Saved> all = saved != 0 ? saved_by(thread) : std::span<const Saved>();
      saved != 0 && saved <= all.size()) {
    const Saved& frame = all[all.size() - saved];
    if (const uint32_t at = value.reg() - frame.first_register; at < frame.values.size())
      return frame.values[at];
  }
  const void* lanes = block_.registers().lanes(thread / kWarpSize, value);
  const uint32_t lane = thread % kWarpSize;
  if (value.width == ir::Width::Pred) return *static_cast<const uint32_t*>(lanes) >> lane & 1;
  if (value.width == ir::Width::B32) return static_cast<const uint32_t*>(lanes)[lane];
  return static_cast<const uint64_t*>(lanes)[lane];
}

void LiveBlock::set_register(uint32_t thread, ir::Value reg, uint64_t bits) const {
  void* lanes = const_cast<void*>(block_.registers().lanes(thread / kWarpSize, reg));
  auto* words = static_cast<uint32_t*>(lanes);
  const uint32_t lane = thread % kWarpSize;
  if (reg.width == ir::Width::Pred)
    *words = (*words & ~(1U << lane)) | uint32_t{bits != 0} << lane;
  else if (reg.width == ir::Width::B32)
    words[lane] = bits;
  else
    static_cast<uint64_t*>(lanes)[lane] = bits;
}

ir::Value LiveBlock::register_at(uint64_t address) const {
  const std::vector<ir::Width>& widths = code_.executable.kernel.registers;
  const uint32_t reg = static_cast<uint32_t>(address) / 8;
  if (reg >= widths.size()) refuse(address);
  return {reg, widths[reg], false};
}

// Each recursive call takes some stack, so one that began at the present level or above has
// returned.
std::span<const LiveBlock::Saved> LiveBlock::saved_by(uint32_t thread) const {
  const auto found = saved_.find(thread);
  if (found == saved_.end()) return {};
  const std::vector<Saved>& all = found->second;
  const uint64_t top = value_of(thread, code_.traced.map.stack_pointer);
  return {all.begin(), std::ranges::lower_bound(all, top, {}, &Saved::stack_pointer)};
}

void LiveBlock::save_registers(const engine::Step& step) {
  const TracedCode& code = code_.traced;
  const ptx::MappedCopy& copy = code.map.copies[code.copy_of(step.instruction.origin)];
  for (const uint32_t lane : engine::Lanes(step.mask)) {
    const uint32_t thread = step.warp * kWarpSize + lane;
    Saved frame{value_of(thread, code.map.stack_pointer), copy.first_register};
    for (uint32_t reg = copy.first_register; reg < copy.end_register; ++reg)
      frame.values.push_back(value_of(thread, register_at(register_address(reg))));
    const size_t depth = saved_by(thread).size();
    saved_[thread].resize(depth);
    saved_[thread].push_back(std::move(frame));
  }
}

// The callee's result stays, for `finish` to show.
void LiveBlock::restore_registers(const engine::Step& step) {
  const TracedCode& code = code_.traced;
  const ptx::MappedCopy& copy = code.map.copies[code.copy_of(step.instruction.origin)];
  for (uint32_t number = copy.first_register; number < copy.end_register; ++number) {
    const ir::Value reg = register_at(register_address(number));
    if (std::ranges::count(copy.result, reg, &ptx::MappedCopy::ResultPart::value) != 0) continue;
    for (const uint32_t lane : engine::Lanes(step.mask)) {
      const uint32_t thread = step.warp * kWarpSize + lane;
      set_register(thread, reg, value_of(thread, reg, 1));
    }
  }
}

std::vector<Activation> LiveBlock::activations(uint32_t thread, uint32_t pc) const {
  const TracedCode& code = code_.traced;
  const size_t depth = saved_by(thread).size();
  std::vector<Activation> all{{code.origins[pc], 0}};
  for (uint32_t used = 0;;) {
    const ptx::MappedCopy& copy = code.map.copies[code.copy_of(all.back().origin)];
    const uint64_t number = value_of(thread, copy.call_number, all.back().saved);
    if (number >= copy.calls.size()) return all;
    const uint32_t call = copy.calls[number];
    const bool is_recursive =
        copy.cycle != kNone && copy.cycle == code.map.copies[code.copy_of(call)].cycle;
    if (is_recursive && used == depth) return all;
    all.push_back({call, is_recursive ? ++used : 0});
  }
}

BuiltIns LiveBlock::built_ins(uint32_t thread, uint32_t pc) const {
  const engine::Launch& launch = block_.grid().launch;
  const uint32_t warp = thread / kWarpSize, lane = thread % kWarpSize;
  return {.thread_index = triple(block_.thread_index(warp, lane)),
          .block_index = triple(block_.index()),
          .block_size = triple(launch.block),
          .grid_size = triple(launch.grid),
          .lane = lane,
          .warp = warp,
          .shared_base = block_.state().shared_base(),
          .visits = visits_[size_t{warp} * code_.traced.origins.size() + pc],
          .recursion = static_cast<uint32_t>(saved_by(thread).size())};
}

std::string LiveBlock::read(uint32_t thread, uint32_t pc, uint64_t address, uint64_t size) const {
  if (window_at(address) == kBuiltInWindow) {
    const BuiltIns all = built_ins(thread, pc);
    if (address - kBuiltInWindow + size > sizeof all) refuse(address);
    return {reinterpret_cast<const char*>(&all) + (address - kBuiltInWindow), size};
  }
  std::string bytes(size, 0);
  for (char& byte : bytes) {
    if (window_at(address) == kRegisterWindow) {
      const auto saved = static_cast<uint32_t>((address - kRegisterWindow) >> 32);
      byte = static_cast<char>(value_of(thread, register_at(address), saved) >> address % 8 * 8);
    } else if (const std::byte* host =
                   block_.memory()
                       .locate(thread, ir::Space::Generic, address, 1, 1, ir::AccessKind::Read)
                       .host) {
      byte = static_cast<char>(*host);
    } else {
      refuse(address);
    }
    ++address;
  }
  return bytes;
}

void LiveBlock::write(uint32_t thread, uint64_t address, std::string_view bytes, UndoLog& log) {
  if (window_at(address) == kBuiltInWindow) throw Error("A built-in variable cannot be changed.");
  if (window_at(address) == kRegisterWindow) {
    if (address - kRegisterWindow >= uint64_t{1} << 32)
      throw Error("A register of a recursive caller cannot be changed; `finish` first.");
    if (address % 8 + bytes.size() > 8) refuse(address);
    uint64_t bits = value_of(thread, register_at(address));
    std::memcpy(reinterpret_cast<char*>(&bits) + address % 8, bytes.data(), bytes.size());
    return set_register(thread, register_at(address), bits);
  }
  std::vector<engine::BlockMemory::Target> targets;
  for (uint64_t at = address; at < address + bytes.size(); ++at) {
    const engine::BlockMemory::Target& target = targets.emplace_back(
        block_.memory().locate(thread, ir::Space::Generic, at, 1, 1, ir::AccessKind::Write));
    if (target.space == ir::Space::Param || target.space == ir::Space::Const)
      throw Error("This is in the launch's parameters or constants, which no thread can change.");
    if (target.host == nullptr) refuse(at);
  }
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (targets[i].space == ir::Space::Global) log.keep(targets[i].host, 1);
    *targets[i].host = static_cast<std::byte>(bytes[i]);
  }
}

}  // namespace softwarp::debug
