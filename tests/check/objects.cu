// Objects within others, and memory whose life the device does not see: the blocks of pools, local
// arrays, managed pages, and the host memory of a graph's copies.
// nvcc: -gencode arch=compute_90,code=compute_90 -ldl
#include <cuda_pipeline.h>
#include <nvtx3/nvToolsExtMem.h>

#include <atomic>
#include <cstdlib>
#include <thread>
#include <utility>

#include "scenario.h"

// Its blocks lie side by side.
class Pool {
 public:
  Pool() {
    nvtxMemVirtualRangeDesc_t range{4096, arena_.data};
    nvtxMemHeapDesc_t heap{NVTX_EXT_COMPATID_MEM, sizeof heap, 0, NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, sizeof range, &range};
    heap_ = nvtxMemHeapRegister(nullptr, &heap);
  }
  ~Pool() { nvtxMemHeapUnregister(nullptr, heap_); }

  int* take(size_t first, size_t count) {
    nvtxMemVirtualRangeDesc_t range{count * sizeof(int), arena_ + first};
    nvtxMemRegionsRegisterBatch_t batch{NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, heap_, 1, sizeof range, &range};
    nvtxMemRegionsRegister(nullptr, &batch);
    return arena_ + first;
  }
  void resize(int* block, size_t count) {
    nvtxMemVirtualRangeDesc_t range{count * sizeof(int), block};
    nvtxMemRegionsResizeBatch_t batch{NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, sizeof range, &range};
    nvtxMemRegionsResize(nullptr, &batch);
  }
  void give_back(int* block) {
    nvtxMemRegionRef_t region{block};
    nvtxMemRegionsUnregisterBatch_t batch{NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_REGION_REF_TYPE_POINTER, 1, sizeof region, &region};
    nvtxMemRegionsUnregister(nullptr, &batch);
  }

 private:
  Buffer<int> arena_{1024, false};
  nvtxMemHeapHandle_t heap_;
};

__global__ void fill(int* data, int value) {
  data[threadIdx.x] = value;  // <- overrun_into_next_block <- block_given_back <- block_reused_in_other_stream <- thread_only_sleeps <- texture_filled_in_other_stream
}
__global__ void increment(int* data) {
  data[threadIdx.x] += 1;  // <- new_block_is_unwritten <- managed_is_unwritten <- managed_page_is_partly_written
}
__global__ void dawdle() { __nanosleep(1'000'000); }

// expect: out-of-bounds
SCENARIO(overrun_into_next_block) {
  Pool pool;
  pool.take(40, 32);
  fill<<<1, 33>>>(pool.take(8, 32), 1);
}
// expect: out-of-bounds
SCENARIO(fill_overruns_block) {
  Pool pool;
  cudaMemset(pool.take(8, 32), 0, 132);  // <- fill_overruns_block
}
// expect: use-after-free
SCENARIO(block_given_back) {
  Pool pool;
  int* block = pool.take(8, 32);
  pool.give_back(block);
  fill<<<1, 32>>>(block, 1);
}

void reuse_block(cudaStream_t first, cudaStream_t second, bool fills) {
  Pool pool;
  for (int i = 0; i < 20; ++i) dawdle<<<1, 1, 0, first>>>();
  int* block = pool.take(8, 64);
  fill<<<1, 64, 0, first>>>(block, 1);
  pool.give_back(block);
  block = pool.take(16, 8);
  if (fills) fill<<<1, 8, 0, second>>>(block, 2);
  pool.resize(block, 16);
  if (fills) fill<<<1, 8, 0, second>>>(block + 8, 2);
  increment<<<1, 16, 0, second>>>(block);
}
// expect: clean
SCENARIO(block_reused_while_work_is_queued) { reuse_block(nullptr, nullptr, true); }
// expect: race
SCENARIO(block_reused_in_other_stream) { reuse_block(Stream(), Stream(), true); }
// expect: uninitialized
SCENARIO(new_block_is_unwritten) { reuse_block(nullptr, nullptr, false); }

template <class Work>
cudaGraphExec_t capture(cudaStream_t stream, Work work) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  work();
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  return executable;
}
// expect: clean
SCENARIO(graph_keeps_its_blocks) {
  Pool pool;
  Stream stream;
  int* result = pool.take(0, 32);
  int* scratch = pool.take(32, 32);
  const cudaGraphExec_t graph = capture(stream, [&] {
    fill<<<1, 32, 0, stream>>>(scratch, 1);
    fill<<<1, 32, 0, stream>>>(result, 1);
  });
  pool.give_back(scratch);
  cudaGraphLaunch(graph, stream);
  increment<<<1, 32, 0, stream>>>(result);
}

