#include "debug/symbols/sections.h"

#include <elf.h>

#include "ptx/parse/lexer.h"

namespace softwarp::debug {
namespace {

using ptx::TokenKind;

// A name's value is added to some bytes once all labels are known.
struct Use {
  std::string* section;
  size_t offset;
  Scalar type;
  std::string_view name;
  bool is_subtracted;
};

template <class T>
void append(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// After .b8, .b16, .b32 or .b64.
void assemble_list(ptx::Lexer& lexer, Scalar type, std::string& section, std::vector<Use>& uses) {
  do {
    uint64_t sum = 0;
    do {
      const bool is_subtracted = lexer.accept('-');
      const ptx::Token token = lexer.next();
      if (token.kind == TokenKind::Integer)
        sum += is_subtracted ? -token.bits : token.bits;
      else
        uses.push_back({&section, section.size(), type, token.text, is_subtracted});
    } while (lexer.accept('+') || lexer.at('-'));
    section += bytes_from(type, sum);
  } while (lexer.accept(','));
}

}  // namespace

Sections::Sections(std::string_view text, std::span<FunctionSymbols* const> functions)
    : function_count_(functions.size()) {
  for (uint64_t number = 0; number < functions.size(); ++number)
    for (const ptx::Label& label : functions[number]->code->labels)
      labels_[label.name] = (number + 1) << 32 | label.position;

  std::vector<Use> uses;
  for (ptx::Lexer lexer(text, "", ptx::line_end_of(text)); !lexer.at(TokenKind::End);) {
    if (lexer.next().text != ".section") continue;
    const std::string_view name = lexer.next().text;
    std::string& section = contents_[std::string(name)];
    labels_[name] = 0;
    while (!lexer.accept('}') && !lexer.at(TokenKind::End)) {
      const std::string_view word = lexer.next().text;
      const auto type = word.starts_with('.') ? ptx::find_data_type(word.substr(1)) : std::nullopt;
      if (type && bytes_of(*type) <= sizeof(uint64_t))
        assemble_list(lexer, {Scalar::Unsigned, static_cast<uint8_t>(bytes_of(*type))}, section,
                      uses);
      else if (lexer.accept(':'))
        labels_[word] = section.size();
    }
  }
  for (const auto& [section, offset, type, name, is_subtracted] : uses) {
    const uint64_t value = value_of(name);
    const uint64_t sum = bits_from(type, std::string_view(*section).substr(offset)) +
                         (is_subtracted ? -value : value);
    section->replace(offset, type.size, bytes_from(type, sum));
  }
}

uint64_t Sections::value_of(std::string_view name) {
  // ptxas makes .debug_line from the .loc directives, which are read as they are.
  if (name.starts_with('.')) return 0;
  const auto [entry, is_new] =
      labels_.try_emplace(name, uint64_t{function_count_ + symbols_.size() + 1} << 32);
  if (is_new) symbols_.push_back(name);
  return entry->second;
}

std::string Sections::symbol_at(uint64_t address) const {
  const uint64_t index = (address >> 32) - function_count_ - 1;
  return std::string(index < symbols_.size() ? symbols_[index] : "");
}

std::string Sections::string_at(std::string_view label, uint64_t offset) const {
  const auto strings = contents_.find(".debug_str");
  const auto start = labels_.find(label);
  if (strings == contents_.end() || start == labels_.end() ||
      start->second + offset >= strings->second.size())
    return {};
  return strings->second.c_str() + start->second + offset;
}

std::string Sections::as_elf() const {
  std::string body, names(1, '\0');
  std::vector<Elf64_Shdr> table(1);
  const auto add = [&](const std::string& name, uint32_t type, const std::string& bytes) {
    const auto name_offset = static_cast<uint32_t>(names.size());
    names += name + '\0';
    table.push_back({.sh_name = name_offset,
                     .sh_type = type,
                     .sh_offset = sizeof(Elf64_Ehdr) + body.size(),
                     .sh_size = bytes.size(),
                     .sh_addralign = 1});
    body += bytes;
  };
  for (const auto& [name, bytes] : contents_) add(name, SHT_PROGBITS, bytes);
  add(".shstrtab", SHT_STRTAB, names);
  body.resize(ptx::align_up(body.size(), alignof(Elf64_Shdr)));

  std::string file;
  append(file, Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                                      EV_CURRENT},
                          .e_type = ET_EXEC,
                          .e_version = EV_CURRENT,
                          .e_shoff = sizeof(Elf64_Ehdr) + body.size(),
                          .e_ehsize = sizeof(Elf64_Ehdr),
                          .e_shentsize = sizeof(Elf64_Shdr),
                          .e_shnum = static_cast<uint16_t>(table.size()),
                          .e_shstrndx = static_cast<uint16_t>(table.size() - 1)});
  file += body;
  for (const Elf64_Shdr& header : table) append(file, header);
  return file;
}

}  // namespace softwarp::debug
