#include "binary/container.h"

#include <algorithm>

#include "binary/bytes.h"
#include "binary/cubin.h"
#include "binary/elf_file.h"

namespace softwarp::binary {
namespace {

// Removes and returns the next word of PTX, past blanks and comments.
std::string_view take_word(std::string_view& text) {
  const auto skip_past = [&](std::string_view end) {
    const std::size_t at = text.find(end, 2);
    text = at == std::string_view::npos ? "" : text.substr(at + end.size());
  };
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (text.starts_with("//"))
      skip_past("\n");
    else if (text.starts_with("/*"))
      skip_past("*/");
    else
      break;
  }
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n,/"));
  text.remove_prefix(word.size());
  return word;
}

Image cubin_image(std::string_view bytes) {
  return {.kind = ImageKind::cubin,
          .target = read_cubin(bytes).target,
          .payload = bytes,
          .unpacked_size = bytes.size()};
}

void add_fatbins(std::vector<Unit>& units, std::string_view bytes, const Unit& origin) {
  for (const std::string_view fatbin : split_fatbins(bytes))
    units.push_back({origin.member, origin.relocatable, read_fatbin(fatbin)});
}

void add_object(std::vector<Unit>& units, std::string_view bytes, const std::string& member) {
  if (is_cubin(bytes)) {
    units.push_back({member, false, {cubin_image(bytes)}});
    return;
  }
  const ElfFile elf = read_elf(bytes);
  std::uint64_t total = 0;
  for (const Section& section : elf.sections) {
    const bool relocatable = section.name == "__nv_relfatbin";
    if (!relocatable && section.name != ".nv_fatbin") continue;
    const std::string_view contents = elf.contents(section);
    total += contents.size();
    if (total > bytes.size()) throw FormatError("the ELF file's sections overlap");
    add_fatbins(units, contents, {member, relocatable});
  }
}

}  // namespace

FileKind file_kind(std::string_view bytes) {
  if (is_cubin(bytes)) return FileKind::cubin;
  if (is_elf(bytes)) return FileKind::elf;
  if (is_archive(bytes)) return FileKind::archive;
  if (is_fatbin(bytes)) return FileKind::fatbin;
  return ptx_image(bytes) ? FileKind::ptx : FileKind::unknown;
}

std::vector<Unit> find_units(std::string_view bytes) {
  std::vector<Unit> units;
  if (is_elf(bytes)) {
    add_object(units, bytes, "");
  } else if (is_archive(bytes)) {
    for (const Member& member : read_archive(bytes))
      if (is_elf(member.bytes)) add_object(units, member.bytes, member.name);
  } else if (is_fatbin(bytes)) {
    add_fatbins(units, bytes, {});
  } else if (const auto ptx = ptx_image(bytes)) {
    units.push_back({.images = {*ptx}});
  } else {
    throw FormatError("it is not an ELF file, an archive, a fatbin, a cubin or PTX");
  }
  return units;
}

std::optional<Image> ptx_image(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string_view rest = text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  if (take_word(rest) != ".version") return std::nullopt;
  const auto version = arch::parse_version(take_word(rest));
  if (take_word(rest) != ".target") return std::nullopt;
  const auto target = arch::parse_target(take_word(rest));
  if (!version || !target) return std::nullopt;
  return Image{
      .target = *target, .version = *version, .payload = text, .unpacked_size = text.size()};
}

}  // namespace softwarp::binary
