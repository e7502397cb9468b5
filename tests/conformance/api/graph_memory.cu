// Memory that graphs allocate: its lifetime, what such graphs may not do, and the accounting.
#include "graph.h"

uint64_t megabytes(cudaGraphMemAttributeType attribute) {
  uint64_t value;
  MUST(cudaDeviceGetGraphMemAttribute(0, attribute, &value));
  return value >> 20;
}

int main() {
  cudaGraph_t graph, freeing, other;
  cudaGraphExec_t exec, second;
  cudaGraphNode_t allocate, fill, release, spare;
  cudaMemAllocNodeParams request{};
  request.bytesize = 64 << 20;
  MUST(cudaGraphCreate(&graph, 0));
  MUST(cudaGraphCreate(&freeing, 0));
  MUST(cudaGraphCreate(&other, 0));
  TRY(cudaGraphAddMemAllocNode(&allocate, graph, nullptr, 0, &request));
  request.poolProps.allocType = cudaMemAllocationTypePinned;
  request.poolProps.location = {cudaMemLocationTypeDevice, 0};
  TRY(cudaGraphAddMemAllocNode(&allocate, graph, nullptr, 0, &request));
  int* memory = static_cast<int*>(request.dptr);
  const cudaMemsetParams sevens{memory, 0, 7, 4, 1, 1};
  TRY(cudaGraphAddMemsetNode(&fill, graph, &allocate, 1, &sevens));
  TRY(cudaGraphAddMemFreeNode(&spare, graph, &fill, 1, device_zeros<int>()));
  TRY(cudaGraphAddMemFreeNode(&spare, graph, &fill, 1, memory + 1));
  TRY(cudaGraphDestroyNode(fill));
  TRY(cudaGraphRemoveDependencies(graph, &allocate, &fill, nullptr, 1));
  TRY(cudaGraphAddChildGraphNode(&spare, other, nullptr, 0, graph));
  cudaGraph_t clone;
  TRY(cudaGraphClone(&clone, graph));
  TRY(cudaGraphInstantiate(&exec, graph));
  TRY(cudaGraphInstantiate(&second, graph));
  SHOW(megabytes(cudaGraphMemAttrUsedMemCurrent));

  puts("-- freed outside the graph");
  TRY(cudaGraphLaunch(exec, nullptr));
  SHOW(fetch(memory));
  SHOW(megabytes(cudaGraphMemAttrUsedMemCurrent));
  TRY(cudaGraphLaunch(exec, nullptr));
  TRY(cudaFreeAsync(memory, nullptr));
  TRY(cudaGraphLaunch(exec, nullptr));
  TRY(cudaDeviceSynchronize());
  TRY(cudaFree(memory));
  SHOW(megabytes(cudaGraphMemAttrUsedMemCurrent));
  SHOW(megabytes(cudaGraphMemAttrReservedMemCurrent));
  TRY(cudaDeviceGraphMemTrim(0));
  SHOW(megabytes(cudaGraphMemAttrUsedMemCurrent));
  SHOW(megabytes(cudaGraphMemAttrReservedMemCurrent));
  SHOW(megabytes(cudaGraphMemAttrUsedMemHigh));

  puts("-- freed by another graph, and on the next launch");
  TRY(cudaGraphAddMemFreeNode(&release, freeing, nullptr, 0, memory));
  TRY(cudaGraphAddMemFreeNode(&spare, freeing, nullptr, 0, memory));
  TRY(cudaGraphInstantiate(&second, freeing));
  TRY(cudaGraphLaunch(exec, nullptr));
  TRY(cudaGraphLaunch(second, nullptr));
  TRY(cudaGraphLaunch(second, nullptr));
  TRY(cudaDeviceSynchronize());
  TRY(cudaGraphExecDestroy(exec));
  TRY(cudaGraphInstantiate(&exec, graph, cudaGraphInstantiateFlagAutoFreeOnLaunch));
  TRY(cudaGraphLaunch(exec, nullptr));
  TRY(cudaGraphLaunch(exec, nullptr));
  TRY(cudaGraphExecDestroy(exec));
  TRY(cudaGraphDestroy(graph));
  SHOW(fetch(memory));
  TRY(cudaFree(memory));

  puts("-- an address is used again after its free");
  cudaMemAllocNodeParams again = request;
  MUST(cudaGraphAddMemAllocNode(&allocate, other, nullptr, 0, &request));
  MUST(cudaGraphAddMemFreeNode(&release, other, &allocate, 1, request.dptr));
  MUST(cudaGraphAddMemAllocNode(&allocate, other, &release, 1, &again));
  SHOW(again.dptr == request.dptr);
  MUST(cudaGraphAddMemAllocNode(&allocate, other, nullptr, 0, &again));
  SHOW(again.dptr == request.dptr);
}
