// A graph's copy keeps the address of pageable memory, and not its contents. This finds the
// launches that come after the memory has been freed, or its function has returned.
#pragma once

#include <pthread.h>

#include <cstdint>
#include <map>
#include <mutex>

#include "check/host/stack.h"
#include "check/journal.h"
#include "device/stream/transfer.h"

namespace softwarp::check {

// There is one for each process, and it is never destroyed.
class GraphCopies {
 public:
  explicit GraphCopies(Journal& journal) : journal_(journal) {}

  // These two within the CUDA call.
  void kept(const device::Copy& copy);
  void launched(const device::Copy& copy, const Stack* stack);

 private:
  struct Buffer {
    const Stack* kept_at;
    pthread_t thread;
    uint64_t stack_pointer;  // of the code that made the call
    const Stack* freed_at = nullptr;
  };
  class Lock;

  static void freeing(const void* block, size_t size, const void* caller);
  void judge(const device::Box& box, const char* direction, const Stack* stack);

  Journal& journal_;
  std::mutex mutex_;
  std::map<uint64_t, Buffer> buffers_;  // by address
};

}  // namespace softwarp::check
