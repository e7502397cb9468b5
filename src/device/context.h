// A context: the streams, modules, limits and sticky error that a program has on one device. The
// layers below keep those. This puts them together, and begins and ends them.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>

#include "device/module/module_context.h"

namespace softwarp::device {

class Context final : public ModuleContext {
 public:
  static Context& create(Device& device, bool is_primary);
  static Context* find(const void* handle);
  // The whole of which this is a part.
  static Context& of(ContextState& part) { return static_cast<Context&>(part); }

  bool is_primary() const { return is_primary_; }
  void activate();
  // Ends its work, and drops its memory, streams, events, modules, limits and error.
  void destroy();

  void set_limit(CUlimit which, uint64_t value);

  void enable_peer(Context& peer);
  void disable_peer(Context& peer);

  std::atomic<unsigned> flags{0};   // CU_CTX_*
  std::atomic<int> attachments{0};  // by cuCtxAttach
  std::atomic<int> shared_bank_preference{0};

 private:
  Context(Device& device, bool is_primary) : ModuleContext(device), is_primary_(is_primary) {}
  void reset_limits();
  void drop_peers();

  const bool is_primary_;
  std::mutex mutex_;
  std::set<Context*> peers_;
};

}  // namespace softwarp::device
