// Finding the driver's functions by name, and the private tables that we do not have.
#include <dlfcn.h>
#include <fmt/core.h>

#include <string>
#include <string_view>

#include "api/entry/entry.h"
#include "device/base/device.h"
#include "support/message.h"
#include "support/paths.h"

namespace softwarp::api {
namespace {

struct Symbol {
  std::string_view name;
  int since;
};

constexpr Symbol kDriverSymbols[] = {
#define SOFTWARP_NAME(name, version) {#name, version},
#define SOFTWARP_TWIN(name, suffix)
#include "api/exports/driver.inc"
};

// Whether `symbol` is `base`, or that with "_v2" or the like.
bool is_version_of(std::string_view symbol, std::string_view base) {
  if (!symbol.starts_with(base) || base.find('_') != std::string_view::npos) return false;
  return symbol.size() == base.size() || symbol[base.size()] == '_';
}

// From libcuda.so.1 itself, so that the address is the one that dlsym gives the program.
void* address_in_driver(const std::string& symbol, bool wants_per_thread) {
  static void* const driver =
      dlopen((install_root() + "/lib/softwarp/libcuda.so.1").c_str(), RTLD_LAZY);
  require(driver != nullptr, CUDA_ERROR_SHARED_OBJECT_INIT_FAILED);
  if (wants_per_thread) {
    for (const char* suffix : {"_ptsz", "_ptds"}) {
      if (void* twin = dlsym(driver, (symbol + suffix).c_str())) return twin;
    }
  }
  return dlsym(driver, symbol.c_str());
}

// Empty for the compilers, which ask for a table but do without it.
std::string explain_private_call(std::string_view path) {
  const std::string_view file = path.substr(path.rfind('/') + 1);
  for (const char* compiler : {"libnvrtc", "libnvJitLink", "libnvvm", "libnvfatbin"}) {
    if (file.starts_with(compiler)) return "";
  }
  for (const char* library :
       {"libcublas", "libcufft", "libcurand", "libcusolver", "libcusparse", "libcudnn",
        "libcutensor", "libcupti", "libcufile", "libnccl", "libnpp", "libnvjpeg", "libnvinfer"}) {
    if (file.starts_with(library)) {
      return fmt::format(
          "{} is one of NVIDIA's closed libraries. It needs the real driver and a real GPU, so its "
          "calls fail. docs/libraries.md lists those that `softwarp run` replaces.",
          file);
    }
  }
  return fmt::format(
      "{} calls a private interface of NVIDIA's driver, which Softwarp does not have. It probably "
      "holds a static CUDA runtime whose symbols were stripped: keep them (`strip -g`), or build "
      "with `--cudart shared`, and start it with `softwarp run`.",
      path);
}

}  // namespace

SOFTWARP_DRIVER_ANYTIME(cuGetProcAddress_v2, const char* name, void** address, int version,
                        uint64_t flags, CUdriverProcAddressQueryResult* status) {
  out(address) = nullptr;
  require(name != nullptr && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  require(version <= device::driver_version());
  auto outcome = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  const Symbol* newest = nullptr;
  for (const Symbol& symbol : kDriverSymbols) {
    if (!is_version_of(symbol.name, name)) continue;
    outcome = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    if (symbol.since <= version) newest = &symbol;
  }
  if (newest != nullptr) {
    *address = address_in_driver(std::string(newest->name),
                                 flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    outcome = CU_GET_PROC_ADDRESS_SUCCESS;
  }
  optional_out(status, outcome);
}

SOFTWARP_DRIVER_ANYTIME(cuGetProcAddress, const char* name, void** address, int version,
                        uint64_t flags) {
  do_cuGetProcAddress_v2(name, address, version, flags, nullptr);
  require(*address != nullptr, CUDA_ERROR_NOT_FOUND);
}

SOFTWARP_RUNTIME(cudaGetDriverEntryPointByVersion, const char* name, void** address, int version,
                 uint64_t flags, CUdriverProcAddressQueryResult* status) {
  if (flags == cudaEnableDefault && device::current_call().is_per_thread) {
    flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  }
  do_cuGetProcAddress_v2(name, address, version, flags, status);
}

SOFTWARP_RUNTIME(cudaGetDriverEntryPoint, const char* name, void** address, uint64_t flags,
                 CUdriverProcAddressQueryResult* status) {
  do_cudaGetDriverEntryPointByVersion(name, address, 13000, flags, status);
}

SOFTWARP_RUNTIME(cudaGetDriverEntryPoint_cuda12, const char* name, void** address, uint64_t flags,
                 CUdriverProcAddressQueryResult* status) {
  do_cudaGetDriverEntryPointByVersion(name, address, std::min(12090, device::driver_version()),
                                      flags, status);
}

SOFTWARP_DRIVER_ANYTIME(cuGetExportTable, const void** table, const CUuuid* /*id*/) {
  out(table) = nullptr;
  Dl_info caller{};
  dladdr(device::current_call().return_address, &caller);
  const std::string text =
      explain_private_call(caller.dli_fname != nullptr ? caller.dli_fname : "the program");
  if (!text.empty()) say_once(text);
  fail(CUDA_ERROR_NOT_SUPPORTED);
}
SOFTWARP_RUNTIME_ALIAS(cudaGetExportTable, cuGetExportTable);

}  // namespace softwarp::api
