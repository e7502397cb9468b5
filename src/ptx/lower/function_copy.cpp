#include "ptx/lower/function_copy.h"

#include <fmt/core.h>

#include <algorithm>

namespace softwarp::ptx::lower {
namespace {

const Routine& routine_of(const KernelLowering& kernel, const Plan& plan) {
  return kernel.linked().routines[plan.node.routine];
}

}  // namespace

FunctionCopy::FunctionCopy(KernelLowering& kernel, const Plan& plan,
                           std::optional<uint32_t> inlined_at)
    : Frame(*kernel.linked().modules[routine_of(kernel, plan).module], *plan.function,
            kernel.builder()),
      kernel_(kernel),
      plan_(plan),
      routine_(routine_of(kernel, plan)),
      inlined_at_(inlined_at),
      entry_(builder().add_block()),
      exit_(builder().add_block()),
      first_register_(static_cast<uint32_t>(builder().kernel().registers.size())) {
  for (const DataType type : function().registers) builder().fresh(width_of(type));
  for (const std::vector<Extent>& extents : plan.parameter_extents)
    parameters_.emplace_back(builder(), extents);
  carry_ = builder().fresh(ir::Width::Pred);
  return_site_ = builder().fresh(ir::Width::B32);
  frame_base_ = builder().fresh(ir::Width::B32);
  callers_stack_pointer_ = builder().fresh(ir::Width::B32);
  end_register_ = static_cast<uint32_t>(builder().kernel().registers.size());
}

MappedCopy FunctionCopy::mapped() const {
  MappedCopy copy{.routine = plan_.node.routine,
                  .first_origin = first_origin_,
                  .first_register = first_register_,
                  .end_register = end_register_,
                  .calls = call_origins_,
                  .call_number = plan_.is_inlined ? imm32(0) : return_site_,
                  .cycle = plan_.node.cycle,
                  .frame_base = is_recursive() ? frame_base_ : imm32(plan_.node.frame_base)};
  for (const Formal& formal : function().signature.results) {
    if (!formal.operand.is(OperandKind::Local)) continue;
    const std::vector<Value> values = parameters_[formal.operand.index].values();
    for (const auto [offset, size] : plan_.parameter_extents[formal.operand.index])
      copy.result.push_back({offset, size, values[copy.result.size()]});
    break;
  }
  return copy;
}

Value FunctionCopy::reg(uint32_t index) {
  return {first_register_ + index, width_of(function().registers[index]), false};
}

bool FunctionCopy::block_is_open() {
  return builder().kernel().blocks[builder().block()].code.empty() ||
         (traits_of(builder().last()) & ir::kTerminator) == 0;
}

uint32_t FunctionCopy::block_of(uint32_t label) {
  return blocks_.at(function().labels[label].position);
}

void FunctionCopy::lower_prologue() {
  const auto is_alloca = [](const Instruction& instruction) {
    return is_form_of(instruction.opcode, "alloca");
  };
  const bool has_frame = is_recursive() && function().frame_size != 0;
  moves_stack_ =
      has_frame || (!function().is_kernel && std::ranges::any_of(function().code, is_alloca));
  if (moves_stack_) builder().assign(callers_stack_pointer_, stack_pointer());
  if (has_frame) {
    const Value base =
        kernel_.push(builder(), imm32(function().frame_size), function().frame_alignment);
    builder().assign(frame_base_, base);
  }
  for (const Formal& formal : function().signature.parameters) {
    if (!function().is_kernel) store_if_in_memory(builder(), formal.operand);
  }
}

// Debug builds label nearly every line; only the targets of branches start blocks.
void FunctionCopy::add_blocks_for_labels() {
  const auto start_block_at = [&](uint32_t index) {
    const Label& label = function().labels[index];
    if (label.kind == LabelKind::Code && !blocks_.contains(label.position))
      blocks_[label.position] = builder().add_block();
  };
  for (const Label& label : function().labels) {
    if (label.kind == LabelKind::BranchTargets)
      std::ranges::for_each(label.targets, start_block_at);
  }
  for (const Instruction& instruction : function().code) {
    if (!instruction.operands.empty() && instruction.operands[0].is(OperandKind::Label)) {
      start_block_at(instruction.operands[0].index);
    }
  }
}

void FunctionCopy::lower_body() {
  add_blocks_for_labels();
  const std::vector<Instruction>& code = function().code;
  const Instruction implied_return{.opcode = "ret",
                                   .line = module().symbols[function().symbol].line};
  builder().enter(entry_);
  first_origin_ = static_cast<uint32_t>(builder().kernel().origins.size());
  for (uint32_t position = 0; position <= code.size(); ++position) {
    const auto label = blocks_.find(position);
    if (position == code.size() && label == blocks_.end() && !block_is_open()) break;
    const Instruction& instruction = position < code.size() ? code[position] : implied_return;
    // The jump into a block belongs to the instruction before it.
    if (position != 0 && label != blocks_.end() && block_is_open()) builder().jump(label->second);
    origin_ = kernel_.add_origin(*this, instruction, inlined_at_);
    builder().set_origin(origin_);
    if (position == 0) lower_prologue();
    if (label != blocks_.end()) {
      if (block_is_open()) builder().jump(label->second);
      builder().enter(label->second);
    } else if (!block_is_open()) {
      builder().enter(builder().add_block());
    }
    try {
      kernel_.count_operations(lower(instruction));
    } catch (Refusal& refusal) {
      refusal.cause += fmt::format(", at {}", describe_origin(builder().kernel(), origin_));
      throw;
    }
  }
}

void FunctionCopy::leave(Statement& s) {
  if (function().is_kernel) {
    s.emit(ir::Op::Exit, ir::Type::U32, {}, {});
    return;
  }
  for (const Formal& formal : function().signature.results) load_if_in_memory(s, formal.operand);
  if (moves_stack_) s.assign(stack_pointer(), callers_stack_pointer_);
  s.jump(exit_);
}

void FunctionCopy::lower_return() {
  builder().enter(exit_);
  builder().set_origin(origin_);
  emit_switch(builder(), return_site_, return_sites_, std::nullopt);
}

Value FunctionCopy::local_address(ir::Builder& at, uint32_t local) {
  if (!is_recursive()) return kernel_.address_of(at, plan_, local);
  return at.add(frame_base_, imm32(function().locals[local].frame_offset));
}

Value FunctionCopy::address_of(Statement& s, const Operand& variable) {
  if (variable.is(OperandKind::Local)) return local_address(s, variable.index);
  return kernel_.address_of(s, kernel_.linked().entities[routine_.module][variable.index]);
}

Value FunctionCopy::read_parameter(Statement& s, uint32_t local, uint32_t offset, uint32_t size) {
  return parameters_[local].read(s, {offset, size});
}

void FunctionCopy::write_parameter(Statement& s, uint32_t local, uint32_t offset, uint32_t size,
                                   Value value) {
  parameters_[local].write(s, {offset, size}, value);
}

Value FunctionCopy::push(Statement& s, Value size, uint32_t alignment) {
  return kernel_.push(s, size, alignment);
}

}  // namespace softwarp::ptx::lower
