#include "device/base/handles.h"

namespace softwarp::device {

void* HandleTable::add(std::shared_ptr<void> object) {
  void* handle = object.get();
  const std::lock_guard lock(mutex_);
  objects_.try_emplace(handle, std::move(object));
  return handle;
}

std::shared_ptr<void> HandleTable::find(const void* handle) const {
  const std::lock_guard lock(mutex_);
  const auto found = objects_.find(handle);
  return found == objects_.end() ? nullptr : found->second;
}

std::shared_ptr<void> HandleTable::remove(const void* handle) {
  const std::lock_guard lock(mutex_);
  auto node = objects_.extract(handle);
  return node.empty() ? nullptr : std::move(node.mapped());
}

}  // namespace softwarp::device
