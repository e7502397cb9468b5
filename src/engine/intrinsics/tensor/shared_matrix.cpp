#include "engine/intrinsics/tensor/shared_matrix.h"

#include <fmt/core.h>

namespace softwarp::engine::intrinsics {

SharedMatrix::SharedMatrix(const WarpCall& call, uint32_t lane, uint32_t rank, uint64_t descriptor,
                           Elements elements)
    : SharedMatrix(call, descriptor, elements) {
  lane_ = lane;
  if (rank != call.cluster_rank()) block_ = (rank + 1) << ir::kClusterRankShift;
  goes_on_at_leading_ = (descriptor >> 52 & 1) != 0;
  const bool has_wide_atoms = (descriptor >> 61 & 1) != 0;
  const char* fault = nullptr;
  if (has_wide_atoms && chunks_ != 1) {
    fault = "has no valid swizzling mode";
  } else if (elements.transposed_bytes != 0 && has_wide_atoms != (elements.transposed_bytes == 4)) {
    fault =
        "needs 32-byte swizzle atoms for a transposed tf32 factor, and for no other transposed one";
  }
  if (fault != nullptr) {
    call.fault(
        FaultKind::IllegalInstruction, lane,
        fmt::format("illegal instruction: the matrix descriptor {:#x} {},", descriptor, fault));
  }
  if (has_wide_atoms) {
    chunks_ = kLine / kChunk;
    atom_ = 2 * kChunk;
  }
}

// The products want fp4 in the middle of its byte.
CoreMatrix SharedMatrix::read_packed(uint32_t first, uint32_t rows) {
  const uint32_t bits = elements_.packed_bits, size = kChunk * bits / 8;
  CoreMatrix matrix{};
  for (uint32_t row = 0; row < rows; ++row)
    std::memcpy(&matrix.rows[row], bytes_at(row, first + row * pitch(), size), size);
  widen_to_bytes(matrix, bits, bits == 4 ? 2 : 0);
  return matrix;
}

}  // namespace softwarp::engine::intrinsics
