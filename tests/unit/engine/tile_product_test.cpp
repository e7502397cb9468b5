// The recorded suites run only the variant that suits the host. This ties the other one to it.
#include "engine/intrinsics/tensor/tile_product.h"

#include <gtest/gtest.h>

#include <random>

namespace softwarp::engine::intrinsics {
namespace {

using ir::Element;
using ir::Summation;

// `kept` narrows the exponents of 16-bit numbers, so that most sums stay finite.
void expect_same_tiles(ir::MatrixProduct form, uint8_t kept, std::mt19937& random) {
  struct alignas(64) Registers {
    CoreMatrix all[13];
  } in{}, narrow{}, wide{};
  const CoreMatrix* from[13];
  void* to_narrow[4];
  void* to_wide[4];
  for (size_t i = 0; i < std::size(from); ++i) {
    for (auto& row : in.all[i].rows) {
      for (size_t j = 0; j < row.size(); ++j) row[j] = random() & (j % 2 == 1 ? kept : 0xff);
    }
    from[i] = &in.all[i];
    to_narrow[i % 4] = &narrow.all[i % 4];
    to_wide[i % 4] = &wide.all[i % 4];
  }
  TileProduct product{form,
                      {from, 4},
                      {from + 4, form.is_sparse ? 4U : 2U},
                      reinterpret_cast<const void* const*>(from + 8),
                      to_narrow,
                      reinterpret_cast<const uint32_t*>(from[12])};
  avx2::multiply(product);
  product.d = to_wide;
  avx512::multiply(product);
  for (size_t i = 0; i < 4; ++i) EXPECT_EQ(narrow.all[i].rows, wide.all[i].rows);
}

TEST(TileProduct, GivesTheSameBitsWithAvx2AndAvx512) {
  if (!__builtin_cpu_supports("x86-64-v4")) GTEST_SKIP() << "the recorded suites run AVX2 here";
  using enum Element;
  const ir::MatrixProduct forms[] = {{F16, F16, F32},
                                     {F16, F16, F16},
                                     {BF16, BF16, F32},
                                     {TF32, TF32, F32},
                                     {E4M3, E5M2, F32, Summation::Split},
                                     {E4M3, E4M3, F16, Summation::Narrow},
                                     {E2M1InByte, E3M2, F32},
                                     {E2M1, E2M1, F32},
                                     {S8, U8, S32},
                                     {U4, S4, S32}};
  std::mt19937 random(1);
  for (ir::MatrixProduct form : forms) {
    for (const bool is_sparse : {false, true}) {
      form.is_sparse = is_sparse;
      for (const uint8_t kept : {0xff, 0xbf, 0xc3}) expect_same_tiles(form, kept, random);
    }
  }
}

}  // namespace
}  // namespace softwarp::engine::intrinsics
