#include "device/context.h"

#include <algorithm>

#include "arch/gpu.h"
#include "device/base/handles.h"
#include "device/memory/memory.h"
#include "support/message.h"

namespace softwarp::device {
namespace {

// A real context takes about this share of an H100.
uint64_t context_overhead(const Device& device) {
  return round_up(device.total_memory() / 122, kPageSize);
}

}  // namespace

Context& Context::create(Device& device, bool is_primary) {
  return *Handles<Context>::add(std::shared_ptr<Context>(new Context(device, is_primary)));
}

Context* Context::find(const void* handle) { return Handles<Context>::find(handle).get(); }

void Context::activate() {
  if (device().is_lost) {
    say_once(
        "a kernel has faulted, so this process cannot use the device again, even after a reset. An "
        "H100 behaves in the same way. Run code that may fault in a process of its own.");
    fail(CUDA_ERROR_DEVICE_UNAVAILABLE);
  }
  memory::charge(device().ordinal(), context_overhead(device()));
  reset_limits();
  begin_life();
}

void Context::destroy() {
  if (!deactivate()) return;
  drain();
  const int fault = close();
  if (fault >= CUDA_ERROR_ILLEGAL_ADDRESS && fault <= CUDA_ERROR_LAUNCH_FAILED)
    device().is_lost = true;
  destroy_streams();
  run_cleanups();
  drop_heap();
  drop_peers();
  drop_modules();
  memory::release_all(*this);
  memory::refund(device().ordinal(), context_overhead(device()));
  flags = 0;
  shared_bank_preference = 0;
  end_life();
}

void Context::drop_peers() {
  for (Context* other : all_active<Context>()) {
    const std::lock_guard lock(other->mutex_);
    std::erase_if(other->peers_, [&](const Context* peer) {
      if (other != this && peer != this) return false;
      memory::set_peer_access(other->device().ordinal(), peer->device().ordinal(), false);
      return true;
    });
  }
}

void Context::reset_limits() {
  constexpr uint64_t kPrintfBytesPerSm = 64 << 10;
  limits_[CU_LIMIT_STACK_SIZE] = 1024;
  limits_[CU_LIMIT_PRINTF_FIFO_SIZE] =
      std::max<uint64_t>(kPrintfBytesPerSm * device().gpu().sms, 1 << 20);
  limits_[CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20;
  limits_[CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = 2;
  limits_[CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048;
  limits_[CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64;
  limits_[CU_LIMIT_PERSISTING_L2_CACHE_SIZE] =
      uint64_t{3} * device().attribute(CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE) / 10;
}

void Context::set_limit(CUlimit which, uint64_t value) {
  constexpr uint64_t kLargestStack = 512 << 10;
  limit(which);
  switch (which) {
    case CU_LIMIT_STACK_SIZE: {
      require(value < kLargestStack);
      value = round_up(value, 16);
      const arch::Gpu& gpu = device().gpu();
      require(value * gpu.sms * gpu.architecture->threads_per_sm <= gpu.memory_bytes,
              CUDA_ERROR_OUT_OF_MEMORY);
      // Queued kernels keep the stack that they were launched with.
      if (value != stack_size()) drain();
      break;
    }
    case CU_LIMIT_PRINTF_FIFO_SIZE:
      require(!output().has_been_used());
      value = round_up(std::clamp<uint64_t>(value, 512 << 10, device().gpu().memory_bytes), 512);
      break;
    case CU_LIMIT_MALLOC_HEAP_SIZE:
      require(!has_heap());
      value = round_up(std::clamp<uint64_t>(value, 4 << 20, device().gpu().memory_bytes), 64 << 10);
      break;
    case CU_LIMIT_MAX_L2_FETCH_GRANULARITY:
      require(value <= 128);
      break;
    case CU_LIMIT_PERSISTING_L2_CACHE_SIZE: {
      const uint64_t most = device().attribute(CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE);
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
  require(device().can_access(peer.device()), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  const std::lock_guard lock(mutex_);
  require(peers_.insert(&peer).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  memory::set_peer_access(device().ordinal(), peer.device().ordinal(), true);
}

void Context::disable_peer(Context& peer) {
  const std::lock_guard lock(mutex_);
  require(peers_.erase(&peer) != 0, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  memory::set_peer_access(device().ordinal(), peer.device().ordinal(), false);
}

}  // namespace softwarp::device
