#include "check/kernel/code/ssa_code.h"

#include <map>
#include <optional>
#include <utility>

#include "ir/passes/passes.h"

namespace softwarp::check {
namespace {

using ir::Op;

// The frame whose start a value is, if it is one.
std::optional<uint32_t> frame_at(const ir::DefUse& values, ir::Value value) {
  const ir::Kernel& kernel = values.kernel();
  for (const ir::Instruction* step = values.producer(value); step != nullptr;
       step = values.producer(step->operands[0])) {
    if (step->op == Op::AddressOf) {
      if (kernel.symbols[step->index].name.starts_with("__local_depot")) return step->index;
      break;
    }
    const std::string& opcode = kernel.origins[step->origin].opcode;
    if (step->operands.empty() || !(opcode.starts_with("mov.") || opcode.starts_with("cvta.")))
      break;
  }
  return std::nullopt;
}

// nvcc and clang put a function's local variables in one array. They take the address of each with
// an add.u64 to its start, and use add.s64 for all other arithmetic. Such an addition becomes the
// address of a new symbol, which reaches to the next variable.
void tell_local_variables_apart(ir::Kernel& kernel) {
  if (kernel.local_size == 0 || kernel.origins.empty()) return;
  std::map<std::pair<uint32_t, uint64_t>, std::vector<ir::Instruction*>> uses;  // by frame, offset
  const ir::DefUse values(kernel);
  for (ir::Block& block : kernel.blocks) {
    for (ir::Instruction& sum : block.code) {
      const std::string& opcode = kernel.origins[sum.origin].opcode;
      if (sum.op != Op::Add || !sum.operands[1].is_constant) continue;
      if (opcode != "add.u64" && opcode != "add.u32") continue;
      const std::optional<uint32_t> frame = frame_at(values, sum.operands[0]);
      if (frame && sum.operands[1].bits < kernel.symbols[*frame].size)
        uses[{*frame, sum.operands[1].bits}].push_back(&sum);
    }
  }
  for (auto at = uses.begin(); at != uses.end();) {
    const auto& [start, sums] = *at++;
    const ir::Symbol frame = kernel.symbols[start.first];
    const bool is_last = at == uses.end() || at->first.first != start.first;
    for (ir::Instruction* sum : sums) {
      sum->op = Op::AddressOf;
      sum->index = static_cast<uint32_t>(kernel.symbols.size());
      sum->operands.clear();
    }
    kernel.symbols.push_back({"", frame.space, static_cast<uint32_t>(frame.location + start.second),
                              (is_last ? frame.size : at->first.second) - start.second});
  }
}

std::vector<uint32_t> prepare(ir::Kernel& kernel) {
  std::vector<uint32_t> homes = ir::enter_ssa(kernel);
  tell_local_variables_apart(kernel);
  return homes;
}

}  // namespace

SsaCode::SsaCode(ir::Kernel observed)
    : kernel(std::move(observed)), homes(prepare(kernel)), loops(kernel), values(kernel) {
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block) {
    for (const ir::Instruction& instruction : kernel.blocks[block].code)
      places.push_back({&instruction, block});
  }
}

}  // namespace softwarp::check
