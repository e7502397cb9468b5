#include "device/startup.h"

#include <pthread.h>

#include <chrono>
#include <cstdlib>

#include "device/base/process.h"
#include "device/context.h"
#include "device/observer.h"
#include "device/stream/polling.h"
#include "device/stream/stream_threads.h"
#include "device/stream/supervisor.h"
#include "support/message.h"
#include "support/paths.h"

namespace softwarp::device {
namespace {

// Not for ever: a kernel may be waiting for a host that has left.
bool wait_for_streams(std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (Context* context : all_active<Context>()) drain_until(*context, deadline);
  return std::chrono::steady_clock::now() < deadline;
}

void let_observer_see_work() {
  if (!is_stream_thread() && !wait_for_streams(std::chrono::seconds(1))) {
    say("the program is exiting with work on the GPU; waiting up to a minute to see it end.");
    if (!wait_for_streams(std::chrono::minutes(1))) say("that work is cut off.");
  }
  observer->work_dropped();
}

// A real driver, too, ends in an exit handler that its first call has registered. Unfinished work
// is dropped, unless an observer is waiting to see it.
void shut_down() {
  ProcessState expected = ProcessState::Ready;
  if (!process_state.compare_exchange_strong(expected, ProcessState::ShutDown) || may_hold_locks())
    return;
  // A kernel may stand at a breakpoint.
  while (supervisor != nullptr && !is_stream_thread() && !wait_for_streams(std::chrono::seconds(1)))
    continue;
  if (observer != nullptr) let_observer_see_work();
  for (Context* context : all_active<Context>()) context->cancel();
  if (!is_stream_thread())
    wait_for_streams(std::chrono::milliseconds(observer != nullptr ? 2000 : 100));
}

// Runs after the program's own exit handlers.
[[gnu::destructor]] void finish_process() {
  shut_down();
  if (observer != nullptr && process_state != ProcessState::Forked) observer->process_exiting();
}

int start() {
  create_devices();
  if (device_count() == 0) return CUDA_ERROR_NO_DEVICE;
  // The child of a fork has none of our threads, so it cannot use CUDA, as with a real driver.
  pthread_atfork(nullptr, nullptr, [] { process_state = ProcessState::Forked; });
  std::atexit(shut_down);
  // Finding it takes the loader's lock, which a constructor that waits for a kernel holds.
  install_root();
  process_state = ProcessState::Ready;
  return CUDA_SUCCESS;
}

}  // namespace

void initialize() {
  const ProcessState now = process_state.load(std::memory_order_acquire);
  if (now == ProcessState::Ready) return;
  if (now == ProcessState::Forked) {
    say_once(
        "CUDA cannot be used in the child of a fork once the parent has used it, here or on a GPU. "
        "Start the child with exec or spawn, or fork before the first CUDA call.");
    fail(CUDA_ERROR_NOT_INITIALIZED);
  }
  require(now != ProcessState::ShutDown, CUDA_ERROR_DEINITIALIZED);
  static const int result = start();
  require(result == CUDA_SUCCESS, result);
}

}  // namespace softwarp::device
