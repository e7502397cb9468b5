#include "debug/symbols/survey.h"

#include <algorithm>

#include "binary/choice.h"
#include "binary/container.h"
#include "ptx/load/load.h"
#include "support/file.h"
#include "support/source_names.h"

namespace softwarp::debug {

SourcePlace Survey::Match::place(const Spot& spot) const {
  const auto distance = [&](Line line) {
    return names_file(spot.file, module.path_of(line.file)) ? line.number - spot.line : kNone;
  };
  Line line = function.line_at(position);
  for (uint32_t scope = function.scope_at[position]; scope != kNone && spot.line != 0;
       scope = function.scopes[scope].parent)
    if (const Line call = function.scopes[scope].call; distance(call) < distance(line)) line = call;
  return {module.path_of(line.file), line.number};
}

Survey::Survey(const std::string& program, Types& types) {
  try {
    const MappedFile file(program);
    for (const binary::Unit& unit : binary::find_units(file.bytes())) {
      if (unit.images.empty() || binary::is_device_runtime(unit.images)) continue;
      const binary::Image& newest = *std::ranges::max_element(
          unit.images, {}, [](const binary::Image& image) { return image.target.capability; });
      for (const binary::PtxModule& module :
           binary::ptx_to_run(unit.images, newest, newest.target.capability).modules)
        add(module.text, types);
    }
  } catch (const std::exception&) {  // running the program will tell what is wrong with it
  }
}

void Survey::add(const std::string& text, Types& types) {
  modules_.push_back(ptx::load_module({.text = text, .is_assembled = true}));
  if (modules_.back()->functions.empty()) return;
  symbols_.emplace_back(*modules_.back(), types);
}

std::vector<Survey::Match> Survey::find(const Spot& spot) const {
  std::vector<Match> matches;
  for (const ModuleSymbols& module : symbols_)
    for (const auto& [outline, function] : module.functions)
      for (const uint32_t position : positions_of(spot, module, function))
        matches.push_back({module, function, position});
  return matches;
}

SourcePlace Survey::first_kernel() const {
  SourcePlace first;
  for (const ModuleSymbols& module : symbols_)
    for (const auto& [outline, function] : module.functions) {
      const SourcePlace place = Match{module, function, 0}.place();
      if (!outline->is_kernel || place.line == 0 || is_system_source(place.file)) continue;
      if (first.line == 0 || (place.file == first.file && place.line < first.line)) first = place;
    }
  return first;
}

std::string Survey::find_file(const std::string& name) const {
  for (const ModuleSymbols& module : symbols_)
    for (const auto& [number, path] : module.paths)
      if (names_file(name, path)) return path;
  return {};
}

}  // namespace softwarp::debug
