#include "device/base/context_state.h"

#include <iterator>
#include <utility>

#include "arch/gpu.h"
#include "support/message.h"

namespace softwarp::device {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<ContextState*> active;
  std::atomic<uint64_t> last_id{0};
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

uint64_t ContextState::new_id() { return ++registry().last_id; }

std::vector<ContextState*> ContextState::active_states() {
  const std::lock_guard lock(registry().mutex);
  return registry().active;
}

void ContextState::begin_life() {
  id_ = new_id();
  cancelled_ = false;
  status_ = CUDA_SUCCESS;
  is_active_ = true;
  const std::lock_guard lock(registry().mutex);
  registry().active.push_back(this);
}

int ContextState::close() {
  output_.flush();
  output_.reset();
  return status_.exchange(CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

void ContextState::run_cleanups() {
  std::unique_lock lock(mutex_);
  const auto cleanups = std::exchange(cleanups_, {});
  lock.unlock();
  for (const auto& [key, action] : cleanups) action();
}

void ContextState::end_life() {
  cache_preference = 0;
  const std::lock_guard lock(registry().mutex);
  std::erase(registry().active, this);
}

void ContextState::set_fault(int code, std::string_view message) {
  // Once the status is set, calls fail before they would print.
  output_.flush();
  const std::lock_guard lock(mutex_);
  if (status_ != CUDA_SUCCESS) return;
  if (!message.empty()) say(message);
  cancelled_ = true;
  status_ = code;
}

int ContextState::clear_fault() {
  const std::lock_guard lock(mutex_);
  cancelled_ = false;
  return status_.exchange(CUDA_SUCCESS);
}

void ContextState::after_waiting() {
  output_.flush();
  check();
}

uint64_t ContextState::limit(CUlimit which) const {
  require(static_cast<size_t>(which) < std::size(limits_));
  // From Hopper on, a kernel cannot wait for its children.
  require(which != CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH || device_.gpu().capability() < 90,
          CUDA_ERROR_UNSUPPORTED_LIMIT);
  return limits_[which];
}

void ContextState::on_destroy(const void* key, std::function<void()> action) {
  const std::lock_guard lock(mutex_);
  cleanups_.insert_or_assign(key, std::move(action));
}

void ContextState::forget(const void* key) {
  std::unique_lock lock(mutex_);
  const auto cleanup = cleanups_.extract(key);
  lock.unlock();  // before what the action holds is destroyed
}

}  // namespace softwarp::device
