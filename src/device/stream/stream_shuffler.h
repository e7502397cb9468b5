// With a schedule seed, streams take turns in an order that the seed decides, and work starts only
// when the host needs it. So a missing dependency, or a missing wait, shows under some seeds.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <vector>

#include "device/stream/stream.h"

namespace softwarp::device {

class StreamShuffler {
 public:
  // Null without a seed.
  static StreamShuffler* instance();

  // One more piece of work, which cannot start before `awaited`.
  void add(Stream& stream, const Milestone& awaited);
  // Gives out turns until the milestone is reached.
  void demand(const Milestone& milestone);

  // On the stream's thread, around each piece. `finish` makes it count as done.
  void begin_turn(const Stream& stream);
  void end_turn(const Stream& stream, const std::function<void()>& finish);
  // For work that is about to wait for another stream by polling: the others go on.
  void step_aside(uint64_t stream_id);

 private:
  using Clock = std::chrono::steady_clock;

  // A stream with work. Of those that are ready, the one with the highest priority goes first.
  struct Line {
    std::shared_ptr<Stream> stream;
    std::deque<Milestone> awaited;  // by each piece
    uint64_t priority = 0;
    bool may_run = false;
    std::condition_variable turn_came;
  };

  explicit StreamShuffler(uint64_t seed) : random_(seed) {}
  void give_next_turn();
  void end_standstill();

  std::mutex mutex_;
  std::mt19937_64 random_;
  std::map<uint64_t, Line> lines_;  // by Stream::id
  std::vector<Milestone> demands_;
  uint64_t running_ = 0;  // the stream whose turn it is, or 0
  Clock::time_point last_change_;
};

}  // namespace softwarp::device
