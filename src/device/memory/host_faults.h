// Explains the segmentation fault of host code that uses a device pointer.
#pragma once

#include <cstdint>
#include <optional>

#include "support/host/stack.h"

namespace softwarp::device {

// For these addresses, from now on. The signal then takes its course, to the program's handler if
// it has one.
void explain_host_faults(uint64_t begin, uint64_t size);

class HostFaultObserver {
 public:
  virtual ~HostFaultObserver() = default;

  // In a signal handler: the host code at `instruction` has touched device memory. True if the
  // observer will tell the user.
  virtual bool host_faulted(uint64_t /*address*/, bool /*writes*/, uintptr_t /*instruction*/) {
    return false;
  }
};

inline HostFaultObserver* host_fault_observer = nullptr;

// The call that made an allocation.
struct Maker {
  const char* call = nullptr;
  host::Stack stack;

  static Maker of_current_call();
};

namespace memory {
std::optional<Maker> maker_of(uint64_t address);
}

}  // namespace softwarp::device
