// wgmma: each warp computes its 16 rows when it meets the instruction.
#include <bit>
#include <optional>

#include "engine/intrinsics/tensor/tile_product.h"
#include "engine/warp_call.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::MatrixProduct;

// A matrix in shared memory, as its descriptor lays it out.
class SharedMatrix {
 public:
  SharedMatrix(const WarpCall& call, uint64_t descriptor, bool transposed)
      : call_(call),
        start_(field(descriptor, 0)),
        leading_(field(descriptor, 16)),
        stride_(field(descriptor, 32)),
        base_(descriptor >> 49 & 7),
        chunks_(descriptor >> 62 == 0 ? 1 : 16 >> (descriptor >> 62)),
        transposed_(transposed) {}

  // The `outer`-th 8 rows of A or columns of B, and the `inner`-th 16 bytes of K.
  CoreMatrix read(uint32_t outer, uint32_t inner) const {
    const uint32_t first = start_ + offset_of(outer, inner);
    CoreMatrix matrix;
    for (uint32_t row = 0; row < CoreMatrix::kRows; ++row) {
      const uint32_t plain = first + row * chunks_ * kChunk;
      const uint32_t address = plain ^ (plain / 128 - base_) % chunks_ * kChunk;
      std::memcpy(&matrix.rows[row],
                  call_.resolve(row, ir::Space::Shared, address, kChunk, kChunk, AccessKind::Read),
                  kChunk);
    }
    return transposed_ ? transpose_halves(matrix) : matrix;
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

  const WarpCall& call_;
  uint32_t start_, leading_, stride_;
  uint32_t base_;    // where the swizzle pattern starts, in rows of 128 bytes
  uint32_t chunks_;  // in a swizzled row; 1 without a swizzle
  bool transposed_;
};

struct Fragment {
  Fragment() = default;
  Fragment(const Fragment&) = delete;
  Fragment& operator=(const Fragment&) = delete;
  ~Fragment() = default;

  std::array<CoreMatrix, 4> matrices;
  std::array<const CoreMatrix*, 4> pointers{matrices.data(), &matrices[1], &matrices[2],
                                            &matrices[3]};
};

// Lanes whose predicate is false start from zero.
void clear_unless(uint32_t lanes, Tile& tile) {
  if (lanes == ir::kAllLanes) return;
  for (uint32_t row = 0; row < kTileRows; ++row) {
    const Ints quad = Ints{} + static_cast<int32_t>(lanes >> (row % 8 * 4) & 15);
    tile.rows[row] &= (quad & Ints{1, 2, 4, 8, 1, 2, 4, 8}) != 0;
  }
}

}  // namespace

void warpgroup_product(const WarpCall& call) {
  const auto product = std::bit_cast<MatrixProduct>(call.instruction.offset);
  Fragment a;
  if (product.a_in_memory) {
    const SharedMatrix source(call, *call.in<uint64_t>(0), product.transposes_a);
    for (uint32_t i = 0; i < 4; ++i) a.matrices[i] = source.read(call.warp % 4 * 2 + i % 2, i / 2);
  } else {
    for (size_t i = 0; i < 4; ++i) a.pointers[i] = call.in<CoreMatrix>(i);
  }
  const size_t rest = product.a_in_memory ? 1 : 4;
  const SharedMatrix source(call, *call.in<uint64_t>(rest), product.transposes_b);
  const uint32_t accumulating = *call.in<uint32_t>(rest + 1);
  const void* const* c = call.operands + rest + 3;

  std::optional<LeftFactor> left;
  if (product.a != ir::Element::B1) {
    left.emplace(product, a.pointers);
    if (product.is_sparse) left->read_metadata(product, call.in<uint32_t>(rest + 2));
  }
  Fragment b;
  const CoreMatrices columns(b.pointers.data(), product.is_sparse ? 4 : 2);
  const uint32_t step = Tile::registers_for(product.c);
  for (uint32_t reg = 0; reg < call.instruction.results.size(); reg += step) {
    for (uint32_t i = 0; i < columns.size(); ++i) b.matrices[i] = source.read(reg / step, i);
    Tile tile = Tile::from_registers(product.c, c + reg);
    clear_unless(accumulating, tile);
    if (left) {
      accumulate(product, *left, RightFactor(product, columns), tile);
    } else {
      accumulate_bits(product, a.pointers, columns, tile);
    }
    tile.to_registers(product.c, call.results + reg);
  }
}

}  // namespace softwarp::engine::intrinsics
