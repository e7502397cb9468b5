#include "binary/cubin.h"

#include <elf.h>

#include <algorithm>
#include <map>

#include "binary/bytes.h"
#include "binary/elf_file.h"
#include "binary/line_tables.h"

namespace softwarp::binary {
namespace {

constexpr int kFirstAbiWithNotes = 8;
constexpr std::uint32_t kSpecificFlag = 0x8;
constexpr std::uint32_t kOldSpecificFlag = 0x800;
constexpr unsigned char kEntrySymbol = 0x10;  // in st_other
constexpr std::size_t kReservedShared = 1024;

// Attributes in the sections .nv.info, .nv.info.KERNEL and .nv.compat.
constexpr std::uint8_t kSizedFormat = 4;
constexpr std::uint8_t kFrameSize = 0x11;
constexpr std::uint8_t kMinStackSize = 0x12;
constexpr std::uint8_t kRegisterCount = 0x2f;
constexpr std::uint8_t kBarrierCount = 0x4c;
constexpr std::uint8_t kCompatSpecific = 0x09;

struct Attribute {
  std::uint8_t format;
  std::uint8_t id;
  std::uint16_t value;  // in the sized format, the length of the data that follows
};

struct FunctionValue {
  std::uint32_t symbol;
  std::uint32_t value;
};

template <typename Visit>
void for_each_attribute(const ElfFile& elf, const Section* section, Visit visit) {
  for (std::string_view rest = section ? elf.contents(*section) : ""; !rest.empty();) {
    const auto attribute = read_at<Attribute>(rest, 0, "a cubin's attribute");
    const std::size_t length = attribute.format == kSizedFormat ? attribute.value : 0;
    visit(attribute, slice(rest, sizeof attribute, length, "a cubin's attribute"));
    rest.remove_prefix(sizeof attribute + length);
  }
}

std::string_view note_descriptor(const ElfFile& elf, std::string_view name) {
  const Section* section = elf.find(name);
  if (!section) return {};
  const std::string_view note = elf.contents(*section);
  const auto header = read_at<Elf64_Nhdr>(note, 0, "a cubin's note");
  const std::uint64_t padded_name = (std::uint64_t{header.n_namesz} + 3) / 4 * 4;
  return slice(note, sizeof header + padded_name, header.n_descsz, "a cubin's note");
}

void read_target(const ElfFile& elf, Cubin& cubin) {
  const bool has_notes = elf.abi_version >= kFirstAbiWithNotes;
  cubin.target.capability = static_cast<int>(elf.flags >> (has_notes ? 8 : 0) & 0xff);
  bool specific = elf.flags & (has_notes ? kSpecificFlag : kOldSpecificFlag);
  for_each_attribute(elf, elf.find(".nv.compat"), [&](Attribute attribute, std::string_view) {
    if (attribute.id == kCompatSpecific && attribute.value == 1) specific = true;
  });
  if (specific) cubin.target.suffix = arch::Suffix::specific;

  if (!has_notes) cubin.virtual_capability = static_cast<int>(elf.flags >> 16 & 0xff);
  // Written as 124 for 12.4.
  int toolkit =
      has_notes ? 0 : read_at<std::uint8_t>(elf.bytes, offsetof(Elf64_Ehdr, e_version), "");
  for (const char* name : {".note.nv.cuver", ".note.nv.cuinfo"})
    if (const auto note = note_descriptor(elf, name); !note.empty()) {
      cubin.virtual_capability = read_at<std::uint16_t>(note, 2, "a cubin's note");
      toolkit = read_at<std::uint16_t>(note, 4, "a cubin's note");
    }
  cubin.toolkit = {toolkit / 10, toolkit % 10};
}

std::string read_options(const ElfFile& elf) {
  struct ToolInfo {
    std::uint32_t version, object_name, tool, tool_version, tool_branch, arguments;
  };
  const std::string_view note = note_descriptor(elf, ".note.nv.tkinfo");
  if (note.size() < sizeof(ToolInfo)) return {};
  const auto info = read_at<ToolInfo>(note, 0, "a cubin's note");
  const std::string_view strings = note.substr(sizeof info);
  return std::string(info.arguments < strings.size() ? string_at(strings, info.arguments) : "");
}

// The kernels, by the index of their symbol.
std::map<std::uint32_t, KernelResources> find_kernels(const ElfFile& elf) {
  std::map<std::uint32_t, KernelResources> kernels;
  const Section* table = elf.find(".symtab");
  if (!table) return kernels;
  if (table->link >= elf.sections.size()) throw FormatError("a cubin's symbols have no names");
  const std::string_view symbols = elf.contents(*table);
  const std::string_view names = elf.contents(elf.sections[table->link]);
  std::size_t name_bytes = 0;
  for (std::uint32_t i = 0; i < symbols.size() / sizeof(Elf64_Sym); ++i) {
    const auto symbol = read_at<Elf64_Sym>(symbols, i * sizeof(Elf64_Sym), "a cubin's symbol");
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || !(symbol.st_other & kEntrySymbol) ||
        symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= elf.sections.size())
      continue;
    // Older cubins keep these counts in the header of the code's section, not in attributes.
    const Section& code = elf.sections[symbol.st_shndx];
    kernels[i] = {.name = std::string(string_at(names, symbol.st_name)),
                  .registers = static_cast<int>(code.info >> 24),
                  .barriers = static_cast<int>(code.flags >> 20 & 0x7f)};
    name_bytes += kernels[i].name.size();
    if (name_bytes > elf.bytes.size()) throw FormatError("a cubin's kernel names overlap");
  }
  return kernels;
}

std::vector<KernelResources> read_kernels(const ElfFile& elf, arch::Capability capability) {
  auto kernels = find_kernels(elf);
  for_each_attribute(elf, elf.find(".nv.info"), [&](Attribute attribute, std::string_view data) {
    if (data.size() != sizeof(FunctionValue)) return;
    const auto [symbol, value] = read_at<FunctionValue>(data, 0, "a cubin's attribute");
    const auto found = kernels.find(symbol);
    // All ones: unknown, as with recursion.
    if (found == kernels.end() || value == UINT32_MAX) return;
    KernelResources& kernel = found->second;
    if (attribute.id == kRegisterCount) kernel.registers = static_cast<int>(value & 0xffff);
    if (attribute.id == kFrameSize || attribute.id == kMinStackSize)
      kernel.local_bytes = std::max<std::size_t>(kernel.local_bytes, value);
  });

  std::map<std::string_view, const Section*> sections;
  for (const Section& section : elf.sections) sections[section.name] = &section;
  const auto find = [&](const std::string& name) {
    const auto found = sections.find(name);
    return found == sections.end() ? nullptr : found->second;
  };
  const std::size_t reserve = capability >= 90 && elf.type != ET_REL ? kReservedShared : 0;
  std::vector<KernelResources> result;
  for (auto& [symbol, kernel] : kernels) {
    if (const Section* shared = find(".nv.shared." + kernel.name))
      kernel.shared_bytes = shared->size - (shared->size >= reserve ? reserve : 0);
    for_each_attribute(elf, find(".nv.info." + kernel.name), [&](Attribute a, std::string_view) {
      if (a.id == kBarrierCount && a.format != kSizedFormat) kernel.barriers = a.value & 0xff;
    });
    result.push_back(std::move(kernel));
  }
  return result;
}

std::vector<std::string> read_ptx(const ElfFile& elf, std::string_view section_name) {
  std::vector<std::string> texts;
  std::size_t total = 0;
  for (const Section& section : elf.sections) {
    if (!section.name.starts_with(section_name)) continue;
    std::string& text = texts.emplace_back(elf.contents(section));
    std::ranges::replace(text, '\0', '\n');
    if ((total += text.size()) > elf.bytes.size()) throw FormatError("a cubin's sections overlap");
  }
  return texts;
}

}  // namespace

