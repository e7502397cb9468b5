#include "compiler/link/cubin.h"

#include "binary/cubin.h"
#include "compiler/link/elf.h"

namespace softwarp::compiler {
namespace {

using namespace llvm::ELF;
using Header = Elf::Elf_Ehdr;
using Section = Elf::Elf_Shdr;

const std::string kWhat = "a cubin";

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Returns where the bytes went.
size_t append_aligned(std::string& file, std::string_view bytes) {
  const size_t offset = llvm::alignTo(file.size(), 8);
  file.resize(offset);
  file += bytes;
  return offset;
}

Section append_section(std::string& file, unsigned name, unsigned type, std::string_view contents) {
  Section section{};
  section.sh_name = name;
  section.sh_type = type;
  section.sh_offset = append_aligned(file, contents);
  section.sh_size = contents.size();
  section.sh_addralign = 1;
  return section;
}

std::string with_tables(std::string file, Header header, const std::vector<Section>& sections) {
  header.e_shoff = append_aligned(file, "");
  header.e_shnum = sections.size();
  for (const Section& section : sections) file += bytes_of(section);
  return file.replace(0, sizeof header, bytes_of(header));
}

}  // namespace

// Only appends, since LLVM's writer would lay the file out anew, and knows nothing of the offsets
// in NVIDIA's own sections.
std::string with_kept_ptx(std::string cubin, const Words& modules) {
  const Elf elf = checked(Elf::create(cubin), kWhat);
  const Header header = elf.getHeader();
  const Elf::Elf_Shdr_Range table = checked(elf.sections(), kWhat);
  std::vector<Section> sections(table.begin(), table.end());
  std::string names = checked(elf.getSectionStringTable(table), kWhat).str();

  const size_t name = names.size();
  names.append(binary::kKeptPtxSection).push_back('\0');
  Section& name_table = sections.at(header.e_shstrndx);
  name_table = append_section(cubin, name_table.sh_name, SHT_STRTAB, names);
  for (const std::string& text : modules)
    sections.push_back(append_section(cubin, name, SHT_PROGBITS, text));
  return with_tables(std::move(cubin), header, sections);
}

// In the layout before CUDA 13, whose flags hold the target and the virtual target.
std::string empty_cubin(arch::Target target) {
  Header header{};
  std::copy_n(ElfMagic, 4, header.e_ident);
  header.e_ident[EI_CLASS] = ELFCLASS64;
  header.e_ident[EI_DATA] = ELFDATA2LSB;
  header.e_ident[EI_VERSION] = EV_CURRENT;
  header.e_ident[EI_OSABI] = ELFOSABI_CUDA;
  header.e_ident[EI_ABIVERSION] = ELFABIVERSION_CUDA_V1;
  header.e_type = ET_EXEC;
  header.e_machine = EM_CUDA;
  header.e_version = EV_CURRENT;
  header.e_flags = target.capability | target.capability << 16;
  header.e_ehsize = sizeof(Header);
  header.e_shentsize = sizeof(Section);
  header.e_shstrndx = 1;
  std::string file(sizeof header, '\0');
  const Section names = append_section(file, 0, SHT_STRTAB, std::string(1, '\0'));
  return with_tables(std::move(file), header, {{}, names});
}

bool imports_symbol(const std::string& cubin, std::string_view prefix) {
  const Elf elf = checked(Elf::create(cubin), kWhat);
  for (const Section& section : checked(elf.sections(), kWhat)) {
    if (section.sh_type != SHT_SYMTAB) continue;
    const llvm::StringRef names = checked(elf.getStringTableForSymtab(section), kWhat);
    for (const Elf::Elf_Sym& symbol : checked(elf.symbols(&section), kWhat)) {
      if (symbol.isUndefined() && checked(symbol.getName(names), kWhat).starts_with(prefix))
        return true;
    }
  }
  return false;
}

}  // namespace softwarp::compiler
