#include "engine/schedule/pool.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/settings.h"
#include "support/host/cpu.h"
#include "support/host/placement.h"
#include "support/per_process.h"
#include "support/thread.h"

namespace softwarp::engine {
namespace {

// Long enough to bridge the gap between two launches, which saves both threads a system call.
constexpr std::chrono::microseconds kSpinTime{100};

template <class Condition>
bool spin_until(const Condition& condition) {
  if (condition()) return true;
  const auto end = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 16; ++i) {
      if (condition()) return true;
      host::relax();
    }
  } while (std::chrono::steady_clock::now() < end);
  return false;
}

// Held for a few instructions, so a sleep would cost far more than the wait.
class SpinLock {
 public:
  void lock() {
    while (!spin_until([&] { return !held_.load() && !held_.exchange(true); }))
      std::this_thread::yield();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

}  // namespace

class Pool {
 public:
  void share(SharedJob& job) {
    job.owners_cpu_ = host::current_cpu();
    {
      const std::lock_guard lock(jobs_lock_);
      jobs_.push_back(&job);
      has_jobs_ = true;
    }
    job.work(0);
    withdraw(job);
    const auto is_done = [&] { return job.helpers_ == 0; };
    if (spin_until(is_done)) return;
    std::unique_lock lock(sleep_mutex_);
    ++waiting_owners_;
    job_ended_.wait(lock, is_done);
    --waiting_owners_;
  }

  void wake() {
    if (sleepers_ == 0 && started_ + 1 >= settings().threads) return;
    const std::lock_guard lock(sleep_mutex_);
    for (; started_ + 1 < settings().threads; ++started_)
      start_thread("softwarp", [this, number = started_ + 1] { serve(number); });
    ++wakings_;
    job_came_.notify_all();
  }

 private:
  void withdraw(SharedJob& job) {
    const std::lock_guard lock(jobs_lock_);
    std::erase(jobs_, &job);
    has_jobs_ = !jobs_.empty();
  }

  SharedJob* join() {
    const std::lock_guard lock(jobs_lock_);
    if (jobs_.empty()) return nullptr;
    ++jobs_.front()->helpers_;
    return jobs_.front();
  }

  void sleep() {
    std::unique_lock lock(sleep_mutex_);
    ++sleepers_;
    job_came_.wait(lock, [&, seen = wakings_] { return wakings_ != seen || has_jobs_; });
    --sleepers_;
  }

  [[noreturn]] void serve(uint32_t number) {
    for (;;) {
      if (!spin_until([&] { return has_jobs_.load(); })) sleep();
      SharedJob* job = join();
      if (!job) continue;
      host::move_away_from(job->owners_cpu_);
      job->work(number);
      withdraw(*job);
      --job->helpers_;  // the job may be gone after this
      if (waiting_owners_ == 0) continue;
      const std::lock_guard lock(sleep_mutex_);
      job_ended_.notify_all();
    }
  }

  SpinLock jobs_lock_;
  std::vector<SharedJob*> jobs_;
  std::atomic<bool> has_jobs_ = false;
  alignas(64) std::mutex sleep_mutex_;
  std::condition_variable job_came_, job_ended_;
  std::atomic<uint32_t> started_ = 0, sleepers_ = 0, waiting_owners_ = 0;
  uint64_t wakings_ = 0;
};

void SharedJob::share() { per_process<Pool>().share(*this); }

void SharedJob::wake_pool() { per_process<Pool>().wake(); }

}  // namespace softwarp::engine
