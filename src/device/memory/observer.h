// What the device reports about memory. This is the first part of device/observer.h.
#pragma once

#include <cstdint>
#include <string_view>

#include "device/base/process.h"
#include "device/memory/memory.h"

namespace softwarp::device {

class MemoryObserver {
 public:
  virtual ~MemoryObserver() = default;

  // Bytes to leave unused after each allocation, and freed bytes to keep from being used again.
  virtual uint64_t red_zone_size() const { return 0; }
  virtual uint64_t quarantine_size() const { return 0; }
  // It closes pages of pinned and managed memory, so the device needs its own mapping of them.
  virtual bool protects_host_memory() const { return false; }

  // On the program's threads, where current_call() tells who asked, or in an operation.
  virtual void allocated(const Allocation&) {}
  // `by_program` is false when the memory goes with its context.
  virtual void freed(const Allocation&, bool /*by_program*/) {}
  // Other processes may use the allocation from now on.
  virtual void exported(const Allocation&) {}
  // A module's variable, already filled with its initial value.
  virtual void variable_loaded(std::string_view /*name*/, uint64_t /*address*/, uint64_t /*size*/) {
  }
  virtual void refused_to_free(uint64_t /*address*/) {}

  // malloc and free in kernels, on the engine's threads.
  virtual void heap_allocated(uint64_t /*address*/, uint64_t /*size*/) {}
  virtual void heap_freed(uint64_t /*address*/) {}
};

inline MemoryObserver* memory_observer = nullptr;

}  // namespace softwarp::device
