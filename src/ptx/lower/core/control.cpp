// Branches, calls and the stack.
#include <fmt/core.h>

#include <bit>

#include "ptx/limits.h"
#include "ptx/lower/frame.h"

namespace softwarp::ptx::lower {
namespace {

using enum DataType;

const Label& expect_label(Statement& s, const Operand& operand, LabelKind kind,
                          std::string_view what) {
  const std::vector<Label>& labels = s.frame().function().labels;
  if (!operand.is(OperandKind::Label) || labels[operand.index].kind != kind) {
    s.invalid(fmt::format("expected {}", what));
  }
  return labels[operand.index];
}

void check_actuals(Statement& s, std::span<const Operand> actuals, bool are_results) {
  const Function& caller = s.frame().function();
  for (const Operand& actual : actuals) {
    const bool is_parameter = actual.is(OperandKind::Local) &&
                              caller.locals[actual.index].space == ir::Space::Param &&
                              caller.locals[actual.index].kernel_offset == kNone;
    const bool is_literal =
        actual.kind >= OperandKind::Integer && actual.kind <= OperandKind::Float64;
    if (!is_parameter && !actual.is(OperandKind::Register) &&
        !(are_results ? actual.is(OperandKind::Sink) : is_literal)) {
      s.invalid("arguments and results must be registers or .param variables");
    }
    s.check(!actual.inverted && !actual.minus && actual.selector().empty() &&
                (actual.displacement == Displacement::None || (!are_results && !is_parameter)),
            "arguments and results must be plain names");
  }
}

bool matches(const Formal& actual, const Formal& formal) {
  const Operand& operand = actual.operand;
  if (operand.is(OperandKind::Sink) || formal.size == 0) return true;
  if (actual.is_array != formal.is_array) return false;
  const bool is_untyped = kind_of(formal.type) == TypeKind::Bits;
  if (actual.size == 0)
    return is_untyped || is_float(formal.type) != operand.is(OperandKind::Integer);
  if (operand.is(OperandKind::Local) && formal.operand.is(OperandKind::Local) &&
      actual.alignment != formal.alignment) {
    return false;
  }
  return actual.size == formal.size && (is_untyped || kind_of(actual.type) == TypeKind::Bits ||
                                        is_float(actual.type) == is_float(formal.type));
}

void check_sizes(Statement& s, std::span<const Operand> actuals,
                 const std::vector<Formal>& formals) {
  const bool omits_variable_arguments =
      actuals.size() + 1 == formals.size() && formals.back().size == 0;
  if (actuals.size() != formals.size() && !omits_variable_arguments) {
    s.invalid(fmt::format("has {} arguments or results where the callee has {}", actuals.size(),
                          formals.size()));
  }
  for (size_t i = 0; i < actuals.size(); ++i) {
    const Formal actual = describe_argument(s.frame().function(), actuals[i]);
    const uint32_t size = actual.size;
    if (size != 0 && formals[i].size != 0 && align_up(size, 4) != align_up(formals[i].size, 4)) {
      s.invalid(fmt::format("passes {} bytes where the callee has {}", size, formals[i].size));
    }
    s.check(matches(actual, formals[i]),
            "an argument or result differs from the callee's in type, size or alignment");
  }
}

// Null if a list of targets stands in for the prototype.
const Signature* declared_signature(Statement& s, const CallOperands& call) {
  const Module& module = s.frame().module();
  if (call.callee->is(OperandKind::Global)) {
    const Symbol& symbol = module.symbols[call.callee->index];
    if (!symbol.is_function || module.functions[symbol.function].is_kernel) {
      s.invalid(fmt::format("'{}' is not a .func", symbol.name));
    }
    s.check(call.callee->displacement == Displacement::None, "a function takes no offset");
    s.check(call.prototype == nullptr, "a direct call takes no prototype");
    return &module.functions[symbol.function].signature;
  }
  if (!call.callee->is(OperandKind::Register) || bits_of(call.callee->type) < 32 ||
      call.prototype == nullptr) {
    s.invalid("needs a function, or an address in a register and a prototype");
  }
  if (call.prototype->is(OperandKind::Global)) return nullptr;
  if (call.prototype->is(OperandKind::Label) &&
      s.frame().function().labels[call.prototype->index].kind == LabelKind::CallTargets) {
    return nullptr;
  }
  return &expect_label(s, *call.prototype, LabelKind::Prototype, "a .callprototype").prototype;
}

}  // namespace

void lower_bra(Statement& s) {
  s.costs_as(CostClass::Branch);
  s.take("uni");
  s.expect_operands(1);
  expect_label(s, s[0], LabelKind::Code, "a label");
  s.jump(s.frame().block_of(s[0].index));
}

void lower_brx(Statement& s) {
  s.costs_as(CostClass::Branch);
  s.take("uni");
  s.expect_operands(2);
  const Value index = s.read(s[0], U32);
  std::vector<Case> cases;
  for (const uint32_t label :
       expect_label(s, s[1], LabelKind::BranchTargets, "a .branchtargets").targets) {
    cases.push_back({cases.size(), s.frame().block_of(label)});
  }
  const uint32_t listed = s.add_block();
  const uint32_t unlisted = s.add_block();
  s.branch(s.below(index, imm32(cases.size())), listed, unlisted);
  s.enter(unlisted);
  s.trap(ir::TrapKind::BadCallTarget);
  s.enter(listed);
  emit_switch(s, index, cases, std::nullopt);
}

void lower_call(Statement& s) {
  s.costs_as(CostClass::Free);
  s.take("uni");
  const CallOperands call = split_call({&s[0], s.operand_count()});
  if (call.callee == nullptr) s.invalid("takes (results), a function and (arguments)");
  check_actuals(s, call.results, true);
  check_actuals(s, call.arguments, false);
  if (const Signature* signature = declared_signature(s, call)) {
    check_sizes(s, call.results, signature->results);
    check_sizes(s, call.arguments, signature->parameters);
  }
  s.frame().call(s, call);
}

void lower_ret(Statement& s) {
  s.costs_as(CostClass::Free);
  s.take("uni");
  s.expect_operands(0);
  s.frame().leave(s);
}

void lower_exit(Statement& s) {
  s.expect_operands(0);
  s.emit(ir::Op::Exit, ir::Type::U32, {}, {});
}

void lower_trap(Statement& s) {
  s.expect_operands(0);
  s.trap(ir::TrapKind::Trap);
}

void lower_alloca(Statement& s) {
  const DataType type = s.type({U32, U64});
  s.expect_operands(2, 3);
  const uint64_t alignment = s.operand_count() == 3 ? s.integer(s[2]) : 8;
  if (!std::has_single_bit(alignment) || alignment > kMaxAlignment)
    s.invalid("the alignment must be a power of two");
  const Value wanted = s.read(s[1], type);
  // A size that 32 bits cannot hold overflows any stack.
  const Value size =
      s.low_half(s.op(ir::Op::Min, ir_type(type), {wanted, imm_like(wanted, 1U << 31)}));
  s.write(s[0], type, s.frame().push(s, size, static_cast<uint32_t>(alignment)));
}

void lower_stacksave(Statement& s) {
  s.expect_operands(1);
  s.write(s[0], s.type({U32, U64}), s.frame().stack_pointer());
}

void lower_stackrestore(Statement& s) {
  s.expect_operands(1);
  s.check(s[0].is(OperandKind::Register), "expected a register");
  const Value saved = s.low_half(s.read(s[0], s.type({U32, U64})));
  s.assign(s.frame().stack_pointer(), saved);
}

}  // namespace softwarp::ptx::lower
