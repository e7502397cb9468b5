// Graphs, pools and virtual memory: several GPUs, stale handles, limits, and runtime 12.
#include <dlfcn.h>

#include <atomic>
#include <fstream>
#include <sstream>

#include "fixture.h"

namespace {

constexpr size_t kMebibyte = 1 << 20;

cudaGraph_t new_graph() {
  cudaGraph_t graph = nullptr;
  EXPECT_OK(cudaGraphCreate(&graph, 0));
  return graph;
}

cudaGraphNode_t add_kernel(cudaGraph_t graph, cudaKernel_t kernel, int* counter,
                           const std::vector<cudaGraphNode_t>& after = {}) {
  void* arguments[] = {&counter};
  const cudaKernelNodeParams parameters{kernel, 1, 1, 0, arguments};
  cudaGraphNode_t node = nullptr;
  EXPECT_OK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &parameters));
  return node;
}

void run(cudaGraph_t graph, int times = 1) {
  cudaGraphExec_t executable = nullptr;
  ASSERT_EQ(cudaGraphInstantiate(&executable, graph, 0), cudaSuccess);
  for (int i = 0; i < times; ++i) EXPECT_OK(cudaGraphLaunch(executable, nullptr));
  EXPECT_OK(cudaGraphExecDestroy(executable));  // its launches go on
}

TEST(Graphs, OneGraphSpansTwoGpus) {
  on_machine({{"SOFTWARP_GPUS", "2"}}, [] {
    const cudaKernel_t kernel = load();
    const cudaGraph_t graph = new_graph();
    int* first = device_zero();
    cudaGraphNode_t node = add_kernel(graph, kernel, first);
    EXPECT_OK(cudaSetDevice(1));
    int* second = device_zero();
    cudaGraphNode_t copy = nullptr;
    EXPECT_OK(
        cudaGraphAddMemcpyNode1D(&copy, graph, &node, 1, second, first, 4, cudaMemcpyDefault));
    add_kernel(graph, kernel, second, {copy});
    EXPECT_OK(cudaSetDevice(0));
    run(graph, 50);
    EXPECT_EQ(fetch(second), 51);
  });
}

TEST(Graphs, AJoinedStreamMayGoBeforeTheCaptureEnds) {
  on_machine({}, [] {
    const cudaKernel_t kernel = load();
    int* counter = device_zero();
    void* arguments[] = {&counter};
    const cudaStream_t origin = new_stream();
    const cudaStream_t branch = new_stream();
    cudaEvent_t event = nullptr;
    EXPECT_OK(cudaEventCreate(&event));
    EXPECT_OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    EXPECT_OK(cudaEventRecord(event, origin));
    EXPECT_OK(cudaStreamWaitEvent(branch, event, 0));
    EXPECT_OK(cudaLaunchKernel(kernel, 1, 1, arguments, 0, branch));
    EXPECT_OK(cudaEventRecord(event, branch));
    EXPECT_OK(cudaStreamWaitEvent(origin, event, 0));
    EXPECT_OK(cudaStreamDestroy(branch));
    cudaGraph_t graph = nullptr;
    EXPECT_OK(cudaStreamEndCapture(origin, &graph));
    run(graph);
    EXPECT_EQ(fetch(counter), 1);
  });
}

TEST(Graphs, ALongChainNeedsNoDeepStack) {
  on_machine({}, [] {
    const cudaGraph_t graph = new_graph();
    const cudaKernel_t kernel = load();
    int* counter = device_zero();
    cudaGraphNode_t last = add_kernel(graph, kernel, counter);
    for (int i = 0; i < 50'000; ++i) {
      const cudaGraphNode_t before = last;
      ASSERT_EQ(cudaGraphAddEmptyNode(&last, graph, &before, 1), cudaSuccess);
    }
    add_kernel(graph, kernel, counter, {last});
    run(graph);
    EXPECT_EQ(fetch(counter), 2);
    EXPECT_OK(cudaGraphDestroy(graph));
  });
}

TEST(Graphs, ALargeOneIsLaunchedBehindAStreamThatWaits) {
  on_machine({}, [] {
    const cudaGraph_t graph = new_graph();
    const cudaKernel_t kernel = load();
    int* counter = device_zero();
    int* gate = pinned_zeros();
    for (int i = 0; i < 6000; ++i) add_kernel(graph, kernel, counter);
    EXPECT_OK(cuStreamWaitValue32(nullptr, reinterpret_cast<CUdeviceptr>(gate), 1, 0));
    run(graph);
    std::atomic_ref(*gate).store(1);
    EXPECT_EQ(fetch(counter), 6000);
  });
}

