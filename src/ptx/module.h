// The index of one source: its symbols, and an outline of each function. That is all that linking
// needs. A function's body is parsed from the text when a kernel that can reach it is lowered.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/operand.h"
#include "ptx/packed_text.h"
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

// A parameter or result: a Register or a Local.
struct Formal {
  Operand operand;
  uint32_t size = 0;  // 0 for an array of open length
  uint32_t alignment = 1;
  DataType type = DataType::B8;
  bool is_array = false;
};

struct Signature {
  std::vector<Formal> results, parameters;
};

// The sizes of the results, a zero, and the sizes of the parameters, in words.
using CallShape = std::vector<uint32_t>;

CallShape shape_of(const Signature& signature);

// Where a function is in its module.
struct Place {
  uint32_t offset = 0;
  uint32_t size = 0;
  uint32_t line = 1;
  uint32_t earlier_symbols = 0;  // its own, if it declares any, are numbered from here on
};

// A declaration or definition of a function, without its statements.
struct Outline {
  uint32_t symbol = 0;
  bool is_kernel = false;
  bool never_returns = false;
  Place place;
  Signature signature;
  std::vector<Parameter> kernel_parameters;
  uint32_t frame_size = 0;
  uint32_t frame_alignment = 1;
  LaunchBounds bounds;
  std::vector<uint32_t> callees;  // the symbols that it calls by name
  std::vector<uint32_t> named;    // the symbols that it names in any other way
  std::vector<CallShape> indirect_calls;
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
  std::string name;
  Linkage linkage = Linkage::Static;
  uint32_t line = 0;
  bool is_defined = false;
  bool is_function = false;
  bool is_inner = false;  // declared inside a function

  uint32_t function = kNone;  // its definition, or else its declaration
  uint32_t alias_of = kNone;

  ir::Space space = ir::Space::Global;
  bool managed = false;
  Opaque opaque = Opaque::None;
  DataType type = DataType::B8;
  uint64_t size = 0;
  uint32_t alignment = 1;
  uint32_t element_size = 1;
  std::vector<std::byte> initial;
  std::vector<AddressInitialiser> addresses;
};

struct Module {
  // From the Source.
  std::string name, options;
  bool is_assembled = false;
  bool may_contract = true;
  uint32_t max_registers = 0;

  // From its text.
  Header header;
  char line_end = '\n';
  std::vector<Symbol> symbols;
  std::vector<Outline> functions;
  std::map<uint32_t, std::string> files;
  PackedText text;

  std::unordered_map<std::string_view, uint32_t> outer_symbols;  // by name

  // Whether we are to refuse what ptxas 13.0 does, even where the meaning is plain.
  bool is_strict() const { return !is_assembled && header.version <= kNewestVersion; }

  [[noreturn]] void refuse(uint32_t line, const std::string& cause,
                           ErrorKind kind = ErrorKind::Invalid) const {
    throw Error(kind, name, line, cause);
  }
};

}  // namespace softwarp::ptx
