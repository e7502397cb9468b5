// Fills an array as PyTorch's element-wise random kernels do. Their threads take turns at runs of
// elements, and each gives its own sequence to its elements in order. softwarp/pytorch/philox.py
// declares these functions and structures again.
#include <cmath>
#include <cstring>

#include "libraries/common/parallel.h"
#include "libraries/torch/draws.h"

namespace softwarp::libraries::torch {

enum class Variate : int32_t {
  Word,
  LongWord,
  Uniform,
  UniformPair,  // only the first two of each block
  UniformDouble,
  Normal,
  NormalDouble,
};

struct Filling {
  Seed seed;
  uint64_t threads, run;
  double scale, shift;  // of real numbers, with one rounding
  Variate variate;
};

namespace {

using Block = std::array<uint32_t, 4>;

// `make` turns a block of four words into an array of values.
template <class Make>
void fill(const Filling& filling, void* memory, uint64_t count, const Make& make) {
  using Values = decltype(make(Block{}));
  auto* const out = static_cast<typename Values::value_type*>(memory);
  constexpr uint64_t kWidth = std::tuple_size_v<Values>;
  const uint64_t run = filling.run, round = filling.threads * run;
  const uint64_t threads = std::min(filling.threads, (count + run - 1) / run);
  const uint64_t blocks = ((count + round - 1) / round * run + kWidth - 1) / kWidth;
  parallel_for(static_cast<int64_t>(threads), 100.0 * blocks, [&](uint64_t begin, uint64_t end) {
    for (uint64_t block = 0; block < blocks; ++block) {
      std::array<uint64_t, kWidth> places{};  // of thread 0's values
      for (uint64_t k = 0, j = block * kWidth; k < kWidth; ++k, ++j)
        places[k] = j / run * round + j % run;
      for (uint64_t thread = begin; thread < end && places[0] + thread * run < count; ++thread) {
        const Values values = make(filling.seed.block(thread, block));
        for (uint64_t k = 0; k < kWidth; ++k)
          if (const uint64_t i = places[k] + thread * run; i < count) out[i] = values[k];
      }
    }
  });
}

template <class Make>
void fill_scaled(const Filling& filling, void* memory, uint64_t count, const Make& make) {
  using Real = typename decltype(make(Block{}))::value_type;
  const auto scale = static_cast<Real>(filling.scale), shift = static_cast<Real>(filling.shift);
  fill(filling, memory, count, [&](const Block& x) {
    auto values = make(x);
    for (Real& value : values) value = std::fma(value, scale, shift);
    return values;
  });
}

std::array<float, 4> uniforms(const Block& x) {
  using curand::uniform;
  return {uniform(x[0]), uniform(x[1]), uniform(x[2]), uniform(x[3])};
}

std::array<double, 2> doubles(const Block& x) {
  return {curand::uniform_double(x[0], x[1]), curand::uniform_double(x[2], x[3])};
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void softwarp_torch_fill(const Filling* filling,
                                                                   void* out, uint64_t count) {
  const auto words = [&](const auto& make) { fill(*filling, out, count, make); };
  const auto reals = [&](const auto& make) { fill_scaled(*filling, out, count, make); };
  switch (filling->variate) {
    case Variate::Word:
      return words([](const Block& x) { return x; });
    case Variate::LongWord:
      return words([](const Block& x) {
        return std::array{uint64_t{x[0]} << 32 | x[1], uint64_t{x[2]} << 32 | x[3]};
      });
    case Variate::Uniform:
      return reals([](const Block& x) { return uniforms(x); });
    case Variate::UniformPair:
      return reals([](const Block& x) { return std::array{uniforms(x)[0], uniforms(x)[1]}; });
    case Variate::UniformDouble:
      return reals([](const Block& x) { return doubles(x); });
    case Variate::Normal:
      return reals([](const Block& x) {
        const auto u = uniforms(x);
        const auto first = curand::box_muller(u[0], u[1]), second = curand::box_muller(u[2], u[3]);
        return std::array{first[0], first[1], second[0], second[1]};
      });
    case Variate::NormalDouble:
      return reals([](const Block& x) { return curand::box_muller(doubles(x)[0], doubles(x)[1]); });
  }
}

// Replaces each pair of a thread and a counter by its block, of flash attention's seven rounds.
extern "C" [[gnu::visibility("default")]] void softwarp_torch_flash_blocks(const Seed* seed,
                                                                           uint64_t* pairs,
                                                                           int64_t count) {
  parallel_for(count, 50, [&](int64_t begin, int64_t end) {
    for (uint64_t* pair = pairs + 2 * begin; pair != pairs + 2 * end; pair += 2)
      std::memcpy(pair, curand::philox(seed->seed, pair[0], pair[1], 7).data(), sizeof(Block));
  });
}

}  // namespace softwarp::libraries::torch
