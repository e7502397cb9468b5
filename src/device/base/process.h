// Where this process stands with CUDA, and the call that each of its threads is in.
#pragma once

#include <atomic>
#include <cstdint>

namespace softwarp::device {

struct ApiCall {
  const char* name = nullptr;            // null outside any call; lives as long as the process
  const void* return_address = nullptr;  // in the caller's code
  bool is_runtime = false;
  bool is_per_thread = false;  // a _ptsz or _ptds twin
};

// The call that this thread is in.
inline ApiCall& current_call() {
  static thread_local constinit ApiCall call;
  return call;
}

enum class ProcessState : uint8_t { Fresh, Ready, Forked, ShutDown };

// Only device/startup.cpp changes it.
inline constinit std::atomic<ProcessState> process_state{ProcessState::Fresh};

inline bool is_initialized() { return process_state == ProcessState::Ready; }
inline bool is_forked_child() { return process_state == ProcessState::Forked; }
// True in exit handlers and static destructors that were registered before initialize().
inline bool has_shut_down() { return process_state == ProcessState::ShutDown; }
// For the end of the process: locks may be held by a thread that the child of a fork lacks, or by
// this one, if a signal handler calls exit in the middle of a CUDA call.
inline bool may_hold_locks() { return is_forked_child() || current_call().name != nullptr; }

}  // namespace softwarp::device
