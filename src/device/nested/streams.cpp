// The streams and events of the device runtime, which order what a grid starts.
#include <driver_types.h>
#include <fmt/core.h>

#include "device/base/error.h"
#include "device/module/module_context.h"
#include "device/nested/caller.h"
#include "device/stream/order_observer.h"
#include "support/message.h"

namespace softwarp::device {
namespace {

// The streams that need no creating. Each block has a null stream, and each thread one of its own.
constexpr uint64_t kNull = 0, kLegacy = 1, kPerThread = 2, kTailLaunch = 3, kFireAndForget = 4;
constexpr uint64_t kFirstHandle = 0x1000;

void order(const Lineage& lineage, const Branches::Piece& earlier, const Branches::Piece& later) {
  if (order_observer != nullptr)
    order_observer->pieces_ordered(lineage.run.position, earlier, later);
  lineage.branches.order(earlier, later);
}

}  // namespace

DeviceRuntime::StreamKey DeviceRuntime::next_stream(Caller& caller) const {
  const uint64_t handle = caller.next();
  require(handle <= kFireAndForget || streams_.contains(handle), cudaErrorInvalidResourceHandle);
  const auto [block, thread] = caller.identity();
  if (handle == kNull || handle == kLegacy) return {kNull, block, 0};
  return handle == kPerThread ? StreamKey{handle, block, thread} : StreamKey{handle, 0, 0};
}

// Gives the completion, which it makes unless it is given one that has not started.
DeviceRuntime::Piece DeviceRuntime::start(Body body, uint32_t depth, const Piece& after,
                                          Piece completion) {
  Branches& branches = lineage_.branches;
  if (group_ == 0) group_ = branches.new_group();
  const bool is_new = completion == nullptr;
  if (is_new) completion = branches.make();
  const Lineage child{lineage_.run, branches, lineage_.run_grid, depth, completion};
  const Position position = lineage_.run.position;
  const uint64_t number =
      order_observer != nullptr
          ? order_observer->child_queued(position, lineage_.completion, after, completion)
          : 0;
  const Piece piece = branches.make(
      [body = std::move(body), child, position, number] {
        if (number != 0) order_observer->child_began(position, number);
        child.run.perform_part([&] { body(child); });
        if (number != 0) order_observer->child_ended(position, number);
      },
      group_);
  branches.order(after, piece);
  branches.order(piece, completion);
  if (is_new) branches.release(completion);
  branches.release(piece);
  return completion;
}

// On a GPU, children end about as fast as one thread can launch them, but not as fast as many can.
// So each thread that launches holds one place, as do tail launches and the grid's ancestors.
void DeviceRuntime::count_as_pending(const StreamKey& stream, const Caller& caller) {
  const bool is_tail = std::get<0>(stream) == kTailLaunch;
  if (!is_tail && launchers_.contains(caller.identity())) return;
  const uint64_t limit = module_.context().limit(CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT);
  if (lineage_.depth + launchers_.size() + tails_.size() >= limit) {
    say_once(fmt::format(
        "a kernel's launch is refused, as on a GPU, because {} others are pending. Raise "
        "cudaLimitDevRuntimePendingLaunchCount with cudaDeviceSetLimit.",
        limit));
    fail(cudaErrorLaunchPendingCountExceeded);
  }
  if (!is_tail) launchers_.insert(caller.identity());
}

void DeviceRuntime::submit(Body body, const StreamKey& stream) {
  const uint64_t handle = std::get<0>(stream);
  if (handle == kTailLaunch) return tails_.push_back(std::move(body));
  Piece& end = stream_ends_[stream];
  end =
      start(std::move(body), lineage_.depth + 1, handle == kFireAndForget ? nullptr : end, nullptr);
  if (children_ == nullptr) children_ = lineage_.branches.make();
  order(lineage_, end, children_);
}

// A tail launch takes its parent's place, so a chain of them gets no deeper and keeps no memory.
void DeviceRuntime::end() {
  Piece last = children_;
  for (Body& tail : tails_) {
    const bool is_last = &tail == &tails_.back();
    last = start(std::move(tail), lineage_.depth, last, is_last ? lineage_.completion : nullptr);
  }
  if (tails_.empty()) order(lineage_, children_, lineage_.completion);
  if (children_ != nullptr) lineage_.branches.release(children_);
}

void DeviceRuntime::manage(ir::RuntimeCall which, Caller& caller) {
  using enum ir::RuntimeCall;
  const auto next_event = [&]() -> Piece& {
    const auto found = events_.find(caller.next());
    require(found != events_.end(), cudaErrorInvalidResourceHandle);
    return found->second;
  };
  const auto next_stream_end = [&]() -> Piece& {
    const StreamKey stream = next_stream(caller);
    require(std::get<0>(stream) != kTailLaunch && std::get<0>(stream) != kFireAndForget);
    return stream_ends_[stream];
  };
  switch (which) {
    case StreamCreateWithFlags:
    case EventCreateWithFlags: {
      const uint64_t result = caller.next();
      const bool is_stream = which == StreamCreateWithFlags;
      require(caller.next() == (is_stream ? cudaStreamNonBlocking : cudaEventDisableTiming));
      const uint64_t handle = kFirstHandle + last_handle_++;
      if (is_stream) {
        streams_.insert(handle);
      } else {
        events_.try_emplace(handle);
      }
      return caller.store(result, handle);
    }
    case StreamDestroy:
      return require(streams_.erase(caller.next()) != 0, cudaErrorInvalidResourceHandle);
    case EventDestroy:
      return require(events_.erase(caller.next()) != 0, cudaErrorInvalidResourceHandle);
    case StreamWaitEvent: {
      Piece& end = next_stream_end();
      const Piece& awaited = next_event();
      const Piece both = lineage_.branches.make();
      order(lineage_, end, both);
      order(lineage_, awaited, both);
      lineage_.branches.release(both);
      end = both;
      return;
    }
    default: {
      Piece& event = next_event();
      event = next_stream_end();
    }
  }
}

}  // namespace softwarp::device