void copy_in_graph(bool frees_early) {
  Buffer<int> data(4);
  Stream stream;
  int* host = new int[4]();
  const cudaGraphExec_t graph = capture(stream, [&] {
    cudaMemcpyAsync(data, host, 16, cudaMemcpyHostToDevice, stream);  // <- graph_copies_freed_memory
  });
  if (frees_early) delete[] host;
  cudaGraphLaunch(graph, stream);  // <- graph_copies_freed_memory
  cudaStreamSynchronize(stream);
  if (!frees_early) delete[] host;
}
// expect: use-after-free
SCENARIO(graph_copies_freed_memory) { copy_in_graph(true); }
// expect: clean
SCENARIO(graph_copies_living_memory) {
  copy_in_graph(false);
  copy_in_graph(false);
}

[[gnu::noinline]] void upload(int* to, const int* from, cudaStream_t stream) {
  const int own[4] = {1, 2, 3, 4};
  cudaMemcpyAsync(to, from != nullptr ? from : own, 16, cudaMemcpyHostToDevice, stream);  // <- graph_copies_dead_variable
}
void copy_variable_in_graph(bool is_callers) {
  Buffer<int> data(4);
  Stream stream;
  const int sizes[4] = {};
  cudaGraphLaunch(capture(stream, [&] { upload(data, is_callers ? sizes : nullptr, stream); }), stream);
  cudaStreamSynchronize(stream);
}
// expect: use-after-free
SCENARIO(graph_copies_dead_variable) { copy_variable_in_graph(false); }
// expect: clean
SCENARIO(graph_copies_living_variable) { copy_variable_in_graph(true); }

__global__ void use_local_arrays(int* out, int count) {
  int first[8], second[8], third[8];
  for (int i = 0; i < 8; ++i) first[i] = third[i] = i;
  int* const chosen = out[1] == 0 ? second : third;
  for (int i = 0; i < count; ++i) chosen[i] = i;  // <- overrun_into_next_local_array
  out[0] = first[out[1]] + second[out[2]] + third[out[3]];
}
// expect: out-of-bounds
SCENARIO(overrun_into_next_local_array) { use_local_arrays<<<1, 1>>>(Buffer<int>(4), 9); }
// expect: clean
SCENARIO(local_arrays_in_bounds) { use_local_arrays<<<1, 1>>>(Buffer<int>(4), 8); }

// The host fills the first pages, and a kernel those up to `filled`.
void increment_managed(int filled) {
  int* data;
  cudaMallocManaged(&data, 4 * 4096);
  for (int i = 0; i < 2048; ++i) data[i] = i;
  for (int page = 2; page < filled; ++page) fill<<<1, 1024>>>(data + page * 1024, 1);
  for (int page = 0; page < 4; ++page) increment<<<1, 1024>>>(data + page * 1024);
  cudaFree(data);
}
// expect: uninitialized
SCENARIO(managed_is_unwritten) { increment_managed(3); }
// expect: clean
SCENARIO(managed_is_written_by_both) { increment_managed(4); }

void increment_some(int filled, int filled_later) {
  int* data;
  cudaMallocManaged(&data, 64 * sizeof(int));
  for (int i = 0; i < filled; ++i) data[i] = 0;
  increment<<<1, 32>>>(data);
  cudaDeviceSynchronize();
  for (int i = filled; i < filled_later; ++i) data[i] = 0;
  increment<<<1, 64>>>(data);
  cudaDeviceSynchronize();
  if (data[0] != 2 || data[63] != 1) std::puts("wrong values");
  cudaFree(data);
}
// expect: uninitialized
SCENARIO(managed_page_is_partly_written) { increment_some(63, 0); }
// expect: clean
SCENARIO(managed_page_is_filled_in_two_goes) { increment_some(32, 64); }

