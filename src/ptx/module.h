// One parsed source. Names are resolved to indices, and the text that remains is viewed in place.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/operand.h"
#include "ptx/program.h"

namespace softwarp::ptx {

inline constexpr uint32_t kNone = ~0U;

constexpr uint64_t align_up(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

inline void sort_unique(std::vector<uint32_t>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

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
  uint32_t kernel_offset = kNone;  // if it is a kernel's parameter
  bool in_memory = false;          // a .param stays in registers unless its address is taken
  uint32_t frame_offset = 0;       // if it is in memory
};

// A parameter or result: a Register or a Local.
struct Formal {
  Operand operand;
  uint32_t size = 0;  // 0 for an array of open length
};

struct Signature {
  std::vector<Formal> results, parameters;
};

enum class LabelKind : uint8_t { Undefined, Code, BranchTargets, CallTargets, Prototype };

struct Label {
  LabelKind kind = LabelKind::Undefined;
  uint32_t position = 0;          // Code: the instruction that follows
  std::vector<uint32_t> targets;  // labels, or the symbols of CallTargets
  Signature prototype;
};

struct Function {
  uint32_t symbol = 0;
  bool is_kernel = false;
  Signature signature;
  uint32_t parameter_size = 0;  // of a kernel
  uint32_t frame_size = 0;
  uint32_t frame_alignment = 1;
  LaunchBounds bounds;
  std::vector<DataType> registers;
  std::vector<LocalVariable> locals;
  std::vector<Label> labels;
  std::vector<Instruction> code;
  std::vector<uint32_t> callees;         // the symbols that it calls by name
  std::vector<uint32_t> named;           // the symbols that it names in any other way
  std::vector<uint32_t> indirect_calls;  // instructions
};

// `size` bytes at `offset` hold (the symbol's address + addend) >> shift.
struct AddressInitialiser {
  uint64_t offset = 0;
  uint32_t symbol = 0;
  int64_t addend = 0;
  uint8_t size = 8;
  uint8_t shift = 0;
  bool generic = false;
};

// From the weakest claim on a name to the strongest.
enum class Linkage : uint8_t { Static, Extern, Weak, Common, Visible };

// A function, or a .global, .const or .shared variable (even one declared inside a function).
struct Symbol {
  std::string_view name;
  Linkage linkage = Linkage::Static;
  uint32_t line = 0;
  bool is_defined = false;
  bool is_function = false;

  uint32_t function = kNone;  // its definition, or else its declaration
  uint32_t alias_of = kNone;

  ir::Space space = ir::Space::Global;
  bool managed = false;
  bool is_opaque = false;  // .texref, .samplerref or .surfref
  uint64_t size = 0;
  uint32_t alignment = 1;
  uint32_t element_size = 1;
  std::vector<std::byte> initial;
  std::vector<AddressInitialiser> addresses;
};

// Holds operands at fixed addresses.
class OperandPool {
 public:
  std::span<Operand> add(std::span<const Operand> operands);

 private:
  std::vector<std::vector<Operand>> chunks_;
};

struct Module {
  Source source;
  Header header;
  bool may_contract = true;
  uint32_t max_registers = 0;
  std::vector<Symbol> symbols;
  std::vector<Function> functions;
  std::vector<Location> locations;
  std::map<uint32_t, std::string> files;
  OperandPool operands;
  std::deque<std::string> made_names;  // opcodes and names that are not in the text as such

  [[noreturn]] void refuse(uint32_t line, const std::string& cause,
                           ErrorKind kind = ErrorKind::Invalid) const {
    throw Error(kind, source.name, line, cause);
  }
};

// The parts of `call (results), callee, (arguments), prototype`.
struct CallOperands {
  std::span<const Operand> results, arguments;
  const Operand* callee = nullptr;  // null if the operands are not a call's
  const Operand* prototype = nullptr;
};

CallOperands split_call(std::span<const Operand> operands);

// Whether the opcode is `name`, with or without modifiers.
constexpr bool is_form_of(std::string_view opcode, std::string_view name) {
  return opcode.starts_with(name) && (opcode.size() == name.size() || opcode[name.size()] == '.');
}

constexpr bool is_parameter_access(std::string_view opcode) {
  return (is_form_of(opcode, "ld") || is_form_of(opcode, "st")) &&
         opcode.find(".param") != std::string_view::npos;
}

// Checks the syntax and the names. Throws Error.
std::unique_ptr<Module> parse(Source source);

}  // namespace softwarp::ptx
