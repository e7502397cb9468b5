// What one module of PTX says of its source: functions, their scopes, and variables.
//
// Code is counted in *positions*, the numbers of a function's PTX instructions.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "debug/symbols/type.h"
#include "ptx/function.h"

namespace softwarp::debug {

struct Location {
  enum Kind : uint8_t {
    Unknown,
    InRegister,  // `name`
    AtRegister,  // at the address in that register, plus `number`
    AtSymbol,    // at that variable of PTX, plus `number`
    Constant,    // `number`
  };

  Kind kind = Unknown;
  std::string name;
  uint64_t number = 0;

  bool operator==(const Location&) const = default;
};

struct Variable {
  struct Range {
    uint32_t begin, end;
    Location location;
  };

  std::string name;
  const Type* type = nullptr;
  bool is_parameter = false;
  Location location;
  std::vector<Range> ranges;  // in its place, for a variable that moves
};

struct Line {
  uint32_t file = 0, number = 0;  // 0 if there is none

  auto operator<=>(const Line&) const = default;
};

// A function, inlined or not, or a block in one.
struct Scope {
  uint32_t parent = ptx::kNone;
  uint32_t function = 0;  // the innermost function's scope, which may be this one
  std::string name;       // of a function
  Line call;              // of an inlined one
  const Type* result = nullptr;
  std::vector<Variable> variables;
};

struct FunctionSymbols {
  Line line_at(uint32_t position) const;
  // Where the variable is when a thread comes to this position.
  Location locate(const Variable& variable, uint32_t position) const;
  // In the scope and those around it, within the innermost function; or null.
  const Variable* find_variable(uint32_t scope, const std::string& name) const;
  // The index of a register of this name, or kNone.
  uint32_t find_register(std::string_view name) const;

  std::unique_ptr<const ptx::Function> code;
  std::string symbol;
  std::vector<Scope> scopes;                // the first is the function's own; parents come first
  std::vector<uint32_t> scope_at;           // by position
  uint32_t body = 0;                        // the position after the prologue
  std::multimap<uint32_t, uint32_t> jumps;  // to a position, from a position
};

struct ModuleSymbols {
  ModuleSymbols(const ptx::Module& module, Types& types);

  // The file's path, without dots.
  const std::string& path_of(uint32_t file) const;

  std::string text;
  bool has_variables = false;  // it was built with -G
  std::map<uint32_t, std::string> paths;
  std::map<const ptx::Outline*, FunctionSymbols> functions;
  std::map<std::string, Variable> globals;  // enumerators too, with and without their namespace
  std::map<std::string, const Type*> named_types;
  mutable std::map<std::pair<std::string, uint32_t>, uint32_t>
      nearest_lines;  // a cache of spot.cpp
};

// "ns::reduce<float>" for a symbol.
std::string display_name(const std::string& symbol);
// Whether the user means that function: namespaces, template arguments and parameters are optional.
bool names_function(std::string_view wanted, const std::string& display_name);
// The same for a path, of which leading folders are optional.
bool names_file(const std::string& wanted, const std::string& path);

}  // namespace softwarp::debug