__global__ void fetch(cudaTextureObject_t texture, int* out) {
  out[threadIdx.x] = tex1Dfetch<int>(texture, 63 - threadIdx.x) + 1;  // <- texels_are_unwritten <- texture_filled_in_other_stream <- texels_are_freed
}
struct LinearTexture {
  explicit LinearTexture(int* data) {
    cudaResourceDesc resource{cudaResourceTypeLinear};
    resource.res.linear = {data, cudaCreateChannelDesc<int>(), 64 * sizeof(int)};
    const cudaTextureDesc sampling{};
    cudaCreateTextureObject(&handle, &resource, &sampling, nullptr);
  }
  cudaTextureObject_t handle;
};
void fill_and_fetch(int filled, bool is_in_one_stream, bool frees = false) {
  Buffer<int> texels(64, false), out(64);
  const LinearTexture texture(texels);
  Stream first, second;
  fill<<<1, filled, 0, first>>>(texels, 1);
  if (frees) cudaFree(std::exchange(texels.data, nullptr));
  fetch<<<1, 64, 0, is_in_one_stream ? first : second>>>(texture.handle, out);
}
// expect: clean
SCENARIO(texels_are_written) { fill_and_fetch(64, true); }
// expect: uninitialized
SCENARIO(texels_are_unwritten) { fill_and_fetch(63, true); }
// expect: race
SCENARIO(texture_filled_in_other_stream) { fill_and_fetch(64, false); }
// expect: use-after-free
SCENARIO(texels_are_freed) { fill_and_fetch(64, true, true); }

__global__ void set_word(int* data) {
  *data = 1;  // <- many_operations_on_one_page
}
// expect: race
SCENARIO(many_operations_on_one_page) {
  Buffer<int> data(1024);
  Stream first, second;
  set_word<<<1, 1, 0, first>>>(data);
  for (int i = 1; i < 100; ++i) cudaMemsetAsync(data + 4 * i, 1, 16, first);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  cudaMemsetAsync(data, 2, 16, second);  // <- many_operations_on_one_page
}

// This program has atomics, which could have ordered the two.
// expect: race
SCENARIO(thread_only_sleeps) {
  Buffer<int> data(32);
  const auto work = [&](int number) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200 * number));
    fill<<<1, 32, 0, cudaStreamPerThread>>>(data, number);
    cudaStreamSynchronize(cudaStreamPerThread);
  };
  std::thread first(work, 0), second(work, 1);
  first.join();
  second.join();
}

// expect: clean
SCENARIO(threads_pass_an_atomic_flag) {
  Buffer<int> data(32);
  std::atomic<bool> is_done{false};
  std::thread other([&] {
    Stream stream;
    fill<<<1, 32, 0, stream>>>(data, 1);
    cudaStreamSynchronize(stream);
    is_done = true;
  });
  while (!is_done) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  fill<<<1, 32, 0, Stream()>>>(data, 2);
  other.join();
}

// The unrolled rounds do not say which of the two calls a copy belongs to.
__global__ void stage_two_tiles(const float4* in, float4* out, int count) {
  __shared__ float4 first[512], second[512];
#pragma unroll 4
  for (int i = threadIdx.x; i < count; i += 32) {
    __pipeline_memcpy_async(&first[i], in + i + 1, 16);  // <- overrun_in_one_of_two_calls
    __pipeline_memcpy_async(&second[i], in + i, 16);
  }
  __pipeline_commit();
  __pipeline_wait_prior(0);
  out[threadIdx.x] = first[threadIdx.x];
  out[threadIdx.x + 32] = second[threadIdx.x];
}
// expect: out-of-bounds
SCENARIO(overrun_in_one_of_two_calls) { stage_two_tiles<<<1, 32>>>(Buffer<float4>(512), Buffer<float4>(64), 512); }

// expect: api-error
SCENARIO(limits_broken) {
  Buffer<int> data(8);
  int host[8] = {};
  fill<<<1, dim3(64, 32)>>>(data, 1);
  fill<<<dim3(1, 70000), 1>>>(data, 1);
  fill<<<1, 1, 65536>>>(data, 1);
  cudaMemcpy(data, host, sizeof host, cudaMemcpyDeviceToHost);  // <- limits_broken
}

// expect: api-error
SCENARIO(result_of_failed_launch) {
  Buffer<int> data(2048, false);
  fill<<<1, 2048>>>(data, 1);  // <- result_of_failed_launch
  int first = 0;
  cudaMemcpy(&first, data, sizeof first, cudaMemcpyDeviceToHost);
}

__global__ void smooth(int* out) {
  __shared__ int tile[128];
  tile[threadIdx.x] = threadIdx.x;            // <- stencil_lacks_barrier
  int sum = tile[(threadIdx.x + 32) % 128];   // <- stencil_lacks_barrier
  sum += 2 * tile[(threadIdx.x + 96) % 128];  // <- stencil_lacks_barrier
  out[threadIdx.x] = sum;
}
// expect: race
SCENARIO(stencil_lacks_barrier) { smooth<<<1, 128>>>(Buffer<int>(128)); }
