// The state of a generator, which a GPU keeps in its memory: it moves on when the work runs.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>

namespace softwarp::libraries::curand {

// The standard values that sequences give. Every distribution is a function of one of these.
enum class Draw : uint8_t {
  Bits,
  LongBits,
  Uniform,
  UniformDouble,
  Normal,
  NormalDouble,
  NormalAsCount,  // a Poisson count with a large mean: see GaussianCount
};

// The count nearest to a normal variate.
struct GaussianCount {
  double mean = 0, deviation = 0;

  uint32_t operator()(double standard) const {
    return static_cast<uint32_t>(std::lround(deviation * standard + mean));
  }
};

struct Request {
  Draw draw;
  uint64_t position;  // in the sequence's own units: see `length`
  int64_t count;
  void* out;
  GaussianCount to_count;
};

class Sequence {
 public:
  virtual ~Sequence() = default;
  virtual void fill(const Request& request) = 0;
  // How far `count` values move the position. Negative if there can be no such call.
  virtual int64_t length(Draw, int64_t count) const { return count; }
};

std::unique_ptr<Sequence> make_xorwow(uint64_t seed, uint64_t offset, bool seeds_each_thread);
std::unique_ptr<Sequence> make_mrg32k3a(uint64_t seed, uint64_t offset, bool is_legacy);
std::unique_ptr<Sequence> make_philox(uint64_t seed, uint64_t offset);
std::unique_ptr<Sequence> make_mtgp32(uint64_t seed, bool is_legacy);
// Word is uint32_t or uint64_t.
template <class Word>
std::unique_ptr<Sequence> make_sobol(int dimensions, bool is_scrambled);

}  // namespace softwarp::libraries::curand
