#include <algorithm>
#include <iterator>
#include <optional>
#include <ranges>

#include "ir/flow.h"
#include "ir/op_table.h"
#include "ir/passes/fold.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

constexpr uint32_t kNone = ~0U;

void become_move(Instruction& in, Value source) {
  in = {.type = unsigned_type(source.width),
        .origin = in.origin,
        .results = std::move(in.results),
        .operands = {source}};
}

// Skips empty blocks, empties unreachable ones, and appends a block to its only predecessor.
void join_blocks(Kernel& kernel) {
  auto& blocks = kernel.blocks;
  std::vector<uint32_t> entries(blocks.size());
  entries[0] = 1;
  for (std::vector<uint32_t> work{0}; !work.empty();) {
    Instruction& last = blocks[work.back()].code.back();
    work.pop_back();
    for (uint32_t& target : targets_of(last))
      for (int hops = 0; hops < 16 && blocks[target].code[0].op == Op::Jump; ++hops)
        target = blocks[target].code[0].targets[0];
    if (last.op == Op::Branch &&
        (last.operands[0].is_constant || last.targets[0] == last.targets[1]))
      last = {.op = Op::Jump,
              .origin = last.origin,
              .targets = {last.targets[last.operands[0].bits ? 0 : 1], 0}};
    for (const uint32_t target : targets_of(last))
      if (entries[target]++ == 0) work.push_back(target);
  }
  for (uint32_t block = 0; block < blocks.size(); ++block) {
    auto& code = blocks[block].code;
    if (entries[block] == 0) code = {{.op = Op::Exit}};
    while (code.back().op == Op::Jump) {
      const uint32_t next = code.back().targets[0];
      if (entries[next] != 1 || next == block) break;
      code.pop_back();
      std::ranges::move(blocks[next].code, std::back_inserter(code));
      blocks[next].code = {{.op = Op::Exit}};
      entries[next] = 0;
    }
  }
}

// Gives a value that its own block overwrites a register of its own.
void rename_overwritten(Kernel& kernel) {
  const size_t count = kernel.registers.size();
  std::vector<uint32_t> writes_left(count);
  std::vector<uint32_t> current(count, kNone);
  for (Block& block : kernel.blocks) {
    for (const Instruction& in : block.code)
      for (const Value& result : in.results) ++writes_left[result.reg()];
    for (Instruction& in : block.code) {
      for (Value& operand : in.operands)
        if (!operand.is_constant && current[operand.reg()] != kNone)
          operand.bits = current[operand.reg()];
      for (Value& result : in.results) {
        const uint32_t reg = result.reg();
        if (--writes_left[reg] > 0) result = kernel.add_register(result.width);
        current[reg] = writes_left[reg] > 0 ? result.reg() : kNone;
      }
    }
  }
}

// A register that is written once, and always before it is read, can stand for its copies anywhere.
// Other copies hold until their source is written, or their block ends.
void propagate(Kernel& kernel) {
  const Usage usage = count_usage(kernel);
  const SortedSet maybe_unwritten = live_in(kernel)[0];
  const auto is_fixed = [&](Value value) {
    return value.is_constant ||
           (usage.writes[value.reg()] == 1 && !contains(maybe_unwritten, value.reg()));
  };
  struct Copy {
    Value source;
    bool is_everywhere;
    const Block* block;
    uint32_t source_version;
  };
  std::vector<std::optional<Copy>> copies(kernel.registers.size());
  std::vector<uint32_t> versions(kernel.registers.size());
  const auto version_of = [&](Value value) {
    return value.is_constant ? 0 : versions[value.reg()];
  };

  for (Block& block : kernel.blocks)
    for (Instruction& in : block.code) {
      for (Value& operand : in.operands) {
        if (operand.is_constant) continue;
        const auto& copy = copies[operand.reg()];
        if (copy && (copy->is_everywhere ||
                     (copy->block == &block && copy->source_version == version_of(copy->source))))
          operand = copy->source;
      }
      if (in.op == Op::AddressOf && kernel.symbols[in.index].space != Space::Global)
        become_move(in, constant(in.results[0].width, kernel.symbols[in.index].location));
      const std::optional<Value> same = fold(in);
      const uint32_t version = same ? version_of(*same) : 0;
      for (const Value& result : in.results) {
        copies[result.reg()].reset();
        ++versions[result.reg()];
      }
      if (!same) continue;
      if (in.op != Op::Move) become_move(in, *same);
      copies[in.results[0].reg()] = {*same, is_fixed(in.results[0]) && is_fixed(*same), &block,
                                     version};
    }
}

bool is_removable(const Instruction& in) {
  if (in.op == Op::Load) return in.space == Space::Param;
  if (in.op == Op::Call)
    return (traits_of(in) & kOnlyObserved) || (traits_of(in) == kPure && !in.results.empty());
  return !(traits_of(in) & (kEffect | kTerminator));
}

void drop_dead_code(Kernel& kernel) {
  std::vector<std::vector<const Instruction*>> writers(kernel.registers.size());
  std::vector<const Instruction*> work;
  for (const Block& block : kernel.blocks)
    for (const Instruction& in : block.code) {
      for (const Value& result : in.results) writers[result.reg()].push_back(&in);
      if (!is_removable(in)) work.push_back(&in);
    }
  std::vector<bool> needed(kernel.registers.size());
  while (!work.empty()) {
    const Instruction& in = *work.back();
    work.pop_back();
    for (const Value& operand : in.operands)
      if (!operand.is_constant && !needed[operand.reg()]) {
        needed[operand.reg()] = true;
        std::ranges::copy(writers[operand.reg()], std::back_inserter(work));
      }
  }
  const auto is_unused = [&](const Instruction& in) {
    return std::ranges::none_of(in.results, [&](Value value) { return needed[value.reg()]; });
  };
  for (Block& block : kernel.blocks) {
    std::erase_if(block.code, [&](const Instruction& in) {
      return (is_removable(in) && is_unused(in)) ||
             (in.op == Op::Move && in.results == in.operands);
    });
    for (Instruction& in : block.code)
      if (in.op == Op::Atomic && is_unused(in)) in.results.clear();
  }
}

// `t = op; ...; r = Move t` becomes `r = op`, if nothing else reads t or touches r in between.
void coalesce_moves(Kernel& kernel) {
  const Usage usage = count_usage(kernel);
  struct Touch {
    const Block* block = nullptr;
    size_t index = 0;
  };
  std::vector<Touch> last(kernel.registers.size());
  for (Block& block : kernel.blocks)
    for (size_t index = 0; index < block.code.size(); ++index) {
      Instruction& in = block.code[index];
      if (in.op == Op::Move && !in.operands[0].is_constant) {
        const uint32_t source = in.operands[0].reg();
        const Touch written = last[source];
        const Touch target = last[in.results[0].reg()];
        if (usage.writes[source] == 1 && usage.reads[source] == 1 && written.block == &block &&
            block.code[written.index].results.size() == 1 &&
            (target.block != &block || target.index <= written.index))
          in.operands[0] = block.code[written.index].results[0] = in.results[0];
      }
      for (const auto* values : {&in.operands, &in.results})
        for (const Value& value : *values)
          if (!value.is_constant) last[value.reg()] = {&block, index};
    }
}

}  // namespace

void simplify(Kernel& kernel) {
  for (int round = 0; round < 2; ++round) {
    join_blocks(kernel);
    rename_overwritten(kernel);
    propagate(kernel);
    drop_dead_code(kernel);
  }
  coalesce_moves(kernel);
  drop_dead_code(kernel);
  join_blocks(kernel);
}

}  // namespace softwarp::ir
