#include "profile/probe/driver.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <filesystem>

#include "support/paths.h"

namespace softwarp::profile {

Driver::Driver(int ordinal) : library_(dlopen("libcuda.so.1", RTLD_NOW)) {
  if (library_ == nullptr) throw NoDevice("no NVIDIA driver is installed");
  int count = 0;
  try {
    SOFTWARP_DRIVER_CALL(*this, cuInit, 0U);
    SOFTWARP_DRIVER_CALL(*this, cuDeviceGetCount, &count);
  } catch (const std::runtime_error& error) {
    throw NoDevice(error.what());
  }
  if (count == 0) throw NoDevice("the driver has no GPU");
  if (ordinal >= count) {
    throw std::runtime_error(
        fmt::format("there is no device {}: they are numbered from 0 to {}", ordinal, count - 1));
  }
  CUcontext context = nullptr;
  SOFTWARP_DRIVER_CALL(*this, cuDeviceGet, &device_, ordinal);
  SOFTWARP_DRIVER_CALL(*this, cuDevicePrimaryCtxRetain, &context, device_);
  SOFTWARP_DRIVER_CALL(*this, cuCtxSetCurrent, context);
}

int Driver::attribute(CUdevice_attribute attribute) const {
  int value = 0;
  SOFTWARP_DRIVER_CALL(*this, cuDeviceGetAttribute, &value, attribute, device_);
  return value;
}

std::string Driver::device_name() const {
  std::array<char, 256> name{};
  SOFTWARP_DRIVER_CALL(*this, cuDeviceGetName, name.data(), int{name.size() - 1}, device_);
  return name.data();
}

bool Driver::is_virtual() const {
  Dl_info info{};
  std::error_code error;
  return dladdr(symbol("cuInit"), &info) != 0 &&
         std::filesystem::equivalent(std::filesystem::path(info.dli_fname).parent_path(),
                                     install_root() + "/lib/softwarp", error);
}

void* Driver::symbol(const char* name) const {
  void* address = dlsym(library_, name);
  if (address == nullptr) throw std::runtime_error(fmt::format("the driver lacks {}", name));
  return address;
}

void Driver::check(CUresult result, const char* name) const {
  if (result == CUDA_SUCCESS) return;
  const char* error = "an unknown error";
  reinterpret_cast<decltype(&cuGetErrorName)>(symbol("cuGetErrorName"))(result, &error);
  throw std::runtime_error(fmt::format("{} failed with {}", name, error != nullptr ? error : "?"));
}

}  // namespace softwarp::profile
