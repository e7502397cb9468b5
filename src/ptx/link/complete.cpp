// What follows from the bound symbols: addresses in data, the call graph, and each kernel's needs.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "ptx/limits.h"
#include "ptx/link/call_graph.h"
#include "ptx/link/linked.h"
#include "ptx/link/shared_layout.h"
#include "ptx/link/supplied.h"

namespace softwarp::ptx {
namespace {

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

// A linker drops what no kernel reaches. Without one, ptxas wants every function that is named.
void require_all_resolved(const Linked& linked) {
  const Module& module = *linked.modules[0];
  for (const Outline& function : module.functions) {
    if (module.symbols[function.symbol].linkage != Linkage::Extern)
      require_resolved(linked, 0, function.symbol);
    for (const uint32_t symbol : function.callees) require_resolved(linked, 0, symbol);
    for (const uint32_t symbol : function.named) require_resolved(linked, 0, symbol);
  }
  for (const Symbol& symbol : module.symbols) {
    for (const AddressInitialiser& address : symbol.addresses)
      require_resolved(linked, 0, address.symbol);
  }
}

void note_address_taken(Linked& linked, Entity entity) {
  if (entity.kind != Entity::Kind::Routine) return;
  const Routine& routine = linked.routines[entity.index];
  if (routine.function->is_kernel || (!routine.has_body && find_supplied(routine.name) == nullptr))
    return;
  static const Outline kEmpty;
  const auto [junction, is_new] =
      linked.junctions.try_emplace(shape_of(routine.function->signature), linked.routines.size());
  if (is_new) linked.routines.push_back({.function = &kEmpty});
  linked.routines[junction->second].callees.push_back(entity.index);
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

void find_uses(const Linked& linked, Routine& routine) {
  const Outline& function = *routine.function;
  const std::vector<Entity>& entities = linked.entities[routine.module];
  for (const uint32_t symbol : function.callees) routine.callees.push_back(entities[symbol].index);
  for (const CallShape& call : function.indirect_calls) {
    const auto junction = linked.junctions.find(call);
    if (junction != linked.junctions.end()) routine.callees.push_back(junction->second);
  }
  sort_unique(routine.callees);
  for (const uint32_t symbol : function.named) {
    if (entities[symbol].kind == Entity::Kind::Shared)
      routine.shared.push_back(entities[symbol].index);
  }
}

KernelInfo describe_kernel(const Linked& linked, const CallGraph::Node& node,
                           SharedPlanner& planner) {
  const Routine& routine = linked.routines[node.routine];
  const Module& module = *linked.modules[routine.module];
  const Outline& function = *routine.function;
  const uint32_t line = module.symbols[function.symbol].line;
  const uint64_t shared_size = planner.lay_out(node.routine).static_size;
  if (shared_size > kMaxSharedBytes || node.frame_end > kMaxFrameBytes) {
    module.refuse(
        line, fmt::format("'{}' is over the limit of {} MiB of shared or {} MiB of local memory",
                          routine.name, kMaxSharedBytes >> 20, kMaxFrameBytes >> 20));
  }
  if (planner.uses() > kMaxSharedUses) {
    module.refuse(line, fmt::format("Together, kernels may reach at most {} uses of shared "
                                    "variables and calls that lead to them. Split the program",
                                    kMaxSharedUses));
  }

  KernelInfo kernel{.name = std::string(routine.name),
                    .parameters = function.kernel_parameters,
                    .static_shared_size = static_cast<uint32_t>(shared_size),
                    .local_size = static_cast<uint32_t>(align_up(node.frame_end, 8)),
                    .bounds = function.bounds,
                    .header = module.header,
                    .is_assembled = module.is_assembled,
                    .source = routine.module,
                    .address = address_of_routine(node.routine)};
  if (!kernel.parameters.empty())
    kernel.parameter_size = kernel.parameters.back().offset + kernel.parameters.back().size;
  // Launch bounds override the option.
  if (kernel.bounds.max_registers == 0 && kernel.bounds.max_threads[0] == 0) {
    kernel.bounds.max_registers = module.max_registers;
  }
  return kernel;
}

void describe_kernels(Linked& linked) {
  for (uint32_t index = 0; index < linked.routines.size(); ++index) {
    const Routine& routine = linked.routines[index];
    if (routine.has_body && routine.function->is_kernel) linked.kernel_routines.push_back(index);
  }
  const CallGraph graph = make_call_graph(linked, linked.kernel_routines);
  for (const CallGraph::Node& node : graph.nodes) {
    const Routine& reached = linked.routines[node.routine];
    for (const uint32_t symbol : reached.function->callees)
      require_resolved(linked, reached.module, symbol);
    for (const uint32_t symbol : reached.function->named)
      require_resolved(linked, reached.module, symbol);
  }
  SharedPlanner planner(linked, graph);
  for (const uint32_t routine : linked.kernel_routines)
    linked.kernels.push_back(describe_kernel(linked, graph.at(routine), planner));
}

}  // namespace

std::span<const uint32_t> Linked::targets_of(const CallShape& call) const {
  const auto found = junctions.find(call);
  return found == junctions.end() ? std::span<const uint32_t>{} : routines[found->second].callees;
}

void complete_link(Linked& linked) {
  if (linked.is_whole_program && linked.modules[0]->is_strict()) require_all_resolved(linked);
  for (size_t index = 0; index < linked.variables.size(); ++index) {
    for (const AddressInitialiser& place : linked.variable_symbols[index]->addresses) {
      place_address(linked, linked.variables[index], place);
    }
  }
  // The list grows by the junctions.
  for (size_t index = 0; index < linked.routines.size(); ++index) {
    const uint32_t module = linked.routines[index].module;
    for (const uint32_t symbol : linked.routines[index].function->named) {
      note_address_taken(linked, linked.entities[module][symbol]);
    }
  }
  for (Routine& routine : linked.routines) find_uses(linked, routine);
  describe_kernels(linked);
}

}  // namespace softwarp::ptx
