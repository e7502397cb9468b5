// Runs pieces of work that depend on each other: the grids that a kernel launches, or a graph's
// nodes.
//
// A kernel uses every core, so one thread does the pieces one after another, in the order in which
// they were made. But a piece may wait for another that a GPU would run beside it. It then calls
// make_way, and the next piece that is ready gets a thread of its own.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace softwarp::device {

// May be used from many threads, and from within its pieces.
class Branches {
 public:
  struct State;
  using Piece = std::shared_ptr<State>;

  // `outer` is what runs the piece that these are a part of, if anything does.
  // `on_first_wait` may make pieces, for an owner that does without them until then.
  explicit Branches(Branches* outer, std::function<void()> on_first_wait = nullptr)
      : outer_(outer), on_first_wait_(std::move(on_first_wait)) {}

  // A piece does not start before it is released. One without a body only joins others. Of those
  // that are ready, the ones of the highest group go first.
  Piece make(std::function<void()> body = nullptr, uint64_t group = 0);
  uint64_t new_group() { return ++last_group_; }
  // `later` must not have started. Either may be null, which stands for nothing.
  void order(const Piece& earlier, const Piece& later);
  void release(const Piece& piece);

  void make_way();
  // Works until all pieces are done. Call it before the object ends.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  void unblock(Piece piece);
  void work(std::unique_lock<std::mutex>& lock);

  Branches* const outer_;
  const std::function<void()> on_first_wait_;
  std::atomic<bool> has_waited_{false};
  std::atomic<uint64_t> last_group_{0};
  std::atomic<uint64_t> made_{0};

  std::mutex mutex_;  // guards the rest, and the pieces
  std::condition_variable changed_;
  std::map<std::pair<uint64_t, uint64_t>, Piece> ready_;  // by rank
  uint32_t helpers_ = 0;
  Clock::time_point last_start_;
};

}  // namespace softwarp::device
