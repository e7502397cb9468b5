// A context: the streams, modules, limits and sticky error that a program has on one device.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string_view>
#include <vector>

#include "device/base/error.h"
#include "device/stream/busy_streams.h"
#include "device/stream/stream.h"

namespace softwarp::device {

class Device;
class Heap;
class KernelOutput;
class Library;
class Module;

// Contexts are never freed, so references to them stay good and stale handles are recognised.
class Context {
 public:
  static Context& create(Device& device, bool is_primary);
  static Context* find(const void* handle);
  static std::vector<Context*> all_active();
  static uint64_t new_id();

  Device& device() const { return device_; }
  bool is_primary() const { return is_primary_; }
  uint64_t id() const { return id_; }
  bool is_active() const { return is_active_.load(std::memory_order_acquire); }
  void activate();
  // Ends its work, and drops its memory, streams, events, modules, limits and error.
  void destroy();

  // Fails if the context is destroyed or a kernel has faulted in it.
  void check() const {
    if (const int code = status_.load(std::memory_order_acquire)) fail(code);
  }
  int status() const { return status_.load(std::memory_order_acquire); }
  // Keeps the first fault, says `message` for it, and cancels the kernels that still run.
  void set_fault(int code, std::string_view message);
  const std::atomic<bool>& cancelled() const { return cancelled_; }
  void cancel() { cancelled_ = true; }

  // The stream is in Handles<Stream> until it is destroyed; its queued work still runs then.
  std::shared_ptr<Stream> create_stream(Stream::Kind kind, int priority = 0);
  void destroy_stream(Stream& stream);
  // All work that is submitted from now on, to any stream, starts after `milestone`.
  void hold_back(const Milestone& milestone);
  const std::shared_ptr<Stream>& legacy_stream() const { return legacy_stream_; }
  std::shared_ptr<Stream> per_thread_stream();
  BusyStreams& busy_streams() { return busy_streams_; }
  std::vector<Milestone> tails_of_blocking_streams();  // of those that are busy
  // Fails, and invalidates the capture, if one of its streams is in one.
  void refuse_if_capturing() const;

  // As cudaDeviceSynchronize.
  void synchronize();
  // Only waits for the work that is queued now.
  void drain();
  // What follows every wait of the host's: prints kernels' output and reports a fault.
  void after_waiting();

  // The library's module in this context, loaded at first use.
  std::shared_ptr<Module> module_of(const std::shared_ptr<Library>& library);
  void unload(const Library& library);

  uint64_t limit(CUlimit which) const;
  void set_limit(CUlimit which, uint64_t value);
  uint32_t stack_size() const { return limits_[CU_LIMIT_STACK_SIZE]; }
  Heap& heap();
  KernelOutput& output() const { return *output_; }

  void enable_peer(Context& peer);
  void disable_peer(Context& peer);

  // Runs `action` when the context is destroyed, unless it is forgotten first. For what the
  // program makes in a context: `key` is the object, and `action` drops its handle.
  void on_destroy(const void* key, std::function<void()> action);
  void forget(const void* key);

  std::atomic<unsigned> flags{0};   // CU_CTX_*
  std::atomic<int> attachments{0};  // by cuCtxAttach
  std::atomic<int> cache_preference{0};
  std::atomic<int> shared_bank_preference{0};

 private:
  Context(Device& device, bool is_primary);
  void reset_limits();
  std::vector<std::shared_ptr<Stream>> created_streams();
  void drop_peers();
  void drop_modules();

  static constexpr int kLimitCount = CU_LIMIT_PERSISTING_L2_CACHE_SIZE + 1;

  Device& device_;
  const bool is_primary_;
  std::atomic<uint64_t> id_{0};  // new at each activation
  std::atomic<bool> is_active_{false};
  std::atomic<int> status_{CUDA_ERROR_CONTEXT_IS_DESTROYED};
  std::atomic<bool> cancelled_{false};
  std::atomic<uint64_t> limits_[kLimitCount];
  std::shared_ptr<Stream> legacy_stream_;
  std::shared_ptr<KernelOutput> output_;
  BusyStreams busy_streams_;

  std::mutex mutex_;  // guards the members down to the next blank line
  std::map<uint64_t, std::shared_ptr<Stream>> streams_;  // by id, until they are destroyed
  std::atomic<bool> has_blocking_streams_{false};
  std::shared_ptr<Heap> heap_;
  std::set<Context*> peers_;
  std::vector<Milestone> holds_;  // what new streams must wait for
  std::map<const void*, std::function<void()>> cleanups_;

  std::mutex modules_mutex_;
  std::map<const Library*, std::shared_ptr<Module>> modules_;
};

}  // namespace softwarp::device
