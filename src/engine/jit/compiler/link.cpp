// The object comes straight from LLVM, so its structure is trusted.
#include <elf.h>

#include <cstring>
#include <span>
#include <vector>

#include "engine/jit/compiler/backend.h"

namespace softwarp::engine::jit {
namespace {

template <class T>
std::span<const T> entries(std::string_view object, const Elf64_Shdr& section) {
  return {reinterpret_cast<const T*>(object.data() + section.sh_offset),
          section.sh_size / sizeof(T)};
}

}  // namespace

void link_object(std::string_view object, Image& image) {
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(object.data());
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(object.data() + header.e_shoff),
                           header.e_shnum);
  std::vector<int64_t> starts;
  std::span<const Elf64_Sym> symbols;
  const char* names = nullptr;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type == SHT_SYMTAB) {
      symbols = entries<Elf64_Sym>(object, section);
      names = object.data() + sections[section.sh_link].sh_offset;
    }
    const bool is_loaded = section.sh_type == SHT_PROGBITS && (section.sh_flags & SHF_ALLOC);
    if (is_loaded) image.code.append(-image.code.size() & (section.sh_addralign - 1), '\0');
    starts.push_back(is_loaded ? static_cast<int64_t>(image.code.size()) : -1);
    if (is_loaded) image.code += object.substr(section.sh_offset, section.sh_size);
  }

  const auto address_of = [&](const Elf64_Sym& symbol) {
    if (symbol.st_shndx >= starts.size() || starts[symbol.st_shndx] < 0)
      throw std::runtime_error(std::string("the code needs the symbol ") +
                               (names + symbol.st_name));
    return starts[symbol.st_shndx] + symbol.st_value;
  };
  for (const Elf64_Sym& symbol : symbols)
    if (std::string_view(names + symbol.st_name) == kEntryName) image.entry = address_of(symbol);
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_RELA || starts[section.sh_info] < 0) continue;
    for (const Elf64_Rela& relocation : entries<Elf64_Rela>(object, section)) {
      const uint64_t target = address_of(symbols[ELF64_R_SYM(relocation.r_info)]);
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_PC32 && type != R_X86_64_PLT32)
        throw std::runtime_error("the code has a relocation of type " + std::to_string(type));
      const uint64_t place = starts[section.sh_info] + relocation.r_offset;
      const auto distance = static_cast<int32_t>(target + relocation.r_addend - place);
      std::memcpy(&image.code[place], &distance, sizeof distance);
    }
  }
}

}  // namespace softwarp::engine::jit
