// Memory and events that two processes share: IPC handles, and descriptors of allocations and
// pools.
// nvcc: -arch=sm_90 -lcuda
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

constexpr size_t kPage = 2 << 20;
constexpr auto kDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

struct Message {
  cudaIpcMemHandle_t memory;
  cudaIpcEventHandle_t event;
  cudaMemPoolPtrExportData pooled;
  int allocation, pool;
};

__global__ void add(int* target, int value) { *target += value; }

int* map(CUmemGenericAllocationHandle handle) {
  CUdeviceptr address;
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, 0},
                               CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  MUST(cuMemAddressReserve(&address, kPage, 0, 0, 0));
  MUST(cuMemMap(address, kPage, 0, handle, 0));
  MUST(cuMemSetAccess(address, kPage, &access, 1));
  return reinterpret_cast<int*>(address);
}

void child() {
  Message message;
  if (read(STDIN_FILENO, &message, sizeof message) != sizeof message) exit(1);
  use_primary_context();
  void *memory, *again, *pooled;
  cudaEvent_t event;
  TRY(cudaIpcOpenMemHandle(&memory, {}, cudaIpcMemLazyEnablePeerAccess));
  TRY(cudaIpcOpenMemHandle(&memory, message.memory, cudaIpcMemLazyEnablePeerAccess));
  TRY(cudaIpcOpenMemHandle(&again, message.memory, cudaIpcMemLazyEnablePeerAccess));
  SHOW(again == memory);
  TRY(cudaIpcOpenEventHandle(&event, message.event));
  TRY(cudaStreamWaitEvent(nullptr, event));
  add<<<1, 1>>>(static_cast<int*>(memory), 10);
  TRY(cudaEventRecord(event));
  TRY(cudaEventSynchronize(event));
  TRY(cudaIpcCloseMemHandle(again));
  TRY(cudaIpcCloseMemHandle(memory));
  TRY(cudaIpcCloseMemHandle(memory));

  CUmemGenericAllocationHandle handle;
  const auto as_handle = [](intptr_t descriptor) { return reinterpret_cast<void*>(descriptor); };
  TRY(cuMemImportFromShareableHandle(&handle, as_handle(message.allocation), kDescriptor));
  add<<<1, 1>>>(map(handle), 20);

  cudaMemPool_t pool;
  TRY(cudaMemPoolImportFromShareableHandle(&pool, as_handle(message.pool),
                                           cudaMemHandleTypePosixFileDescriptor, 0));
  TRY(cudaMallocFromPoolAsync(&pooled, 4, pool, nullptr));
  TRY(cudaMemPoolImportPointer(&pooled, pool, &message.pooled));
  LAUNCH(add<<<1, 1>>>(static_cast<int*>(pooled), 30));
  TRY(cudaFree(pooled));
}

int main(int argc, char** argv) {
  if (argc > 1) return child(), 0;
  use_primary_context();
  Message message;
  int local, *pooled;
  void* opened;
  cudaEvent_t event;
  device_zeros<char>(100);
  int* memory = device_zeros<int>();
  TRY(cudaIpcGetMemHandle(&message.memory, &local));
  TRY(cudaIpcGetMemHandle(&message.memory, memory));
  TRY(cudaIpcOpenMemHandle(&opened, message.memory, cudaIpcMemLazyEnablePeerAccess));
  MUST(cudaEventCreate(&event));
  TRY(cudaIpcGetEventHandle(&message.event, event));
  MUST(cudaEventCreateWithFlags(&event, cudaEventInterprocess | cudaEventDisableTiming));
  TRY(cudaIpcGetEventHandle(&message.event, event));

  CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED};
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemGenericAllocationHandle handle;
  MUST(cuMemCreate(&handle, kPage, &properties, 0));
  TRY(cuMemExportToShareableHandle(&message.allocation, handle, kDescriptor, 0));
  properties.requestedHandleTypes = kDescriptor;
  MUST(cuMemCreate(&handle, kPage, &properties, 0));
  TRY(cuMemExportToShareableHandle(&message.allocation, handle, kDescriptor, 0));
  int* mapped = map(handle);

  cudaMemPoolProps shareable{cudaMemAllocationTypePinned,
                             cudaMemHandleTypePosixFileDescriptor,
                             {cudaMemLocationTypeDevice, 0}};
  cudaMemPool_t pool;
  MUST(cudaDeviceGetDefaultMemPool(&pool, 0));
  TRY(cudaMemPoolExportToShareableHandle(&message.pool, pool, shareable.handleTypes, 0));
  MUST(cudaMemPoolCreate(&pool, &shareable));
  TRY(cudaMemPoolExportToShareableHandle(&message.pool, pool, shareable.handleTypes, 0));
  MUST(cudaMallocFromPoolAsync(&pooled, 4, pool, nullptr));
  TRY(cudaMemPoolExportPointer(&message.pooled, pooled));
  for (int* word : {memory, mapped, pooled}) {
    MUST(cudaMemset(word, 0, 4));
    add<<<1, 1>>>(word, 1);
  }
  MUST(cudaEventRecord(event));
  MUST(cudaDeviceSynchronize());

  int channel[2], status;
  if (pipe(channel) != 0 || write(channel[1], &message, sizeof message) < 0) return 1;
  for (int descriptor : {message.allocation, message.pool}) fcntl(descriptor, F_SETFD, 0);
  fflush(stdout);
  if (fork() == 0) {
    dup2(channel[0], STDIN_FILENO);
    execl(argv[0], argv[0], "child", nullptr);
    _exit(1);
  }
  wait(&status);
  SHOW(status);
  TRY(cudaEventQuery(event));
  SHOW(fetch(memory));
  SHOW(fetch(mapped));
  SHOW(fetch(pooled));
}
