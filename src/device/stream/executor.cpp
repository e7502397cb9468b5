// The queue of a stream, and the thread that empties it.
#include <sched.h>

#include <algorithm>
#include <utility>

#include "device/base/kernel_output.h"
#include "device/stream/event.h"
#include "device/stream/stream.h"
#include "device/stream/stream_context.h"
#include "device/stream/stream_shuffler.h"
#include "device/stream/stream_threads.h"
#include "support/host/cpu.h"
#include "support/host/limits.h"

namespace softwarp::device {
namespace {

// The executor waits actively for longer than the host does: a host that spins takes a core from
// the kernel that it waits for.
constexpr int64_t kExecutorSpinNanoseconds = 50'000;
constexpr int64_t kHostSpinNanoseconds = 5'000;
// Submitting blocks at this depth, as it does on a GPU.
constexpr uint64_t kQueueDepth = 4096;

template <class Condition>
bool spin_until(int64_t nanoseconds, Condition condition) {
  if (condition()) return true;
  const int64_t deadline = now_in_nanoseconds() + nanoseconds;
  do {
    for (int pause = 0; pause < 8; ++pause) host::relax();
    if (condition()) return true;
  } while (now_in_nanoseconds() < deadline);
  return false;
}

// However many streams are waiting for work, half the cores are left to those who make it.
template <class Condition>
void spin_for_work(Condition has_work) {
  static std::atomic<int> free_places{static_cast<int>(host::usable_cpus() / 2)};
  if (has_work()) return;
  if (free_places.fetch_sub(1, std::memory_order_relaxed) > 0)
    spin_until(kExecutorSpinNanoseconds, has_work);
  free_places.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace

// Needs the lock.
uint64_t Stream::count_in(const Operation& operation) {
  const uint64_t sequence = submitted_.load(std::memory_order_relaxed) + 1;
  if (stream_observer != nullptr) stream_observer->enqueued({id_, sequence}, operation);
  submitted_ = sequence;
  context_.busy_streams().add(*this);
  return sequence;
}

uint64_t Stream::push(Operation operation, const Milestone& awaited) {
  std::unique_lock lock(lock_);
  queue_.push_back(std::move(operation));
  const uint64_t sequence = count_in(queue_.back());
  if (StreamShuffler* shuffler = StreamShuffler::instance()) shuffler->add(*this, awaited);
  const bool needs_executor = !std::exchange(has_executor_, true);
  lock.unlock();

  if (needs_executor) run_on_stream_thread([self = shared_from_this()] { self->run_executor(); });
  if (sequence % (kQueueDepth / 4) == 0 && sequence > kQueueDepth && !is_stream_thread()) {
    wait_until_finished(sequence - kQueueDepth);
  }
  return sequence;
}

// False when the stream needs its thread no longer.
bool Stream::take_batch(std::vector<Operation>& batch, uint64_t& last) {
  spin_for_work([&] { return submitted_.load(std::memory_order_acquire) != last; });
  const std::lock_guard lock(lock_);
  last = submitted_.load(std::memory_order_relaxed);
  batch.swap(queue_);
  has_executor_ = !batch.empty();
  return has_executor_;
}

void Stream::run_executor() {
  StreamShuffler* const shuffler = StreamShuffler::instance();
  std::vector<Operation> batch;
  for (uint64_t last = 0; take_batch(batch, last); batch.clear()) {
    uint64_t sequence = last - batch.size();
    wait_until_finished(sequence);  // a host thread may be doing the one before
    for (Operation& operation : batch) {
      if (shuffler != nullptr) shuffler->begin_turn(*this);
      operation.execute(context_, {id_, ++sequence});
      operation = {};  // what it held is free by the time the host sees it done
      if (shuffler != nullptr) {
        shuffler->end_turn(*this, [&] { finish(sequence); });
      } else {
        finish(sequence);
      }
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
  if (has_finished(sequence)) return;
  if (!is_stream_thread()) Milestone{shared_from_this(), sequence}.poll();
  if (spin_until(kHostSpinNanoseconds, [&] { return has_finished(sequence); })) return;
  std::unique_lock lock(sleep_mutex_);
  progress_.wait(lock, [&] {
    if (has_finished(sequence)) return true;
    wake_at_ = std::min(wake_at_.load(), sequence);
    return finished_.load() >= sequence;
  });
}

}  // namespace softwarp::device
