// The facts that the device reports about a program's use of it. Observers judge them. Each layer
// declares its own facts, in its observer.h; those about calls and the process are here.
#pragma once

#include "device/base/process.h"
#include "device/launch/observer.h"
#include "device/memory/host_faults.h"
#include "device/stream/order_observer.h"

namespace softwarp::device {

// Called from any thread, perhaps from several at once. It must not throw.
class Observer : public LaunchObserver, public HostFaultObserver, public OrderObserver {
 public:
  // On the program's threads, where current_call() tells who asked.
  virtual void call_began(const ApiCall&) {}
  virtual void call_ended(const ApiCall&, int /*result*/) {}
  // cudaGetLastError (which clears it) or cudaPeekAtLastError gave `error`, perhaps 0.
  virtual void last_error_read(int /*error*/, bool /*cleared*/) {}

  // No work is queued, and what comes next is to be judged apart, as a test of its own.
  virtual void started_afresh() {}
  // The process is exiting, and is about to cancel the work that has not ended.
  virtual void work_dropped() {}
  // The process ends and the queued work is done. This comes after the program's own exit
  // handlers and after static objects are destroyed, so keep state in the observer itself.
  virtual void process_exiting() {}
};

inline Observer* observer = nullptr;

// Once, before the first call. It is never destroyed.
inline void set_observer(Observer* chosen) {
  memory_observer = stream_observer = launch_observer = observer = chosen;
  host_fault_observer = chosen;
  order_observer = chosen;
}

}  // namespace softwarp::device
