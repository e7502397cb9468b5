#include "debug/symbols/spot.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace softwarp::debug {
namespace {

using ptx::kNone;

std::vector<uint32_t> entries_of(const std::string& name, const FunctionSymbols& function) {
  // Triton gives all that it inlines the kernel's name.
  if (name == function.symbol || names_function(name, function.scopes[0].name))
    return {function.body};
  std::vector<uint32_t> positions;
  std::set<uint32_t> wanted;
  for (uint32_t scope = 1; scope < function.scopes.size(); ++scope)
    if (function.scopes[scope].function == scope &&
        names_function(name, function.scopes[scope].name))
      wanted.insert(scope);
  for (uint32_t position = 0; position < function.code->code.size() && !wanted.empty(); ++position)
    for (uint32_t scope = function.scope_at[position]; scope != kNone;
         scope = function.scopes[scope].parent)
      if (wanted.erase(scope) != 0) positions.push_back(position);
  return positions;
}

// One function of the source within a function of PTX.
struct Instance {
  uint32_t least = kNone, chosen = kNone;  // lines: its first, and the first from the wanted one on
  std::vector<uint32_t> positions;         // of the chosen line
};

// Those that reach over the wanted line.
std::map<uint32_t, Instance> instances_at(const Spot& spot, const ModuleSymbols& module,
                                          const FunctionSymbols& function) {
  std::map<uint32_t, bool> is_wanted;  // by file
  std::map<uint32_t, Instance> instances;
  const auto visit = [&](uint32_t scope, Line line, uint32_t position) {
    const auto [file, is_new] = is_wanted.try_emplace(line.file);
    if (is_new) file->second = names_file(spot.file, module.path_of(line.file));
    if (line.number == 0 || !file->second) return;
    Instance& instance = instances[scope];
    instance.least = std::min(instance.least, line.number);
    if (position == kNone || position < function.body) return;
    if (line.number < spot.line || line.number > instance.chosen) return;
    if (std::exchange(instance.chosen, line.number) != line.number) instance.positions.clear();
    instance.positions.push_back(position);
  };
  // A function begins at its head, even if no code has that line.
  if (const auto& all = function.code->locations; !all.empty())
    visit(0, {all[0].file, all[0].line}, kNone);
  // The code of an inlined function is also that of the line that calls it.
  for (uint32_t position = 0; position < function.code->code.size(); ++position) {
    Line line = function.line_at(position);
    for (uint32_t scope = function.scope_at[position]; scope != kNone;) {
      scope = function.scopes[scope].function;
      visit(scope, line, position);
      line = function.scopes[scope].call;
      scope = function.scopes[scope].parent;
    }
  }
  std::erase_if(instances, [&](const auto& entry) { return entry.second.least > spot.line; });
  return instances;
}

// A line may have its code in a lambda, or in another instance of the template.
uint32_t nearest_line(const Spot& spot, const ModuleSymbols& module) {
  const auto [entry, is_new] = module.nearest_lines.try_emplace({spot.file, spot.line}, kNone);
  if (!is_new) return entry->second;
  for (const auto& [outline, function] : module.functions)
    for (const auto& [scope, instance] : instances_at(spot, module, function))
      entry->second = std::min(entry->second, instance.chosen);
  return entry->second;
}

}  // namespace

std::vector<uint32_t> positions_of(const Spot& spot, const ModuleSymbols& module,
                                   const FunctionSymbols& function) {
  if (spot.line == 0) return entries_of(spot.function, function);
  std::vector<uint32_t> positions;
  for (const auto& [scope, instance] : instances_at(spot, module, function)) {
    if (instance.chosen != nearest_line(spot, module)) continue;
    // Optimised code has a line in several places, of which a thread may pass any.
    uint32_t last = kNone;
    for (const uint32_t position : instance.positions) {
      const auto jump = function.jumps.upper_bound(last);
      const bool is_new_block = jump != function.jumps.end() && jump->first <= position;
      if (last == kNone || (!module.has_variables && is_new_block)) positions.push_back(position);
      last = position;
    }
  }
  return positions;
}

}  // namespace softwarp::debug
