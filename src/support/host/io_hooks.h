// Between the checker, which closes pages, and the preloaded library that sees the system calls on
// them (shim/system_calls.cpp). Linux sends no signal for its own access to a closed page: the call
// fails, or moves too little.
#pragma once

#include <atomic>
#include <cstdint>

namespace softwarp::host {

// Called on any thread, perhaps in a signal handler. `call` tells one call from the others.
struct IoHooks {
  // Keeps the bytes open until `take_back`. False, at once, if they are none that are watched.
  bool (*lend)(const void* call, std::uint64_t address, std::uint64_t size);
  void (*take_back)(const void* call);
  // The call reads or has written these bytes, for the code at `caller`.
  void (*moved)(std::uint64_t address, std::uint64_t size, bool writes, const void* caller);
};

}  // namespace softwarp::host

// The library's. Its address is null where that is not loaded.
extern "C" [[gnu::weak, gnu::visibility("default")]] std::atomic<const softwarp::host::IoHooks*>
    softwarp_io_hooks;
