// wgmma: each warp computes its 16 rows when it meets the instruction.
#include "engine/intrinsics/accessor.h"
#include "engine/intrinsics/tensor/tile_product.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::MatrixProduct;

// A matrix in shared memory, as its descriptor lays it out.
class SharedMatrix {
 public:
  SharedMatrix(const WarpCall& call, uint64_t descriptor, bool transposed)
      : memory_(call, AccessKind::Read),
        start_(field(descriptor, 0)),
        leading_(field(descriptor, 16)),
        stride_(field(descriptor, 32)),
        base_(descriptor >> 49 & 7),
        chunks_(descriptor >> 62 == 0 ? 1 : 16 >> (descriptor >> 62)),
        transposed_(transposed) {}

  // The `outer`-th 8 rows of A or columns of B, and the `inner`-th 16 bytes of K.
  CoreMatrix read(uint32_t outer, uint32_t inner) {
    const uint32_t first = start_ + offset_of(outer, inner);
    CoreMatrix matrix;
    for (uint32_t row = 0; row < CoreMatrix::kRows; ++row) {
      const uint32_t plain = first + row * chunks_ * kChunk;
      const uint32_t address = plain ^ ((plain / 128 - base_) & (chunks_ - 1)) * kChunk;
      std::memcpy(&matrix.rows[row], memory_.at(row, address, kChunk, kChunk), kChunk);
    }
    return transposed_ ? transpose<uint16_t>(matrix) : matrix;
  }

 private:
  static constexpr uint32_t kChunk = CoreMatrix::kRowBytes;

  static uint32_t field(uint64_t descriptor, int position) {
    return (descriptor >> position & 0x3fff) * kChunk;
  }

  uint32_t offset_of(uint32_t outer, uint32_t inner) const {
    if (chunks_ == 1) return outer * stride_ + inner * leading_;
    const uint32_t along = transposed_ ? outer : inner;
    const uint32_t across = transposed_ ? inner : outer;
    return along % chunks_ * kChunk + along / chunks_ * leading_ + across * stride_;
  }

  Accessor memory_;
  uint32_t start_, leading_, stride_;
  uint32_t base_;    // where the swizzle pattern starts, in rows of 128 bytes
  uint32_t chunks_;  // in a swizzled row; 1 without a swizzle
  bool transposed_;
};

template <size_t kMost>
class MatrixList {
 public:
  void add(const CoreMatrix* matrix) { pointers_[count_++] = matrix; }
  void add_copy(const CoreMatrix& matrix) { add(&(copies_[count_] = matrix)); }
  CoreMatrices all() const { return {pointers_.data(), count_}; }

 private:
  std::array<CoreMatrix, kMost> copies_;
  std::array<const CoreMatrix*, kMost> pointers_;
  size_t count_ = 0;
};

}  // namespace

void warpgroup_product(const WarpCall& call) {
  constexpr uint32_t kOfA = 4;
  constexpr uint32_t kMostTiles = 32;
  const MatrixProduct form = call.instruction.options.product;
  MatrixList<kOfA> a;
  if (form.a_in_memory) {
    SharedMatrix source(call, *call.in<uint64_t>(0), form.transposes_a);
    for (uint32_t i = 0; i < kOfA; ++i) a.add_copy(source.read(call.warp % 4 * 2 + i % 2, i / 2));
  } else {
    for (uint32_t i = 0; i < kOfA; ++i) a.add(call.in<CoreMatrix>(i));
  }
  const size_t rest = form.a_in_memory ? 1 : kOfA;
  SharedMatrix source(call, *call.in<uint64_t>(rest), form.transposes_b);
  const size_t tiles = call.instruction.options.count;
  MatrixList<kMostTiles * kOfA> b;
  for (uint32_t tile = 0; tile < tiles; ++tile) {
    for (uint32_t i = 0; i < (form.is_sparse ? kOfA : kOfA / 2); ++i)
      b.add_copy(source.read(tile, i));
  }
  multiply_tiles({form, rule_of_wgmma(form), a.all(), b.all(), call.operands + rest + 3,
                  call.results, call.in<uint32_t>(rest + 2), *call.in<uint32_t>(rest + 1)});
}

// With every product done at once, these matter only to observers.
void warpgroup_commit(const WarpCall&) {}
void warpgroup_wait(const WarpCall&) {}

}  // namespace softwarp::engine::intrinsics
