#include "api/libraries/services.h"

#include <fmt/core.h>

#include <atomic>
#include <exception>
#include <utility>

#include "api/objects/objects.h"
#include "api/objects/thread_state.h"
#include "arch/gpu.h"
#include "device/base/gpu_choice.h"
#include "device/stream/event.h"
#include "device/stream/stream_threads.h"
#include "engine/schedule/pool.h"
#include "engine/settings.h"
#include "support/message.h"

extern "C" const softwarp::api::Entry<int(void**, size_t)> softwarp_cudaMalloc;
extern "C" const softwarp::api::Entry<int(void*)> softwarp_cudaFree;

namespace softwarp::api::services {
namespace {

void start() {
  require(!device::has_shut_down(), CUDA_ERROR_DEINITIALIZED);
  require(!device::is_stream_thread(), CUDA_ERROR_NOT_PERMITTED);
  start_runtime();
}

thread_local constinit bool is_in_part = false;

class Parts : public engine::SharedJob {
 public:
  Parts(int64_t count, const std::function<void(int64_t)>& part) : count_(count), part_(part) {}

  void work(uint32_t) noexcept override {
    is_in_part = true;
    try {
      for (int64_t next; (next = next_++) < count_;) part_(next);
    } catch (...) {
      next_ = count_;
      if (!has_failed_.exchange(true)) failure = std::current_exception();
    }
    is_in_part = false;
  }

  std::exception_ptr failure;

 private:
  const int64_t count_;
  const std::function<void(int64_t)>& part_;
  std::atomic<int64_t> next_ = 0;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace

LibraryCall::LibraryCall(const char* name, const void* return_address) noexcept
    : call_(name, return_address, Api::Runtime, false) {}

LibraryCall::~LibraryCall() { call_.end(); }

const char* call_name() noexcept { return device::current_call().name; }

void complain(std::string_view text) noexcept {
  say_once(fmt::format("{}: {}", call_name(), text));
}

int current_device() {
  start();
  return context().device().ordinal();
}

int device_count() {
  start();
  return device::device_count();
}

int capability() { return device::gpu_model().capability(); }

std::array<uint8_t, 16> device_uuid(int device) { return device::device_at(device).uuid(); }

void disregard_program_code(std::string_view path_part) {
  device::disregard_program_code(path_part);
}

DeviceScope::DeviceScope(int device) : switches_(device != current_device()) {
  if (switches_)
    thread_state().contexts.push_back({&primary_of(device::device_at(device)).for_runtime()});
}

DeviceScope::~DeviceScope() {
  if (switches_) thread_state().contexts.pop_back();
}

void* allocate(size_t size) {
  void* pointer = nullptr;
  const int error = softwarp_cudaMalloc.plain(&pointer, size);
  require(error == CUDA_SUCCESS, error);
  return pointer;
}

void release(void* pointer) {
  const int error = softwarp_cudaFree.plain(pointer);
  require(error == CUDA_SUCCESS, error);
}

void synchronize() { context().synchronize(); }

Mark mark(CUstream handle) {
  const auto queue = stream(handle);
  auto made = std::make_shared<device::Event>(queue->context(), CU_EVENT_DISABLE_TIMING);
  queue->record(made);
  return made;
}

void order_after(CUstream handle, const Mark& mark) {
  if (mark == nullptr) return;
  const auto queue = stream(handle);
  const auto capture = queue->capture();
  const auto captured = mark->captured();
  if (captured != nullptr ? capture != nullptr && captured->capture.lock() == capture
                          : capture == nullptr) {
    queue->wait(mark);
  }
}

void wait_for(const Mark& mark) {
  if (mark == nullptr) return;
  const device::Milestone milestone = mark->recording().milestone;
  milestone.wait();
  milestone.report_seen();
}

uint64_t stream_id(CUstream handle) {
  const auto queue = stream(handle);
  return queue->capture() != nullptr ? 0 : queue->id();
}

void submit(CUstream handle, device::Operation operation) {
  start();
  stream(handle)->submit(std::move(operation));
}

void submit_and_wait(CUstream handle, device::Operation operation) {
  start();
  const auto queue = stream(handle);
  queue->submit_and_wait(std::move(operation));
  queue->context().check();
}

void perform(CUstream handle, device::Operation operation) {
  start();
  stream(handle)->perform(std::move(operation));
}

bool is_observed() { return device::stream_observer != nullptr; }

void copy(CUstream handle, const device::Box& to, const device::Rows& from, bool is_asynchronous) {
  start();
  device::submit_copy(*stream(handle), {to.rows, from, to.width, to.height}, device::Direction::Any,
                      is_asynchronous ? device::Timing::Asynchronous : device::Timing::Synchronous);
}

std::byte* host_view(const void* pointer) noexcept {
  if (!device::is_initialized()) return static_cast<std::byte*>(const_cast<void*>(pointer));
  return device::memory::host_view(address_of(pointer));
}

bool host_may_touch(const void* pointer) noexcept {
  return !device::is_initialized() || !device::memory::is_in_window(address_of(pointer)) ||
         device::memory::is_in_host_part(address_of(pointer));
}

int thread_count() { return is_in_part ? 1 : static_cast<int>(engine::settings().threads); }

void share(int64_t count, const std::function<void(int64_t)>& part) {
  if (count == 1 || is_in_part) {
    for (int64_t i = 0; i < count; ++i) part(i);
    return;
  }
  Parts parts(count, part);
  Parts::wake_pool();
  parts.share();
  if (parts.failure) std::rethrow_exception(parts.failure);
}

}  // namespace softwarp::api::services

int softwarp_missing_from_library(const char* name, const char* refusal, int status) {
  softwarp::say_once(*refusal != '\0' ? refusal
                                      : fmt::format("{} is not implemented, so the call fails. "
                                                    "docs/libraries.md lists what is missing.",
                                                    name));
  return status;
}
