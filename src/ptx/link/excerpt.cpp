// ptxas takes seconds for each megabyte, so the kernels of a large source are assembled in groups.
#include "ptx/link/linked.h"

namespace softwarp::ptx {
namespace {

constexpr uint32_t kGroupBytes = 2 << 20;

// The kernels that can go without harm to the rest. Debug sections name all.
std::vector<bool> find_removable(const Module& module) {
  std::vector<bool> removable(module.symbols.size(), !module.header.debug);
  for (const Symbol& symbol : module.symbols) {
    for (const AddressInitialiser& address : symbol.addresses) removable[address.symbol] = false;
  }
  for (const Outline& function : module.functions) {
    if (!function.is_kernel) removable[function.symbol] = false;
    for (const uint32_t symbol : function.named) removable[symbol] = false;
  }
  return removable;
}

}  // namespace

Excerpt cut_excerpt(const Linked& linked, size_t kernel) {
  const auto outline_of = [&](size_t index) -> const Outline& {
    return *linked.routines[linked.kernel_routines[index]].function;
  };
  const uint32_t source = linked.kernels[kernel].source;
  const Module& module = *linked.modules[source];
  const auto group_of = [&](uint32_t symbol) {
    const Outline& definition = module.functions[module.symbols[symbol].function];
    return module.header.debug ? 0 : definition.place.offset / kGroupBytes;
  };
  const uint32_t group = group_of(outline_of(kernel).symbol);

  Excerpt excerpt{.options = module.options, .is_relocatable = !linked.is_whole_program};
  for (size_t index = 0; index < linked.kernels.size(); ++index) {
    if (linked.kernels[index].source == source && group_of(outline_of(index).symbol) == group)
      excerpt.kernels.push_back(index);
  }
  const std::vector<bool> removable = find_removable(module);
  TextReader reader;
  uint32_t offset = 0;
  for (const Outline& function : module.functions) {
    if (!removable[function.symbol] || group_of(function.symbol) == group) continue;
    excerpt.text += reader.read(module.text, offset, function.place.offset - offset);
    offset = function.place.offset + function.place.size;
  }
  excerpt.text += reader.read(module.text, offset, module.text.size - offset);
  return excerpt;
}

}  // namespace softwarp::ptx
