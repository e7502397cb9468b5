#include "libraries/nccl/group.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "support/per_thread.h"

namespace softwarp::libraries::nccl {

void Group::with(const std::function<void(Group&)>& add) {
  Group& group = per_thread<Group>();
  group.start();
  try {
    add(group);
  } catch (...) {
    group.failure_ = status_of_exception(kLibrary);
    group.end();
    throw;
  }
  group.end();
}

void Group::add(const std::shared_ptr<Communicator>& owner, const Call& call, cudaStream_t stream) {
  const auto found = std::find_if(batches_.begin(), batches_.end(),
                                  [&](const Batch& batch) { return batch.owner == owner; });
  Batch& batch = found != batches_.end() ? *found : batches_.emplace_back(owner);
  batch.calls.push_back(call);
  if (std::find(batch.streams.begin(), batch.streams.end(), stream) == batch.streams.end())
    batch.streams.push_back(stream);
}

void Group::end() {
  if (depth_ == 0) refuse("there is no group to end", kInvalidUsage);
  if (--depth_ > 0) return;
  Group ended = std::exchange(*this, {});
  require(ended.failure_ == kSuccess, ended.failure_);
  for (Batch& batch : ended.batches_) batch.owner->submit(std::move(batch.calls), batch.streams);
  using std::chrono::steady_clock;
  for (const auto start = steady_clock::now(); !ended.tasks_.empty();) {
    Awaited awaited;
    if (ended.tasks_.remove_if([&](const Task& task) { return !(awaited = task()); }) > 0) continue;
    std::this_thread::sleep_for(std::chrono::microseconds(500));
    if (steady_clock::now() - start > std::chrono::minutes(1)) {
      api::services::complain(fmt::format(
          "has waited a minute for rank {} to make the same call, and goes on waiting. If that "
          "rank "
          "has ended, stop this one. One thread with several ranks needs ncclGroupStart.",
          *awaited));
    }
  }
}

SOFTWARP_ENTRY(ncclGroupStart) { per_thread<Group>().start(); }

SOFTWARP_ENTRY(ncclGroupEnd) { per_thread<Group>().end(); }

}  // namespace softwarp::libraries::nccl
