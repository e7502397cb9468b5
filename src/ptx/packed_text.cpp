#include "ptx/packed_text.h"

#include <zstd.h>

#include <algorithm>
#include <new>

namespace softwarp::ptx {
namespace {

constexpr uint32_t kBlockSize = 64 << 10;
constexpr int kQuickestLevel = 1;

// With buffers of the right size, zstd fails only for want of memory.
size_t checked(size_t result) {
  if (ZSTD_isError(result) != 0) throw std::bad_alloc();
  return result;
}

}  // namespace

PackedText pack_text(std::string_view text) {
  PackedText packed{.size = static_cast<uint32_t>(text.size())};
  std::string room(ZSTD_compressBound(std::min(packed.size, kBlockSize)), '\0');
  for (size_t start = 0; start < text.size(); start += kBlockSize) {
    const std::string_view plain = text.substr(start, kBlockSize);
    packed.blocks.emplace_back(room, 0,
                               checked(ZSTD_compress(room.data(), room.size(), plain.data(),
                                                     plain.size(), kQuickestLevel)));
  }
  return packed;
}

std::string TextReader::read(const PackedText& text, uint32_t offset, uint32_t size) {
  std::string part;
  part.reserve(size);
  for (uint32_t index = offset / kBlockSize; part.size() < size; ++index) {
    const std::string& block = text.blocks.at(index);
    std::string& plain = opened_[&block];
    if (plain.empty()) {
      plain.resize(std::min(text.size - index * kBlockSize, kBlockSize));
      checked(ZSTD_decompress(plain.data(), plain.size(), block.data(), block.size()));
    }
    part.append(plain, (offset + part.size()) % kBlockSize, size - part.size());
  }
  return part;
}

}  // namespace softwarp::ptx
