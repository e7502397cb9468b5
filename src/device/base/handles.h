// The objects that a program holds handles to. A stale or foreign handle is never followed.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "device/base/error.h"

namespace softwarp::device {

// The libraries, which are shared objects of their own, use it too.
class [[gnu::visibility("default")]] HandleTable {
 public:
  void* add(std::shared_ptr<void> object);
  std::shared_ptr<void> find(const void* handle) const;
  std::shared_ptr<void> remove(const void* handle);

 private:
  mutable std::mutex mutex_;
  std::unordered_map<const void*, std::shared_ptr<void>> objects_;
};

// One table for each type. A handle is its object's address, and the table keeps the object alive.
template <class T>
class Handles {
 public:
  static T* add(std::shared_ptr<T> object) {
    return static_cast<T*>(table().add(std::move(object)));
  }
  static std::shared_ptr<T> find(const void* handle) {
    return std::static_pointer_cast<T>(table().find(handle));
  }
  static std::shared_ptr<T> get(const void* handle, int error = CUDA_ERROR_INVALID_HANDLE) {
    auto object = find(handle);
    require(object != nullptr, error);
    return object;
  }
  // Gives nothing if the handle is not in the table.
  static std::shared_ptr<T> remove(const void* handle) {
    return std::static_pointer_cast<T>(table().remove(handle));
  }

 private:
  // Never destroyed: a program may call us from its last destructor.
  static HandleTable& table() {
    static auto* const instance = new HandleTable;
    return *instance;
  }
};

}  // namespace softwarp::device
