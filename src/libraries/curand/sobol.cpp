// Sobol's quasi-random points, in the order of Gray's code. A call gives all its points' first
// coordinates, then their second ones, and so on. Positions count points.
#include <bit>

#include "libraries/common/parallel.h"
#include "libraries/curand/tables.h"
#include "libraries/curand/variates.h"

namespace softwarp::libraries::curand {
namespace {

template <class Word>
class Sobol final : public Sequence {
 public:
  Sobol(int dimensions, bool is_scrambled)
      : dimensions_(dimensions),
        vectors_(direction_vectors<Word>(is_scrambled)),
        constants_(is_scrambled ? scramble_constants<Word>() : nullptr) {}

  int64_t length(Draw, int64_t count) const override {
    return count % dimensions_ == 0 ? count / dimensions_ : -1;
  }

  void fill(const Request& request) override {
    const int64_t points = request.count / dimensions_;
    fill_draw_by_draw<Word>(request, [&](auto* out, const auto& convert) {
      parallel_for(request.count, 8, [&](int64_t i, int64_t end) {
        while (i < end) {
          const int64_t dimension = i / points;
          const Word* vectors = vectors_ + dimension * kBits;
          auto point = static_cast<Word>(request.position + i % points);
          Word x = constants_ != nullptr ? constants_[dimension] : 0;
          for (Word gray = point ^ point >> 1; gray != 0; gray &= gray - 1)
            x ^= vectors[std::countr_zero(gray)];
          for (; i < std::min(end, (dimension + 1) * points); ++i, ++point) {
            out[i] = convert(x);
            x ^= vectors[std::min(std::countr_one(point), kBits - 1)];
          }
        }
      });
    });
  }

 private:
  static constexpr int kBits = 8 * sizeof(Word);

  const int dimensions_;
  const Word* const vectors_;
  const Word* const constants_;
};

}  // namespace

template <class Word>
std::unique_ptr<Sequence> make_sobol(int dimensions, bool is_scrambled) {
  return std::make_unique<Sobol<Word>>(dimensions, is_scrambled);
}

template std::unique_ptr<Sequence> make_sobol<uint32_t>(int, bool);
template std::unique_ptr<Sequence> make_sobol<uint64_t>(int, bool);

}  // namespace softwarp::libraries::curand
