// The container that holds a program's GPU code. Bytes are passed as string_view.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arch/target.h"
#include "binary/error.h"

namespace softwarp::binary {

inline constexpr std::uint32_t kFatbinMagic = 0xba55ed50;
inline constexpr std::uint32_t kWrapperMagic = 0x466243b1;
inline constexpr std::size_t kMaxImageSize = std::size_t{1} << 30;  // once decompressed

// What a program hands to __cudaRegisterFatBinary.
struct FatbinWrapper {
  std::uint32_t magic;
  std::uint32_t version;  // 1: a translation unit; 2: the result of a device link
  const void* fatbin;
  const void* const* inputs;  // version 2: the fatbins that were linked, ended by null
};

enum class ImageKind : std::uint16_t { ptx = 1, cubin = 2, lto = 8 };
enum class Compression { none, lz4, zstd };

// One entry. Its views point into the bytes that it was read from.
struct Image {
  ImageKind kind = ImageKind::ptx;
  arch::Target target;
  arch::Version version;     // for PTX, that of its .version
  std::string_view name;     // the source path, with -G or -lineinfo
  std::string_view options;  // for ptxas, such as "--fmad false -maxrregcount=40"
  bool debug = false;        // built with -G
  Compression compression = Compression::none;
  std::string_view payload;
  std::size_t unpacked_size = 0;

  // "sm_90a", "compute_80" or "lto_80"
  [[nodiscard]] std::string target_name() const;
};

bool is_fatbin(std::string_view bytes);

// The extent of a fatbin that is known only by its address.
std::string_view fatbin_at(const void* address);

// The PTX, cubin and LTO entries of the fatbin with which `bytes` start. Decompresses nothing.
std::vector<Image> read_fatbin(std::string_view bytes);

// The images of each fatbin that was linked into this one; none if it is not the result of a link.
std::vector<std::vector<Image>> read_link_inputs(const FatbinWrapper& wrapper);

// Splits fatbins that lie back to back, as they do in a section.
std::vector<std::string_view> split_fatbins(std::string_view bytes);

// An image's contents, decompressed. PTX comes without its final NUL.
std::string unpack(const Image& image);

// Packs images. Here each `payload` holds the plain contents (PTX without a NUL) and `compression`
// says how to store them; `unpacked_size` is not read.
std::string write_fatbin(std::span<const Image> images);

}  // namespace softwarp::binary
