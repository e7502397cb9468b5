// ELF files and archives in memory, through libelf.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp::binary {

struct Section {
  std::string_view name;
  std::uint32_t type = 0;
  std::uint64_t flags = 0;
  std::uint32_t link = 0;
  std::uint32_t info = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct ElfFile {
  std::string_view bytes;
  std::uint32_t flags = 0;
  int type = 0;
  int abi_version = 0;
  std::vector<Section> sections;

  // Null if there is none.
  [[nodiscard]] const Section* find(std::string_view name) const;
  [[nodiscard]] std::string_view contents(const Section& section) const;
};

bool is_elf(std::string_view bytes);
bool is_archive(std::string_view bytes);

ElfFile read_elf(std::string_view bytes);

struct Member {
  std::string name;
  std::string_view bytes;
};

std::vector<Member> read_archive(std::string_view bytes);

}  // namespace softwarp::binary
