// Whichever libcuda.so.1 the loader finds, real or virtual, with a context on one device.
#pragma once

#include <cuda.h>

#include <stdexcept>
#include <string>

// cuda.h turns some names into those of newer versions, which are the ones to look up.
#define SOFTWARP_QUOTE(name) #name
#define SOFTWARP_DRIVER_CALL(driver, function, ...) \
  (driver).call<decltype(function)>(SOFTWARP_QUOTE(function) __VA_OPT__(, ) __VA_ARGS__)

namespace softwarp::profile {

struct NoDevice : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The library stays loaded, and what is allocated lasts, until the process ends.
class Driver {
 public:
  // Throws NoDevice if there is no driver or it has no GPU.
  explicit Driver(int ordinal);

  // Throws std::runtime_error if the call fails.
  template <class Function, class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    check(reinterpret_cast<Function*>(symbol(name))(arguments...), name);
  }

  [[nodiscard]] int attribute(CUdevice_attribute attribute) const;
  [[nodiscard]] std::string device_name() const;
  [[nodiscard]] bool is_virtual() const;

 private:
  [[nodiscard]] void* symbol(const char* name) const;
  void check(CUresult result, const char* name) const;

  void* library_;
  CUdevice device_ = 0;
};

}  // namespace softwarp::profile
