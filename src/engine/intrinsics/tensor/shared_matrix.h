// A matrix in shared memory, as its descriptor lays it out.
#pragma once

#include <optional>

#include "engine/intrinsics/accessor.h"
#include "engine/intrinsics/tensor/core_matrix.h"

namespace softwarp::engine::intrinsics {

class SharedMatrix {
 public:
  struct Elements {
    // The size of one, if they are contiguous along M or N rather than along K.
    uint32_t transposed_bytes = 0;
    // 4 or 6, if each 16 bytes start with 16 of so many bits. They are widened to bytes.
    uint32_t packed_bits = 0;
  };

  // For wgmma, whose lanes read a row each.
  SharedMatrix(const WarpCall& call, uint64_t descriptor, Elements elements)
      : memory_(call, AccessKind::Read),
        elements_(elements),
        start_(field(descriptor, 0)),
        leading_(field(descriptor, 16)),
        stride_(field(descriptor, 32)),
        base_(descriptor >> 49 & 7),
        chunks_(descriptor >> 62 == 0 ? 1 : 16 >> (descriptor >> 62)) {}
  // For one thread of tcgen05, in the block of that rank.
  SharedMatrix(const WarpCall& call, uint32_t lane, uint32_t rank, uint64_t descriptor,
               Elements elements);

  // The `outer`-th 8 rows of A or columns of B, and the `inner`-th 16 bytes of K.
  CoreMatrix read(uint32_t outer, uint32_t inner, uint32_t rows = CoreMatrix::kRows) {
    if (elements_.transposed_bytes == 1) return read_transposed<uint8_t>(outer, inner);
    if (elements_.transposed_bytes == 2) return read_transposed<uint16_t>(outer, inner);
    if (elements_.transposed_bytes == 4) return read_transposed<uint32_t>(outer, inner);
    const uint32_t first = offset_of(outer, inner);
    if (elements_.packed_bits != 0) return read_packed(first, rows);
    CoreMatrix matrix;
    for (uint32_t row = 0; row < rows; ++row)
      std::memcpy(&matrix.rows[row], bytes_at(row, first + row * pitch(), kChunk), kChunk);
    return matrix;
  }

 private:
  static constexpr uint32_t kChunk = CoreMatrix::kRowBytes;
  static constexpr uint32_t kLine = 128;

  static uint32_t field(uint64_t descriptor, int position) {
    return (descriptor >> position & 0x3fff) * kChunk;
  }
  uint32_t pitch() const { return chunks_ * kChunk; }

  const std::byte* bytes_at(uint32_t row, uint32_t plain, uint32_t size) {
    const uint32_t address = plain ^ ((plain / kLine - base_) * atom_ & (pitch() - 1));
    return memory_.at(lane_.value_or(row), address + block_, size, 1);
  }

  uint32_t offset_of(uint32_t outer, uint32_t inner) const {
    if (chunks_ == 1) return start_ + outer * stride_ + inner * leading_;
    if (const uint32_t at = start_ % kLine + inner * kChunk; goes_on_at_leading_ && at >= kLine)
      return leading_ + (at - kLine) + outer * stride_;
    return start_ + inner % chunks_ * kChunk + inner / chunks_ * leading_ + outer * stride_;
  }

  // Memory has 8 rows, or 4 with wide atoms, of terms that follow each other, and then a stride.
  template <class Element>
  CoreMatrix read_transposed(uint32_t outer, uint32_t inner) {
    constexpr uint32_t kTerms = kChunk / sizeof(Element);
    constexpr uint32_t kRun = CoreMatrix::kRows * sizeof(Element);
    const uint32_t group = CoreMatrix::kRows * kChunk / atom_;
    const uint32_t along = chunks_ == 1 ? stride_ : leading_;
    const uint32_t across = chunks_ == 1 ? leading_ : stride_;
    const uint32_t first = start_ + (outer * kRun & (pitch() - 1)) +
                           outer * kRun / pitch() * along + inner * kTerms / group * across;
    CoreMatrix terms;
    for (uint32_t k = 0; k < kTerms; ++k) {
      const uint32_t plain = first + k % 8 * pitch() + k / 8 * across;
      std::memcpy(reinterpret_cast<std::byte*>(&terms) + k * kRun, bytes_at(k, plain, kRun), kRun);
    }
    return transpose<Element, kTerms>(terms);
  }

  CoreMatrix read_packed(uint32_t first, uint32_t rows);

  Accessor memory_;
  Elements elements_;
  std::optional<uint32_t> lane_;
  uint32_t block_ = 0;  // the top byte of its addresses
  uint32_t start_, leading_, stride_;
  uint32_t base_;           // where the swizzle pattern starts, in lines
  uint32_t chunks_;         // in a swizzled row; 1 without a swizzle
  uint32_t atom_ = kChunk;  // the bytes that a swizzle moves together
  // `leading_` is an address, where rows go on that reach the end of their line.
  bool goes_on_at_leading_ = false;
};

}  // namespace softwarp::engine::intrinsics
