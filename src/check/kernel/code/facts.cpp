#include "check/kernel/code/facts.h"

#include <algorithm>
#include <atomic>
#include <map>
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

}  // namespace

KernelFacts::KernelFacts(const SsaCode& code)
    : name(function_name(code.kernel.name)),
      serial_(next_serial()),
      origins_(code.kernel.origins),
      files_(code.kernel.files) {
  if (origins_.empty()) origins_.emplace_back();
  number_lines();
  for (const auto [instruction, block] : code.places) {
    site_numbers.push_back(static_cast<uint32_t>(sites.size()));
    if (is_site(*instruction)) add_site(*instruction, code.kernel.lock_step);
    const ir::Role role = info_of(*instruction).role;
    const bool is_fence = instruction->op == Op::Fence;
    const bool orders =
        is_fence || (instruction->order >= ir::Order::Acquire && role == ir::Role::Immediate);
    roles_ |= 1U << static_cast<uint8_t>(role);
    has_fence |= is_fence;
    allows_overlap |=
        instruction->op == Op::Call && instruction->intrinsic == ir::Intrinsic::allow_next_grid;
    has_tensor_memory |= uses_tensor_memory(*instruction);
    has_ordering |= orders;
    orders_across_blocks |= orders && instruction->scope >= ir::Scope::Device;
    has_read_only_loads |= (instruction->flags & ir::kReadOnly) != 0;
  }
  find_stretches(code);
  find_struct_copies(code);
  find_unused_bytes(code);
  find_atomic_idioms(code);
  find_unset_registers(code);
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

void KernelFacts::add_site(const ir::Instruction& instruction, bool is_lock_step) {
  const ir::OpInfo& row = info_of(instruction);
  Site site{instruction.origin, lines_[instruction.origin], instruction.op, instruction.scope,
            row.role};
  if (instruction.order == ir::Order::Volatile) {
    site.scope = ir::Scope::System;
    // Before Volta there is no other way to write an atomic load or store.
    site.may_be_data = !is_lock_step;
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
                          polls = find_polls(code), claims = find_claims(code);
  for (uint32_t pc = 0; pc < code.places.size(); ++pc) {
    const ir::Instruction& instruction = code.at(pc);
    if (info_of(instruction).cost != ir::CostClass::Access) continue;
    Site& site = sites[site_numbers[pc]];
    for (const ir::Value result : instruction.results) {
      const bool is_guess = guesses[result.reg()] && instruction.results.size() == 1 &&
                            instruction.space != ir::Space::Param;
      site.polls |= polls[result.reg()] || is_guess || instruction.combine == ir::Combine::Cas;
      site.takes_ticket |= tickets[result.reg()];
      site.takes_lock |= claims[result.reg()] && !is_guess;
      if (is_guess && !site.is_strong) {
        site.is_strong = true;
        site.scope = ir::Scope::System;
      }
    }
    site.may_be_data = site.may_be_data && !site.polls;
    has_global_tickets |= site.takes_ticket && instruction.space != ir::Space::Shared;
    has_locks |= site.takes_lock;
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

Place KernelFacts::place(uint32_t origin, std::string role) const {
  const ir::Origin& at = origins_[origin];
  Place place{std::move(role), name, at.ptx_line};
  const auto add = [&](ir::SourceLine source) {
    if (source.line != 0 && source.file < files_.size()) {
      place.frames.push_back({files_[source.file], source.line});
    }
  };
  add(at.source);
  std::ranges::for_each(at.inlined_at, add);
  return place;
}

}  // namespace softwarp::check
