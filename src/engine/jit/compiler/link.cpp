// The object comes straight from LLVM, so its structure is trusted.
#include <elf.h>

#include <cstring>
#include <span>
#include <stdexcept>
#include <vector>

#include "engine/jit/compiler/object.h"

namespace softwarp::engine::jit {
namespace {

template <class T>
std::span<const T> entries(std::string_view object, const Elf64_Shdr& section) {
  return {reinterpret_cast<const T*>(object.data() + section.sh_offset),
          section.sh_size / sizeof(T)};
}

void set_distance(std::string& bytes, size_t place, uint64_t target) {
  const auto distance = static_cast<int32_t>(target - place);
  std::memcpy(&bytes[place], &distance, sizeof distance);
}

}  // namespace

Object read_object(std::string_view object) {
  Object read;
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
    if (is_loaded) read.align(section.sh_addralign);
    starts.push_back(is_loaded ? static_cast<int64_t>(read.bytes.size()) : -1);
    if (is_loaded) read.bytes += object.substr(section.sh_offset, section.sh_size);
  }

  const auto is_here = [&](const Elf64_Sym& symbol) {
    return symbol.st_shndx < starts.size() && starts[symbol.st_shndx] >= 0;
  };
  for (const Elf64_Sym& symbol : symbols)
    if (is_here(symbol) && ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL)
      read.symbols[names + symbol.st_name] = starts[symbol.st_shndx] + symbol.st_value;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_RELA || starts[section.sh_info] < 0) continue;
    for (const Elf64_Rela& relocation : entries<Elf64_Rela>(object, section)) {
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_PC32 && type != R_X86_64_PLT32)
        throw std::runtime_error("the code has a relocation of type " + std::to_string(type));
      const uint64_t place = starts[section.sh_info] + relocation.r_offset;
      if (is_here(symbol))
        set_distance(read.bytes, place,
                     starts[symbol.st_shndx] + symbol.st_value + relocation.r_addend);
      else
        read.references.push_back({place, names + symbol.st_name, relocation.r_addend});
    }
  }
  return read;
}

void link(std::span<const Object> objects, Image& image) {
  Object all;
  std::vector<size_t> starts;
  for (const Object& object : objects) {
    all.align(Object::kAlignment);
    starts.push_back(all.bytes.size());
    all.bytes += object.bytes;
    for (const auto& [name, place] : object.symbols) all.symbols[name] = starts.back() + place;
  }
  for (size_t i = 0; i < objects.size(); ++i)
    for (const auto& [place, name, addend] : objects[i].references) {
      if (!all.symbols.contains(name))
        throw std::runtime_error("the code needs the symbol " + name);
      const auto own = objects[i].symbols.find(name);
      const size_t target =
          own == objects[i].symbols.end() ? all.symbols[name] : starts[i] + own->second;
      set_distance(all.bytes, starts[i] + place, target + addend);
    }
  image.entry = all.symbols.at(kEntryName);
  image.code = std::move(all.bytes);
}

}  // namespace softwarp::engine::jit
