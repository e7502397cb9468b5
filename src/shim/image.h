// An ELF file as it is loaded, and changes to its tables.
#pragma once

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <span>
#include <utility>

namespace softwarp::shim {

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

  // Does nothing if the word is not in this file.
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
    if (access == 0) return;
    void* page = reinterpret_cast<void*>(address - address % page_size);
    if (mprotect(page, page_size, access | PROT_WRITE) != 0) return;
    word = value;
    mprotect(page, page_size, access);
  }

  // `visit` gets the name of each symbol that it imports, and the word that holds the address.
  void for_each_import(auto visit) const {
    const auto* symbols = dynamic_table<Elf64_Sym>(DT_SYMTAB);
    const auto* names = dynamic_table<char>(DT_STRTAB);
    for (const auto [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
      const std::size_t count = dynamic_value(size) / sizeof(Elf64_Rela);
      for (const Elf64_Rela& relocation : std::span(dynamic_table<Elf64_Rela>(table), count)) {
        const auto type = ELF64_R_TYPE(relocation.r_info);
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
        visit(names + symbols[ELF64_R_SYM(relocation.r_info)].st_name,
              *reinterpret_cast<std::uintptr_t*>(base_ + relocation.r_offset));
      }
    }
  }

 private:
  std::uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
};

}  // namespace softwarp::shim