bool is_cubin(std::string_view bytes) {
  return is_elf(bytes) && bytes.size() >= sizeof(Elf64_Ehdr) &&
         read_at<Elf64_Ehdr>(bytes, 0, "the ELF header").e_machine == EM_CUDA;
}

std::string_view cubin_at(const void* address) {
  const std::string_view memory(static_cast<const char*>(address), std::size_t{1} << 31);
  const auto header = read_at<Elf64_Ehdr>(memory, 0, "the ELF header");
  // A cubin's two tables lie after its sections.
  std::size_t size = sizeof header;
  for (const std::string_view table :
       {slice(memory, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), "the section table"),
        slice(memory, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr), "the segment table")})
    size = std::max<std::size_t>(size, table.end() - memory.begin());
  return memory.substr(0, size);
}

Cubin read_cubin(std::string_view bytes) {
  if (!is_cubin(bytes)) throw FormatError("a cubin does not start with a GPU's ELF header");
  const ElfFile elf = read_elf(bytes);
  Cubin cubin{.is_relocatable = elf.type == ET_REL};
  read_target(elf, cubin);
  cubin.kernels = read_kernels(elf, cubin.target.capability);
  cubin.keeps_all_ptx = elf.find(kKeptPtxSection) != nullptr;
  cubin.ptx = read_ptx(elf, cubin.keeps_all_ptx ? kKeptPtxSection : kDebugPtxSection);
  cubin.options = read_options(elf);
  return cubin;
}

}  // namespace softwarp::binary
