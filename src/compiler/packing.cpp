#include "compiler/packing.h"

#include <elf.h>
#include <fmt/core.h>

#include <cstring>
#include <deque>

#include "binary/bytes.h"
#include "binary/container.h"
#include "binary/cubin.h"
#include "compiler/commands.h"
#include "compiler/error.h"
#include "support/file.h"

namespace softwarp::compiler {
namespace {

using binary::Compression;
using binary::ImageKind;

// The layout of cubins before CUDA 13, in which the flags hold the target and the virtual target.
constexpr unsigned char kCudaOsAbi = 0x33;
constexpr unsigned char kCudaAbiVersion = 7;

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Returns where the bytes went.
size_t append_aligned(std::string& file, std::string_view bytes) {
  const size_t offset = (file.size() + 7) / 8 * 8;
  file.resize(offset);
  file += bytes;
  return offset;
}

struct CompressionChoice {
  Compression method;
  bool includes_cubins;
};

CompressionChoice choose_compression(const Build& build) {
  std::string mode = build.options.compression;
  bool includes_cubins = false;
  for (std::string flag : build.options.fatbin_flags) {
    flag.erase(0, flag.find_first_not_of('-'));
    if (flag == "compress-all") {
      includes_cubins = true;
    } else if (flag == "compress=false") {
      mode = "none";
    } else if (flag.starts_with("compress-mode=")) {
      mode = flag.substr(flag.find('=') + 1);
    } else if (flag != "compress" && flag != "compress=true") {
      throw Error(fmt::format(
          "-Xfatbin takes -compress-all, -compress=false and -compress-mode=MODE, not '-{}'",
          flag));
    }
  }
  if (mode == "none") return {Compression::none, false};
  // Drivers read zstd only from CUDA 12.4 on, so older toolkits' default is LZ4.
  const bool is_default = mode.empty() || mode == "default";
  const bool wants_lz4 = mode == "speed" || (is_default && build.tools.cuda.major < 13);
  return {wants_lz4 ? Compression::lz4 : Compression::zstd,
          includes_cubins || mode == "size" || build.options.device_debug};
}

}  // namespace

std::string with_kept_ptx(std::string cubin, const Words& modules) {
  auto header = binary::read_at<Elf64_Ehdr>(cubin, 0, "the ELF header");
  std::vector<Elf64_Shdr> sections;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    sections.push_back(binary::read_at<Elf64_Shdr>(
        cubin, header.e_shoff + index * sizeof(Elf64_Shdr), "a section"));
  }
  Elf64_Shdr& name_table = sections.at(header.e_shstrndx);
  std::string names = cubin.substr(name_table.sh_offset, name_table.sh_size);
  const auto name = static_cast<Elf64_Word>(names.size());
  names.append(binary::kKeptPtxSection).push_back('\0');
  name_table.sh_offset = append_aligned(cubin, names);
  name_table.sh_size = names.size();
  for (const std::string& text : modules) {
    sections.push_back({.sh_name = name,
                        .sh_type = SHT_PROGBITS,
                        .sh_offset = append_aligned(cubin, text),
                        .sh_size = text.size(),
                        .sh_addralign = 1});
  }
  header.e_shoff = append_aligned(cubin, "");
  header.e_shnum = static_cast<Elf64_Half>(sections.size());
  for (const Elf64_Shdr& section : sections) cubin += bytes_of(section);
  return cubin.replace(0, sizeof header, bytes_of(header));
}

std::string empty_cubin(arch::Target target) {
  const auto capability = static_cast<Elf64_Word>(target.capability);
  const Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                                      EV_CURRENT, kCudaOsAbi, kCudaAbiVersion},
                          .e_type = ET_EXEC,
                          .e_machine = EM_CUDA,
                          .e_version = EV_CURRENT,
                          .e_shoff = sizeof(Elf64_Ehdr),
                          .e_flags = capability | capability << 16,
                          .e_ehsize = sizeof(Elf64_Ehdr),
                          .e_shentsize = sizeof(Elf64_Shdr),
                          .e_shnum = 2,
                          .e_shstrndx = 1};
  const Elf64_Shdr sections[2] = {
      {}, {.sh_type = SHT_STRTAB, .sh_offset = sizeof header + sizeof sections, .sh_size = 1}};
  return std::string(bytes_of(header)).append(bytes_of(sections)).append(1, '\0');
}

std::string pack_fatbin(const Build& build, const std::vector<ImageFile>& files) {
  const CompressionChoice compression = choose_compression(build);
  const std::string options = join(ptxas_options(build, build.is_relocatable()), " ");
  std::deque<std::string> contents;
  std::vector<binary::Image> images;
  for (const ImageFile& file : files) {
    binary::Image image{.kind = file.kind,
                        .target = file.target,
                        .version = {1, 8},
                        .debug = !build.optimizes_device(),
                        .payload = contents.emplace_back(read_file(file.path))};
    if (file.kind != ImageKind::cubin || compression.includes_cubins)
      image.compression = compression.method;
    if (file.kind == ImageKind::ptx) {
      const auto described = binary::ptx_image(image.payload);
      if (!described)
        throw Error(
            fmt::format("{} does not start as PTX does, with .version and .target", file.path));
      image.version = described->version;
      image.options = options;
    }
    images.push_back(image);
  }
  return binary::write_fatbin(images);
}

}  // namespace softwarp::compiler
