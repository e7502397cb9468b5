#include "ptx/lower/validation.h"

#include "ptx/lower/frame.h"

namespace softwarp::ptx::lower {
namespace {

class StandIn final : public Frame {
 public:
  using Frame::Frame;

  bool is_strict() const override { return module().is_strict(); }
  Value reg(uint32_t index) override {
    return builder().fresh(width_of(function().registers[index]));
  }
  Value carry() override { return builder().fresh(ir::Width::Pred); }
  Value address_of(Statement& s, const Operand& variable) override {
    return s.fresh(ir::address_width(space_of(variable)));
  }
  Value read_parameter(Statement& s, uint32_t, uint32_t, uint32_t size) override {
    return s.fresh(size > 4 ? ir::Width::B64 : ir::Width::B32);
  }
  void write_parameter(Statement&, uint32_t, uint32_t, uint32_t, Value) override {}
  uint32_t block_of(uint32_t) override { return 0; }
  void call(Statement&, const CallOperands&) override {}
  void leave(Statement&) override {}
  Value stack_pointer() override { return builder().fresh(ir::Width::B32); }
  Value push(Statement& s, Value, uint32_t) override { return s.fresh(ir::Width::B32); }
};

template <class T>
void append(std::string& form, T value) {
  form.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// All that the validity of an instruction can depend on.
void append_form(std::string& form, const Frame& frame, std::span<const Operand> operands) {
  for (const Operand& operand : operands) {
    append(form, operand.kind);
    append(form, static_cast<char>(operand.inverted | operand.minus << 1 |
                                   (operand.value != 0) << 2 | operand.is_component << 3));
    append(form, operand.displacement);
    switch (operand.kind) {
      case OperandKind::Register:
        append(form, operand.type);
        form += operand.selector();
        break;
      case OperandKind::Special:
        append(form, operand.index);
        break;
      case OperandKind::Integer:
        append(form, operand.value);
        break;
      case OperandKind::Local:
      case OperandKind::Global:
        append(form, frame.space_of(operand));
        append(form, frame.is_in_registers(operand));
        append(form, frame.opaque_type_of(operand));
        break;
      case OperandKind::Label:
        append(form, frame.function().labels[operand.index].kind);
        break;
      default:
        break;
    }
    append_form(form, frame, operand.elements());
    form += ')';
  }
}

// Calls and their parameters shape the whole kernel, so they must be as we know them. Any other
// instruction that ptxas has taken, or that a later version may have added, can fail only the
// kernels that reach it.
bool needs_check(const Module& module, const Instruction& instruction) {
  return module.is_strict() || is_form_of(instruction.opcode, "call") ||
         is_parameter_access(instruction.opcode);
}

}  // namespace

void Validator::check(const Module& module, const Function& function) {
  std::string form;
  ir::Kernel scratch;
  ir::Builder builder(scratch);
  StandIn frame(module, function, builder);
  for (const Instruction& instruction : function.code) {
    if (!needs_check(module, instruction)) continue;
    form = instruction.opcode;
    form += ' ';
    append_form(form, frame, instruction.operands);
    // A call must also match its callee.
    if (!checked_.insert(form).second && !is_form_of(instruction.opcode, "call")) continue;
    try {
      frame.lower(instruction);
    } catch (const Refusal& refusal) {
      if (!refusal.is_valid_ptx) module.refuse(instruction.line, refusal.cause);
    }
    scratch.blocks.resize(1);
    scratch.blocks[0].code.clear();
    scratch.registers.clear();
    builder.enter(0);
  }
}

}  // namespace softwarp::ptx::lower
