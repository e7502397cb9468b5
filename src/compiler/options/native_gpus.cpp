#include "compiler/options/native_gpus.h"

#include <dlfcn.h>

#include <cstdlib>

#include "arch/gpu.h"

namespace softwarp::compiler {

std::vector<arch::Capability> native_capabilities() {
  if (std::getenv("SOFTWARP_GPU") != nullptr) return {arch::gpu_from_environment().capability()};

  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr) return {};
  const auto initialize = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  const auto get_capability =
      reinterpret_cast<int (*)(int*, int*, int)>(dlsym(driver, "cuDeviceComputeCapability"));
  if (initialize == nullptr || get_capability == nullptr || initialize(0) != 0) return {};

  std::vector<arch::Capability> capabilities;
  for (int device = 0, major = 0, minor = 0; get_capability(&major, &minor, device) == 0;
       ++device) {
    capabilities.push_back(major * 10 + minor);
  }
  return capabilities;
}

}  // namespace softwarp::compiler
