// What follows from the bound symbols: addresses in data, the call graph, and each kernel's needs.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "ptx/limits.h"
#include "ptx/link/call_graph.h"
#include "ptx/link/linked.h"
#include "ptx/link/supplied.h"

namespace softwarp::ptx {
namespace {

uint32_t words(uint32_t bytes) { return std::max((bytes + 3) / 4, 1U); }

CallShape shape_of(const Signature& signature) {
  CallShape shape;
  for (const Formal& result : signature.results) shape.push_back(words(result.size));
  shape.push_back(0);
  for (const Formal& parameter : signature.parameters) shape.push_back(words(parameter.size));
  return shape;
}

void sort_unique(std::vector<uint32_t>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

void require_resolved(const Linked& linked, uint32_t module, uint32_t index) {
  const Entity entity = linked.entities[module][index];
  const Symbol& symbol = linked.modules[module]->symbols[index];
  const bool is_routine = entity.kind == Entity::Kind::Routine;
  const bool resolved =
      is_routine ? linked.routines[entity.index].has_body || belongs_to_device(symbol.name)
                 : entity.kind != Entity::Kind::Unresolved;
  if (resolved) return;
  linked.modules[module]->refuse(
      symbol.line,
      fmt::format("Unresolved extern {} '{}'", is_routine ? "function" : "variable", symbol.name),
      ErrorKind::UnresolvedSymbol);
}

void note_address_taken(Linked& linked, Entity entity) {
  if (entity.kind != Entity::Kind::Routine) return;
  const Routine& routine = linked.routines[entity.index];
  if (routine.function->is_kernel || (!routine.has_body && find_supplied(routine.name) == nullptr))
    return;
  linked.pointed_to[shape_of(routine.function->signature)].push_back(entity.index);
}

// Only the address of a global variable has to wait for the module to be loaded.
void place_address(Linked& linked, Variable& variable, const AddressInitialiser& place) {
  // A table of virtual functions may name some that no object needs, and no source defines.
  const Entity target = linked.entities[variable.source][place.symbol];
  uint64_t address = address_of_routine(target.index);
  if (target.kind != Entity::Kind::Routine) {
    require_resolved(linked, variable.source, place.symbol);
    const Variable& other = linked.variables[target.index];
    if (other.space == ir::Space::Global) {
      variable.relocations.push_back(
          {place.offset, target.index, place.addend, place.size, place.shift});
      return;
    }
    address = other.constant_offset + (place.generic ? ir::window_of(ir::Space::Const) : 0);
  }
  note_address_taken(linked, target);
  const uint64_t bits = (address + place.addend) >> place.shift;
  std::memcpy(&variable.initial[place.offset], &bits, place.size);
}

void find_callees(const Linked& linked, Routine& routine) {
  const Function& function = *routine.function;
  for (const uint32_t symbol : function.callees) {
    routine.callees.push_back(linked.entities[routine.module][symbol].index);
  }
  std::vector<const uint32_t*> seen;
  for (const uint32_t position : function.indirect_calls) {
    const auto targets = linked.targets_of(function, split_call(function.code[position].operands));
    if (std::ranges::count(seen, targets.data()) != 0) continue;
    seen.push_back(targets.data());
    routine.callees.insert(routine.callees.end(), targets.begin(), targets.end());
  }
  sort_unique(routine.callees);
}

KernelInfo describe_kernel(const Linked& linked, uint32_t index) {
  const Routine& routine = linked.routines[index];
  const Module& module = *linked.modules[routine.module];
  const Function& function = *routine.function;
  const CallGraph graph = make_call_graph(linked, index);
  for (const CallGraph::Node& node : graph.nodes) {
    const Routine& reached = linked.routines[node.routine];
    for (const uint32_t symbol : reached.function->callees)
      require_resolved(linked, reached.module, symbol);
    for (const uint32_t symbol : reached.function->named)
      require_resolved(linked, reached.module, symbol);
  }
  const uint64_t shared_size = lay_out_shared(linked, graph).static_size;
  if (shared_size > kMaxSharedBytes || graph.local_size > kMaxFrameBytes) {
    module.refuse(
        module.symbols[function.symbol].line,
        fmt::format("'{}' is over the limit of {} MiB of shared or {} MiB of local memory",
                    routine.name, kMaxSharedBytes >> 20, kMaxFrameBytes >> 20));
  }

  KernelInfo kernel{.name = std::string(routine.name),
                    .parameter_size = function.parameter_size,
                    .static_shared_size = static_cast<uint32_t>(shared_size),
                    .local_size = static_cast<uint32_t>(align_up(graph.local_size, 8)),
                    .bounds = function.bounds,
                    .header = module.header,
                    .source = routine.module,
                    .address = address_of_routine(index)};
  for (const Formal& formal : function.signature.parameters) {
    kernel.parameters.push_back({function.locals[formal.operand.index].kernel_offset, formal.size});
  }
  // Launch bounds override the option.
  if (kernel.bounds.max_registers == 0 && kernel.bounds.max_threads[0] == 0) {
    kernel.bounds.max_registers = module.max_registers;
  }
  return kernel;
}

}  // namespace

uint32_t size_of_argument(const Function& function, const Operand& argument) {
  if (argument.is(OperandKind::Local)) return function.locals[argument.index].size;
  return argument.is(OperandKind::Register) ? bytes_of(argument.type) : 0;
}

std::span<const uint32_t> Linked::targets_of(const Function& caller,
                                             const CallOperands& call) const {
  Signature actual;
  for (const Operand& result : call.results)
    actual.results.push_back({result, size_of_argument(caller, result)});
  for (const Operand& argument : call.arguments) {
    actual.parameters.push_back({argument, size_of_argument(caller, argument)});
  }
  const bool has_prototype = call.prototype != nullptr && call.prototype->is(OperandKind::Label) &&
                             caller.labels[call.prototype->index].kind == LabelKind::Prototype;
  const auto found = pointed_to.find(
      shape_of(has_prototype ? caller.labels[call.prototype->index].prototype : actual));
  return found == pointed_to.end() ? std::span<const uint32_t>{} : found->second;
}

void complete_link(Linked& linked) {
  for (size_t index = 0; index < linked.variables.size(); ++index) {
    for (const AddressInitialiser& place : linked.variable_symbols[index]->addresses) {
      place_address(linked, linked.variables[index], place);
    }
  }
  for (const Routine& routine : linked.routines) {
    for (const uint32_t symbol : routine.function->named) {
      note_address_taken(linked, linked.entities[routine.module][symbol]);
    }
  }
  for (auto& [shape, routines] : linked.pointed_to) sort_unique(routines);
  uint64_t edges = 0;
  for (Routine& routine : linked.routines) {
    find_callees(linked, routine);
    edges += routine.callees.size();
    if (edges > kMaxCallEdges) {
      linked.modules[routine.module]->refuse(
          0, fmt::format("A program may have at most {} pairs of a caller and a possible callee",
                         kMaxCallEdges));
    }
  }
  for (uint32_t index = 0; index < linked.routines.size(); ++index) {
    if (!linked.routines[index].has_body || !linked.routines[index].function->is_kernel) continue;
    linked.kernels.push_back(describe_kernel(linked, index));
    linked.kernel_routines.push_back(index);
  }
}

}  // namespace softwarp::ptx
