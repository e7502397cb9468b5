// A generator as the host sees it: settings, and a position that moves at each call.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "libraries/curand/library.h"
#include "libraries/curand/sequence.h"

namespace softwarp::libraries::curand {

class Generator {
 public:
  Generator(int type, bool is_on_host);

  void set_seed(uint64_t seed);
  void set_offset(uint64_t offset);
  void set_ordering(int ordering);
  void set_dimensions(unsigned dimensions);
  // Makes the state anew, at the present position.
  void restart();

  // Queues the work of a call, and moves on. `finish(values, begin, end)` then turns standard
  // values into those of the distribution, in place.
  using Finish = std::function<void(void* values, int64_t begin, int64_t end)>;
  void generate(Request request, Finish finish = {});

  int type() const { return type_; }
  bool has_long_words() const { return type_ >= CURAND_RNG_QUASI_SOBOL64; }

  cudaStream_t stream = nullptr;

 private:
  // Work that is queued keeps the state that it was given.
  struct State {
    std::mutex mutex;  // the program may have it run in several streams at once
    std::unique_ptr<Sequence> sequence;
  };

  bool is_quasi() const { return type_ >= CURAND_RNG_QUASI_DEFAULT; }
  std::unique_ptr<Sequence> make_sequence() const;
  void start();

  const int type_;
  const bool is_on_host_;
  uint64_t seed_ = 0;
  int ordering_ = CURAND_ORDERING_PSEUDO_DEFAULT;
  int dimensions_ = 1;
  uint64_t offset_ = 0;  // where the state began
  uint64_t position_ = 0;
  std::shared_ptr<State> state_;  // null: the next call makes one, at `position_`
};

}  // namespace softwarp::libraries::curand
