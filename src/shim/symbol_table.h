// The symbols of an ELF file on disk.
#pragma once

#include <elf.h>

#include <cstddef>
#include <span>

namespace softwarp::shim {

// Empty if the file cannot be read or has no such table.
class SymbolTable {
 public:
  // `section_type` is SHT_SYMTAB or SHT_DYNSYM.
  SymbolTable(const char* path, Elf64_Word section_type);
  SymbolTable(const SymbolTable&) = delete;
  SymbolTable& operator=(const SymbolTable&) = delete;
  ~SymbolTable();

  [[nodiscard]] std::span<const Elf64_Sym> symbols() const { return symbols_; }

  // The symbol's name if it is a function that the file defines, or else "".
  [[nodiscard]] const char* function_name(const Elf64_Sym& symbol) const;

  // Null if the file defines no such function.
  [[nodiscard]] const Elf64_Sym* find_function(const char* name) const;

 private:
  template <typename T>
  std::span<const T> array(std::size_t offset, std::size_t bytes) const;

  std::span<char> file_;
  std::span<const Elf64_Sym> symbols_;
  std::span<const char> names_;
};

}  // namespace softwarp::shim
