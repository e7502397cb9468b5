#include "ptx/lower/frame.h"

#include <fmt/core.h>

#include "ptx/lower/opcode_table.h"

namespace softwarp::ptx::lower {

size_t Frame::lower(const Instruction& instruction) {
  const OpcodeRow* row = find_opcode(instruction.opcode);
  if (row == nullptr)
    throw Refusal{false, fmt::format("Unknown instruction '{}'", instruction.opcode)};
  const std::vector<ir::Block>& blocks = builder_.kernel().blocks;
  const uint32_t first_block = builder_.block();
  const size_t old_instructions = blocks[first_block].code.size(), old_blocks = blocks.size();
  std::optional<Value> guard;
  if (instruction.guard != kNone) {
    guard = instruction.guard_inverted ? builder_.bit_not(reg(instruction.guard))
                                       : reg(instruction.guard);
  }
  Statement statement(*this, instruction.opcode, row->name, instruction.operands);
  statement.require(row->sm, row->version);
  row->lower(statement);
  statement.finish(guard);

  size_t count = blocks[first_block].code.size() - old_instructions;
  for (const ir::Block& block : std::span(blocks).subspan(old_blocks)) count += block.code.size();
  return count;
}

ir::Space Frame::space_of(const Operand& variable) const {
  if (variable.is(OperandKind::Local)) {
    return function_.locals[variable.index].in_memory ? ir::Space::Local : ir::Space::Param;
  }
  const Symbol& symbol = module_.symbols[variable.index];
  return symbol.is_function ? ir::Space::Generic : symbol.space;
}

uint32_t Frame::element_size_of(const Operand& variable) const {
  return variable.is(OperandKind::Local) ? function_.locals[variable.index].element_size
                                         : module_.symbols[variable.index].element_size;
}

bool Frame::is_in_registers(const Operand& variable) const {
  if (!variable.is(OperandKind::Local)) return false;
  const LocalVariable& local = function_.locals[variable.index];
  return !local.in_memory && local.kernel_offset == kNone;
}

void emit_switch(ir::Builder& builder, Value value, std::span<const Case> cases,
                 std::optional<uint32_t> otherwise) {
  if (cases.empty() && otherwise) return builder.jump(*otherwise);
  if (cases.empty()) return builder.trap(ir::TrapKind::BadCallTarget);
  if (cases.size() == 1) {
    if (!otherwise) return builder.jump(cases[0].target);
    return builder.branch(builder.eq(value, imm_like(value, cases[0].key)), cases[0].target,
                          *otherwise);
  }
  const size_t middle = cases.size() / 2;
  const uint32_t low = builder.add_block();
  const uint32_t high = builder.add_block();
  builder.branch(builder.below(value, imm_like(value, cases[middle].key)), low, high);
  builder.enter(low);
  emit_switch(builder, value, cases.first(middle), otherwise);
  builder.enter(high);
  emit_switch(builder, value, cases.subspan(middle), otherwise);
}

}  // namespace softwarp::ptx::lower
