// The library's own symbol is made to point at a wrapper. So whichever copy a client finds, and
// however it finds the function, that copy does the work, and its code stays as it is.
#include "shim/compilers.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>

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

// A loaded ELF file.
class Image {
 public:
  explicit Image(const dl_phdr_info& info)
      : base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {}

  std::uintptr_t dynamic_value(Elf64_Sxword tag) const {
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type != PT_DYNAMIC) continue;
      const auto* entry = reinterpret_cast<const Elf64_Dyn*>(base_ + segment.p_vaddr);
      for (; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == tag) return entry->d_un.d_val;
      }
    }
    return 0;
  }

  // The dynamic linker has made most such addresses absolute, but not all.
  template <class T>
  T* dynamic_table(Elf64_Sxword tag) const {
    const std::uintptr_t value = dynamic_value(tag);
    return reinterpret_cast<T*>(value != 0 && value < base_ ? base_ + value : value);
  }

  void overwrite(std::uintptr_t& word, std::uintptr_t value) const {
    const auto address = reinterpret_cast<std::uintptr_t>(&word);
    const std::uintptr_t page_size = getpagesize();
    int access = 0;
    for (const Elf64_Phdr& segment : segments_) {
      const std::uintptr_t start = base_ + segment.p_vaddr;
      const std::uintptr_t end = start + segment.p_memsz;
      if (address < start || address >= end) continue;
      if (segment.p_type == PT_LOAD) {
        access = PROT_READ | (segment.p_flags & PF_W ? PROT_WRITE : 0) |
                 (segment.p_flags & PF_X ? PROT_EXEC : 0);
      }
      if (segment.p_type == PT_GNU_RELRO && address < end - end % page_size) access = PROT_READ;
    }
    void* page = reinterpret_cast<void*>(address - address % page_size);
    if (mprotect(page, page_size, access | PROT_WRITE) != 0) return;
    word = value;
    mprotect(page, page_size, access);
  }

  // For a user of the library that was bound when it was loaded.
  void rebind(std::uintptr_t from, std::uintptr_t to) const {
    for (const auto [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
      const std::size_t count = dynamic_value(size) / sizeof(Elf64_Rela);
      for (const Elf64_Rela& relocation : std::span(dynamic_table<Elf64_Rela>(table), count)) {
        const auto type = ELF64_R_TYPE(relocation.r_info);
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
        auto& slot = *reinterpret_cast<std::uintptr_t*>(base_ + relocation.r_offset);
        if (slot == from) overwrite(slot, to);
      }
    }
  }

 private:
  std::uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
};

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
    image.rebind(change.from, change.to);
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
