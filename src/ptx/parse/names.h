// What names mean at the point that the parser has reached.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/function.h"
#include "ptx/parse/lexer.h"

namespace softwarp::ptx {

// A Register is the first of `vector_size` in a row.
struct Meaning {
  Operand operand;
  uint32_t vector_size = 1;
};

// Depth 0 is the module; a function and each { } in it add one. Labels may be used before they
// are defined, so each scope numbers its own, and when it closes, those that it has defined take
// over the open uses within it.
class Names {
 public:
  explicit Names(const Lexer& lexer) : lexer_(lexer), scopes_(1) {}
  // For one function of a module that has loaded: the module's first symbols are declared already.
  void inherit(const Module& module, uint32_t count) { inherited_ = {&module, count}; }

  void open_scope();
  void close_scope(const Function& function);
  size_t depth() const { return scopes_.size() - 1; }

  void declare(std::string_view name, const Meaning& meaning);
  // %r<100>. A register gets its index when it is first used.
  void declare_range(std::string_view prefix, uint32_t count, DataType type, uint32_t vector_size);
  std::optional<Meaning> find(std::string_view name, Function& function);
  std::optional<uint32_t> find_symbol(std::string_view name) const;
  // Whether the innermost scope has a register or variable of this name.
  bool is_taken(std::string_view name) const;

  uint32_t label(std::string_view name, Function& function);
  // After the function's last scope has closed: the definition of each of its labels.
  std::vector<uint32_t> resolve_labels(const Module& module);

 private:
  struct Binding {
    size_t depth;
    Meaning meaning;
  };
  struct Range {
    size_t depth;
    uint32_t count;
    DataType type;
    uint32_t vector_size;
    std::vector<uint32_t> registers;
  };
  struct LabelUse {
    std::string_view name;
    uint32_t line;
    uint32_t definition = kNone;
  };
  struct Scope {
    std::vector<std::string_view> names, prefixes;
    std::unordered_map<std::string_view, uint32_t> labels;
    size_t first_label = 0;  // later ones are in it, or in a scope within it
  };

  std::optional<Binding> find_in_ranges(std::string_view name, Function& function);
  Meaning member(Range& range, uint32_t number, std::string_view name, Function& function);

  const Lexer& lexer_;
  std::pair<const Module*, uint32_t> inherited_;
  std::vector<Scope> scopes_;
  std::unordered_map<std::string_view, std::vector<Binding>> bindings_;
  std::unordered_map<std::string_view, std::vector<Range>> ranges_;
  std::vector<LabelUse> label_uses_;
  std::unordered_map<std::string_view, std::vector<uint32_t>> open_uses_;  // labels, ascending
  uint64_t range_slots_ = 0;
};

Meaning add_registers(Function& function, std::string_view name, DataType type,
                      uint32_t vector_size);

}  // namespace softwarp::ptx
