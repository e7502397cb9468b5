// An item is four values of any kind, and positions count values, so a call may begin and end
// inside an item.
#include "libraries/curand/philox.h"

#include "libraries/curand/threads.h"
#include "libraries/curand/variates.h"

namespace softwarp::libraries::curand {
namespace {

constexpr uint64_t kThreads = 65536;

class Philox final : public Sequence {
 public:
  Philox(uint64_t seed, uint64_t offset) : seed_(seed), threads_(kThreads) {
    const uint64_t item = offset / 4;
    for (uint32_t t = 0; t < kThreads; ++t)
      threads_[t] = {item / kThreads + (t < item % kThreads), t};
  }

  void fill(const Request& request) override {
    switch (request.draw) {
      case Draw::Bits:
      case Draw::LongBits:
        return run(request, [&](Thread& t) { return bits(t); });
      case Draw::Uniform:
        return run(request, [&](Thread& t) { return uniforms(t); });
      case Draw::UniformDouble:
        return run(request, [&](Thread& t) { return doubles(t); });
      case Draw::Normal:
        return run(request, [&](Thread& t) { return normals(uniforms(t)); });
      case Draw::NormalDouble:
        return run(request, [&](Thread& t) { return normals(doubles(t)); });
      case Draw::NormalAsCount:
        return run(request, [&, &count = request.to_count](Thread& t) {
          const auto x = normals(uniforms(t));
          return std::array{count(x[0]), count(x[1]), count(x[2]), count(x[3])};
        });
    }
  }

 private:
  struct Thread {
    uint64_t counter;
    uint32_t index;
  };

  std::array<uint32_t, 4> bits(Thread& thread) const {
    return philox(seed_, thread.index, thread.counter++);
  }
  std::array<float, 4> uniforms(Thread& thread) const {
    const auto x = bits(thread);
    return {uniform(x[0]), uniform(x[1]), uniform(x[2]), uniform(x[3])};
  }
  std::array<double, 4> doubles(Thread& thread) const {
    const auto x = bits(thread), y = bits(thread);
    return {uniform_double(x[0], x[1]), uniform_double(x[2], x[3]), uniform_double(y[0], y[1]),
            uniform_double(y[2], y[3])};
  }
  template <class T>
  static std::array<T, 4> normals(const std::array<T, 4>& u) {
    const auto x = box_muller(u[0], u[1]), y = box_muller(u[2], u[3]);
    return {x[0], x[1], y[0], y[1]};
  }

  template <class Make>
  void run(const Request& request, const Make& make) {
    auto* out = static_cast<decltype(make(threads_[0]))::value_type*>(request.out);
    uint64_t position = request.position;
    const uint64_t end = position + request.count;
    // A thread moves on only when its item is used up.
    const auto part_of_item = [&] {
      Thread& thread = threads_[position / 4 % kThreads];
      Thread after = thread;
      const auto item = make(after);
      do *out++ = item[position++ % 4];
      while (position != end && position % 4 != 0);
      if (position % 4 == 0) thread = after;
    };
    if (position % 4 != 0) part_of_item();
    const auto whole = static_cast<int64_t>((end - position) / 4);
    fill_items(threads_, position / 4, whole, out, make);
    position += 4 * whole;
    out += 4 * whole;
    if (position != end) part_of_item();
  }

  const uint64_t seed_;
  std::vector<Thread> threads_;
};

}  // namespace

std::unique_ptr<Sequence> make_philox(uint64_t seed, uint64_t offset) {
  return std::make_unique<Philox>(seed, offset);
}

}  // namespace softwarp::libraries::curand
