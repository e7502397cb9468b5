// What an ncclComm_t names: one rank of a clique.
#pragma once

#include <map>
#include <vector>

#include "libraries/nccl/clique.h"

namespace softwarp::libraries::nccl {

class Exchange;

class Communicator : public std::enable_shared_from_this<Communicator> {
 public:
  Communicator(int device, bool is_blocking) : device(device), is_blocking(is_blocking) {}

  void join(const UniqueId& id, int size, int own_rank);
  // "In progress" until all ranks have joined; then success, or why the clique has failed.
  Result state();
  // The same, for the program.
  Result report_state();
  // Fails, and says why, unless it is ready for calls.
  void check_usable();

  // The calls become one operation, which is in the order of all of these streams.
  void submit(std::vector<Call> calls, const std::vector<cudaStream_t>& streams);
  void wait_for_work() const;
  // Ends its operations where they are.
  void cancel() { is_cancelled_ = true; }
  void leave() const;

  const int device;
  const bool is_blocking;
  std::shared_ptr<Clique> clique;  // null until it has joined
  int rank = 0;
  std::map<int, Factor> factors;  // by ncclRedOp_t
  uint64_t splits_begun = 0, splits_ended = 0;
  bool is_finalized = false;

 private:
  class Queued;
  void run(const std::vector<Call>& calls, Queued* queued, const device::Execution& execution);
  void watch(Exchange& exchange, uint64_t epoch, Queued* queued, double seconds);
  void end_in_failure(const device::Execution& execution);

  std::atomic<bool> is_complete_ = false;
  std::atomic<bool> is_watched_ = false, has_told_ = false;
  std::atomic<bool> is_cancelled_ = false, is_running_ = false, has_graphs_ = false;
  api::services::Mark last_, last_captured_;
};

// Fails with "invalid argument".
std::shared_ptr<Communicator> communicator(const void* handle);

}  // namespace softwarp::libraries::nccl
