#include "device/stream/branches.h"

#include "device/stream/stream_threads.h"

namespace softwarp::device {
namespace {

// As many kernels as a GPU runs at once.
constexpr uint32_t kMostHelpers = 128;
// While helpers get on this fast, there is no need of another.
constexpr std::chrono::milliseconds kPatience{1};

}  // namespace

struct Branches::State {
  std::vector<Piece> followers;
  std::function<void()> body;
  std::pair<uint64_t, uint64_t> rank;
  uint64_t blockers = 1;
  bool is_done = false;
};

Branches::Piece Branches::make(std::function<void()> body, uint64_t group) {
  return std::make_shared<State>(State{.body = std::move(body), .rank = {~group, ++made_}});
}

void Branches::order(const Piece& earlier, const Piece& later) {
  if (earlier == nullptr || later == nullptr) return;
  const std::lock_guard lock(mutex_);
  if (earlier->is_done) return;
  earlier->followers.push_back(later);
  ++later->blockers;
}

void Branches::release(const Piece& piece) {
  const std::lock_guard lock(mutex_);
  unblock(piece);
}

// Needs the lock. A piece whose body has run, or that has none, is done and unblocks its followers.
void Branches::unblock(Piece piece) {
  for (std::vector<Piece> pending;; pending.pop_back()) {
    if (--piece->blockers == 0 && piece->body != nullptr) {
      ready_.emplace(piece->rank, piece);
    } else if (piece->blockers == 0) {
      piece->is_done = true;
      for (Piece& follower : std::exchange(piece->followers, {})) {
        pending.push_back(std::move(follower));
      }
    }
    if (pending.empty()) return;
    piece = std::move(pending.back());
  }
}

void Branches::work(std::unique_lock<std::mutex>& lock) {
  while (!ready_.empty()) {
    Piece piece = std::move(ready_.extract(ready_.begin()).mapped());
    piece->blockers = 1;
    if (helpers_ != 0) last_start_ = Clock::now();
    lock.unlock();
    std::exchange(piece->body, nullptr)();
    lock.lock();
    unblock(std::move(piece));
  }
}

void Branches::make_way() {
  if (outer_ != nullptr) outer_->make_way();
  if (!has_waited_.exchange(true) && on_first_wait_) on_first_wait_();
  std::unique_lock lock(mutex_);
  if (ready_.empty() || helpers_ == kMostHelpers) return;
  const Clock::time_point now = Clock::now();
  if (helpers_ != 0 && now - last_start_ < kPatience) return;
  last_start_ = now;
  ++helpers_;
  lock.unlock();
  run_on_stream_thread([this] {
    std::unique_lock lock(mutex_);
    work(lock);
    --helpers_;
    changed_.notify_all();
  });
}

// A helper goes on until nothing is ready, so what its pieces unblock needs no other thread.
void Branches::finish() {
  if (made_ == 0) return;
  std::unique_lock lock(mutex_);
  work(lock);
  changed_.wait(lock, [&] { return helpers_ == 0; });
}

}  // namespace softwarp::device
