#include "binary/elf_file.h"

#include <ar.h>
#include <gelf.h>

#include <charconv>
#include <memory>

#include "binary/bytes.h"

namespace softwarp::binary {
namespace {

using Handle = std::unique_ptr<Elf, int (*)(Elf*)>;

[[noreturn]] void fail(const char* what) {
  throw FormatError(std::string(what) + " is truncated or damaged: " + elf_errmsg(-1));
}

Handle open(std::string_view bytes) {
  elf_version(EV_CURRENT);
  Handle handle(elf_memory(const_cast<char*>(bytes.data()), bytes.size()), elf_end);
  if (!handle) fail("the file");
  return handle;
}

}  // namespace

const Section* ElfFile::find(std::string_view name) const {
  for (const Section& section : sections)
    if (section.name == name) return &section;
  return nullptr;
}

std::string_view ElfFile::contents(const Section& section) const {
  if (section.type == SHT_NOBITS) return {};
  return slice(bytes, section.offset, section.size, "an ELF section");
}

bool is_elf(std::string_view bytes) { return bytes.starts_with(ELFMAG); }

bool is_archive(std::string_view bytes) { return bytes.starts_with(ARMAG); }

ElfFile read_elf(std::string_view bytes) {
  const Handle elf = open(bytes);
  GElf_Ehdr header;
  if (!gelf_getehdr(elf.get(), &header)) fail("the ELF header");
  ElfFile file{bytes, header.e_flags, header.e_type, header.e_ident[EI_ABIVERSION]};
  // libelf takes a file whose section table is cut off for one without sections.
  slice(bytes, header.e_shoff, std::uint64_t{header.e_shnum} * header.e_shentsize,
        "the ELF section table");

  std::size_t count = 0;
  std::size_t names_index = 0;
  if (elf_getshdrnum(elf.get(), &count) != 0) fail("the ELF section table");
  if (count == 0) return file;
  std::vector<std::uint32_t> name_offsets;
  for (std::size_t i = 0; i < count; ++i) {
    GElf_Shdr s;
    if (!gelf_getshdr(elf_getscn(elf.get(), i), &s)) fail("an ELF section header");
    file.sections.push_back(
        {{}, s.sh_type, s.sh_flags, s.sh_link, s.sh_info, s.sh_offset, s.sh_size});
    name_offsets.push_back(s.sh_name);
  }
  if (elf_getshdrstrndx(elf.get(), &names_index) != 0 || names_index >= count)
    throw FormatError("the ELF file has no table of section names");
  const std::string_view names = file.contents(file.sections[names_index]);
  for (std::size_t i = 0; i < count; ++i) file.sections[i].name = string_at(names, name_offsets[i]);
  return file;
}

std::vector<Member> read_archive(std::string_view bytes) {
  const Handle archive = open(bytes);
  std::vector<Member> members;
  std::uint64_t end = SARMAG;
  for (Elf_Cmd command = ELF_C_READ_MMAP; command != ELF_C_NULL && end < bytes.size();) {
    // libelf shortens a member that is cut off, so its own header is asked.
    const auto raw = read_at<ar_hdr>(bytes, end, "an archive member's header");
    std::uint64_t size = 0;
    std::from_chars(raw.ar_size, std::end(raw.ar_size), size);
    const std::string_view contents = slice(bytes, end + sizeof raw, size, "an archive member");
    end += sizeof raw + size + size % 2;

    const Handle member(elf_begin(-1, command, archive.get()), elf_end);
    const Elf_Arhdr* header = member ? elf_getarhdr(member.get()) : nullptr;
    if (!header) fail("an archive member");
    members.push_back({header->ar_name, contents});
    command = elf_next(member.get());
  }
  if (end < bytes.size()) fail("the archive");
  return members;
}

}  // namespace softwarp::binary
