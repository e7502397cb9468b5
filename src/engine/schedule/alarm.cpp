#include "engine/schedule/alarm.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "support/per_process.h"
#include "support/thread.h"

namespace softwarp::engine {

class Watchman {
 public:
  // The thread sleeps through the deadlines of launches that have ended, so most cost no wake-up.
  void add(Alarm& alarm) {
    std::call_once(started_, [this] { start_thread("softwarp", [this] { keep_watch(); }); });
    const std::lock_guard lock(mutex_);
    alarms_.push_back(&alarm);
    if (alarm.when_ < wakes_at_) changed_.notify_one();
  }

  void remove(Alarm& alarm) {
    const std::lock_guard lock(mutex_);
    std::erase(alarms_, &alarm);
  }

  void ring_all() {
    const std::lock_guard lock(mutex_);
    for (const Alarm* alarm : alarms_) alarm->flag_ = true;
  }

 private:
  [[noreturn]] void keep_watch() {
    for (std::unique_lock lock(mutex_);;) {
      const Clock::time_point now = Clock::now();
      wakes_at_ = now + std::chrono::hours(1);
      for (const Alarm* alarm : alarms_)
        if (alarm->when_ <= now)
          alarm->flag_ = true;
        else
          wakes_at_ = std::min(wakes_at_, alarm->when_);
      changed_.wait_until(lock, wakes_at_);
    }
  }

  std::once_flag started_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Alarm*> alarms_;
  Clock::time_point wakes_at_;
};

Alarm::Alarm(std::atomic<bool>& flag, Clock::time_point when) : flag_(flag), when_(when) {
  per_process<Watchman>().add(*this);
}

Alarm::~Alarm() { per_process<Watchman>().remove(*this); }

void Alarm::ring_all() { per_process<Watchman>().ring_all(); }

}  // namespace softwarp::engine
