// Splitting a GPU's multiprocessors, and running kernels in a part.
// nvcc: -arch=sm_90 -lcuda
#include "driver.h"

__device__ int calls;
__global__ void count() { atomicAdd(&calls, 1); }

void show(const char* label, const CUdevResource& resource) {
  printf("%s: type %d, %u SMs, at least %u, in steps of %u\n", label, resource.type,
         resource.sm.smCount, resource.sm.minSmPartitionSize, resource.sm.smCoscheduledAlignment);
}

CUdevResource whole, groups[66], rest;

void split(const CUdevResource& input, unsigned wanted, unsigned least, unsigned flags = 0) {
  groups[0] = rest = {};
  const CUresult result = cuDevSmResourceSplitByCount(groups, &wanted, &input, &rest, flags, least);
  printf("split by %u with flags %u: %s\n", least, flags, result_name(result));
  if (result != CUDA_SUCCESS) return;
  SHOW(wanted);
  show("  first", groups[0]);
  show("  rest", rest);
}

CUresult launch_together(int blocks, CUstream stream) {
  const cudaError_t error = cudaLaunchCooperativeKernel(count, blocks, 1024, nullptr, 0, stream);
  cudaGetLastError();
  return static_cast<CUresult>(error);
}

int main() {
  const CUcontext primary = use_primary_context();
  CUdevResource resource;
  TRY(cuDeviceGetDevResource(0, &resource, CU_DEV_RESOURCE_TYPE_INVALID));
  TRY(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
  show("device", whole);
  TRY(cuCtxGetDevResource(primary, &resource, CU_DEV_RESOURCE_TYPE_SM));
  show("context", resource);
  split(whole, 2, 0);
  split(whole, 0, 8);
  split(whole, 1, 133);
  split(whole, 1, 132);
  split(whole, 66, 3, CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING);
  split(whole, 1, 8, 4);
  split(whole, 2, 9);
  unsigned number = 1;
  TRY(cuDevSmResourceSplitByCount(&resource, &number, groups, nullptr, 0, 8));

  CUdevResourceDesc description;
  CUgreenCtx green, found;
  TRY(cuDevResourceGenerateDesc(&description, groups, 2));
  TRY(cuGreenCtxCreate(&green, description, 0, 0));
  TRY(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  TRY(cuGreenCtxGetDevResource(green, &resource, CU_DEV_RESOURCE_TYPE_SM));
  show("green", resource);
  split(resource, 1, 8);

  CUstream stream, inner;
  CUcontext converted, context;
  CUevent event;
  TRY(cuGreenCtxStreamCreate(&stream, green, 0, 0));
  TRY(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  TRY(cuCtxFromGreenCtx(&converted, green));
  SHOW(converted == primary);
  SHOW(static_cast<void*>(converted) == green);
  TRY(cuStreamGetCtx(stream, &context));
  SHOW(context == converted);
  TRY(cuStreamGetCtx_v2(stream, &context, &found));
  SHOW(context == primary && found == green);
  LAUNCH(count<<<1, 1>>>());
  LAUNCH(count<<<1, 10, 0, stream>>>());
  TRY(launch_together(65, stream));
  MUST(cuEventCreate(&event, 0));
  TRY(cuEventRecord(event, stream));
  TRY(cuGreenCtxRecordEvent(green, event));
  TRY(cuGreenCtxWaitEvent(green, event));
  TRY(cuEventSynchronize(event));

  unsigned long long green_id, context_id, primary_id;
  int value;
  TRY(cuCtxPushCurrent(converted));
  MUST(cuCtxGetCurrent(&context));
  SHOW(context == converted);
  TRY(cuGreenCtxGetId(nullptr, &green_id));
  TRY(cuCtxGetId(converted, &context_id));
  MUST(cuCtxGetId(primary, &primary_id));
  SHOW(green_id == context_id);
  SHOW(primary_id == context_id);
  TRY(cuCtxGetDevResource(converted, &resource, CU_DEV_RESOURCE_TYPE_SM));
  SHOW(resource.sm.smCount);
  MUST(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0));
  SHOW(value);
  TRY(cuStreamCreate(&inner, 0));
  TRY(cuStreamGetGreenCtx(inner, &found));
  SHOW(found == green);
  TRY(cuStreamGetGreenCtx(nullptr, &found));
  SHOW(found == green);
  LAUNCH(count<<<1, 100>>>());
  TRY(launch_together(65, nullptr));
  TRY(launch_together(64, inner));
  MUST(cudaMemcpyFromSymbol(&value, calls, sizeof value));
  SHOW(value);
  TRY(cuCtxPopCurrent(&context));
  SHOW(context == converted);

  TRY(cuStreamDestroy(inner));
  TRY(cuGreenCtxDestroy(green));
  TRY(cuStreamQuery(stream));
  LAUNCH(count<<<1, 1>>>());
}
