// wgmma: each warp computes its 16 rows when it meets the instruction.
#include "engine/intrinsics/tensor/shared_matrix.h"
#include "engine/intrinsics/tensor/tile_product.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::MatrixProduct;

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
    SharedMatrix source(call, *call.in<uint64_t>(0), {form.transposes_a ? 2U : 0});
    for (uint32_t i = 0; i < kOfA; ++i) a.add_copy(source.read(call.warp % 4 * 2 + i % 2, i / 2));
  } else {
    for (uint32_t i = 0; i < kOfA; ++i) a.add(call.in<CoreMatrix>(i));
  }
  const size_t rest = form.a_in_memory ? 1 : kOfA;
  SharedMatrix source(call, *call.in<uint64_t>(rest), {form.transposes_b ? 2U : 0});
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
