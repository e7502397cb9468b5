// What a context's kernels need: its modules, and the heap that they allocate from.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "device/stream/stream_context.h"

namespace softwarp::device {

class Heap;
class Library;
class Module;

class ModuleContext : public StreamContext {
 public:
  // The library's module in this context, loaded at first use.
  std::shared_ptr<Module> module_of(const std::shared_ptr<Library>& library);
  void unload(const Library& library);
  // Made at first use.
  Heap& heap();

 protected:
  using StreamContext::StreamContext;
  ~ModuleContext() = default;

  bool has_heap();
  void drop_heap();
  void drop_modules();

 private:
  std::mutex heap_mutex_;
  std::shared_ptr<Heap> heap_;

  std::mutex modules_mutex_;
  std::map<const Library*, std::shared_ptr<Module>> modules_;
};

}  // namespace softwarp::device
