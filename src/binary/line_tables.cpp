// A cubin has two tables in DWARF's format: .debug_line takes the addresses of machine code to
// source lines, and .nv_debug_line_sass takes them to PTX lines. Joined on the address, they give
// source lines for those PTX lines that became machine code. A .loc has left a blank line, so the
// lines between two blank ones share a source line: the one that most of their instructions have.
#include "binary/line_tables.h"

#include <elfutils/libdw.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <unordered_map>

#include "binary/bytes.h"
#include "binary/elf_file.h"
#include "support/text.h"

namespace softwarp::binary {
namespace {

constexpr std::string_view kSourceTable = ".debug_line", kPtxTable = ".nv_debug_line_sass";
constexpr std::size_t kMostInlined = 16;

struct Line {
  std::string_view file;
  int number = 0;

  auto operator<=>(const Line&) const = default;
};

// A line, and then the calls that it was inlined at.
using Chain = std::vector<Line>;

template <class T>
void write_at(std::string& bytes, std::uint64_t offset, T value) {
  slice(bytes, offset, sizeof value, "a line table");
  std::memcpy(&bytes[offset], &value, sizeof value);
}

// All functions start at 0, so each section of code gets addresses of its own.
void relocate(const ElfFile& elf, const Section& table, std::string& bytes) {
  for (const Section& list : elf.sections) {
    if (list.type != SHT_REL && list.type != SHT_RELA) continue;
    if (list.info != &table - elf.sections.data() || list.link >= elf.sections.size()) continue;
    const std::string_view entries = elf.contents(list);
    const std::size_t step = list.type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
    for (std::size_t at = 0; at < entries.size(); at += step) {
      const auto entry = read_at<Elf64_Rel>(entries, at, "a relocation");
      const auto symbol = read_at<Elf64_Sym>(elf.contents(elf.sections[list.link]),
                                             ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym), "");
      const auto addend = list.type == SHT_REL
                              ? read_at<std::uint64_t>(elf.contents(table), entry.r_offset, "")
                              : read_at<std::uint64_t>(entries, at + sizeof entry, "");
      write_at(bytes, table.offset + entry.r_offset,
               (std::uint64_t{symbol.st_shndx} << 32) + symbol.st_value + addend);
    }
  }
}

// libdw reads only the section .debug_line, so in a copy of the cubin `table` is made that one.
std::string with_table(const ElfFile& elf, const Section& table) {
  std::string bytes(elf.bytes);
  relocate(elf, table, bytes);
  const std::uint64_t header = read_at<Elf64_Ehdr>(bytes, 0, "").e_shoff +
                               (elf.find(kSourceTable) - elf.sections.data()) * sizeof(Elf64_Shdr);
  write_at(bytes, header + offsetof(Elf64_Shdr, sh_offset), table.offset);
  write_at(bytes, header + offsetof(Elf64_Shdr, sh_size), table.size);
  return bytes;
}

class LineTable {
 public:
  LineTable(const ElfFile& elf, const Section& table) : bytes_(with_table(elf, table)) {
    Dwarf_CU* unit = nullptr;
    Dwarf_Lines* lines = nullptr;
    std::size_t count = 0;
    for (Dwarf_Off at = 0; dwarf_ && dwarf_next_lines(dwarf_.get(), at, &at, &unit, nullptr,
                                                      nullptr, &lines, &count) == 0;) {
      add(lines, count);
    }
  }

  // By address. Where a function ends, the chain is empty.
  std::map<Dwarf_Addr, Chain> rows;

 private:
  void add(Dwarf_Lines* lines, std::size_t count) {
    std::unordered_map<Dwarf_Line*, std::size_t> positions;
    for (std::size_t i = 0; i < count; ++i) positions[dwarf_onesrcline(lines, i)] = i;
    std::vector<Chain> sequence;
    for (std::size_t i = 0; i < count; ++i) {
      Dwarf_Line* row = dwarf_onesrcline(lines, i);
      Dwarf_Addr address = 0;
      bool ends = false;
      dwarf_lineaddr(row, &address);
      dwarf_lineendsequence(row, &ends);
      if (ends) {
        rows.try_emplace(address);
        sequence.clear();
        continue;
      }
      const char* file = dwarf_linesrc(row, nullptr, nullptr);
      Chain chain{{file != nullptr ? file : ""}};
      dwarf_lineno(row, &chain[0].number);
      // ptxas counts the row of the call from the start of its sequence, and libdw from the
      // table's.
      const auto call = positions.find(dwarf_linecontext(lines, row));
      if (call != positions.end() && call->second < sequence.size())
        chain.insert(chain.end(), sequence[call->second].begin(), sequence[call->second].end());
      if (chain.size() > kMostInlined) chain.erase(chain.begin() + kMostInlined / 2);
      sequence.push_back(rows[address] = std::move(chain));
    }
  }

