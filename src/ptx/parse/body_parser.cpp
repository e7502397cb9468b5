// The statements of a function.
#include <fmt/core.h>

#include <algorithm>

#include "ptx/limits.h"
#include "ptx/parse/parser.h"

namespace softwarp::ptx {
namespace {

void lay_out_frame(Function& function) {
  constexpr uint32_t kParameterGrain = 8;  // parameters are copied in whole registers
  for (LocalVariable& variable : function.locals) {
    variable.in_memory = variable.in_memory || variable.space == ir::Space::Local;
    if (!variable.in_memory) continue;
    const uint32_t grain = variable.space == ir::Space::Param ? kParameterGrain : 1;
    const uint32_t alignment = std::max(variable.alignment, grain);
    variable.frame_offset = align_up(function.frame_size, alignment);
    function.frame_size = variable.frame_offset + align_up(variable.size, grain);
    function.frame_alignment = std::max(function.frame_alignment, alignment);
  }
}

}  // namespace

void Parser::parse_body() {
  const size_t outer = names_.depth();
  do {
    Instruction instruction{.line = lexer_.peek().line, .location = location_};
    if (lexer_.at(TokenKind::Word)) {
      const std::string_view word = lexer_.next().text;
      if (lexer_.accept(':')) {
        parse_labelled(word);
      } else {
        parse_instruction(instruction, word);
      }
    } else if (lexer_.accept('@')) {
      instruction.guard_inverted = lexer_.accept('!');
      const std::optional<Meaning> guard = names_.find(expect_name(), *function_);
      if (!guard || guard->operand.type != DataType::Pred)
        lexer_.fail("A guard must be a .pred register");
      instruction.guard = guard->operand.index;
      parse_instruction(instruction, lexer_.expect(TokenKind::Word, "an instruction").text);
    } else if (lexer_.accept('{')) {
      names_.open_scope();
    } else if (lexer_.accept('}')) {
      names_.close_scope(*function_);
    } else if (lexer_.at(';')) {
      check(false, "PTX has no empty statement; remove this ';'");
      lexer_.next();
    } else if (!parse_annotation()) {
      parse_body_directive();
    }
  } while (names_.depth() > outer);
  sort_unique(function_->callees);
  sort_unique(function_->named);
  lay_out_frame(*function_);
}

void Parser::parse_body_directive() {
  if (lexer_.accept(".reg")) return parse_registers();
  const Place place = here();
  const Linkage linkage = lexer_.accept(".extern") ? Linkage::Extern : Linkage::Static;
  if (linkage == Linkage::Extern && lexer_.at(".func")) return parse_inner_declaration(place);
  check(linkage == Linkage::Static, "An .extern variable is declared outside functions");
  const Storage early = parse_attributes();
  if (lexer_.accept(".param")) return parse_locals(ir::Space::Param, early);
  if (lexer_.accept(".local")) return parse_locals(ir::Space::Local, early);
  if (lexer_.accept(".shared")) return parse_variables(linkage, ir::Space::Shared, early);
  if (lexer_.accept(".global")) return parse_variables(linkage, ir::Space::Global, early);
  if (lexer_.accept(".const")) return parse_variables(linkage, ir::Space::Const, early);
  lexer_.fail_expecting("an instruction, a declaration or '}'");
}

void Parser::parse_labelled(std::string_view name) {
  Label label{.kind = LabelKind::Code, .position = static_cast<uint32_t>(function_->code.size())};
  if (lexer_.accept(".branchtargets")) {
    label.kind = LabelKind::BranchTargets;
    require(".branchtargets", 30, 60);
    do {
      for (const std::string_view target : parse_numbered_names())
        label.targets.push_back(names_.label(target, *function_));
    } while (lexer_.accept(','));
  } else if (lexer_.accept(".calltargets")) {
    label.kind = LabelKind::CallTargets;
    do {
      label.targets.push_back(expect_symbol());
      function_->named.push_back(label.targets.back());
    } while (lexer_.accept(','));
  } else if (lexer_.accept(".callprototype")) {
    label.kind = LabelKind::Prototype;
    Function prototype;
    prototype.signature.results = parse_formals(prototype, false);
    lexer_.expect(TokenKind::Word, "'_'");
    prototype.signature.parameters = parse_formals(prototype, false);
    parse_function_directives(prototype);
    label.prototype = std::move(prototype.signature);
  }
  if (label.kind != LabelKind::Code) lexer_.expect(';');

  const uint32_t index = names_.label(name, *function_);
  if (function_->labels[index].kind != LabelKind::Undefined ||
      (module_.is_strict() && names_.is_taken(name))) {
    lexer_.fail(fmt::format("Duplicate definition of label '{}'", name));
  }
  label.name = name;
  function_->labels[index] = std::move(label);
}

void Parser::parse_instruction(Instruction instruction, std::string_view opcode) {
  if (lexer_.at(TokenKind::Directive)) {
    std::string& joined = function_->texts.emplace_front(opcode);
    while (lexer_.at(TokenKind::Directive)) joined += lexer_.next().text;
    opcode = joined;
  }
  if (opcode.size() > kMaxOpcodeLength) {
    lexer_.fail(fmt::format("An opcode may have at most {} characters", kMaxOpcodeLength));
  }
  const bool is_call = is_form_of(opcode, "call");
  instruction.opcode = opcode_ = opcode;
  instruction.operands = parse_operands(';');

  const Operand* callee = is_call ? split_call(instruction.operands).callee : nullptr;
  note_symbols(instruction.operands, callee);
  if (!is_call) note_parameter_addresses(instruction);
  function_->code.push_back(instruction);
}

void Parser::note_symbols(std::span<const Operand> operands, const Operand* callee) {
  for (const Operand& operand : operands) {
    if (operand.is(OperandKind::Global)) {
      (&operand == callee ? function_->callees : function_->named).push_back(operand.index);
    }
    if (operand.count != 0) note_symbols(operand.elements(), nullptr);
  }
}

void Parser::note_parameter_addresses(const Instruction& instruction) {
  for (const Operand& operand : instruction.operands) {
    const bool is_address = operand.is(OperandKind::Address);
    const Operand& base = is_address ? operand.elements()[0] : operand;
    if (!base.is(OperandKind::Local)) continue;
    LocalVariable& variable = function_->locals[base.index];
    if (variable.kernel_offset == kNone &&
        !(is_address && is_parameter_access(instruction.opcode))) {
      variable.in_memory = true;
    }
  }
}

void Parser::note_indirect_calls() {
  for (const Instruction& instruction : function_->code) {
    if (!is_form_of(instruction.opcode, "call")) continue;
    const CallOperands call = split_call(instruction.operands);
    if (call.callee != nullptr && !call.callee->is(OperandKind::Global))
      function_->indirect_calls.push_back(shape_of(*function_, call));
  }
}

void Parser::resolve_labels() {
  const std::vector<uint32_t> definitions = names_.resolve_labels(module_);
  for (Operand* operand : label_operands_) operand->index = definitions[operand->index];
  label_operands_.clear();
  for (Label& label : function_->labels) {
    if (label.kind != LabelKind::BranchTargets) continue;
    for (uint32_t& target : label.targets) {
      target = definitions[target];
      if (function_->labels[target].kind != LabelKind::Code) {
        lexer_.fail(".branchtargets must list labels of instructions");
      }
    }
  }
}

}  // namespace softwarp::ptx