TEST(Graphs, NestingEndsAt128) {
  on_machine({}, [] {
    cudaGraph_t graph = new_graph();
    int* counter = device_zero();
    add_kernel(graph, load(), counter);
    cudaGraphNode_t node = nullptr;
    for (int depth = 0; depth < 128; ++depth) {
      const cudaGraph_t outer = new_graph();
      EXPECT_OK(cudaGraphAddChildGraphNode(&node, outer, nullptr, 0, graph));
      EXPECT_OK(cudaGraphDestroy(std::exchange(graph, outer)));
    }
    EXPECT_EQ(cudaGraphAddChildGraphNode(&node, new_graph(), nullptr, 0, graph),
              cudaErrorNotSupported);
    run(graph);
    EXPECT_EQ(fetch(counter), 1);
  });
}

TEST(Graphs, StaleAndForeignHandlesAreRefused) {
  on_machine({}, [] {
    const cudaGraph_t graph = new_graph();
    const cudaGraph_t outer = new_graph();
    const cudaGraphNode_t node = add_kernel(graph, load(), device_zero());
    cudaGraphNode_t holder = nullptr;
    cudaGraph_t inner = nullptr;
    cudaGraphNodeType type{};
    size_t count = 0;
    EXPECT_OK(cudaGraphAddChildGraphNode(&holder, outer, nullptr, 0, graph));
    EXPECT_OK(cudaGraphChildGraphNodeGetGraph(holder, &inner));
    EXPECT_EQ(cudaGraphDestroy(inner), cudaErrorInvalidValue);
    EXPECT_EQ(cudaGraphAddEmptyNode(nullptr, graph, nullptr, 0), cudaErrorInvalidValue);
    EXPECT_EQ(cudaGraphLaunch(reinterpret_cast<cudaGraphExec_t>(graph), nullptr),
              cudaErrorInvalidValue);
    EXPECT_OK(cudaGraphDestroyNode(holder));
    EXPECT_EQ(cudaGraphGetNodes(inner, nullptr, &count), cudaErrorInvalidValue);
    EXPECT_OK(cudaGraphDestroy(graph));
    EXPECT_EQ(cudaGraphDestroy(graph), cudaErrorInvalidValue);
    EXPECT_EQ(cudaGraphNodeGetType(node, &type), cudaErrorInvalidValue);
  });
}

TEST(Graphs, SeveralGraphsMayFreeWhatAnotherAllocates) {
  on_machine({}, [] {
    const cudaGraph_t allocating = new_graph();
    cudaMemAllocNodeParams request{.bytesize = 4};
    request.poolProps = {cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeDevice, 0}};
    cudaGraphNode_t node = nullptr;
    EXPECT_OK(cudaGraphAddMemAllocNode(&node, allocating, nullptr, 0, &request));
    for (int round = 0; round < 3; ++round) {
      const cudaGraph_t freeing = new_graph();
      EXPECT_OK(cudaGraphAddMemFreeNode(&node, freeing, nullptr, 0, request.dptr));
      run(allocating);
      run(freeing);
      EXPECT_OK(cudaGraphDestroy(freeing));
    }
    EXPECT_EQ(cudaFree(request.dptr), cudaErrorInvalidValue);
  });
}

TEST(Graphs, AnExecutableOutlivesAReset) {
  on_machine({}, [] {
    const cudaGraph_t graph = new_graph();
    add_kernel(graph, load(), device_zero());
    cudaGraphExec_t executable = nullptr;
    EXPECT_OK(cudaGraphInstantiate(&executable, graph, 0));
    EXPECT_OK(cudaDeviceReset());
    EXPECT_NE(cudaGraphLaunch(executable, nullptr), cudaSuccess);
    EXPECT_OK(cudaGraphExecDestroy(executable));
    EXPECT_EQ(fetch(device_zero()), 0);
  });
}

TEST(Graphs, DestroyingTheStreamEndsItsCapture) {
  on_machine({}, [] {
    const cudaStream_t stream = new_stream();
    const cudaStream_t branch = new_stream();
    cudaEvent_t event = nullptr;
    EXPECT_OK(cudaEventCreate(&event));
    EXPECT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    EXPECT_OK(cudaEventRecord(event, stream));
    EXPECT_OK(cudaStreamWaitEvent(branch, event, 0));
    EXPECT_OK(cudaStreamDestroy(stream));
    EXPECT_OK(cudaStreamSynchronize(branch));
    EXPECT_EQ(fetch(device_zero()), 0);
  });
}

