#include "check/kernel/facts.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <set>

#include "check/kernel/atomic_idioms.h"
#include "support/source_names.h"

namespace softwarp::check {
namespace {

// Blocks first to last. The kernel's order keeps the blocks of a loop together.
struct Loop {
  uint32_t first, last;

  bool holds(uint32_t block) const { return first <= block && block <= last; }
};

std::span<const uint32_t> targets_of(const ir::Instruction& terminator) {
  const size_t count = terminator.op == ir::Op::Branch ? 2 : terminator.op == ir::Op::Jump;
  return {terminator.targets.data(), count};
}

// Inner loops come after the loops that hold them.
std::vector<Loop> loops_of(const ir::Kernel& kernel) {
  std::map<uint32_t, uint32_t> last_by_head;
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block) {
    for (const uint32_t target : targets_of(kernel.blocks[block].code.back())) {
      if (target <= block) last_by_head[target] = block;
    }
  }
  std::vector<Loop> loops;
  loops.reserve(last_by_head.size());
  for (const auto& [head, last] : last_by_head) loops.push_back({head, last});
  return loops;
}

bool decides_exit(const ir::Kernel& kernel, const ir::Instruction& load, Loop loop) {
  std::set<uint32_t> derived;
  for (const ir::Value result : load.results) derived.insert(result.reg());
  const auto is_derived = [&](ir::Value v) { return !v.is_constant && derived.contains(v.reg()); };
  for (size_t known = 0; known != derived.size();) {
    known = derived.size();
    for (uint32_t block = loop.first; block <= loop.last; ++block) {
      for (const ir::Instruction& instruction : kernel.blocks[block].code) {
        if (std::ranges::none_of(instruction.operands, is_derived)) continue;
        for (const uint32_t target : targets_of(instruction)) {
          if (!loop.holds(target)) return true;
        }
        for (const ir::Value result : instruction.results) derived.insert(result.reg());
      }
    }
  }
  return false;
}

uint64_t next_serial() {
  // Far above any address, which also serve as identities.
  static std::atomic<uint64_t> serial{uint64_t{1} << 31};
  return serial++;
}

}  // namespace

KernelFacts::KernelFacts(const ir::Kernel& kernel)
    : name(function_name(kernel.name)),
      serial_(next_serial()),
      origins_(kernel.origins),
      files_(kernel.files) {
  if (origins_.empty()) origins_.emplace_back();
  number_lines();
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Instruction& instruction : block.code) {
      site_numbers.push_back(static_cast<uint32_t>(sites.size()));
      if (is_access(instruction.op) || instruction.op == ir::Op::Call) add_site(instruction);
      const bool is_fence = instruction.op == ir::Op::Fence;
      const bool orders = is_fence || (instruction.order >= ir::Order::Acquire &&
                                       info_of(instruction).role == ir::Role::Immediate);
      has_fence |= is_fence;
      has_ordering |= orders;
      orders_across_blocks |= orders && instruction.scope >= ir::Scope::Device;
    }
  }
  find_struct_copies(kernel);
  find_polls(kernel);
  find_atomic_idioms(kernel);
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
  site.is_volatile = instruction.order == ir::Order::Volatile;
  if (site.is_volatile) site.scope = ir::Scope::System;
  const bool is_atomic = signature_of(instruction).touches(ir::AccessKind::Atomic);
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
void KernelFacts::find_struct_copies(const ir::Kernel& kernel) {
  uint32_t pc = 0;
  for (const ir::Block& block : kernel.blocks) {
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

void KernelFacts::find_polls(const ir::Kernel& kernel) {
  const std::vector<Loop> loops = loops_of(kernel);
  uint32_t pc = 0;
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block) {
    for (const ir::Instruction& instruction : kernel.blocks[block].code) {
      const uint32_t number = site_numbers[pc++];
      if (instruction.op != ir::Op::Load || instruction.order != ir::Order::Volatile) continue;
      const auto innermost =
          std::find_if(loops.rbegin(), loops.rend(), [&](Loop loop) { return loop.holds(block); });
      sites[number].polls =
          innermost != loops.rend() && decides_exit(kernel, instruction, *innermost);
    }
  }
}

void KernelFacts::find_atomic_idioms(const ir::Kernel& kernel) {
  const std::vector<bool> tickets = find_tickets(kernel);
  const std::vector<bool> guesses = find_guesses(kernel);
  uint32_t pc = 0;
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Instruction& instruction : block.code) {
      const uint32_t number = site_numbers[pc++];
      if (!is_access(instruction.op) || instruction.results.size() != 1) continue;
      Site& site = sites[number];
      const uint32_t result = instruction.results[0].reg();
      if (site.op == ir::Op::Atomic && tickets[result]) {
        site.takes_ticket = true;
        has_global_tickets |= instruction.space != ir::Space::Shared;
      } else if (!site.is_strong && guesses[result]) {
        site.is_strong = true;
        site.scope = ir::Scope::System;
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
