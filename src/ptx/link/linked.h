// Modules whose symbols are bound to each other.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "ptx/module.h"
#include "ptx/program.h"

namespace softwarp::ptx {

// What a symbol stands for, and its index among those of its kind.
struct Entity {
  enum class Kind : uint8_t { Unresolved, Routine, Variable, Shared };
  Kind kind = Kind::Unresolved;
  uint32_t index = 0;
};

// A kernel or function. One without a body may be supplied by the device.
struct Routine {
  std::string_view name;
  uint32_t module = 0;
  const Outline* function = nullptr;
  bool has_body = false;
  std::vector<uint32_t> callees;  // routines, ascending
  std::vector<uint32_t> shared;   // the shared variables that it names
};

struct SharedVariable {
  std::string_view name;
  uint32_t size = 0;
  uint32_t alignment = 1;
  bool is_dynamic = false;
};

struct Linked {
  std::vector<std::unique_ptr<Module>> modules;
  bool is_whole_program = false;  // one source, which ptxas would take with no linker after it
  std::vector<std::vector<Entity>> entities;  // by module and symbol
  std::vector<Routine> routines;
  std::vector<SharedVariable> shared;
  std::vector<const Symbol*> variable_symbols;
  // An indirect call is a call of an empty routine, its shape's junction, whose callees are the
  // routines of that shape whose address is taken. So the call graph is no larger than the text.
  std::map<CallShape, uint32_t> junctions;

  std::vector<Header> headers;
  std::vector<KernelInfo> kernels;
  std::vector<uint32_t> kernel_routines;  // ascending
  std::vector<Variable> variables;
  uint32_t constant_bank_size = 0;

  // The routines, ascending, that an indirect call may reach.
  std::span<const uint32_t> targets_of(const CallShape& call) const;
};

// Even, since the low bit of a pointer to a member function means "virtual".
constexpr uint64_t address_of_routine(uint32_t routine) { return (uint64_t{routine} + 1) * 16; }

// Gives every symbol its entity. Throws Error.
Linked bind_symbols(std::vector<std::unique_ptr<Module>> modules, bool is_whole_program,
                    const std::set<std::string>& provided);
// Fills in the rest: initial values, callees and kernels. Throws Error.
void complete_link(Linked& linked);

Excerpt cut_excerpt(const Linked& linked, size_t kernel);

}  // namespace softwarp::ptx
