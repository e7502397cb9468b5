// The facts that the device reports about a program's use of it. Observers judge them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "device/memory/memory.h"
#include "device/stream/operation.h"
#include "engine/launch.h"

namespace softwarp::device {

struct KernelLaunch;

struct ApiCall {
  const char* name = nullptr;            // null outside any call; lives as long as the process
  const void* return_address = nullptr;  // in the caller's code
  bool is_runtime = false;
  bool is_per_thread = false;  // a _ptsz or _ptds twin
};

// The call that this thread is in.
ApiCall& current_call();

enum class Ordering : uint8_t { Event, LegacyStream, Other };

// Called from any thread, perhaps from several at once. It must not throw.
class Observer {
 public:
  virtual ~Observer() = default;

  // Bytes to leave unused after each allocation, and freed bytes to keep from being used again.
  virtual uint64_t red_zone_size() const { return 0; }
  virtual uint64_t quarantine_size() const { return 0; }
  // It closes pages of pinned and managed memory, so the device needs its own mapping of them.
  virtual bool protects_host_memory() const { return false; }

  // On the program's threads, where current_call() tells who asked.
  virtual void call_began(const ApiCall&) {}
  virtual void call_ended(const ApiCall&, int /*result*/) {}
  // cudaGetLastError (which clears it) or cudaPeekAtLastError gave `error`, perhaps 0.
  virtual void last_error_read(int /*error*/, bool /*cleared*/) {}
  virtual void allocated(const Allocation&) {}
  // `by_program` is false when the memory goes with its context.
  virtual void freed(const Allocation&, bool /*by_program*/) {}
  // Other processes may use the allocation from now on.
  virtual void exported(const Allocation&) {}
  // A module's variable, already filled with its initial value.
  virtual void variable_loaded(std::string_view /*name*/, uint64_t /*address*/, uint64_t /*size*/) {
  }
  // A copy or fill that was refused for its pointers, and so is never queued.
  virtual void refused(const Operation&) {}
  virtual void refused_to_free(uint64_t /*address*/) {}

  // The order of work, also on the program's threads. A stream's own operations are in order.
  // Reported before the work can start, with the stream locked: don't call into the stream.
  virtual void enqueued(Position, const Operation&) {}
  // What `stream` is given from now on starts after `earlier`, even if that is already done.
  virtual void ordered(Position /*earlier*/, uint64_t /*stream*/, Ordering) {}
  // An event was recorded: it stands for `position` and all that is ordered before it.
  virtual void event_recorded(const void* /*event*/, Position) {}
  // This host thread has learnt, by waiting or by asking, that `position` is done.
  virtual void host_saw(Position) {}

  // On the thread that does the work. The nodes in a conditional node share its position.
  virtual void work_began(Position, const Operation&) {}
  virtual void work_ended(Position, const Operation&) {}
  // Between those two. The result, if any, watches the launch and is destroyed after it.
  virtual std::shared_ptr<engine::Observer> watch(Position, const KernelLaunch&,
                                                  const engine::Launch&) {
    return nullptr;
  }
  // A library call has declared one more region.
  virtual void touched(const Operation&, const Region&) {}
  // The body has thrown, or a region is out of reach. This becomes the sticky error.
  virtual void failed(const Operation&, int /*error*/, std::string_view /*message*/) {}
  // An operation is about to write this word for another stream, or has finished waiting for it.
  virtual void signalled(uint64_t /*address*/, uint32_t /*size*/, bool /*writes*/) {}
  virtual void faulted(Position, const KernelLaunch&, const engine::Fault&) {}
  // malloc and free in kernels, on the engine's threads.
  virtual void heap_allocated(uint64_t /*address*/, uint64_t /*size*/) {}
  virtual void heap_freed(uint64_t /*address*/) {}

  // The process ends and the queued work is done. This comes after the program's own exit
  // handlers and after static objects are destroyed, so keep state in the observer itself.
  virtual void process_exiting() {}
};

// Set once, before the first call (see api/entry/observers.cpp), and never destroyed.
inline Observer* observer = nullptr;

}  // namespace softwarp::device
