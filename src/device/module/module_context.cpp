#include "device/module/module_context.h"

#include <chrono>
#include <utility>

#include "device/base/handles.h"
#include "device/base/process.h"
#include "device/memory/heap.h"
#include "device/module/module.h"
#include "device/stream/polling.h"
#include "device/stream/stream_threads.h"

namespace softwarp::device {

std::shared_ptr<Module> ModuleContext::module_of(const std::shared_ptr<Library>& library) {
  const std::lock_guard lock(modules_mutex_);
  if (const auto found = modules_.find(library.get()); found != modules_.end()) {
    return found->second;
  }
  auto module = std::make_shared<Module>(*this, library);
  Handles<Module>::add(module);
  modules_.emplace(library.get(), module);
  return module;
}

void ModuleContext::unload(const Library& library) {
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

void ModuleContext::drop_modules() {
  std::unique_lock lock(modules_mutex_);
  const auto modules = std::exchange(modules_, {});
  lock.unlock();
  for (const auto& [library, module] : modules) {
    module->drop_handles();
    if (module->is_program_owned) module->library().unload();
  }
}

Heap& ModuleContext::heap() {
  const std::lock_guard lock(heap_mutex_);
  if (heap_ == nullptr) heap_ = std::make_shared<Heap>(*this, limits_[CU_LIMIT_MALLOC_HEAP_SIZE]);
  return *heap_;
}

bool ModuleContext::has_heap() {
  const std::lock_guard lock(heap_mutex_);
  return heap_ != nullptr;
}

void ModuleContext::drop_heap() {
  const std::lock_guard lock(heap_mutex_);
  heap_ = nullptr;
}

}  // namespace softwarp::device
