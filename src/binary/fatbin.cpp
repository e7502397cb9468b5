#include "binary/fatbin.h"

#include <fmt/core.h>
#include <lz4.h>
#include <zstd.h>

#include <cstring>

#include "binary/bytes.h"

namespace softwarp::binary {
namespace {

struct Header {
  std::uint32_t magic = kFatbinMagic;
  std::uint16_t version = 1;
  std::uint16_t header_size = sizeof(Header);
  std::uint64_t entries_size = 0;
};

// Offsets count from the start of the entry.
struct Extent {
  std::uint32_t offset = 0;
  std::uint32_t length = 0;
};

struct Entry {
  ImageKind kind = ImageKind::ptx;
  std::uint16_t version = 0x0101;
  std::uint32_t header_size = 0;
  std::uint64_t payload_size = 0;  // padded
  std::uint32_t compressed_size = 0;
  std::uint32_t options_record = 0;  // the offset of an Extent
  std::uint16_t minor = 0;
  std::uint16_t major = 0;
  std::uint32_t architecture = 0;
  Extent name;
  std::uint64_t flags = 0;
  std::uint64_t unused = 0;
  std::uint64_t uncompressed_size = 0;
};
static_assert(sizeof(Header) == 16 && sizeof(Entry) == 64);

constexpr std::uint64_t kAlwaysSet = 0x11;
constexpr std::uint64_t kDebug = 0x2;
constexpr std::uint64_t kLz4 = 0x2000;
constexpr std::uint64_t kZstd = 0x8000;
constexpr std::uint64_t kSpecific = 0x100000;
constexpr std::uint64_t kFamily = 0x200000;
constexpr std::uint64_t kBlackwellCubin = 0x1000000;  // nvcc sets it from sm_100 on

constexpr std::size_t kAlignment = 8;
constexpr std::size_t kLz4BestRatio = 255;
constexpr std::size_t kZstdBestRatio = ZSTD_BLOCKSIZE_MAX / 4;  // a block of one repeated byte

std::string_view extent_of(std::string_view bytes) {
  if (!is_fatbin(bytes)) throw FormatError("a fatbin does not start with its magic number");
  const auto header = read_at<Header>(bytes, 0, "a fatbin's header");
  if (header.version != 1 || header.header_size < sizeof header)
    throw FormatError(fmt::format("a fatbin has an unknown version ({}) or header size ({})",
                                  header.version, header.header_size));
  slice(bytes, header.header_size, header.entries_size, "a fatbin");
  return bytes.substr(0, header.header_size + header.entries_size);
}

Image read_image(const Entry& entry, std::string_view head, std::string_view payload) {
  if (entry.architecture > 9999) throw FormatError("a fatbin entry has a damaged architecture");
  Image image{.kind = entry.kind,
              .target = {static_cast<int>(entry.architecture)},
              .version = {entry.major, entry.minor},
              .debug = (entry.flags & kDebug) != 0,
              .payload = payload,
              .unpacked_size = payload.size()};
  if (entry.flags & kFamily) image.target.suffix = arch::Suffix::family;
  if (entry.flags & kSpecific) image.target.suffix = arch::Suffix::specific;
  image.name = up_to_nul(slice(head, entry.name.offset, entry.name.length, "an image's name"));
  if (entry.kind == ImageKind::ptx && entry.options_record != 0) {
    const auto options = read_at<Extent>(head, entry.options_record, "an image's option record");
    image.options = up_to_nul(slice(head, options.offset, options.length, "an image's options"));
  }
  if (entry.flags & (kLz4 | kZstd)) {
    image.compression = entry.flags & kZstd ? Compression::zstd : Compression::lz4;
    image.payload = slice(payload, 0, entry.compressed_size, "a compressed image");
    image.unpacked_size = entry.uncompressed_size;
  }
  return image;
}

std::string decompress(const Image& image) {
  const std::string_view packed = image.payload;
  const std::size_t size = image.unpacked_size;
  if (size > kMaxImageSize)
    throw FormatError(fmt::format("the {} image claims {} bytes, and the limit is {}",
                                  image.target_name(), size, kMaxImageSize));
  const auto damaged = [&] {
    return FormatError(fmt::format("the {} image does not decompress", image.target_name()));
  };
  // A claim that the payload cannot honour is refused before memory is spent on it.
  const bool is_zstd = image.compression == Compression::zstd;
  if (size > packed.size() * (is_zstd ? kZstdBestRatio : kLz4BestRatio)) throw damaged();

  std::string plain(size, '\0');
  const std::size_t written =
      is_zstd ? ZSTD_decompress(plain.data(), size, packed.data(), packed.size())
              : LZ4_decompress_safe(packed.data(), plain.data(), static_cast<int>(packed.size()),
                                    static_cast<int>(size));
  if (written != size) throw damaged();
  return plain;
}

std::string compress(std::string_view plain, Compression compression) {
  const int size = static_cast<int>(plain.size());
  const bool is_zstd = compression == Compression::zstd;
  std::string packed(is_zstd ? ZSTD_compressBound(size) : LZ4_compressBound(size), '\0');
  packed.resize(
      is_zstd ? ZSTD_compress(packed.data(), packed.size(), plain.data(), size, ZSTD_CLEVEL_DEFAULT)
              : LZ4_compress_default(plain.data(), packed.data(), size,
                                     static_cast<int>(packed.size())));
  return packed;
}

void pad(std::string& bytes) {
  bytes.resize((bytes.size() + kAlignment - 1) / kAlignment * kAlignment);
}

Extent append_text(std::string& head, std::string_view text) {
  const Extent extent{static_cast<std::uint32_t>(head.size()),
                      static_cast<std::uint32_t>(text.size())};
  head.append(text).push_back('\0');
  pad(head);
  return extent;
}

std::uint64_t flags_of(const Image& image) {
  std::uint64_t flags = kAlwaysSet;
  if (image.debug) flags |= kDebug;
  if (image.compression == Compression::lz4) flags |= kLz4;
  if (image.compression == Compression::zstd) flags |= kZstd;
  if (image.target.suffix == arch::Suffix::specific) flags |= kSpecific;
  if (image.target.suffix == arch::Suffix::family) flags |= kFamily;
  if (image.kind == ImageKind::cubin && image.target.capability >= 100) flags |= kBlackwellCubin;
  return flags;
}

void append_entry(std::string& fatbin, const Image& image) {
  if (image.payload.size() >= kMaxImageSize)
    throw FormatError(fmt::format("the {} image is larger than the limit of {} bytes",
                                  image.target_name(), kMaxImageSize));
  Entry entry{.kind = image.kind,
              .minor = static_cast<std::uint16_t>(image.version.minor),
              .major = static_cast<std::uint16_t>(image.version.major),
              .architecture = static_cast<std::uint32_t>(image.target.capability),
              .flags = flags_of(image)};

  std::string payload(image.payload);
  if (image.kind == ImageKind::ptx) payload.push_back('\0');
  if (image.compression != Compression::none) {
    entry.uncompressed_size = payload.size();
    payload = compress(payload, image.compression);
    entry.compressed_size = payload.size();
  }
  pad(payload);
  entry.payload_size = payload.size();

  std::string head(sizeof entry, '\0');
  if (!image.name.empty()) entry.name = append_text(head, image.name);
  if (image.kind == ImageKind::ptx) {
    entry.options_record = head.size();
    head.resize(head.size() + sizeof(Extent));
    const Extent options = append_text(head, image.options);
    std::memcpy(&head[entry.options_record], &options, sizeof options);
  }
  entry.header_size = head.size();
  std::memcpy(head.data(), &entry, sizeof entry);
  fatbin.append(head).append(payload);
}

}  // namespace

std::string Image::target_name() const {
  if (kind == ImageKind::lto) return "lto_" + target.number();
  return kind == ImageKind::cubin ? target.real_name() : target.virtual_name();
}

bool is_fatbin(std::string_view bytes) {
  return bytes.size() >= sizeof kFatbinMagic &&
         read_at<std::uint32_t>(bytes, 0, "a fatbin") == kFatbinMagic;
}

std::string_view fatbin_at(const void* address) {
  return extent_of({static_cast<const char*>(address), std::size_t{1} << 40});
}

std::vector<Image> read_fatbin(std::string_view bytes) {
  std::string_view rest = extent_of(bytes);
  rest.remove_prefix(read_at<Header>(rest, 0, "a fatbin's header").header_size);
  std::vector<Image> images;
  while (!rest.empty()) {
    const auto entry = read_at<Entry>(rest, 0, "a fatbin entry");
    if (entry.header_size < sizeof entry) throw FormatError("a fatbin entry has a damaged header");
    const auto payload = slice(rest, entry.header_size, entry.payload_size, "a fatbin's image");
    if (entry.kind == ImageKind::ptx || entry.kind == ImageKind::cubin ||
        entry.kind == ImageKind::lto)
      images.push_back(read_image(entry, rest.substr(0, entry.header_size), payload));
    rest.remove_prefix(entry.header_size + payload.size());
  }
  return images;
}

std::vector<std::vector<Image>> read_link_inputs(const FatbinWrapper& wrapper) {
  std::vector<std::vector<Image>> inputs;
  if (wrapper.version != 2 || wrapper.inputs == nullptr) return inputs;
  for (const void* const* input = wrapper.inputs; *input != nullptr; ++input)
    inputs.push_back(read_fatbin(fatbin_at(*input)));
  return inputs;
}

std::vector<std::string_view> split_fatbins(std::string_view bytes) {
  std::vector<std::string_view> fatbins;
  // The linker pads between them with zeros.
  for (std::size_t at = 0; (at = bytes.find_first_not_of('\0', at)) != std::string_view::npos;
       at += fatbins.back().size())
    fatbins.push_back(extent_of(bytes.substr(at)));
  return fatbins;
}

std::string unpack(const Image& image) {
  std::string plain =
      image.compression == Compression::none ? std::string(image.payload) : decompress(image);
  if (image.kind == ImageKind::ptx) plain.resize(up_to_nul(plain).size());
  return plain;
}

std::string write_fatbin(std::span<const Image> images) {
  std::string fatbin(sizeof(Header), '\0');
  for (const Image& image : images) append_entry(fatbin, image);
  const Header header{.entries_size = fatbin.size() - sizeof(Header)};
  std::memcpy(fatbin.data(), &header, sizeof header);
  return fatbin;
}

}  // namespace softwarp::binary
