#include "device/device.h"

#include <pthread.h>

#include <chrono>
#include <cstdlib>
#include <utility>
#include <vector>

#include "arch/gpu.h"
#include "device/base/settings.h"
#include "device/context.h"
#include "device/stream/polling.h"
#include "device/stream/stream_threads.h"
#include "support/message.h"
#include "support/paths.h"

namespace softwarp::device {
namespace {

enum class State : uint8_t { Fresh, Ready, Forked, ShutDown };

std::atomic<State> state{State::Fresh};
std::array<Device*, kMaxDevices> devices;
int visible_count = 0;

// Not for ever: a kernel may be waiting for a host that has left.
void wait_for_streams(std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (Context* context : Context::all_active()) drain_until(*context, deadline);
}

// A real driver, too, ends in an exit handler that its first call has registered. Unfinished work
// is dropped, unless an observer is waiting to see it.
void shut_down() {
  State expected = State::Ready;
  if (!state.compare_exchange_strong(expected, State::ShutDown) || may_hold_locks()) return;
  if (!is_stream_thread() && observer != nullptr) wait_for_streams(std::chrono::minutes(1));
  for (Context* context : Context::all_active()) context->cancel();
  if (!is_stream_thread())
    wait_for_streams(std::chrono::milliseconds(observer != nullptr ? 2000 : 100));
}

// Runs after the program's own exit handlers.
[[gnu::destructor]] void finish_process() {
  shut_down();
  if (observer != nullptr && state != State::Forked) observer->process_exiting();
}

int start() {
  const std::vector<int> visible = visible_devices();
  for (const int index : visible) {
    devices.at(visible_count) = new Device(visible_count, index);
    ++visible_count;
  }
  if (visible.empty()) return CUDA_ERROR_NO_DEVICE;
  // The child of a fork has none of our threads, so it cannot use CUDA, as with a real driver.
  pthread_atfork(nullptr, nullptr, [] { state = State::Forked; });
  std::atexit(shut_down);
  // Finding it takes the loader's lock, which a constructor that waits for a kernel holds.
  install_root();
  state = State::Ready;
  return CUDA_SUCCESS;
}

}  // namespace

void initialize() {
  const State now = state.load(std::memory_order_acquire);
  if (now == State::Ready) return;
  if (now == State::Forked) {
    say_once(
        "CUDA cannot be used in the child of a fork once the parent has used it, here or on a GPU. "
        "Start the child with exec or spawn, or fork before the first CUDA call.");
    fail(CUDA_ERROR_NOT_INITIALIZED);
  }
  require(now != State::ShutDown, CUDA_ERROR_DEINITIALIZED);
  static const int result = start();
  require(result == CUDA_SUCCESS, result);
}

bool is_initialized() { return state.load(std::memory_order_acquire) == State::Ready; }

bool is_forked_child() { return state == State::Forked; }

bool has_shut_down() { return state == State::ShutDown; }

bool may_hold_locks() { return is_forked_child() || current_call().name != nullptr; }

int device_count() { return visible_count; }

Device& device_at(int ordinal) {
  require(ordinal >= 0 && ordinal < visible_count, CUDA_ERROR_INVALID_DEVICE);
  return *devices[ordinal];
}

const arch::Gpu& gpu_model() { return settings().gpu; }

int driver_version() { return settings().driver.cuda.number(); }

bool launches_block() { return settings().launches_block; }

Device::Device(int ordinal, int physical_index)
    : ordinal_(ordinal), physical_index_(physical_index), primary_(&Context::create(*this, true)) {}

const arch::Gpu& Device::gpu() const { return gpu_model(); }

uint64_t Device::total_memory() const { return settings().total_memory; }

std::array<uint8_t, 16> Device::uuid() const { return uuid_of(physical_index_); }

bool Device::can_access(const Device& peer) const {
  const arch::Gpu& model = gpu();
  // After Pascal, a GeForce card reaches its peers only over NVLink.
  const bool is_locked = model.device_name.find("GeForce") != std::string::npos &&
                         model.capability() >= 70 && model.nvlink_gbs == 0;
  return &peer != this && model.mig_profile.empty() && !model.integrated && !is_locked;
}

Context& Device::retain_primary() {
  const std::lock_guard lock(mutex_);
  if (!primary_->is_active()) primary_->activate();
  ++retained_;
  return *primary_;
}

void Device::release_primary() {
  const std::lock_guard lock(mutex_);
  require(retained_ > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--retained_ > 0) return;
  is_retained_by_runtime_ = false;
  primary_->destroy();
}

void Device::reset_primary() {
  const std::lock_guard lock(mutex_);
  primary_->destroy();
}

Context& Device::primary_for_runtime() {
  const std::lock_guard lock(mutex_);
  if (!primary_->is_active()) primary_->activate();
  if (!std::exchange(is_retained_by_runtime_, true)) ++retained_;
  return *primary_;
}

}  // namespace softwarp::device
