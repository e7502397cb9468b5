// Chooses the definition of each name.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "ptx/limits.h"
#include "ptx/link/linked.h"

namespace softwarp::ptx {
namespace {

struct Site {
  uint32_t module;
  uint32_t symbol;

  bool operator==(const Site&) const = default;
};

class Binder {
 public:
  Binder(Linked& linked, const std::set<std::string>& provided)
      : linked_(linked), provided_(provided) {}

  void run() {
    each_symbol([&](Site site) { claim(site); });
    for (const auto& module : linked_.modules)
      linked_.entities.emplace_back(module->symbols.size());
    each_symbol([&](Site site) {
      if (definition_of(site) == site && symbol(site).alias_of == kNone)
        entity(site) = create(site);
    });
    each_symbol([&](Site site) { entity(site) = entity(original_of(site)); });
  }

 private:
  template <class Action>
  void each_symbol(Action action) {
    for (uint32_t module = 0; module < linked_.modules.size(); ++module) {
      const size_t count = linked_.modules[module]->symbols.size();
      for (uint32_t index = 0; index < count; ++index) action(Site{module, index});
    }
  }

  Symbol& symbol(Site site) { return linked_.modules[site.module]->symbols[site.symbol]; }
  Entity& entity(Site site) { return linked_.entities[site.module][site.symbol]; }

  [[noreturn]] void refuse(Site site, const std::string& cause,
                           ErrorKind kind = ErrorKind::Invalid) {
    linked_.modules[site.module]->refuse(symbol(site).line, cause, kind);
  }

  static bool is_private(const Symbol& symbol) {
    return symbol.linkage == Linkage::Static && symbol.is_defined;
  }
  static Linkage strength(const Symbol& symbol) {
    return symbol.is_defined ? symbol.linkage : Linkage::Extern;
  }

  void claim(Site site) {
    const Symbol& mine = symbol(site);
    if (is_private(mine)) return;
    const auto [entry, is_new] = exported_.try_emplace(mine.name, site);
    if (is_new) return;
    Symbol& theirs = symbol(entry->second);
    if (mine.is_function != theirs.is_function || mine.space != theirs.space) {
      refuse(site, fmt::format("'{}' is declared as different kinds of thing", mine.name));
    }
    if (strength(mine) == Linkage::Visible && strength(theirs) == Linkage::Visible) {
      refuse(site, fmt::format("Multiple definition of '{}'", mine.name),
             ErrorKind::DuplicateSymbol);
    }
    if (!theirs.is_defined) theirs.alignment = std::max(theirs.alignment, mine.alignment);
    const bool is_larger_common = strength(mine) == Linkage::Common &&
                                  strength(theirs) == Linkage::Common && mine.size > theirs.size;
    if (strength(mine) > strength(theirs) || is_larger_common) entry->second = site;
  }

  Site definition_of(Site site) {
    return is_private(symbol(site)) ? site : exported_.at(symbol(site).name);
  }

  Site original_of(Site start) {
    Site site = definition_of(start);
    for (uint32_t steps = 0; symbol(site).alias_of != kNone; ++steps) {
      if (steps == kMaxNesting)
        refuse(start, fmt::format("'{}' is an alias of itself, or through more than {} others",
                                  symbol(start).name, kMaxNesting));
      site = definition_of({site.module, symbol(site).alias_of});
    }
    return site;
  }

  Entity create(Site site) {
    const Symbol& source = symbol(site);
    if (source.is_function) {
      const Outline& function = linked_.modules[site.module]->functions[source.function];
      linked_.routines.push_back({source.name, site.module, &function, source.is_defined});
      return {Entity::Kind::Routine, static_cast<uint32_t>(linked_.routines.size() - 1)};
    }
    if (source.space == ir::Space::Shared) return create_shared(site);
    // With no linker to come, ptxas makes room for an .extern variable itself.
    const bool has_room = source.is_defined || (linked_.is_whole_program && source.size != 0);
    return has_room || provided_.contains(source.name) ? create_variable(site) : Entity{};
  }

  Entity create_shared(Site site) {
    const Symbol& source = symbol(site);
    if (source.size > kMaxSharedBytes) {
      refuse(site, fmt::format("'{}' is over the limit of {} MiB of shared memory", source.name,
                               kMaxSharedBytes >> 20));
    }
    linked_.shared.push_back(
        {source.name, static_cast<uint32_t>(source.size), source.alignment, !source.is_defined});
    return {Entity::Kind::Shared, static_cast<uint32_t>(linked_.shared.size() - 1)};
  }

  Entity create_variable(Site site) {
    Symbol& source = symbol(site);
    Variable variable{.name = source.name,
                      .space = source.space,
                      .managed = source.managed,
                      .opaque = source.opaque,
                      .is_provided = !source.is_defined && !linked_.is_whole_program,
                      .size = source.size,
                      .alignment = source.alignment,
                      .source = site.module,
                      .initial = std::move(source.initial)};
    if (source.space == ir::Space::Const) {
      const uint64_t offset = align_up(linked_.constant_bank_size, source.alignment);
      if (offset + source.size > kMaxConstantBytes) {
        refuse(site, fmt::format("With '{}', there are more than {} bytes of constant data",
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
  const std::set<std::string>& provided_;
  std::unordered_map<std::string_view, Site> exported_;
};

}  // namespace

Linked bind_symbols(std::vector<std::unique_ptr<Module>> modules, bool is_whole_program,
                    const std::set<std::string>& provided) {
  Linked linked{std::move(modules), is_whole_program};
  for (const auto& module : linked.modules) linked.headers.push_back(module->header);
  Binder(linked, provided).run();
  return linked;
}

}  // namespace softwarp::ptx
