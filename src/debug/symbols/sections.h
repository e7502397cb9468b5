// PTX holds DWARF as text, with labels for addresses. This assembles it.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "debug/symbols/module_symbols.h"

namespace softwarp::debug {

// The high half of an address counts the functions from 1, and then the names of variables. The
// low half is a position, or an offset.
class Sections {
 public:
  Sections(std::string_view text, std::span<FunctionSymbols* const> functions);

  bool has(const std::string& name) const { return contents_.contains(name); }
  // An ELF file of nothing but the sections.
  std::string as_elf() const;
  // The variable of PTX that an address is in, or nothing.
  std::string symbol_at(uint64_t address) const;
  // In .debug_str.
  std::string string_at(std::string_view label, uint64_t offset) const;

 private:
  uint64_t value_of(std::string_view name);

  const size_t function_count_;
  std::map<std::string, std::string> contents_;
  std::map<std::string_view, uint64_t> labels_;
  std::vector<std::string_view> symbols_;
};

}  // namespace softwarp::debug
