// What kernels may ask about the device and about other kernels.
#include <driver_types.h>

#include "device/module/code.h"
#include "device/module/grid.h"
#include "device/module/module_context.h"
#include "device/nested/caller.h"

namespace softwarp::device {
namespace {

// The part of cudaFuncAttributes that every toolkit has.
struct KernelAttributes {
  uint64_t shared_size, constant_size, local_size;
  uint32_t max_threads, registers;
  int ptx_version, binary_version;
};

KernelAttributes attributes_of(Kernel& kernel) {
  const KernelInfo& info = kernel.info();
  return {info.static_shared_size,
          kernel.library().code().program().constant_bank_size(),
          info.local_size,
          max_threads_per_block(kernel),
          reported_registers(kernel),
          info.ptx_architecture,
          info.binary_architecture};
}

}  // namespace

// The first argument is where the answer goes.
void DeviceRuntime::query(ir::RuntimeCall which, Caller& caller) {
  using enum ir::RuntimeCall;
  const ModuleContext& context = module_.context();
  const uint64_t answer = caller.next();
  switch (which) {
    case GetDevice:
      return caller.store<int>(answer, context.device().ordinal());
    case GetDeviceCount:
      return caller.store<int>(answer, device_count());
    case DeviceGetAttribute: {
      const auto attribute = static_cast<int>(caller.next());
      return caller.store<int>(answer,
                               device_at(static_cast<int>(caller.next())).attribute(attribute));
    }
    case DeviceGetLimit:
      return caller.store<uint64_t>(answer, context.limit(static_cast<CUlimit>(caller.next())));
    case DeviceGetCacheConfig:
      return caller.store<int>(answer, context.cache_preference);
    case DeviceGetSharedMemConfig:
      return caller.store<int>(answer, cudaSharedMemBankSizeFourByte);
    case RuntimeGetVersion:
      return caller.store<int>(answer, driver_version());
    case FuncGetAttributes:
      return caller.store(answer, attributes_of(kernel_at(caller.next())));
    default: {  // occupancy
      Kernel& kernel = kernel_at(caller.next());
      const auto threads = static_cast<int>(caller.next());
      require(threads > 0);
      return caller.store(
          answer, resident_blocks_per_sm(kernel, module_.function(kernel)->settings(), threads,
                                         caller.next()));
    }
  }
}

}  // namespace softwarp::device
