// A library's handles and descriptors. A stale or foreign one is never followed.
#pragma once

#include <memory>

#include "device/base/handles.h"
#include "libraries/common/entry.h"

namespace softwarp::libraries {

// As the device's, with the library's own status for a handle that is not one.
template <class T>
class Handles : public device::Handles<T> {
 public:
  // out(handle) = Handles<Plan>::make<planHandle_t>(arguments of Plan...);
  template <class Handle, class... Arguments>
  static Handle make(Arguments&&... arguments) {
    return reinterpret_cast<Handle>(
        Handles::add(std::make_shared<T>(std::forward<Arguments>(arguments)...)));
  }
  static std::shared_ptr<T> get(const void* handle, int status) {
    auto object = Handles::find(handle);
    require(object != nullptr, status);
    return object;
  }
};

}  // namespace softwarp::libraries
