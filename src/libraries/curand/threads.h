// The order of XORWOW, MRG32k3a and Philox. A GPU runs T threads, each with a state of its own. The
// output is a series of items of one to four values, and item i comes from thread i mod T. States
// and position carry over from call to call, whatever is drawn.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "libraries/common/parallel.h"
#include "libraries/curand/sequence.h"

namespace softwarp::libraries::curand {

// Stores `count` items. `make(state)` gives the next one of a thread as an array.
template <class State, class T, class Make>
void fill_items(std::vector<State>& states, uint64_t first, int64_t count, T* out,
                const Make& make) {
  constexpr int64_t kGroup = 256, kWorkPerItem = 16;
  const auto threads = static_cast<int64_t>(states.size());
  const auto start = static_cast<int64_t>(first % states.size());
  const int64_t groups = (std::min(count, threads) + kGroup - 1) / kGroup;
  const int64_t rounds = count / threads + 1;
  parallel_for(
      groups, static_cast<double>(rounds * kGroup * kWorkPerItem), [&](int64_t begin, int64_t end) {
        for (int64_t round = 0; round < count; round += threads) {
          const int64_t last = std::min(end * kGroup, count - round);
          for (int64_t i = begin * kGroup; i < last; ++i) {
            const auto item = make(states[start + i - (start + i < threads ? 0 : threads)]);
            std::copy(item.begin(), item.end(), out + (round + i) * item.size());
          }
        }
      });
}

// XORWOW and MRG32k3a, where an item is one value or a pair of normals, and positions count items.
template <class Engine>
class ItemSequence final : public Sequence {
 public:
  // Each engine has skipped `offset / T` draws. Those before the offset skip one more.
  ItemSequence(std::vector<Engine> engines, uint64_t offset) : engines_(std::move(engines)) {
    for (size_t t = 0; t < offset % engines_.size(); ++t) engines_[t].bits();
  }

  int64_t length(Draw draw, int64_t count) const override {
    if (draw != Draw::Normal && draw != Draw::NormalDouble) return count;
    return count % 2 == 0 ? count / 2 : -1;
  }

  void fill(const Request& request) override {
    const auto with = [&](auto make) {
      using T = decltype(make(engines_[0]))::value_type;
      fill_items(engines_, request.position, length(request.draw, request.count),
                 static_cast<T*>(request.out), make);
    };
    switch (request.draw) {
      case Draw::Bits:
      case Draw::LongBits:
        return with([](Engine& e) { return std::array{e.bits()}; });
      case Draw::Uniform:
        return with([](Engine& e) { return std::array{e.uniform()}; });
      case Draw::UniformDouble:
        return with([](Engine& e) { return std::array{e.uniform_double()}; });
      case Draw::Normal:
        return with([](Engine& e) { return e.normals(); });
      case Draw::NormalDouble:
        return with([](Engine& e) { return e.normal_doubles(); });
      case Draw::NormalAsCount:
        spares_.resize(engines_.size());
        return with([&](Engine& e) { return std::array{request.to_count(one_normal(e))}; });
    }
  }

 private:
  float one_normal(Engine& engine) {
    std::optional<float>& spare = spares_[&engine - engines_.data()];
    if (spare) return *std::exchange(spare, std::nullopt);
    const auto pair = engine.normals();
    spare = pair[1];
    return pair[0];
  }

  std::vector<Engine> engines_;
  std::vector<std::optional<float>> spares_;
};

}  // namespace softwarp::libraries::curand
