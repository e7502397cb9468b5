#include "device/context.h"

#include <algorithm>
#include <utility>

#include "arch/gpu.h"
#include "device/base/handles.h"
#include "device/device.h"
#include "device/memory/heap.h"
#include "device/memory/memory.h"
#include "device/module/module.h"
#include "device/stream/kernel_output.h"
#include "device/stream/polling.h"
#include "device/stream/stream_threads.h"
#include "support/message.h"
#include "support/per_thread.h"

namespace softwarp::device {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<Context*> active;
  std::atomic<uint64_t> last_id{0};
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

// The per-thread default streams of one host thread, by the id of their context.
struct ThreadStreams {
  std::map<uint64_t, std::shared_ptr<Stream>> streams;

  ~ThreadStreams() {
    if (is_forked_child()) return;
    for (const auto& [id, stream] : streams) stream->context().destroy_stream(*stream);
  }
};

// A real context takes about this share of an H100.
uint64_t context_overhead(const Device& device) {
  return round_up(device.total_memory() / 122, kPageSize);
}

}  // namespace

Context::Context(Device& device, bool is_primary)
    : device_(device),
      is_primary_(is_primary),
      legacy_stream_(std::make_shared<Stream>(*this, Stream::Kind::Legacy, 0)),
      output_(std::make_shared<KernelOutput>()) {}

Context& Context::create(Device& device, bool is_primary) {
  return *Handles<Context>::add(std::shared_ptr<Context>(new Context(device, is_primary)));
}

Context* Context::find(const void* handle) { return Handles<Context>::find(handle).get(); }

std::vector<Context*> Context::all_active() {
  const std::lock_guard lock(registry().mutex);
  return registry().active;
}

uint64_t Context::new_id() { return ++registry().last_id; }

void Context::activate() {
  if (device_.is_lost) {
    say_once(
        "a kernel has faulted, so this process cannot use the device again, even after a reset. An "
        "H100 behaves in the same way. Run code that may fault in a process of its own.");
    fail(CUDA_ERROR_DEVICE_UNAVAILABLE);
  }
  memory::charge(device_.ordinal(), context_overhead(device_));
  reset_limits();
  id_ = new_id();
  cancelled_ = false;
  status_ = CUDA_SUCCESS;
  is_active_ = true;
  const std::lock_guard lock(registry().mutex);
  registry().active.push_back(this);
}

void Context::destroy() {
  if (!is_active_.exchange(false)) return;
  drain();
  output_->flush();
  output_->reset();
  const int fault = status_.exchange(CUDA_ERROR_CONTEXT_IS_DESTROYED);
  if (fault >= CUDA_ERROR_ILLEGAL_ADDRESS && fault <= CUDA_ERROR_LAUNCH_FAILED)
    device_.is_lost = true;
  for (const auto& stream : created_streams()) destroy_stream(*stream);

  std::unique_lock lock(mutex_);
  const auto cleanups = std::exchange(cleanups_, {});
  auto heap = std::exchange(heap_, nullptr);
  lock.unlock();
  for (const auto& [key, action] : cleanups) action();
  heap = nullptr;
  drop_peers();
  drop_modules();
  memory::release_all(*this);
  memory::refund(device_.ordinal(), context_overhead(device_));
  flags = 0;
  cache_preference = 0;
  shared_bank_preference = 0;
  const std::lock_guard registry_lock(registry().mutex);
  std::erase(registry().active, this);
}

void Context::drop_peers() {
  for (Context* other : all_active()) {
    const std::lock_guard lock(other->mutex_);
    std::erase_if(other->peers_, [&](const Context* peer) {
      if (other != this && peer != this) return false;
      memory::set_peer_access(other->device().ordinal(), peer->device().ordinal(), false);
      return true;
    });
  }
}

void Context::drop_modules() {
  std::unique_lock lock(modules_mutex_);
  const auto modules = std::exchange(modules_, {});
  lock.unlock();
  for (const auto& [library, module] : modules) {
    module->drop_handles();
    if (module->is_program_owned) module->library().unload();
  }
}

void Context::set_fault(int code, std::string_view message) {
  // Once the status is set, calls fail before they would print.
  output_->flush();
  const std::lock_guard lock(mutex_);
  if (status_ != CUDA_SUCCESS) return;
  if (!message.empty()) say(message);
  cancelled_ = true;
  status_ = code;
}

std::shared_ptr<Stream> Context::create_stream(Stream::Kind kind, int priority) {
  auto stream = std::make_shared<Stream>(*this, kind, priority);
  Handles<Stream>::add(stream);
  const std::lock_guard lock(mutex_);
  streams_.emplace(stream->id(), stream);
  if (kind == Stream::Kind::Blocking) has_blocking_streams_ = true;
  for (const Milestone& hold : holds_) stream->wait(hold, Ordering::Event);
  return stream;
}

void Context::hold_back(const Milestone& milestone) {
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(holds_, std::mem_fn(&Milestone::is_reached));
    holds_.push_back(milestone);
  }
  legacy_stream_->wait(milestone, Ordering::Event);
  for (const auto& stream : created_streams()) stream->wait(milestone, Ordering::Event);
}

void Context::destroy_stream(Stream& stream) {
  const auto owner = Handles<Stream>::remove(&stream);
  if (owner == nullptr) return;
  if (const auto capture = stream.capture()) capture->leave(stream);
  stream.is_destroyed = true;
  const std::lock_guard lock(mutex_);
  streams_.erase(stream.id());
}

std::shared_ptr<Stream> Context::per_thread_stream() {
  std::shared_ptr<Stream>& stream = per_thread<ThreadStreams>().streams[id_];
  if (stream == nullptr) stream = create_stream(Stream::Kind::Blocking);
  return stream;
}