  std::string bytes_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{elf_memory(bytes_.data(), bytes_.size()), elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr),
                                                 dwarf_end};
};

// For lines of PTX, the source of each piece of machine code that they became.
using Evidence = std::multimap<int, const Chain*>;

// Whether a directive may follow this line.
bool ends_statement(std::string_view line) {
  const std::string_view code = trimmed(line.substr(0, line.find("//")));
  return code == "{" || code == "}" || code.ends_with(';') || code.ends_with(':');
}

class Restorer {
 public:
  std::string restore(const std::string& text, const Evidence& evidence) {
    std::vector<std::string> lines = split(text, '\n');
    std::size_t blank = 0;  // the line before this run of lines
    std::map<Chain, int> votes;
    const auto end_run = [&] {
      const auto most = std::ranges::max_element(votes, {}, [](auto& vote) { return vote.second; });
      if (blank != 0 && most != votes.end()) lines[blank] = directives(most->first);
      votes.clear();
    };
    bool is_between_statements = false;
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (!trimmed(lines[i]).empty()) {
        is_between_statements = ends_statement(lines[i]);
        const auto [first, last] = evidence.equal_range(static_cast<int>(i + 1));
        // Arithmetic is often merged with that of other lines, and an access seldom is.
        const int weight = contains(lines[i], "[") && !contains(lines[i], ".param") ? 100 : 1;
        for (auto piece = first; piece != last; ++piece) votes[*piece->second] += weight;
      } else if (is_between_statements) {
        end_run();
        blank = i;
      }
    }
    end_run();
    return join(lines, "\n") + "\n" + file_directives_;
  }

 private:
  // The outermost call comes first, and each .loc names the one before it.
  std::string directives(const Chain& chain) {
    std::string text, call;
    for (auto line = chain.rbegin(); line != chain.rend(); ++line) {
      const std::string place = fmt::format("{} {} 0", number_of(line->file), line->number);
      text += fmt::format(".loc {}{} ", place, call);
      call = ", inlined_at " + place;
    }
    return text;
  }

  std::size_t number_of(std::string_view file) {
    const auto [entry, is_new] = files_.try_emplace(file, files_.size() + 1);
    if (is_new) {
      file_directives_ += fmt::format(".file {} \"", entry->second);
      // ptxas leaves the octal escapes of a .file as they are, so backslashes stay.
      for (const unsigned char byte : file) {
        const bool is_plain = byte >= ' ' && byte <= '~' && byte != '"';
        file_directives_ +=
            is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03o}", byte);
      }
      if (file.ends_with('\\')) file_directives_ += '\\';
      file_directives_ += "\"\n";
    }
    return entry->second;
  }

  std::map<std::string_view, std::size_t> files_;
  std::string file_directives_;
};

}  // namespace

void restore_source_lines(std::string_view cubin, std::vector<std::string>& texts) {
  const ElfFile elf = read_elf(cubin);
  const Section *source_table = elf.find(kSourceTable), *ptx_table = elf.find(kPtxTable);
  if (source_table == nullptr || ptx_table == nullptr) return;
  try {
    const LineTable source(elf, *source_table), ptx(elf, *ptx_table);
    std::map<std::string_view, Evidence> by_section;
    for (const auto& [address, chain] : ptx.rows) {
      auto found = source.rows.upper_bound(address);
      if (chain.empty() || found == source.rows.begin() || (--found)->second.empty()) continue;
      const std::string_view name = chain[0].file.substr(chain[0].file.rfind('/') + 1);
      if (found->second[0].number > 0)
        by_section[texts.size() == 1 ? "" : name].emplace(chain[0].number, &found->second);
    }
    auto text = texts.begin();
    for (const Section& section : elf.sections) {
      if (!section.name.starts_with(kDebugPtxSection)) continue;
      *text = Restorer().restore(*text, by_section[texts.size() == 1 ? "" : section.name]);
      ++text;
    }
  } catch (const FormatError&) {  // NOLINT(bugprone-empty-catch): a GPU would run it all the same
  }
}

}  // namespace softwarp::binary
