// The statuses and texts of NCCL for calls that are wrong, as far as one GPU shows them.
// nvcc: -arch=sm_90 -lnccl
#include <nccl.h>

#include <cstdlib>

#include "support.h"

ncclUniqueId new_id() {
  ncclUniqueId id;
  MUST(ncclGetUniqueId(&id));
  return id;
}

int main() {
  // Nothing here needs a network.
  setenv("NCCL_SOCKET_IFNAME", "lo", 1), setenv("NCCL_IB_DISABLE", "1", 1);
  setenv("NCCL_NET_PLUGIN", "none", 1), setenv("NCCL_RAS_ENABLE", "0", 1), unsetenv("NCCL_DEBUG");
  for (int i = 0; i < 9; ++i) puts(ncclGetErrorString(ncclResult_t(i)));
  ncclComm_t comm, other;
  const int twice[] = {0, 0}, absent[] = {99};
  ncclComm_t pair[2];
  ncclConfig_t blank{};
  SHOW(ncclGetVersion(nullptr));
  SHOW(ncclGetUniqueId(nullptr));
  SHOW(ncclCommInitRank(&other, 0, new_id(), 0));
  SHOW(ncclCommInitRank(&other, 1, new_id(), -1));
  SHOW(ncclCommInitRank(nullptr, 1, new_id(), 0));
  SHOW(ncclCommInitRankConfig(&other, 1, new_id(), 0, &blank));
  SHOW(ncclCommInitAll(nullptr, 1, nullptr));
  SHOW(ncclCommInitAll(pair, -1, nullptr));
  SHOW(ncclCommInitAll(pair, 1, absent));
  SHOW(ncclCommInitAll(pair, 2, twice));
  MUST(ncclCommInitAll(&comm, 1, nullptr));

  Array<float> a(64), b(64);
  int number;
  SHOW(ncclCommCount(nullptr, &number));
  SHOW(ncclCommCount(comm, nullptr));
  SHOW(ncclAllReduce(a, b, 8, ncclFloat, ncclSum, nullptr, nullptr));
  SHOW(ncclAllReduce(a, b, 8, ncclFloat, ncclRedOp_t(77), comm, nullptr));
  SHOW(ncclAllReduce(nullptr, nullptr, 0, ncclFloat, ncclSum, comm, nullptr));
  SHOW(ncclReduce(a, b, 8, ncclFloat, ncclSum, -1, comm, nullptr));
  SHOW(ncclSend(a, 8, ncclFloat, 1, comm, nullptr));
  SHOW(ncclRecv(a, 8, ncclFloat, -1, comm, nullptr));
  float weight = 2;
  ncclRedOp_t weighted;
  MUST(ncclRedOpCreatePreMulSum(&weighted, &weight, ncclFloat, ncclScalarHostImmediate, comm));
  SHOW(ncclAllReduce(a, b, 8, ncclInt, weighted, comm, nullptr));
  SHOW(ncclRedOpDestroy(ncclSum, comm));
  SHOW(ncclRedOpDestroy(weighted, comm)), SHOW(ncclRedOpDestroy(weighted, comm));

  a.write(eighths<float>(64, 1));
  MUST(ncclGroupStart());
  MUST(ncclAllReduce(a, b, 8, ncclFloat, ncclSum, comm, nullptr));
  SHOW(ncclBroadcast(a, b, 8, ncclFloat, 3, comm, nullptr));
  SHOW(ncclGroupEnd());
  SHOW(ncclCommSplit(comm, NCCL_SPLIT_NOCOLOR, 0, &other, nullptr)), SHOW(other == nullptr);
  SHOW(ncclCommDestroy(nullptr)), SHOW(ncclCommAbort(nullptr)), SHOW(ncclCommFinalize(nullptr));

  void *memory, *registration;
  b.write(filled<float>(64, 0));
  MUST(ncclMemAlloc(&memory, 4096)), MUST(ncclCommRegister(comm, memory, 4096, &registration));
  MUST(ncclAllGather(a, memory, 8, ncclFloat, comm, nullptr));
  MUST(ncclAllGather(memory, b + 8, 8, ncclFloat, comm, nullptr));
  exact("through NCCL's own memory", b.read());
  MUST(ncclCommDeregister(comm, registration)), MUST(ncclMemFree(memory));
  SHOW(ncclCommFinalize(comm)), SHOW(ncclCommFinalize(comm));
  SHOW(ncclCommDestroy(comm));
  return finish();
}
