#include "libraries/nccl/communicator.h"

#include <fmt/core.h>

#include <chrono>
#include <list>
#include <mutex>
#include <set>

#include "libraries/common/handles.h"
#include "libraries/nccl/stalls.h"
#include "support/message.h"
#include "support/per_process.h"

namespace softwarp::libraries::nccl {
namespace {

namespace services = api::services;

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(now() - start_).count(); }

 private:
  static std::chrono::steady_clock::time_point now() { return std::chrono::steady_clock::now(); }
  std::chrono::steady_clock::time_point start_ = now();
};

constexpr double kSecondsBeforeLooking = 0.01, kSecondsBeforeRemark = 120;
// After a failure, a program has this long to abort: longer if it ever asks for the state.
constexpr double kSecondsToNotice = 1, kSecondsToAbort = 30;

void check_gpus(const Clique& clique) {
  for (int i = 0; i < clique.size(); ++i) {
    for (int j = 0; j < i; ++j) {
      if (clique.seat(i).gpu != clique.seat(j).gpu) continue;
      clique.set_failure(
          {kInvalidUsage, fmt::format("rank {} and rank {} use the same GPU. Run with `--gpus {}`, "
                                      "and give each rank its own with cudaSetDevice.",
                                      j, i, clique.size())});
    }
  }
}

void check_joining(const Clique& clique, int rank) {
  const auto give_up = [&](const std::string& who) {
    clique.set_failure(
        {kRemoteError, fmt::format("{} has gone, while rank {} waits for rank {} to join.", who,
                                   rank, clique.first_absent())});
  };
  for (int other = 0; other < clique.size(); ++other)
    if (clique.is_gone(other) && !clique.is_full()) give_up(fmt::format("rank {}", other));
  if (clique.has_lost_its_maker()) give_up("the process that called ncclGetUniqueId");
}

}  // namespace

// An operation that is in a stream, and not in a graph.
class Communicator::Queued {
 public:
  Queued(std::shared_ptr<Communicator> owner, uint64_t stream)
      : owner_(std::move(owner)), stream_(stream) {
    const std::lock_guard lock(all_.mutex);
    place_ = all_.in_order.insert(all_.in_order.end(), this);
  }
  Queued(const Queued&) = delete;

  // A stream drops its work after a fault.
  ~Queued() {
    if (!has_run && !owner_->is_cancelled_) {
      owner_->clique->set_failure(
          {kRemoteError,
           fmt::format("rank {} could not do its part, because of an error on its GPU.",
                       owner_->rank)});
    }
    const std::lock_guard lock(all_.mutex);
    for (const auto& other : held_) other->clique->seat(other->rank).behind_clique = 0;
    all_.in_order.erase(place_);
  }

  // Tells the cliques whose next operation cannot start before this one ends.
  void post_held_back() {
    const std::lock_guard lock(all_.mutex);
    std::set<const Communicator*> seen;
    bool is_later = false;
    for (const Queued* queued : all_.in_order) {
      const auto& other = queued->owner_;
      if (seen.insert(other.get()).second && is_later && queued->stream_ == stream_ &&
          !other->has_graphs_ && held_.insert(other).second) {
        other->clique->seat(other->rank).behind_rank = owner_->rank;
        other->clique->seat(other->rank).behind_clique = owner_->clique->token();
      }
      is_later |= queued == this;
    }
  }

  bool has_run = false;

 private:
  struct All {
    std::mutex mutex;
    std::list<Queued*> in_order;
  };

  All& all_ = per_process<All>();
  const std::shared_ptr<Communicator> owner_;
  const uint64_t stream_;
  std::list<Queued*>::iterator place_;
  std::set<std::shared_ptr<Communicator>> held_;
};

std::shared_ptr<Communicator> communicator(const void* handle) {
  auto found = Handles<Communicator>::find(handle);
  if (found == nullptr) refuse("the communicator is null or destroyed");
  return found;
}

void Communicator::join(const UniqueId& id, int size, int own_rank) {
  auto opened = Clique::open(id, size);
  opened->take_seat(own_rank, services::device_uuid(device));
  clique = std::move(opened);
  rank = own_rank;
}

Result Communicator::state() {
  if (clique == nullptr) return kInProgress;
  const bool is_full = clique->is_full();
  if (!is_complete_) is_full ? check_gpus(*clique) : check_joining(*clique, rank);
  is_complete_ = is_full;
  const Failure failure = clique->failure();
  if (failure.result == kSuccess) return is_full ? kSuccess : kInProgress;
  set_last_error(failure.reason);
  return failure.result;
}

