// Chooses the definition of each name.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "ptx/limits.h"
#include "ptx/link/linked.h"

namespace softwarp::ptx {
namespace {

struct Place {
  uint32_t module;
  uint32_t symbol;

  bool operator==(const Place&) const = default;
};

class Binder {
 public:
  explicit Binder(Linked& linked) : linked_(linked) {}

  void run() {
    each_symbol([&](Place place) { claim(place); });
    for (const auto& module : linked_.modules)
      linked_.entities.emplace_back(module->symbols.size());
    each_symbol([&](Place place) {
      if (definition_of(place) == place && symbol(place).alias_of == kNone)
        entity(place) = create(place);
    });
    each_symbol([&](Place place) { entity(place) = entity(original_of(place)); });
  }

 private:
  template <class Action>
  void each_symbol(Action action) {
    for (uint32_t module = 0; module < linked_.modules.size(); ++module) {
      const size_t count = linked_.modules[module]->symbols.size();
      for (uint32_t index = 0; index < count; ++index) action(Place{module, index});
    }
  }

  Symbol& symbol(Place place) { return linked_.modules[place.module]->symbols[place.symbol]; }
  Entity& entity(Place place) { return linked_.entities[place.module][place.symbol]; }

  [[noreturn]] void refuse(Place place, const std::string& cause,
                           ErrorKind kind = ErrorKind::Invalid) {
    linked_.modules[place.module]->refuse(symbol(place).line, cause, kind);
  }

  static bool is_private(const Symbol& symbol) {
    return symbol.linkage == Linkage::Static && symbol.is_defined;
  }
  static Linkage strength(const Symbol& symbol) {
    return symbol.is_defined ? symbol.linkage : Linkage::Extern;
  }

  void claim(Place place) {
    const Symbol& mine = symbol(place);
    if (is_private(mine)) return;
    const auto [entry, is_new] = exported_.try_emplace(mine.name, place);
    if (is_new) return;
    Symbol& theirs = symbol(entry->second);
    if (mine.is_function != theirs.is_function || mine.space != theirs.space) {
      refuse(place, fmt::format("'{}' is declared as different kinds of thing", mine.name));
    }
    if (strength(mine) == Linkage::Visible && strength(theirs) == Linkage::Visible) {
      refuse(place, fmt::format("Multiple definition of '{}'", mine.name),
             ErrorKind::DuplicateSymbol);
    }
    if (!theirs.is_defined) theirs.alignment = std::max(theirs.alignment, mine.alignment);
    const bool is_larger_common = strength(mine) == Linkage::Common &&
                                  strength(theirs) == Linkage::Common && mine.size > theirs.size;
    if (strength(mine) > strength(theirs) || is_larger_common) entry->second = place;
  }

  Place definition_of(Place place) {
    return is_private(symbol(place)) ? place : exported_.at(symbol(place).name);
  }

  Place original_of(Place start) {
    Place place = definition_of(start);
    for (uint32_t steps = 0; symbol(place).alias_of != kNone; ++steps) {
      if (steps == kMaxNesting)
        refuse(start, fmt::format("'{}' is an alias of itself, or through more than {} others",
                                  symbol(start).name, kMaxNesting));
      place = definition_of({place.module, symbol(place).alias_of});
    }
    return place;
  }

  Entity create(Place place) {
    const Symbol& source = symbol(place);
    if (source.is_function) {
      const Function& function = linked_.modules[place.module]->functions[source.function];
      linked_.routines.push_back({source.name, place.module, &function, source.is_defined});
      return {Entity::Kind::Routine, static_cast<uint32_t>(linked_.routines.size() - 1)};
    }
    if (source.space == ir::Space::Shared) return create_shared(place);
    return source.is_defined ? create_variable(place) : Entity{};
  }

  Entity create_shared(Place place) {
    const Symbol& source = symbol(place);
    if (source.size > kMaxSharedBytes) {
      refuse(place, fmt::format("'{}' is over the limit of {} MiB of shared memory", source.name,
                                kMaxSharedBytes >> 20));
    }
    linked_.shared.push_back(
        {source.name, static_cast<uint32_t>(source.size), source.alignment, !source.is_defined});
    return {Entity::Kind::Shared, static_cast<uint32_t>(linked_.shared.size() - 1)};
  }

  Entity create_variable(Place place) {
    Symbol& source = symbol(place);
    Variable variable{.name = std::string(source.name),
                      .space = source.space,
                      .managed = source.managed,
                      .size = source.size,
                      .alignment = source.alignment,
                      .source = place.module,
                      .initial = std::move(source.initial)};
    if (source.space == ir::Space::Const) {
      const uint64_t offset = align_up(linked_.constant_bank_size, source.alignment);
      if (offset + source.size > kMaxConstantBytes) {
        refuse(place, fmt::format("With '{}', there are more than {} bytes of constant data",
                                  source.name, kMaxConstantBytes));
      }
      variable.constant_offset = static_cast<uint32_t>(offset);
      linked_.constant_bank_size = static_cast<uint32_t>(offset + source.size);
    }
    linked_.variable_symbols.push_back(&source);
    linked_.variables.push_back(std::move(variable));
    return {Entity::Kind::Variable, static_cast<uint32_t>(linked_.variables.size() - 1)};
  }

  Linked& linked_;
  std::unordered_map<std::string_view, Place> exported_;
};

}  // namespace

Linked bind_symbols(std::vector<std::unique_ptr<Module>> modules) {
  Linked linked{.modules = std::move(modules)};
  for (const auto& module : linked.modules) linked.headers.push_back(module->header);
  Binder(linked).run();
  return linked;
}

}  // namespace softwarp::ptx
