// Saito and Matsumoto's Mersenne Twister for graphic processors, with the parameters that the
// toolkit's header has from them. Twisters take turns of 256 values.
#include <curand_mtgp32dc_p_11213.h>

#include <vector>

#include "libraries/common/parallel.h"
#include "libraries/curand/variates.h"

namespace softwarp::libraries::curand {
namespace {

constexpr int64_t kTurn = 256;

class Twister {
 public:
  Twister(const mtgp32_params_fast& parameters, uint32_t seed) : p_(parameters) {
    const uint32_t hidden = p_.tbl[4] ^ p_.tbl[8] << 16, folded = hidden + (hidden >> 16);
    const uint32_t filler = ((folded + (folded >> 8)) & 0xff) * 0x01010101;
    at(0) = seed;
    for (uint32_t i = 1; i < kWords; ++i)
      at(i) = (i == 1 ? hidden : filler) ^ (1812433253 * (at(i - 1) ^ at(i - 1) >> 30) + i);
  }

  uint32_t next() {
    uint32_t x = (at(0) & p_.mask) ^ at(1);
    x ^= x << p_.sh1 ^ at(p_.pos) >> p_.sh2;
    at(kWords) = x ^= p_.tbl[x & 15];
    uint32_t t = at(p_.pos - 1);
    t ^= t >> 16;
    ++first_;
    return x ^ p_.tmp_tbl[(t ^ t >> 8) & 15];
  }

 private:
  static constexpr uint32_t kWords = 11213 / 32 + 1;

  uint32_t& at(uint32_t i) { return ring_[(first_ + i) % ring_.size()]; }

  const mtgp32_params_fast& p_;
  std::array<uint32_t, 512> ring_{};
  uint32_t first_ = 0;
};

class Mtgp32 final : public Sequence {
 public:
  Mtgp32(uint64_t seed, int count) {
    for (int i = 0; i < count; ++i)
      twisters_.emplace_back(mtgp32dc_params_fast_11213[i], (seed ^ seed >> 32) + i + 1);
  }

  void fill(const Request& request) override {
    const auto count = static_cast<int64_t>(twisters_.size());
    const auto begin = static_cast<int64_t>(request.position % (count * kTurn));
    const int64_t end = begin + request.count;
    fill_draw_by_draw<uint32_t>(request, [&](auto* out, const auto& convert) {
      parallel_for(count, 16.0 * request.count / count, [&](int64_t first, int64_t last) {
        for (int64_t t = first; t < last; ++t)
          for (int64_t turn = t * kTurn; turn < end; turn += count * kTurn)
            for (int64_t i = std::max(turn, begin); i < std::min(turn + kTurn, end); ++i)
              out[i - begin] = convert(twisters_[t].next());
      });
    });
  }

 private:
  std::vector<Twister> twisters_;
};

}  // namespace

std::unique_ptr<Sequence> make_mtgp32(uint64_t seed, bool is_legacy) {
  return std::make_unique<Mtgp32>(seed, is_legacy ? 64 : 192);
}

}  // namespace softwarp::libraries::curand