Result Communicator::report_state() {
  is_watched_ = true;
  const Result result = state();
  if (result != kSuccess && result != kInProgress && !has_told_.exchange(true))
    say_once("NCCL: " + clique->failure().reason);
  return result;
}

void Communicator::check_usable() {
  const Result result = state();
  if (result == kInProgress) refuse("not all ranks have joined the communicator yet");
  if (result != kSuccess) refuse(clique->failure().reason, result);
  if (is_cancelled_ || is_finalized)
    refuse("the communicator is finalized or revoked", kInvalidUsage);
}

void Communicator::submit(std::vector<Call> calls, const std::vector<cudaStream_t>& streams) {
  Job job;
  for (Call& call : calls) {
    const cudaDataType type = data_type(call.signature.type).type;
    const auto pieces = [&](int count) { return vector(count * call.signature.count).of(type); };
    call.from = job.reads("sendbuff", call.from, pieces(call.pieces_sent(rank, clique->size())));
    call.to = job.writes("recvbuff", call.to, pieces(call.pieces_received(rank, clique->size())));
    if (call.factor.device != nullptr)
      call.factor.device = job.reads("scalar", call.factor.device, vector(1).of(type));
  }
  // As in NCCL, a communicator's operations keep their order, whichever streams they are in.
  const services::DeviceScope scope(device);
  const cudaStream_t first = streams[0];
  const uint64_t stream_id = services::stream_id(first);
  services::Mark& last = stream_id != 0 ? last_ : last_captured_;
  services::order_after(first, last);
  for (size_t i = 1; i < streams.size(); ++i)
    services::order_after(first, services::mark(streams[i]));
  if (stream_id == 0) has_graphs_ = true;
  const auto self = shared_from_this();
  const auto queued = stream_id != 0 ? std::make_shared<Queued>(self, stream_id) : nullptr;
  job.may_wait();
  job.submit(first, [self, queued, calls = std::move(calls)](Accesses& late) {
    self->run(calls, queued.get(), late.execution());
  });
  last = services::mark(first);
  for (size_t i = 1; i < streams.size(); ++i) services::order_after(streams[i], last);
}

void Communicator::run(const std::vector<Call>& calls, Queued* queued,
                       const device::Execution& execution) {
  if (queued != nullptr) queued->has_run = true;
  // Graphs are not in the order of other operations.
  if (!execution.wait_until([&] { return !is_running_.exchange(true); })) return;
  Exchange exchange(*clique, rank, calls);
  const auto is_over = [&] {
    return exchange.is_done() || is_cancelled_ || clique->failure().result != kSuccess;
  };
  bool is_alive = true;
  while (is_alive && !is_over()) {
    const Stopwatch stall;
    is_alive = execution.wait_until([&] {
      const uint64_t epoch = clique->epoch();
      if (exchange.advance()) return true;
      watch(exchange, epoch, queued, stall.seconds());
      return is_over();
    });
  }
  end_stall(*clique, rank);
  is_running_ = false;
  if (exchange.is_done() || is_cancelled_) return;
  if (is_alive) return end_in_failure(execution);
  clique->set_failure(
      {kRemoteError,
       fmt::format("rank {} has exited, or had an error on its GPU, during its part.", rank)});
}

void Communicator::watch(Exchange& exchange, uint64_t epoch, Queued* queued, double seconds) {
  if (seconds < kSecondsBeforeLooking || exchange.waits().empty()) return;
  if (queued != nullptr) queued->post_held_back();
  post_stall(*clique, rank, epoch, exchange);
  if (seconds > kSecondsBeforeRemark) {
    const Exchange::Wait& wait = exchange.waits()[0];
    say_once(
        fmt::format("NCCL: rank {} has waited for two minutes in {} for rank {}, and goes on "
                    "waiting. Does that rank make the same call?",
                    rank, wait.call->describe(), wait.rank));
  }
  look_for_absence(*clique, rank, exchange);
}

// On a GPU the operation would stay until ncclCommAbort, which leaves the context usable. A program
// that only waits must neither hang nor take the data for good, so it gets a sticky error.
void Communicator::end_in_failure(const device::Execution& execution) {
  const Stopwatch since;
  execution.wait_until([&] {
    return is_cancelled_ || since.seconds() > (is_watched_ ? kSecondsToAbort : kSecondsToNotice);
  });
  const std::string reason = clique->failure().reason;
  set_last_error(reason);
  if (is_cancelled_) return;
  has_told_ = true;
  execution.fault(CUDA_ERROR_LAUNCH_FAILED, "NCCL: " + reason);
}

void Communicator::wait_for_work() const { services::wait_for(last_); }

void Communicator::leave() const {
  if (clique != nullptr) clique->seat(rank).state = Seat::State::Left;
}

}  // namespace softwarp::libraries::nccl
