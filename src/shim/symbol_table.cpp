#include "shim/symbol_table.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace softwarp::shim {
namespace {

std::span<char> map_file(const char* path) {
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {};
  const off_t size = lseek(descriptor, 0, SEEK_END);
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  if (address == MAP_FAILED) return {};
  return {static_cast<char*>(address), static_cast<std::size_t>(size)};
}

}  // namespace

template <typename T>
std::span<const T> SymbolTable::array(std::size_t offset, std::size_t bytes) const {
  if (offset > file_.size() || bytes > file_.size() - offset) return {};
  return {reinterpret_cast<const T*>(file_.data() + offset), bytes / sizeof(T)};
}

SymbolTable::SymbolTable(const char* path, Elf64_Word section_type) : file_(map_file(path)) {
  const auto header = array<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr));
  if (header.empty()) return;
  const auto sections =
      array<Elf64_Shdr>(header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != section_type || section.sh_link >= sections.size()) continue;
    names_ = array<char>(sections[section.sh_link].sh_offset, sections[section.sh_link].sh_size);
    if (!names_.empty() && names_.back() == '\0')
      symbols_ = array<Elf64_Sym>(section.sh_offset, section.sh_size);
  }
}

SymbolTable::~SymbolTable() {
  if (!file_.empty()) munmap(file_.data(), file_.size());
}

const char* SymbolTable::function_name(const Elf64_Sym& symbol) const {
  const bool defined = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF;
  return defined && symbol.st_name < names_.size() ? &names_[symbol.st_name] : "";
}

const Elf64_Sym* SymbolTable::find_function(const char* name) const {
  for (const Elf64_Sym& symbol : symbols_)
    if (std::strcmp(function_name(symbol), name) == 0) return &symbol;
  return nullptr;
}

}  // namespace softwarp::shim
