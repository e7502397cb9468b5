// What became of each launch. A check passes only if its kernels ran to their ends.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string_view>
#include <unordered_map>

#include "check/journal.h"
#include "check/operation.h"
#include "device/observer.h"

namespace softwarp::check {

// All but the places.
Finding describe_fault(const engine::Fault& fault);

// A launch counts as unfinished from the moment that it is queued, so it does not matter how the
// process ends. May be used from many threads.
class LaunchEnds {
 public:
  explicit LaunchEnds(Journal& journal) : journal_(journal) {}

  void call_failed(const device::ApiCall& call, int error);
  // `name` is a kernel's symbol or a library's function.
  void queued(device::Position position, std::string_view name, const Operation& operation);
  void ended(device::Position position);
  // Work that is no kernel has given the context a sticky error.
  void failed(std::string_view message, const Stack* queued_at);
  // A fault has cancelled what is queued, and is the finding.
  void forget_queued();
  // The process is about to cancel it.
  void keep_queued();

 private:
  struct Queued {
    uint64_t sequence;
    std::atomic_ref<uint32_t> count;
  };

  Journal& journal_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, std::deque<Queued>> queued_;  // by stream
};

}  // namespace softwarp::check