TEST(Graphs, Runtime12HasEdgesWithoutData) {
  on_machine({}, [] {
    void* runtime = dlopen(LIBRARY_DIR "/libcudart.so.12", RTLD_NOW);
    using GetEdges = int(cudaGraph_t, cudaGraphNode_t*, cudaGraphNode_t*, size_t*);
    auto* get_edges = reinterpret_cast<GetEdges*>(dlsym(runtime, "cudaGraphGetEdges"));
    const cudaGraph_t graph = new_graph();
    const cudaGraphNode_t first = add_kernel(graph, load(), nullptr);
    const cudaGraphNode_t second = add_kernel(graph, load(), nullptr, {first});
    cudaGraphNode_t from = nullptr;
    cudaGraphNode_t to = nullptr;
    size_t count = 1;
    EXPECT_OK(get_edges(graph, &from, &to, &count));
    EXPECT_EQ(std::pair(from, to), std::pair(first, second));

    const std::string path = testing::TempDir() + "graph" + std::to_string(getpid()) + ".dot";
    EXPECT_OK(cudaGraphDebugDotPrint(graph, path.c_str(), 0));
    EXPECT_NE((std::stringstream() << std::ifstream(path).rdbuf()).str().find("->"),
              std::string::npos);
    std::remove(path.c_str());
  });
}

TEST(Pools, QueuedFreesMakeRoom) {
  on_machine({{"SOFTWARP_MEMORY_LIMIT", "64M"}}, [] {
    const cudaStream_t streams[] = {new_stream(), new_stream()};
    const cudaKernel_t kernel = load();
    for (size_t round = 0; round < 200; ++round) {
      void* memory = nullptr;
      const cudaStream_t stream = streams[round / 3 % 2];
      ASSERT_EQ(cudaMallocAsync(&memory, (20 + round % 30) * kMebibyte, stream), cudaSuccess);
      EXPECT_OK(launch(kernel, memory, 1, 1, 0, stream));
      EXPECT_OK(cudaFreeAsync(memory, stream));
      EXPECT_EQ(cudaFreeAsync(memory, stream), cudaErrorInvalidValue);
    }
    EXPECT_OK(cudaDeviceSynchronize());
    device_zero(60 * kMebibyte);
  });
}

TEST(Pools, PinnedMemoryOfAPoolIsNotForFreeHost) {
  on_machine({}, [] {
    const cudaMemPoolProps properties{
        cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeHostNuma, 0}};
    cudaMemPool_t pool = nullptr;
    void* memory = nullptr;
    EXPECT_OK(cudaMemPoolCreate(&pool, &properties));
    EXPECT_OK(cudaMallocFromPoolAsync(&memory, 16, pool, nullptr));
    EXPECT_EQ(cudaFreeHost(memory), cudaErrorInvalidValue);
    EXPECT_OK(cudaFree(memory));
  });
}

TEST(Pools, APeerNeedsAccess) {
  for (const bool is_opened : {false, true}) {
    on_machine({{"SOFTWARP_GPUS", "2"}}, [is_opened] {
      void* memory = nullptr;
      cudaMemPool_t pool = nullptr;
      EXPECT_OK(cudaMallocAsync(&memory, 4 * kMebibyte, nullptr));
      EXPECT_OK(cudaDeviceGetDefaultMemPool(&pool, 0));
      const cudaMemAccessDesc peer{{cudaMemLocationTypeDevice, 1}, cudaMemAccessFlagsProtReadWrite};
      EXPECT_OK(cudaMemPoolSetAccess(pool, &peer, is_opened ? 1 : 0));
      EXPECT_OK(cudaSetDevice(1));
      messages_of([&] {
        EXPECT_OK(launch(load(), memory));
        EXPECT_EQ(cudaDeviceSynchronize(), is_opened ? cudaSuccess : cudaErrorIllegalAddress);
      });
    });
  }
}

TEST(VirtualMemory, CountsAgainstTheCardAndCanBeReadOnly) {
  on_machine({{"SOFTWARP_MEMORY_LIMIT", "64M"}}, [] {
    constexpr size_t kSize = 40 * kMebibyte;
    const cudaKernel_t kernel = load();
    const CUmemAllocationProp properties{
        CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle handle = 0;
    CUmemGenericAllocationHandle other = 0;
    EXPECT_OK(cuMemCreate(&handle, kSize, &properties, 0));
    EXPECT_EQ(cuMemCreate(&other, kSize, &properties, 0), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_OK(cuMemRelease(handle));
    EXPECT_EQ(cuMemRelease(handle), CUDA_ERROR_INVALID_VALUE);
    EXPECT_OK(cuMemCreate(&handle, kSize, &properties, 0));

    CUdeviceptr address = 0;
    EXPECT_EQ(cuMemAddressReserve(&address, size_t{1} << 62, 0, 0, 0), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_OK(cuMemAddressReserve(&address, kSize, 0, 0, 0));
    EXPECT_OK(cuMemMap(address, kSize, 0, handle, 0));
    const CUmemAccessDesc read_only{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READ};
    EXPECT_OK(cuMemSetAccess(address, kSize, &read_only, 1));
    messages_of([&] {
      EXPECT_OK(launch(kernel, reinterpret_cast<void*>(address)));
      EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    });
  });
}

}  // namespace