std::vector<std::shared_ptr<Stream>> Context::created_streams() {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Stream>> all;
  for (const auto& [id, stream] : streams_) all.push_back(stream);
  return all;
}

std::vector<Milestone> Context::tails_of_blocking_streams() {
  if (!has_blocking_streams_.load(std::memory_order_acquire)) return {};
  std::vector<Milestone> tails = busy_streams_.tails();
  std::erase_if(tails,
                [](const auto& tail) { return tail.stream->kind() != Stream::Kind::Blocking; });
  return tails;
}

void Context::refuse_if_capturing() const {
  for (const auto& stream : capturing_streams(*this)) stream->refuse_if_capturing();
}

void Context::drain() {
  const std::vector<Milestone> tails = busy_streams_.tails();
  for (const Milestone& tail : tails) {
    tail.wait();
    tail.report_seen();
  }
  busy_streams_.forget_destroyed(tails);
}

void Context::synchronize() {
  refuse_if_capturing();
  drain();
  after_waiting();
}

void Context::after_waiting() {
  output_->flush();
  check();
}

std::shared_ptr<Module> Context::module_of(const std::shared_ptr<Library>& library) {
  const std::lock_guard lock(modules_mutex_);
  if (const auto found = modules_.find(library.get()); found != modules_.end()) {
    return found->second;
  }
  auto module = std::make_shared<Module>(*this, library);
  Handles<Module>::add(module);
  modules_.emplace(library.get(), module);
  return module;
}

void Context::unload(const Library& library) {
  std::unique_lock lock(modules_mutex_);
  const auto node = modules_.extract(&library);
  lock.unlock();
  if (node.empty()) return;
  // Unloading waits for the device, as on a GPU: a library that is being closed may hold queued
  // host functions. That can also be a part of exit, which an endless kernel must not hold up.
  constexpr std::chrono::seconds kLongestWaitAtClose{3};
  if (current_call().name != nullptr) {
    drain();
  } else if (!has_shut_down() && !is_stream_thread()) {
    drain_until(*this, std::chrono::steady_clock::now() + kLongestWaitAtClose);
  }
  node.mapped()->drop_handles();
}

Heap& Context::heap() {
  const std::lock_guard lock(mutex_);
  if (heap_ == nullptr) heap_ = std::make_shared<Heap>(*this, limits_[CU_LIMIT_MALLOC_HEAP_SIZE]);
  return *heap_;
}

void Context::reset_limits() {
  constexpr uint64_t kPrintfBytesPerSm = 64 << 10;
  limits_[CU_LIMIT_STACK_SIZE] = 1024;
  limits_[CU_LIMIT_PRINTF_FIFO_SIZE] =
      std::max<uint64_t>(kPrintfBytesPerSm * device_.gpu().sms, 1 << 20);
  limits_[CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20;
  limits_[CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = 2;
  limits_[CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048;
  limits_[CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64;
  limits_[CU_LIMIT_PERSISTING_L2_CACHE_SIZE] =
      uint64_t{3} * device_.attribute(CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE) / 10;
}

uint64_t Context::limit(CUlimit which) const {
  require(static_cast<unsigned>(which) < kLimitCount);
  // From Hopper on, a kernel cannot wait for its children.
  require(which != CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH || device_.gpu().capability() < 90,
          CUDA_ERROR_UNSUPPORTED_LIMIT);
  return limits_[which];
}

void Context::set_limit(CUlimit which, uint64_t value) {
  constexpr uint64_t kLargestStack = 512 << 10;
  limit(which);
  const std::lock_guard lock(mutex_);
  switch (which) {
    case CU_LIMIT_STACK_SIZE: {
      require(value < kLargestStack);
      value = round_up(value, 16);
      const arch::Gpu& gpu = device_.gpu();
      require(value * gpu.sms * gpu.architecture->threads_per_sm <= gpu.memory_bytes,
              CUDA_ERROR_OUT_OF_MEMORY);
      break;
    }
    case CU_LIMIT_PRINTF_FIFO_SIZE:
      require(!output_->has_been_used());
      value = round_up(std::clamp<uint64_t>(value, 512 << 10, device_.gpu().memory_bytes), 512);
      break;
    case CU_LIMIT_MALLOC_HEAP_SIZE:
      require(heap_ == nullptr);
      value = round_up(std::clamp<uint64_t>(value, 4 << 20, device_.gpu().memory_bytes), 64 << 10);
      break;
    case CU_LIMIT_MAX_L2_FETCH_GRANULARITY:
      require(value <= 128);
      break;
    case CU_LIMIT_PERSISTING_L2_CACHE_SIZE: {
      const uint64_t most = device_.attribute(CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE);
      require(most != 0 || value == 0, CUDA_ERROR_UNSUPPORTED_LIMIT);
      require(value <= most);
      break;
    }
    default:
      break;
  }
  limits_[which] = value;
}

void Context::enable_peer(Context& peer) {
  require(device_.can_access(peer.device()), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  const std::lock_guard lock(mutex_);
  require(peers_.insert(&peer).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  memory::set_peer_access(device_.ordinal(), peer.device().ordinal(), true);
}

void Context::disable_peer(Context& peer) {
  const std::lock_guard lock(mutex_);
  require(peers_.erase(&peer) != 0, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  memory::set_peer_access(device_.ordinal(), peer.device().ordinal(), false);
}

void Context::on_destroy(const void* key, std::function<void()> action) {
  const std::lock_guard lock(mutex_);
  cleanups_.insert_or_assign(key, std::move(action));
}

void Context::forget(const void* key) {
  std::unique_lock lock(mutex_);
  const auto cleanup = cleanups_.extract(key);
  lock.unlock();  // before what the action holds is destroyed
}

}  // namespace softwarp::device
