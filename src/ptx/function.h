// A parsed function. Names are resolved to indices, and the text that remains is viewed in place.
#pragma once

#include <cstdint>
#include <forward_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/module.h"

namespace softwarp::ptx {

// A .loc.
struct Location {
  uint32_t file = 0;
  uint32_t line = 0;
  uint32_t inlined_at = kNone;  // an earlier Location
};

struct Instruction {
  std::string_view opcode;
  std::span<const Operand> operands;
  uint32_t guard = kNone;  // a predicate register
  bool guard_inverted = false;
  uint32_t line = 0;
  uint32_t location = kNone;
};

// A .local or .param variable.
struct LocalVariable {
  std::string_view name;
  ir::Space space = ir::Space::Local;
  uint32_t size = 0;
  uint32_t alignment = 1;
  uint32_t element_size = 1;
  DataType type = DataType::B8;
  bool is_array = false;
  uint32_t kernel_offset = kNone;  // if it is a kernel's parameter
  bool in_memory = false;          // a .param stays in registers unless its address is taken
  uint32_t frame_offset = 0;       // if it is in memory
};

enum class LabelKind : uint8_t { Undefined, Code, BranchTargets, CallTargets, Prototype };

struct Label {
  LabelKind kind = LabelKind::Undefined;
  uint32_t position = 0;          // Code: the instruction that follows
  std::vector<uint32_t> targets;  // labels, or the symbols of CallTargets
  Signature prototype;
  std::string_view name;
};

// Holds operands at fixed addresses.
class OperandPool {
 public:
  std::span<Operand> add(std::span<const Operand> operands);

 private:
  std::vector<std::vector<Operand>> chunks_;
};

struct Function : Outline {
  std::vector<DataType> registers;
  std::vector<std::string_view> register_names;  // of the same; empty within a vector
  std::vector<LocalVariable> locals;
  std::vector<Label> labels;
  std::vector<Instruction> code;
  std::vector<Location> locations;
  OperandPool operands;
  std::forward_list<std::string> texts;  // what its names and opcodes view
};

// Parses a function of a module that has loaded, so it finds no fault.
std::unique_ptr<const Function> parse_function(const Module& module, const Outline& outline,
                                               TextReader& reader);

// The parts of `call (results), callee, (arguments), prototype`.
struct CallOperands {
  std::span<const Operand> results, arguments;
  const Operand* callee = nullptr;  // null if the operands are not a call's
  const Operand* prototype = nullptr;
};

CallOperands split_call(std::span<const Operand> operands);

// A register or local variable, described as a parameter is. A literal has the size 0.
Formal describe_argument(const Function& function, const Operand& argument);
CallShape shape_of(const Function& caller, const CallOperands& indirect_call);

// Whether the opcode is `name`, with or without modifiers.
constexpr bool is_form_of(std::string_view opcode, std::string_view name) {
  return opcode.starts_with(name) && (opcode.size() == name.size() || opcode[name.size()] == '.');
}

constexpr bool is_parameter_access(std::string_view opcode) {
  return (is_form_of(opcode, "ld") || is_form_of(opcode, "st")) &&
         opcode.find(".param") != std::string_view::npos;
}

}  // namespace softwarp::ptx
