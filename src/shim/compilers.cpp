// The library's own symbol is made to point at a wrapper. So whichever copy a client finds, and
// however it finds the function, that copy does the work, and its code stays as it is.
#include "shim/compilers.h"

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>

#include "shim/image.h"
#include "shim/symbol_table.h"

namespace softwarp::shim {
namespace {

// The shape of both nvrtcCompileProgram and nvJitLinkCreate.
using Function = int (*)(void* subject, int count, const char* const* options);

// nvJitLink has one name for each minor version, and a process may hold several copies.
constexpr std::size_t kMaxWrapped = 64;

// Written only while the dynamic linker runs constructors, which it does under its lock.
Function wrapped[kMaxWrapped];

bool keeps_ptx(const char* option) {
  for (const char* known : {"-lineinfo", "--generate-line-info", "-G", "--device-debug", "-g"}) {
    if (option && std::strcmp(option, known) == 0) return true;
  }
  return false;
}

int call_with_option(Function original, void* subject, int count, const char* const* options) {
  if (count < 0 || (count > 0 && !options)) return original(subject, count, options);
  for (const char* option : std::span(options, count)) {
    if (keeps_ptx(option)) return original(subject, count, options);
  }
  auto** longer = static_cast<const char**>(std::calloc(count + 1UL, sizeof(const char*)));
  if (!longer) return original(subject, count, options);
  for (int i = 0; i < count; ++i) longer[i] = options[i];
  longer[count] = "-lineinfo";
  const int result = original(subject, count + 1, longer);
  std::free(static_cast<void*>(longer));
  return result;
}

template <std::size_t... slots>
constexpr std::array<Function, kMaxWrapped> make_wrappers(std::index_sequence<slots...>) {
  return {[](void* subject, int count, const char* const* options) {
    return call_with_option(wrapped[slots], subject, count, options);
  }...};
}
constexpr auto kWrappers = make_wrappers(std::make_index_sequence<kMaxWrapped>());

struct Change {
  const link_map& library;
  std::size_t symbol;  // its index
  std::uintptr_t from, to;
};

int apply(dl_phdr_info* info, std::size_t, void* data) {
  const Change& change = *static_cast<const Change*>(data);
  const Image image(*info);
  if (info->dlpi_addr == change.library.l_addr) {
    Elf64_Sym& symbol = image.dynamic_table<Elf64_Sym>(DT_SYMTAB)[change.symbol];
    image.overwrite(symbol.st_value, change.to - change.library.l_addr);
  } else {
    // For a user of the library that was bound when it was loaded.
    image.for_each_import([&](const char*, std::uintptr_t& slot) {
      if (slot == change.from) image.overwrite(slot, change.to);
    });
  }
  return 0;
}

Function wrapper_for(Function original) {
  for (std::size_t slot = 0; slot < kMaxWrapped; ++slot) {
    if (wrapped[slot] && wrapped[slot] != original) continue;
    wrapped[slot] = original;
    return kWrappers[slot];
  }
  return original;
}

}  // namespace

void add_line_information(const link_map& object, const char* path) {
  const SymbolTable table(path, SHT_DYNSYM);
  for (const Elf64_Sym& symbol : table.symbols()) {
    const char* name = table.function_name(symbol);
    if (std::strcmp(name, "nvrtcCompileProgram") != 0 && !std::strstr(name, "nvJitLinkCreate")) {
      continue;
    }
    const std::uintptr_t address = object.l_addr + symbol.st_value;
    const Function wrapper = wrapper_for(reinterpret_cast<Function>(address));
    Change change{object, static_cast<std::size_t>(&symbol - table.symbols().data()), address,
                  reinterpret_cast<std::uintptr_t>(wrapper)};
    dl_iterate_phdr(apply, &change);
  }
}

}  // namespace softwarp::shim
