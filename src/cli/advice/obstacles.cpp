#include "cli/advice/obstacles.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "binary/bytes.h"
#include "binary/elf_file.h"
#include "ptx/program.h"
#include "support/paths.h"
#include "support/source_names.h"

namespace softwarp::cli {
namespace {

using binary::ElfFile;

// Calls `visit` with each entry of the sections of this type, and the strings that they refer to.
template <class Entry>
void for_each_entry(const ElfFile& file, std::uint32_t type, auto visit) {
  for (const binary::Section& section : file.sections) {
    if (section.type != type || section.link >= file.sections.size()) continue;
    const std::string_view table = file.contents(section);
    const std::string_view strings = file.contents(file.sections[section.link]);
    for (std::size_t at = 0; at + sizeof(Entry) <= table.size(); at += sizeof(Entry))
      visit(binary::read_at<Entry>(table, at, "an ELF table"), strings);
  }
}

struct Linkage {
  std::set<std::string_view> libraries;
  std::set<std::string_view> defined, imported;  // of CUDA's names
};

Linkage linkage_of(const ElfFile& file) {
  Linkage linkage;
  for_each_entry<Elf64_Dyn>(file, SHT_DYNAMIC, [&](Elf64_Dyn entry, std::string_view strings) {
    if (entry.d_tag == DT_NEEDED)
      linkage.libraries.insert(binary::string_at(strings, entry.d_un.d_val));
  });
  for (const std::uint32_t type : {SHT_SYMTAB, SHT_DYNSYM})
    for_each_entry<Elf64_Sym>(file, type, [&](Elf64_Sym symbol, std::string_view strings) {
      const std::string_view name = binary::string_at(strings, symbol.st_name);
      if (!name.starts_with("cu") && !name.starts_with("__cuda")) return;
      (symbol.st_shndx == SHN_UNDEF ? linkage.imported : linkage.defined).insert(name);
    });
  return linkage;
}

bool is_closed_to_us(std::string_view library) {
  constexpr std::string_view kAbsent[] = {
      "libcudnn",  "libcudss",   "libcufile",  "libcutensor",   "libnpp",
      "libnvjpeg", "libnvinfer", "libnvshmem", "libcusparseLt", "libcusolverMg"};
  constexpr std::string_view kReplaced[] = {"libcublas",   "libcufft",    "libcurand",
                                            "libcusolver", "libcusparse", "libnccl"};
  const auto starts = [&](std::string_view prefix) { return library.starts_with(prefix); };
  std::error_code ignored;
  return std::ranges::any_of(kAbsent, starts) ||
         (std::ranges::any_of(kReplaced, starts) &&
          !std::filesystem::exists(fmt::format("{}/lib/softwarp/{}", install_root(), library),
                                   ignored));
}

Obstacle obstacle_in(const std::vector<ptx::Source>& sources) try {
  const ptx::Program program(sources);
  for (std::size_t i = 0; i < program.kernels().size(); ++i) {
    if (const std::string missing = program.lower(i).unsupported; !missing.empty())
      return {Emulation::partly, function_name(program.kernels()[i].name) + ": " + missing};
  }
  return {};
} catch (const ptx::Error& error) {
  // What an object leaves undefined may come with the link.
  if (error.kind() == ptx::ErrorKind::UnresolvedSymbol) return {.is_examined = false};
  return {Emulation::none, error.what()};
}

}  // namespace

Obstacle CodeExaminer::examine(const binary::Image& image, const binary::Runnable& code,
                               bool is_relocatable) {
  if (const auto found = known_.find(&image); found != known_.end()) return found->second;
  std::vector<ptx::Source> sources;
  for (const binary::PtxModule& module : code.modules) {
    if (module.text.size() > budget_) return {.is_examined = false};
    budget_ -= module.text.size();
    if (!binary::is_device_runtime(module.text))
      sources.push_back(
          {module.text, module.options, "its PTX", module.is_assembled, is_relocatable});
  }
  return known_[&image] = sources.empty() ? Obstacle() : obstacle_in(sources);
}

Obstacle CodeExaminer::examine(std::span<const binary::Image> module, const binary::Image& ptx) {
  if (const auto found = known_.find(&ptx); found != known_.end()) return found->second;
  if (ptx.unpacked_size > budget_) return {.is_examined = false};
  return examine(ptx, binary::ptx_to_run(module, ptx, {}), false);
}

Obstacle obstacle_in_linkage(std::string_view bytes) {
  if (binary::file_kind(bytes) != binary::FileKind::elf) return {};
  const ElfFile file = binary::read_elf(bytes);
  const auto header = binary::read_at<Elf64_Ehdr>(bytes, 0, "the ELF header");
  if (header.e_machine != EM_X86_64) return {Emulation::none, "its host code is not for x86-64"};
  if (file.type == ET_REL) return {};
  const Linkage linkage = linkage_of(file);
  if (linkage.libraries.empty() && !file.find(".interp") && header.e_entry != 0)
    return {Emulation::none, "it is fully static; link it dynamically"};

  const auto is_old_runtime = [](std::string_view name) {
    return name.starts_with("libcudart.so.") && name != "libcudart.so.12" &&
           name != "libcudart.so.13";
  };
  if (linkage.defined.contains("cudaBindTexture") ||
      std::ranges::any_of(linkage.libraries, is_old_runtime))
    return {Emulation::none,
            "its runtime is not that of CUDA 12 or 13; build it with one of those"};
  constexpr std::string_view kRegister = "__cudaRegisterFatBinary";
  if (file.find(".nvFatBinSegment") && !linkage.defined.contains(kRegister) &&
      !linkage.imported.contains(kRegister))
    return {Emulation::none,
            "its static runtime is stripped; do not strip it, or link it with "
            "--cudart shared"};

  for (const std::string_view library : linkage.libraries)
    if (is_closed_to_us(library))
      return {Emulation::partly, fmt::format("its calls of {} fail", library)};
  for (const char* name : {"cublasCreate_v2", "cufftDestroy", "curandCreateGenerator",
                           "cusolverDnCreate", "cusparseCreate", "cudnnCreate"})
    if (linkage.defined.contains(name))
      return {Emulation::partly,
              fmt::format("it holds NVIDIA's own {}; link that library dynamically", name)};
  return {};
}

}  // namespace softwarp::cli
