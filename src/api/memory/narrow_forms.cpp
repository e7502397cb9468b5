// The forms with 32-bit sizes, from before CUDA 3.2. cuda.h gives these names to the _v2 forms, so
// only a program that looks functions up by name, as ctypes does, gets here.
#include <fmt/core.h>

#include <algorithm>

#include "api/entry/entry.h"
#include "device/base/device.h"
#include "support/message.h"

namespace softwarp::api {

SOFTWARP_DRIVER(cuDeviceTotalMem, unsigned* size, CUdevice ordinal) {
  out(size) = std::min<uint64_t>(device::device_at(ordinal).total_memory(), UINT32_MAX);
}

// The others need a context with 32-bit addresses, and no 64-bit process has one.
SOFTWARP_DRIVER(cuArray3DCreate) {
  say_once(fmt::format("{0} is the 32-bit form, which fails here as on a GPU. Call {0}_v2.",
                       device::current_call().name));
  fail(CUDA_ERROR_INVALID_CONTEXT);
}
SOFTWARP_DRIVER_ALIAS(cuArray3DGetDescriptor, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuArrayCreate, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuArrayGetDescriptor, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemAlloc, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemAllocHost, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemAllocPitch, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemFree, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemGetAddressRange, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemGetInfo, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemHostGetDevicePointer, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpy2D, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpy2DAsync, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpy2DUnaligned, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpy3D, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpy3DAsync, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpyAtoA, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpyAtoD, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpyAtoH, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpyAtoHAsync, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpyDtoA, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpyDtoD, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpyDtoDAsync, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpyDtoH, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpyDtoHAsync, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpyHtoA, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpyHtoAAsync, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpyHtoD, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemcpyHtoDAsync, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemsetD16, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemsetD2D16, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemsetD2D32, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemsetD2D8, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemsetD32, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuMemsetD8, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuModuleGetGlobal, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuTexRefGetAddress, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuTexRefSetAddress, cuArray3DCreate);
SOFTWARP_DRIVER_ALIAS(cuTexRefSetAddress2D, cuArray3DCreate);

}  // namespace softwarp::api
