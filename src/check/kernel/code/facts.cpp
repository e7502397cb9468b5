#include "check/kernel/code/facts.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <span>
#include <utility>

#include "check/kernel/code/atomic_idioms.h"
#include "check/kernel/code/ssa_code.h"
#include "ir/analysis/needed_values.h"
#include "ir/intrinsic.h"
#include "support/source_names.h"

namespace softwarp::check {
namespace {

using ir::Op;

bool is_site(const ir::Instruction& instruction) {
  return is_access(instruction.op) || instruction.op == Op::Call;
}

uint64_t next_serial() {
  // Far above any address, which also serve as identities.
  static std::atomic<uint64_t> serial{uint64_t{1} << 31};
  return serial++;
}

bool uses_tensor_memory(const ir::Instruction& instruction) {
  if (instruction.op != Op::Call || instruction.operands.empty()) return false;
  return instruction.intrinsic == ir::Intrinsic::allocate_cells ||
         signature_of(instruction).at(0)->meaning == ir::Meaning::Cells;
}

bool joins_some_threads(const ir::Instruction& instruction) {
  const ir::Role role = info_of(instruction).role;
  if (instruction.op == Op::SyncWarp)
    return instruction.operands[0] != ir::constant(ir::Width::B32, ir::kAllLanes);
  if (instruction.op == Op::Barrier) {
    return instruction.barrier == ir::BarrierKind::Arrive ||
           instruction.operands[1] != ir::constant(ir::Width::B32, 0);
  }
  return role == ir::Role::TestMbarrier || role == ir::Role::WaitInCluster;
}

}  // namespace

KernelFacts::KernelFacts(const SsaCode& code)
    : name(function_name(code.kernel.name)),
      symbols(code.kernel.symbols),
      serial_(next_serial()),
      origins_(code.kernel.origins),
      files_(code.kernel.files) {
  if (origins_.empty()) origins_.emplace_back();
  number_lines();
  for (const auto [instruction, block] : code.places) {
    site_numbers.push_back(static_cast<uint32_t>(sites.size()));
    if (is_site(*instruction)) add_site(*instruction);
    const ir::Role role = info_of(*instruction).role;
    const bool is_fence = instruction->op == Op::Fence;
    const bool orders =
        is_fence || (instruction->order >= ir::Order::Acquire && role == ir::Role::Immediate);
    roles_ |= 1U << static_cast<uint8_t>(role);
    has_fence |= is_fence;
    allows_overlap |=
        instruction->op == Op::Call && instruction->intrinsic == ir::Intrinsic::allow_next_grid;
    has_tensor_memory |= uses_tensor_memory(*instruction);
    calls_runtime |=
        instruction->op == Op::Call && instruction->intrinsic == ir::Intrinsic::call_device_runtime;
    has_ordering |= orders;
    orders_across_blocks |= orders && instruction->scope >= ir::Scope::Device;
    const bool is_strong = is_site(*instruction) && sites.back().is_strong;
    has_narrow_scopes |= (is_fence && instruction->scope < ir::Scope::Device) ||
                         (is_strong && sites.back().scope < ir::Scope::Device);
    has_partial_order |= orders || joins_some_threads(*instruction);
    has_read_only_loads |= (instruction->flags & ir::kReadOnly) != 0;
  }
  find_stretches(code);
  find_struct_copies(code);
  find_unused_bytes(code);
  find_atomic_idioms(code);
  find_unset_registers(code);
  find_early_accesses(code);
}

void KernelFacts::number_lines() {
  std::map<std::vector<uint32_t>, uint32_t> first_origin;
  for (const ir::Origin& origin : origins_) {
    std::vector<uint32_t> key{origin.source.file, origin.source.line};
    if (origin.source.line == 0) key.push_back(origin.ptx_line);
    for (const ir::SourceLine& call : origin.inlined_at)
      key.insert(key.end(), {call.file, call.line});
    lines_.push_back(first_origin.try_emplace(std::move(key), lines_.size()).first->second);
  }
}

void KernelFacts::add_site(const ir::Instruction& instruction) {
  const ir::OpInfo& row = info_of(instruction);
  Site site{instruction.origin, lines_[instruction.origin], instruction.op, instruction.scope,
            row.role};
  if (instruction.order == ir::Order::Volatile) {
    site.scope = ir::Scope::System;
    site.may_be_data = true;
  }
  const ir::Signature signature = signature_of(instruction);
  for (uint8_t operand = 0; operand < 8 && operand < instruction.operands.size(); ++operand) {
    const ir::Meaning meaning = signature.at(operand)->meaning;
    if (meaning == ir::Meaning::Mbarrier || meaning == ir::Meaning::TensorMap)
      site.control_operands |= 1U << operand;
  }
  const bool is_atomic = signature.touches(ir::AccessKind::Atomic);
  if (row.role == ir::Role::Immediate) {
    site.is_strong = is_atomic || instruction.order != ir::Order::Weak;
  } else {
    // The order of an mbarrier's operation is for what it signals, and not for its own access.
    site.is_strong = is_atomic && !uses_mbarrier(row.role);
    site.scope = ir::Scope::Device;
  }
  const bool is_together =
      (row.traits & ir::kWholeWarp) != 0 || (instruction.flags & ir::kAligned) != 0;
  site.moves_matrix = is_together && row.cost == ir::CostClass::Access;
  site.fetches =
      instruction.op == Op::Call && instruction.intrinsic == ir::Intrinsic::sample_texture;
  has_read_only_loads |= site.fetches;
  sites.push_back(site);
}

// A compiler copies a struct with loads side by side, or a byte at a time.
void KernelFacts::find_struct_copies(const SsaCode& code) {
  uint32_t pc = 0;
  for (const ir::Block& block : code.kernel.blocks) {
    std::map<std::pair<uint32_t, int64_t>, Site*> starts, ends;  // by source line and offset
    for (const ir::Instruction& load : block.code) {
      const uint32_t number = site_numbers[pc++];
      if (load.op != ir::Op::Load || load.space == ir::Space::Param) continue;
      Site& site = sites[number];
      site.has_peers = load.size == 1;
      const uint32_t line = origins_[site.origin].source.line;
      const int64_t end = load.offset + static_cast<int64_t>(load.size * load.results.size());
      for (Site* peer : {ends[{line, load.offset}], starts[{line, end}]}) {
        if (peer != nullptr) peer->has_peers = site.has_peers = true;
      }
      starts[{line, load.offset}] = ends[{line, end}] = &site;
    }
  }
}

void KernelFacts::find_stretches(const SsaCode& code) {
  const std::vector<uint32_t> starts = ir::block_starts(code.kernel);
  stretches_.resize(origins_.size());
  uint32_t barriers = 0;
  for (uint32_t pc = 0; pc < code.places.size(); ++pc) {
    const auto [instruction, block] = code.places[pc];
    barriers += instruction->op == Op::Barrier ? 1 : 0;
    if (!is_site(*instruction)) continue;
    Stretch& stretch = stretches_[site_at(pc).line];
    if (pc < stretch.first_pc) stretch = {barriers, pc};
    const ir::Loop* loop = code.loops.innermost(block);
    while (loop != nullptr && loop->parent != nullptr) loop = loop->parent;
    stretch.last_pc = std::max(stretch.last_pc, loop != nullptr ? starts[loop->latch + 1] : pc);
  }
}

bool KernelFacts::comes_again_after(const Site& first, const Site& second) const {
  const Stretch& a = stretches_[first.line];
  const Stretch& b = stretches_[second.line];
  return a.barriers_before < b.barriers_before && b.first_pc < a.last_pc;
}

void KernelFacts::find_unused_bytes(const SsaCode& code) {
  const std::vector<bool> needed = ir::needed_values(code.values);
  for (uint32_t pc = 0; pc < code.places.size(); ++pc) {
    const ir::Instruction& load = code.at(pc);
    if (load.op != Op::Load || load.order != ir::Order::Weak) continue;
    uint32_t unused = 0;
    for (uint32_t byte = 0; byte < 32; ++byte) {
      if (!needed[load.results[byte / load.size % load.results.size()].reg()]) unused |= 1U << byte;
    }
    // A load of which nothing is needed was asked for all the same.
    sites[site_numbers[pc]].unused_bytes = unused == ~0U ? 0 : unused;
  }
}

void KernelFacts::find_atomic_idioms(const SsaCode& code) {
  const auto is_strong = [](const Site& site) { return site.is_strong; };
  if (std::none_of(sites.begin(), sites.end(), is_strong)) return;
  const std::vector<bool> tickets = find_tickets(code), guesses = find_guesses(code),
                          polls = find_polls(code), decisions = find_decisions(code),
                          needed = ir::needed_values(code.values);
  for (uint32_t pc = 0; pc < code.places.size(); ++pc) {
    const ir::Instruction& instruction = code.at(pc);
    if (info_of(instruction).cost != ir::CostClass::Access) continue;
    Site& site = sites[site_numbers[pc]];
    for (const ir::Value result : instruction.results) {
      const bool is_guess = guesses[result.reg()] && instruction.results.size() == 1 &&
                            instruction.space != ir::Space::Param;
      site.polls |= polls[result.reg()] || is_guess || instruction.combine == ir::Combine::Cas;
      site.takes_ticket |= tickets[result.reg()];
      site.decides |= site.polls || decisions[result.reg()];
      site.takes_lock |= decisions[result.reg()] && is_claim(instruction) && !is_guess;
      if (is_guess && !site.is_strong) {
        site.is_strong = true;
        site.scope = ir::Scope::System;
      }
    }
    site.may_be_data = site.may_be_data && !site.polls;
    has_global_tickets |= site.takes_ticket && instruction.space != ir::Space::Shared;
    has_locks |= site.takes_lock;
    if (site.is_strong && site.role == ir::Role::Immediate &&
        instruction.space != ir::Space::Shared) {
      const auto is_used = [&](ir::Value result) { return needed[result.reg()]; };
      const bool waits = site.takes_lock || (site.polls && instruction.combine != ir::Combine::Cas);
      const bool is_guess = instruction.op == Op::Load && instruction.order == ir::Order::Weak;
      site.listens = !is_guess && (waits || orders_across_blocks) &&
                     std::ranges::any_of(instruction.results, is_used);
      listens |= site.listens;
      has_strong_writes |= instruction.op != Op::Load;
    }
    has_volatile_data |= site.may_be_data;
  }
}

// Compilers leave many a register unset on paths that never use it, and following those is slow.
// So only the ones count that are copied straight into arithmetic.
void KernelFacts::find_unset_registers(const SsaCode& code) {
  const auto computes = [&](const ir::Instruction& instruction) {
    const ir::CostClass cost =
        origins_[instruction.origin].work.cost.value_or(info_of(instruction).cost);
    return instruction.op != Op::Move && instruction.op != Op::Select &&
           (cost == ir::CostClass::Tensor || cost == ir::CostClass::Comparison ||
            (cost >= ir::CostClass::Addition && cost <= ir::CostClass::Division));
  };
  // Which unset register a value may be a copy of. One is enough to report.
  std::vector<uint32_t> unset(code.kernel.registers.size(), ir::kNone);
  std::vector<uint32_t> pending;
  const auto reach = [&](uint32_t value, uint32_t from) {
    if (std::exchange(unset[value], std::min(unset[value], from)) == ir::kNone)
      pending.push_back(value);
  };
  const std::vector<ir::Value>& inputs = code.kernel.blocks[0].parameters;
  for (uint32_t i = 0; i < inputs.size(); ++i) reach(inputs[i].reg(), i);
  std::vector<bool> is_listed(inputs.size());
  while (!pending.empty()) {
    const uint32_t value = pending.back(), from = unset[value];
    pending.pop_back();
    for (const ir::Use& use : code.values.uses(value)) {
      if (use.instruction == nullptr) {
        reach(use.parameter, from);
      } else if (use.instruction->op == Op::Move) {
        reach(use.instruction->results[0].reg(), from);
      } else if (computes(*use.instruction) && !is_listed[from]) {
        is_listed[from] = true;
        const ir::Value home{code.homes[inputs[from].reg()], inputs[from].width, false};
        unset_registers.push_back({home, use.instruction->origin});
      }
    }
  }
}

void KernelFacts::find_early_accesses(const SsaCode& code) {
  const auto waits = [](const ir::Instruction& in) {
    return info_of(in).role == ir::Role::WaitForGrid;
  };
  std::vector<bool> is_early(code.kernel.blocks.size());
  for (std::vector<uint32_t> pending{0}; !pending.empty();) {
    const uint32_t number = pending.back();
    pending.pop_back();
    if (is_early[number]) continue;
    is_early[number] = true;
    const ir::Block& block = code.kernel.blocks[number];
    if (std::ranges::none_of(block.code, waits))
      for (const uint32_t next : ir::successors(block)) pending.push_back(next);
  }
  for (uint32_t pc = 0; pc < code.places.size(); ++pc) {
    const auto [in, block] = code.places[pc];
    if (waits(*in)) is_early[block] = false;
    if (is_site(*in) && (is_early[block] || (in->flags & ir::kReadOnly) != 0))
      early_accesses.push_back(pc);
  }
}

// PTX spells out an inlined call's callers once. Later code names only the innermost call, which
// may have been reached in several ways, and the parser takes the latest.
std::vector<std::vector<ir::SourceLine>> KernelFacts::other_callers(uint32_t origin) const {
  using Lines = std::span<const ir::SourceLine>;
  const auto same = [](ir::SourceLine a, ir::SourceLine b) {
    return a.file == b.file && a.line == b.line;
  };
  const auto equal = [&](Lines a, Lines b) { return std::ranges::equal(a, b, same); };
  const ir::Origin& at = origins_[origin];
  const Lines callers = at.inlined_at;
  if (callers.size() < 2) return {};
  std::vector<std::vector<ir::SourceLine>> others;
  bool has_begun = false;
  bool is_spelt_out = true;
  for (const ir::Origin& earlier : std::span(origins_).first(origin)) {
    const auto call = std::ranges::find_if(
        earlier.inlined_at, [&](ir::SourceLine line) { return same(line, callers[0]); });
    const Lines way(call, earlier.inlined_at.end());
    const bool is_ours = equal(way, callers);
    const bool repeats = is_ours && earlier.opcode == at.opcode && same(earlier.source, at.source);
    if (repeats || (has_begun && !is_ours)) is_spelt_out = false;
    has_begun |= is_ours;
    const auto is_way = [&](Lines known) { return equal(known, way); };
    if (!way.empty() && !is_ours && std::ranges::none_of(others, is_way))
      others.emplace_back(way.begin(), way.end());
  }
  // The same PTX in another copy of its function has callers that are known.
  for (const ir::Origin& copy : origins_) {
    if (copy.ptx_line == at.ptx_line)
      std::erase_if(others, [&](Lines way) { return equal(way, copy.inlined_at); });
  }
  if (is_spelt_out) others.clear();
  return others;
}

Place KernelFacts::place(uint32_t origin, std::string role) const {
  constexpr size_t kMostAlternatives = 3;
  const ir::Origin& at = origins_[origin];
  const auto frames_of = [&](std::vector<ir::SourceLine> lines) {
    lines.insert(lines.begin(), at.source);
    std::vector<Frame> frames;
    for (const ir::SourceLine source : lines) {
      if (source.line != 0 && source.file < files_.size())
        frames.push_back({files_[source.file], source.line});
    }
    return frames;
  };
  Place place{std::move(role), name, at.ptx_line, frames_of(at.inlined_at)};
  const auto others = other_callers(origin);
  for (const auto& callers : std::span(others).last(std::min(others.size(), kMostAlternatives)))
    place.alternatives.push_back(frames_of(callers));
  return place;
}

}  // namespace softwarp::check
