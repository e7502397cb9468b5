// All that the core offers to the libraries, which are shared objects of their own. These functions
// fail as the device does, by throwing a device::Error.
#pragma once

#include <cuda.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "api/entry/entry.h"

namespace softwarp::device {
class Event;
class Operation;
struct Box;
struct Rows;
}  // namespace softwarp::device

#pragma GCC visibility push(default)
namespace softwarp::api::services {

// A call of a library's in progress. It finds contexts and streams as the runtime's calls do.
class LibraryCall {
 public:
  LibraryCall(const char* name, const void* return_address) noexcept;
  LibraryCall(const LibraryCall&) = delete;
  ~LibraryCall();

 private:
  Call call_;
};

const char* call_name() noexcept;
// Says "CALL: text", once.
void complain(std::string_view text) noexcept;

// Starts the runtime, and gives the calling thread's device, with its context made.
int current_device();
int device_count();
// The compute capability of all devices: 90.
int capability();
std::array<uint8_t, 16> device_uuid(int device);

// Code in files whose path holds this text has no say in which GPU the process gets.
void disregard_program_code(std::string_view path_part);

// While it lives, the calling thread's device is this one.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  const bool switches_;
};

// As cudaMalloc, cudaFree and cudaDeviceSynchronize.
void* allocate(size_t size);
void release(void* pointer);
void synchronize();

// The end of what a stream has been given so far. Null is long past.
using Mark = std::shared_ptr<device::Event>;
Mark mark(CUstream stream);
// Does nothing unless the mark is from the stream's own capture, or neither has one.
void order_after(CUstream stream, const Mark& mark);
void wait_for(const Mark& mark);
// 0 while the stream is being captured.
uint64_t stream_id(CUstream stream);

void submit(CUstream stream, device::Operation operation);
// This one fails in a stream that is being captured.
void submit_and_wait(CUstream stream, device::Operation operation);
// For work that a GPU would do later, but that must be done when the call returns. To observers the
// host has not waited. It fails after a fault, and in a capture.
void perform(CUstream stream, device::Operation operation);
// Whether `check` or `profile` is told of operations.
bool is_observed();
// As cudaMemcpy2D, or its Async form.
void copy(CUstream stream, const device::Box& to, const device::Rows& from, bool is_asynchronous);

std::byte* host_view(const void* pointer) noexcept;
bool host_may_touch(const void* pointer) noexcept;

// Calls `part` for 0 to `count` - 1 on this thread and the engine's, and passes on the first
// exception. Inside a part, it uses this thread alone.
void share(int64_t count, const std::function<void(int64_t)>& part);
int thread_count();

}  // namespace softwarp::api::services

// For a name that a library does not define. Says so, or `refusal` if that is not empty.
extern "C" int softwarp_missing_from_library(const char* name, const char* refusal, int status);
#pragma GCC visibility pop
