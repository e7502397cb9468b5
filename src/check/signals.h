// Signals between operations that nothing else orders: one writes a word with an atomic or volatile
// access, and another reads it.
//
// An operation numbers its releases from 1, and each holds all that the earlier ones do. It posts
// the number at the word before it writes. A reader looks after it has read, so it finds at least
// what it saw. It learns the operation up to that release, and all that came before the operation.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "check/operation.h"

namespace softwarp::check {

// The words that one operation has written. May be used from many threads.
class Outbox {
 public:
  explicit Outbox(OperationRef operation) : operation(std::move(operation)) {}

  void post(uint64_t address, uint64_t size, uint32_t release);
  // It may write any word here, and has released nothing of its own with that.
  void post_unfenced(uint64_t begin, uint64_t end);
  // From now on it stands for all that it and the earlier operations of its stream have posted.
  void post_everywhere();
  std::optional<uint32_t> release_at(uint64_t address, uint64_t size) const;

  // What the operation has been told by others goes on to its readers.
  void pass_on(const VectorClock& clock);
  VectorClock knowledge(uint32_t release) const;

  const OperationRef operation;
  std::atomic<bool> has_ended{false};

 private:
  struct Range {
    uint64_t begin = UINT64_MAX, end = 0;
    uint32_t release = 0;
  };

  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, uint32_t> words_;
  Range overflow_;
  std::vector<Range> unfenced_;
  VectorClock learnt_;
};

using OutboxRef = std::shared_ptr<Outbox>;

// The outboxes of the process. May be used from many threads.
class Signals {
 public:
  OutboxRef open(OperationRef operation);
  uint64_t version() const { return version_; }
  // Those of the operations that do not happen before `reader`.
  std::vector<OutboxRef> news_for(const Operation& reader) const;

  struct Message {
    VectorClock knowledge;
    bool has_release = false;
  };
  Message read(const Operation& reader, uint64_t address, uint64_t size) const;

  // The host has been seen to write memory that work was using.
  std::atomic<bool> has_host_written{false};

 private:
  mutable std::mutex mutex_;
  std::atomic<uint64_t> version_{1};
  std::deque<OutboxRef> recent_;
  std::unordered_map<Timeline, OutboxRef> older_;
};

// What one launch has been told. Its epochs count from 1, and each holds all of the earlier ones.
// May be used from many threads.
class Inbox {
 public:
  Inbox(const Signals& signals, StreamOrder& order, OutboxRef own)
      : signals_(signals), order_(order), own_(std::move(own)) {}

  // These give the epoch that the reader has reached, or 0 if nobody has told it anything.
  uint32_t read(uint64_t address, uint64_t size);
  uint32_t read_from_host();

  bool may_have_news() const { return version_ != signals_.version() || has_senders_; }
  bool has_senders() const;
  bool may_hear_host() const { return signals_.has_host_written; }
  VectorClock knowledge(uint32_t epoch) const;
  // Lets the work that follows the launch know all of it.
  void close();

 private:
  void add(const VectorClock& clock);

  const Signals& signals_;
  StreamOrder& order_;
  const OutboxRef own_;
  std::atomic<uint64_t> version_{0};
  std::atomic<bool> has_senders_{false};
  mutable std::mutex mutex_;
  std::vector<OutboxRef> senders_;
  std::unordered_map<uint64_t, uint32_t> heard_;  // the last release, by agent
  VectorClock heard_from_host_;
  std::vector<VectorClock> epochs_;
};

}  // namespace softwarp::check
