// L'Ecuyer's difference of two multiple recursive generators. Threads start 2^76 draws apart.
#include "libraries/curand/threads.h"
#include "libraries/curand/variates.h"

namespace softwarp::libraries::curand {
namespace {

constexpr int kLog2Spacing = 76;
constexpr uint64_t kFirstModulus = 4294967087, kSecondModulus = 4294944443;

// x[n] = a0 x[n - 3] + a1 x[n - 2] + a2 x[n - 1], modulo m.
template <uint64_t m, int64_t a0, int64_t a1, int64_t a2>
struct Recurrence {
  using State = std::array<uint32_t, 3>;
  using Jump = std::array<State, 3>;  // the images of the unit vectors

  static State seeded(uint64_t outer, uint64_t inner) {
    const auto scaled = [](uint64_t factor) { return static_cast<uint32_t>(12345 * factor % m); };
    return {scaled(outer), scaled(inner), scaled(outer)};
  }

  static State next(const State& x) {
    constexpr uint64_t kAboveZero = m << 22;
    const uint64_t sum = kAboveZero + a0 * x[0] + a1 * x[1] + a2 * x[2];
    return {x[1], x[2], static_cast<uint32_t>(sum % m)};
  }

  static State jumped(const Jump& jump, const State& x) {
    State sum{};
    for (int from = 0; from < 3; ++from)
      for (int to = 0; to < 3; ++to) sum[to] = (sum[to] + uint64_t{x[from]} * jump[from][to]) % m;
    return sum;
  }

  // Skips `draws`, and gives the jump from one thread to the next.
  static Jump skip(State& x, uint64_t draws) {
    Jump jump{next({1, 0, 0}), next({0, 1, 0}), next({0, 0, 1})};
    for (int exponent = 0; exponent < kLog2Spacing; ++exponent, draws >>= 1) {
      if (draws & 1) x = jumped(jump, x);
      jump = {jumped(jump, jump[0]), jumped(jump, jump[1]), jumped(jump, jump[2])};
    }
    return jump;
  }
};

using First = Recurrence<kFirstModulus, -810728, 1403580, 0>;
using Second = Recurrence<kSecondModulus, -1370589, 0, 527612>;

struct Mrg32k3a {
  // From 1 to the first modulus.
  double next() {
    x = First::next(x);
    y = Second::next(y);
    return static_cast<uint32_t>(x[2] - y[2] + (x[2] > y[2] ? 0 : kFirstModulus));
  }
  uint32_t bits() { return static_cast<uint32_t>(next() * 1.000000048662); }
  double uniform_double() { return next() * 2.3283065498378288e-10; }
  float uniform() { return static_cast<float>(uniform_double()); }
  std::array<float, 2> normals() {
    const float u = uniform();
    return box_muller(u, uniform());
  }
  std::array<double, 2> normal_doubles() {
    const double u = uniform_double();
    return box_muller(u, uniform_double());
  }

  First::State x;
  Second::State y;
};

}  // namespace

std::unique_ptr<Sequence> make_mrg32k3a(uint64_t seed, uint64_t offset, bool is_legacy) {
  const size_t threads = is_legacy ? 4096 : 81920;
  const uint64_t low = seed == 0 ? 1 : static_cast<uint32_t>(seed) ^ 0x55555555;
  const uint64_t high = seed == 0 ? 1 : seed >> 32 ^ 0xaaaaaaaa;
  std::vector engines(threads, Mrg32k3a{First::seeded(low, high), Second::seeded(high, low)});
  const auto x_jump = First::skip(engines[0].x, offset / threads);
  const auto y_jump = Second::skip(engines[0].y, offset / threads);
  for (size_t t = 1; t < threads; ++t)
    engines[t] = {First::jumped(x_jump, engines[t - 1].x),
                  Second::jumped(y_jump, engines[t - 1].y)};
  return std::make_unique<ItemSequence<Mrg32k3a>>(std::move(engines), offset);
}

}  // namespace softwarp::libraries::curand
