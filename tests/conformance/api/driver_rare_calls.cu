// What MPI libraries and ctypes scripts ask: pointer flags, atomics, sizes of 32 bits, the log.
// nvcc: -arch=sm_90 -lcuda
#include <dlfcn.h>

#include <cstring>

#include "driver.h"

template <class... Arguments>
CUresult by_name(const char* name, Arguments... arguments) {
  return reinterpret_cast<CUresult (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

void synchronous_pointers(void* pointer) {
  const auto address = reinterpret_cast<CUdeviceptr>(pointer);
  for (const unsigned wanted : {1, 0}) {
    unsigned flag = 0;
    TRY(cuPointerSetAttribute(&wanted, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address + 4));
    cuPointerGetAttribute(&flag, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address);
    SHOW(flag);
  }
}

void pointers() {
  unsigned plain[2] = {1};
  void *device = device_zeros<int>(4), *pinned, *pooled;
  MUST(cudaMallocHost(&pinned, 16));
  MUST(cudaMallocAsync(&pooled, 16, nullptr));
  for (void* pointer : {device, pinned, pooled, static_cast<void*>(plain)}) {
    synchronous_pointers(pointer);
  }
  const auto address = reinterpret_cast<CUdeviceptr>(device);
  TRY(cuPointerSetAttribute(plain, CU_POINTER_ATTRIBUTE_BUFFER_ID, address));
}

void atomics() {
  CUatomicOperation operations[CU_ATOMIC_OPERATION_MAX + 1];
  unsigned answers[CU_ATOMIC_OPERATION_MAX + 1] = {};
  for (int i = 0; i <= CU_ATOMIC_OPERATION_MAX; ++i) operations[i] = CUatomicOperation(i);
  TRY(cuDeviceGetHostAtomicCapabilities(answers, operations, CU_ATOMIC_OPERATION_MAX, 0));
  for (int i = 0; i < CU_ATOMIC_OPERATION_MAX; ++i) printf("%u ", answers[i]);
  TRY(cuDeviceGetHostAtomicCapabilities(answers, operations, CU_ATOMIC_OPERATION_MAX + 1, 0));
  TRY(cuDeviceGetHostAtomicCapabilities(answers, operations, 0, 0));
  TRY(cuDeviceGetHostAtomicCapabilities(answers, operations, 1, 99));
  TRY(cuDeviceGetP2PAtomicCapabilities(answers, operations, 1, 0, 0));
}

void notifications() {
  CUasyncCallbackHandle handle = nullptr;
  const CUasyncCallback never = [](CUasyncNotificationInfo*, void*, CUasyncCallbackHandle) {};
  TRY(cuDeviceRegisterAsyncNotification(0, nullptr, nullptr, &handle));
  TRY(cuDeviceRegisterAsyncNotification(99, never, nullptr, &handle));
  TRY(cuDeviceRegisterAsyncNotification(0, never, nullptr, &handle));
  TRY(cuDeviceUnregisterAsyncNotification(0, handle));
  TRY(cuDeviceUnregisterAsyncNotification(0, nullptr));
}

void logs() {
  static char text[25600];
  CUlogIterator place;
  CUlogsCallbackHandle handle;
  CUdevice device;
  int heard = 0;
  size_t size;
  const auto dump = [&](size_t room) {
    return cuLogsDumpToMemory(&place, text, &(size = room), 0);
  };
  const CUlogsCallback hear = [](void* count, CUlogLevel, char*, size_t) {
    ++*static_cast<int*>(count);
  };
  TRY(cuLogsRegisterCallback(nullptr, nullptr, &handle));
  TRY(cuLogsRegisterCallback(hear, &heard, &handle));
  TRY(cuLogsCurrent(&place, 1));
  TRY(cuLogsCurrent(&place, 0));
  TRY(dump(sizeof text));
  SHOW(size);
  heard = 0;
  TRY(cuDeviceGet(&device, 99));
  SHOW(heard > 0);
  TRY(dump(4));
  SHOW(size);
  TRY(dump(sizeof text));
  SHOW(size > 0 && size == strlen(text) && text[size - 1] == '\n');
  TRY(dump(sizeof text));
  SHOW(size);
  TRY(cuLogsDumpToFile(nullptr, "/dev/null", 0));
  TRY(cuLogsDumpToFile(nullptr, "/no such folder/log", 0));
  TRY(cuLogsUnregisterCallback(handle));
  TRY(cuLogsUnregisterCallback(nullptr));
}

void sizes_of_32_bits() {
  unsigned free = 0, total = 0;
  TRY(by_name("cuDeviceTotalMem", &total, 0));
  SHOW(total);
  TRY(by_name("cuMemGetInfo", &free, &total));
  TRY(by_name("cuMemAlloc", &free, 16U));
}

int main() {
  use_primary_context();
  pointers();
  atomics();
  notifications();
  logs();
  CUexecAffinityParam affinity{};
  TRY(cuCtxGetExecAffinity(&affinity, CU_EXEC_AFFINITY_TYPE_SM_COUNT));
  SHOW(affinity.param.smCount.val);
  TRY(cuCtxGetExecAffinity(&affinity, CU_EXEC_AFFINITY_TYPE_MAX));
  sizes_of_32_bits();
}
