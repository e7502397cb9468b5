// Handles that name memory and events to another process.
#include "device/sharing/ipc.h"

#include "api/objects/objects.h"

namespace softwarp::api {

namespace ipc = device::ipc;

SOFTWARP_DRIVER(cuIpcGetMemHandle, CUipcMemHandle* handle, CUdeviceptr address) {
  context();
  out(handle) = ipc::export_memory(address);
}
SOFTWARP_RUNTIME_ALIAS(cudaIpcGetMemHandle, cuIpcGetMemHandle);

SOFTWARP_DRIVER(cuIpcOpenMemHandle_v2, CUdeviceptr* address, CUipcMemHandle handle,
                unsigned flags) {
  require(address != nullptr && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  *address = ipc::open_memory(context(), handle);
}
SOFTWARP_DRIVER_ALIAS(cuIpcOpenMemHandle, cuIpcOpenMemHandle_v2);
SOFTWARP_RUNTIME_ALIAS(cudaIpcOpenMemHandle, cuIpcOpenMemHandle_v2);

SOFTWARP_DRIVER(cuIpcCloseMemHandle, CUdeviceptr address) { ipc::close_memory(address); }
SOFTWARP_RUNTIME_ALIAS(cudaIpcCloseMemHandle, cuIpcCloseMemHandle);

SOFTWARP_DRIVER(cuIpcGetEventHandle, CUipcEventHandle* handle, CUevent exported) {
  out(handle) = ipc::export_event(*event(exported));
}
SOFTWARP_RUNTIME_ALIAS(cudaIpcGetEventHandle, cuIpcGetEventHandle);

SOFTWARP_DRIVER(cuIpcOpenEventHandle, CUevent* opened, CUipcEventHandle handle) {
  require(opened != nullptr);
  *opened = add_event(ipc::open_event(context(), handle));
}
SOFTWARP_RUNTIME_ALIAS(cudaIpcOpenEventHandle, cuIpcOpenEventHandle);

}  // namespace softwarp::api
