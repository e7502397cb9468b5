// What every call does before and after its body, and the runtime's last error.
#include "api/entry/entry.h"

#include <fmt/core.h>

#include <atomic>
#include <exception>
#include <new>
#include <string_view>
#include <utility>

#include "api/entry/log.h"
#include "api/entry/observers.h"
#include "api/entry/readiness.h"
#include "device/base/device.h"
#include "device/base/settings.h"
#include "device/observer.h"
#include "device/startup.h"
#include "device/stream/stream_threads.h"
#include "support/host/sanitizer.h"
#include "support/message.h"

namespace softwarp::api {
namespace {

thread_local constinit int last_error = 0;
thread_local constinit bool is_not_ready = false;
std::atomic<int> newest_runtime{0};
std::atomic<int> latest_failure{0};  // of any thread
std::atomic<bool> has_been_called{false};

bool is_runtime(Api api) { return api == Api::Runtime || api == Api::RuntimeAnytime; }

device::Observer* observer() {
  static const bool is_installed = [] {
    has_been_called = true;
    try {
      device::set_observer(make_observer());
    } catch (const std::exception& error) {
      say(error.what());
    } catch (const device::Error&) {  // bad settings, which the call will report
    }
    return device::observer != nullptr;
  }();
  return is_installed && !device::is_forked_child() ? device::observer : nullptr;
}

bool check_driver() {
  const arch::Driver& driver = device::settings().driver;
  if (arch::driver_runs_runtime(driver, {newest_runtime, 0})) return true;
  say_once(
      fmt::format("driver {} supports CUDA {}, which is too old for a program built with CUDA "
                  "{}. Build with an older toolkit, or use a newer driver.",
                  driver.version, driver.cuda.name(), newest_runtime.load()));
  return false;
}

int read_last_error(bool clears) {
  if (device::Observer* watcher = observer()) watcher->last_error_read(last_error, clears);
  return clears ? std::exchange(last_error, 0) : last_error;
}

}  // namespace

void start_runtime() {
  static const bool is_driver_sufficient = check_driver();
  require(is_driver_sufficient, cudaErrorInsufficientDriver);
  device::initialize();
}

Call::Call(const char* name, const void* return_address, Api api, bool is_per_thread) noexcept
    : api_(api) {
  host::enter_own_code();
  device::ApiCall& current = device::current_call();
  outer_ = std::exchange(current, {name, return_address, is_runtime(api), is_per_thread});
  if (device::Observer* watcher = observer()) watcher->call_began(current);
}

void Call::begin() const {
  if (api_ != Api::DriverAnytime && api_ != Api::RuntimeAnytime) require_ready();
}

void require_ready() {
  require(!device::has_shut_down(), CUDA_ERROR_DEINITIALIZED);
  // A host function that waited for its own stream would never return.
  require(!device::is_stream_thread(), CUDA_ERROR_NOT_PERMITTED);
  if (device::current_call().is_runtime) {
    start_runtime();
  } else if (!device::is_initialized()) {
    if (device::is_forked_child()) device::initialize();  // which explains
    fail(CUDA_ERROR_NOT_INITIALIZED);
  }
}

void Call::catch_exception() noexcept {
  try {
    throw;
  } catch (const device::Error& error) {
    result_ = error.code;
  } catch (const std::bad_alloc&) {
    result_ = CUDA_ERROR_OUT_OF_MEMORY;
  } catch (const std::length_error&) {
    result_ = CUDA_ERROR_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    say_once(fmt::format("{} failed: {}", device::current_call().name, error.what()));
    result_ = CUDA_ERROR_UNKNOWN;
  } catch (...) {
    result_ = CUDA_ERROR_UNKNOWN;
  }
}

int Call::end() noexcept {
  device::ApiCall& current = device::current_call();
  if (result_ != CUDA_SUCCESS) {
    if (is_runtime(api_)) last_error = result_;
    latest_failure = result_;
    log_failure(current, result_);
  }
  if (std::exchange(is_not_ready, false)) result_ = CUDA_ERROR_NOT_READY;
  if (device::Observer* watcher = observer()) watcher->call_ended(current, result_);
  current = outer_;
  host::leave_own_code();
  return result_;
}

void answer_not_ready() { is_not_ready = true; }

SOFTWARP_UNGUARDED(int, cudaGetLastError) { return read_last_error(true); }
SOFTWARP_UNGUARDED(int, cudaPeekAtLastError) { return read_last_error(false); }

int forget_failures() {
  last_error = 0;
  return latest_failure.exchange(0);
}

// After the first call, the environment no longer counts.
SOFTWARP_EXPORT int softwarp_has_been_called() { return has_been_called; }

// The thin libraries call these two.

SOFTWARP_EXPORT void softwarp_note_runtime(int major) {
  if (major > newest_runtime) newest_runtime = major;
}

SOFTWARP_EXPORT int softwarp_missing(const char* name) {
  const bool is_of_runtime = std::string_view(name).find("cuda") != std::string_view::npos;
  Call call(name, __builtin_return_address(0),
            is_of_runtime ? Api::RuntimeAnytime : Api::DriverAnytime, false);
  try {
    unsupported(name);
  } catch (...) {
    call.catch_exception();
  }
  return call.end();
}

}  // namespace softwarp::api
