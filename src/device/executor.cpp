// The queue of a stream, and the thread that empties it.
#include <pthread.h>

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <utility>

#include "device/context.h"
#include "device/event.h"
#include "device/kernel_output.h"
#include "device/stream.h"

namespace softwarp::device {
namespace {

// The executor waits actively for longer than the host does: a host that spins takes a core from
// the kernel that it waits for.
constexpr int64_t kExecutorSpinNanoseconds = 50'000;
constexpr int64_t kHostSpinNanoseconds = 5'000;
constexpr auto kIdleTimeBeforeExit = std::chrono::seconds(2);
// Submitting blocks at this depth, as it does on a GPU.
constexpr uint64_t kQueueDepth = 4096;

thread_local constinit bool is_executor = false;

template <class Condition>
bool spin_until(int64_t nanoseconds, Condition condition) {
  if (condition()) return true;
  const int64_t deadline = now_in_nanoseconds() + nanoseconds;
  do {
    for (int pause = 0; pause < 8; ++pause) relax();
    if (condition()) return true;
  } while (now_in_nanoseconds() < deadline);
  return false;
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

// However many streams are waiting for work, half the cores are left to those who make it.
template <class Condition>
void spin_for_work(Condition has_work) {
  static std::atomic<int> free_places{usable_cores() / 2};
  if (has_work()) return;
  if (free_places.fetch_sub(1, std::memory_order_relaxed) > 0)
    spin_until(kExecutorSpinNanoseconds, has_work);
  free_places.fetch_add(1, std::memory_order_relaxed);
}

// The program's asynchronous signals go to its own threads.
bool start_quiet_thread(void* (*body)(void*), void* argument) {
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT}) {
    sigdelset(&blocked, fault);
  }
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  pthread_t thread{};
  const bool has_started = pthread_create(&thread, nullptr, body, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (has_started) pthread_detach(thread);
  return has_started;
}

}  // namespace

bool is_executor_thread() { return is_executor; }

uint64_t Stream::push(Work work) {
  std::unique_lock lock(lock_);
  if (executor_ == Executor::Absent) start_executor();
  const uint64_t sequence = submitted_.load(std::memory_order_relaxed) + 1;
  if (observer != nullptr) observer->enqueued({id_, sequence}, work);
  queue_.push_back(std::move(work));
  submitted_.store(sequence, std::memory_order_release);
  const bool must_wake = std::exchange(executor_, Executor::Awake) == Executor::Asleep;
  lock.unlock();

  if (must_wake) wake_executor();
  if (sequence % (kQueueDepth / 4) == 0 && sequence > kQueueDepth && !is_executor) {
    wait_until_finished(sequence - kQueueDepth);
  }
  return sequence;
}

void Stream::wake_executor() {
  {
    const std::lock_guard lock(sleep_mutex_);
    has_wake_call_ = true;
  }
  work_arrived_.notify_one();
}

void Stream::start_executor() {
  using Owner = std::shared_ptr<Stream>;
  const auto body = [](void* argument) -> void* {
    const std::unique_ptr<Owner> owner(static_cast<Owner*>(argument));
    is_executor = true;
    pthread_setname_np(pthread_self(), "softwarp-stream");
    std::fesetenv(FE_DFL_ENV);
    (*owner)->run_executor();
    return nullptr;
  };
  auto* owner = new Owner(shared_from_this());
  if (!start_quiet_thread(body, owner)) {
    delete owner;
    fail(CUDA_ERROR_OPERATING_SYSTEM);
  }
}

// False when the thread is to end.
bool Stream::take_batch(std::vector<Work>& batch, uint64_t& last) {
  bool has_timed_out = false;
  while (true) {
    if (!has_timed_out)
      spin_for_work([&] { return submitted_.load(std::memory_order_acquire) != last; });
    {
      const std::lock_guard lock(lock_);
      last = submitted_.load(std::memory_order_relaxed);
      if (!queue_.empty()) {
        executor_ = Executor::Awake;
        batch.swap(queue_);
        return true;
      }
      if (has_timed_out || is_retired_) {
        executor_ = Executor::Absent;
        return false;
      }
      executor_ = Executor::Asleep;
    }
    const auto sleep = [&](auto duration) {
      std::unique_lock lock(sleep_mutex_);
      return work_arrived_.wait_for(lock, duration,
                                    [&] { return std::exchange(has_wake_call_, false); });
    };
    if (sleep(kOutputDelay)) continue;
    context_.output().flush_if_overdue();
    has_timed_out = !sleep(kIdleTimeBeforeExit);
  }
}

void Stream::run_executor() {
  std::vector<Work> batch;
  for (uint64_t last = 0; take_batch(batch, last); batch.clear()) {
    uint64_t sequence = last - batch.size();
    wait_until_finished(sequence);  // a host thread may be doing the one before
    for (Work& work : batch) {
      execute(work, context_, {id_, ++sequence});
      work = HostCall{};  // what it held is free by the time the host sees it done
      finish(sequence);
      context_.output().flush_if_overdue();
    }
  }
}

void Stream::finish(uint64_t sequence) {
  finished_.store(sequence);
  if (sequence < wake_at_.load()) return;
  {
    const std::lock_guard lock(sleep_mutex_);
    wake_at_ = UINT64_MAX;
  }
  progress_.notify_all();
}

void Stream::wait_until_finished(uint64_t sequence) {
  if (spin_until(kHostSpinNanoseconds, [&] { return has_finished(sequence); })) return;
  std::unique_lock lock(sleep_mutex_);
  progress_.wait(lock, [&] {
    if (has_finished(sequence)) return true;
    wake_at_ = std::min(wake_at_.load(), sequence);
    return finished_.load() >= sequence;
  });
}

void Stream::retire() {
  {
    const std::lock_guard lock(lock_);
    is_retired_ = true;
  }
  wake_executor();
}

}  // namespace softwarp::device
