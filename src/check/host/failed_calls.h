// CUDA calls that failed without the program noticing.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "check/journal.h"
#include "device/observer.h"

namespace softwarp::check {

// A failure is a finding until its thread asks for the last error. Whether the caller reads the
// returned status is for `softwarp check` to tell, from the machine code.
class FailedCalls {
 public:
  explicit FailedCalls(Journal& journal) : journal_(journal) {}

  void failed(const device::ApiCall& call, int error);
  void last_error_read();

 private:
  Journal& journal_;
  std::mutex mutex_;
  std::map<pthread_t, std::map<Cause, uint64_t>> unread_;
};

}  // namespace softwarp::check
