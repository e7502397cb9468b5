// A queue of work, and the thread that runs it while there is any.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "device/base/green_context.h"
#include "device/base/spin_lock.h"
#include "device/stream/capture.h"
#include "device/stream/observer.h"
#include "device/stream/operation.h"

namespace softwarp::device {

class StreamContext;
class Event;
class Stream;

// The moment at which a stream has finished `sequence` operations.
struct Milestone {
  std::shared_ptr<Stream> stream;  // nothing: long past
  uint64_t sequence = 0;

  bool is_reached() const;
  // The same, for a host that polls: work that is held back under a schedule seed starts.
  bool poll() const;
  void wait() const;
  // Tells the observer that this host thread knows it is reached.
  void report_seen() const;
};

// Made by StreamContext::create_stream.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  enum class Kind : uint8_t { Legacy, Blocking, NonBlocking };

  Stream(StreamContext& context, Kind kind, int priority);

  StreamContext& context() const { return context_; }
  Kind kind() const { return kind_; }
  uint64_t id() const { return id_; }

  // Queues it behind what the legacy stream's rules order before it, or captures it.
  void submit(Operation operation);
  // The same, and returns when it is done. An idle stream lets the caller do the work.
  void submit_and_wait(Operation operation);
  // The same, but observers are not told that the host has waited. Gives its sequence number.
  uint64_t perform(Operation operation);
  void record(const std::shared_ptr<Event>& event, bool is_external = false);
  void wait(const std::shared_ptr<Event>& event, bool is_external = false);
  // Waits for what the legacy stream's rules order before the next operation; gives tail().
  Milestone mark();
  // Later work starts after `milestone`.
  void wait(const Milestone& milestone, Ordering reason);

  // As the API's calls: they report the sticky error, print kernels' output and respect capture.
  bool query();
  void synchronize();

  // The end of what has been submitted so far.
  Milestone tail();
  bool is_idle() const { return has_finished(submitted_); }
  // Whether the next operation could start at once.
  bool is_clear();
  bool has_finished(uint64_t sequence) const {
    return finished_.load(std::memory_order_acquire) >= sequence;
  }
  void wait_until_finished(uint64_t sequence);

  std::shared_ptr<Capture> capture() const;
  void set_capture(std::shared_ptr<Capture> capture);

  // Fails, and invalidates the capture, if there is one.
  void refuse_if_capturing() const;

  // Hints that the program sets and reads back, by CUstreamAttrID.
  struct Hint {
    int id;
    std::byte value[64];
  };
  void set_hint(const Hint& hint);
  void set_hints(std::vector<Hint> hints);
  std::vector<Hint> hints() const;

  std::atomic<int> priority;
  std::atomic<bool> is_destroyed{false};
  std::shared_ptr<GreenContext> green_context;  // if it was made in one

 private:
  friend class BusyStreams;

  std::vector<Milestone> implicit_predecessors();
  std::vector<Milestone> awaited_by_host();
  void order_implicitly();
  void refuse_beside_capture();
  uint64_t push(Operation operation, const Milestone& awaited = {});
  uint64_t count_in(const Operation& operation);
  void run_executor();
  bool take_batch(std::vector<Operation>& batch, uint64_t& last);
  void finish(uint64_t sequence);

  StreamContext& context_;
  const Kind kind_;
  const uint64_t id_;

  mutable SpinLock lock_;  // guards the members down to the next blank line
  std::vector<Operation> queue_;
  std::atomic<uint64_t> submitted_{0};
  bool has_executor_ = false;
  std::shared_ptr<Capture> capture_;
  std::atomic<bool> is_capturing_{false};
  std::vector<Hint> hints_;

  std::atomic<bool> is_listed_as_busy_{false};
  alignas(64) std::atomic<uint64_t> finished_{0};
  std::atomic<uint64_t> wake_at_{UINT64_MAX};  // the earliest sequence that a sleeper waits for

  std::mutex sleep_mutex_;
  std::condition_variable progress_;
};

// The streams of this context that are being captured.
std::vector<std::shared_ptr<Stream>> capturing_streams(const StreamContext& context);

}  // namespace softwarp::device
