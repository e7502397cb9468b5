// Each virtual GPU refuses what that GPU refuses; several GPUs; drivers; CUDA's variables.
#include <dlfcn.h>

#include <cstring>

#include "fixture.h"

namespace {

// A library's errors come at its first use.
cudaError_t try_load(const std::string& text) {
  cudaLibrary_t library = nullptr;
  cudaError_t result{};
  messages_of([&] {
    result = cudaLibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    cudaKernel_t kernel = nullptr;
    if (result == cudaSuccess) result = cudaLibraryGetKernel(&kernel, library, "k");
  });
  return result;
}

TEST(Generations, EachRefusesAByteMoreSharedMemoryThanItHas) {
  const std::map<std::string, int> kibibytes{
      {"k80", 48},   {"sm_52", 48}, {"p100", 48},  {"v100", 96},  {"t4", 64},    {"a100", 163},
      {"sm_86", 99}, {"sm_89", 99}, {"h100", 227}, {"b200", 227}, {"sm_120", 99}};
  for (const auto& [gpu, size] : kibibytes) {
    on_machine({{"SOFTWARP_GPU", gpu}}, [most = size << 10] {
      const cudaKernel_t kernel = load();
      int* counter = device_zero();
      constexpr auto kOptIn = cudaFuncAttributeMaxDynamicSharedMemorySize;
      EXPECT_EQ(cudaFuncSetAttribute(kernel, kOptIn, most + 1), cudaErrorInvalidValue);
      EXPECT_OK(cudaFuncSetAttribute(kernel, kOptIn, most));
      EXPECT_EQ(launch(kernel, counter, 1, 1, most + 1), cudaErrorInvalidValue);
      EXPECT_OK(launch(kernel, counter, 1, 1, most));
      EXPECT_EQ(fetch(counter), 1);
    });
  }
}

// An H200 gave this error for 512 KiB.
TEST(Generations, AThreadHasLessThanHalfAMebibyteOfLocalMemory) {
  const auto with_local = [](int size) {
    return load(ptx("sm_90",
                    ".local .align 4 .b8 a[" + std::to_string(size) +
                        "];\nld.volatile.global.u32 r, [d];\nst.local.u32 [a], r;",
                    "8.0"));
  };
  on_machine({{"SOFTWARP_GPU", "h100"}}, [&] {
    int* counter = device_zero();
    EXPECT_EQ(launch(with_local(512 << 10), counter), cudaErrorInvalidValue);
    EXPECT_OK(launch(with_local(256 << 10), counter));
    EXPECT_EQ(fetch(counter), 1);
  });
}

TEST(Generations, KeplerHasNoCooperativeLaunchOrPrefetch) {
  on_machine({{"SOFTWARP_GPU", "k80"}}, [] {
    void* memory = nullptr;
    EXPECT_OK(cudaMallocManaged(&memory, 64));
    void* arguments[] = {&memory};
    EXPECT_EQ(cudaLaunchCooperativeKernel(load(), 1, 1, arguments, 0, nullptr),
              cudaErrorNotSupported);
    EXPECT_EQ(cudaMemPrefetchAsync(memory, 64, {cudaMemLocationTypeDevice, 0}, 0),
              cudaErrorInvalidDevice);
    EXPECT_EQ(try_load(ptx("sm_50")), cudaErrorInvalidPtx);
  });
}

TEST(Generations, JetsonsBeforeThorDoNotPageOnDemand) {
  for (const std::string gpu : {"jetson-xavier", "jetson-orin", "jetson-thor"}) {
    on_machine({{"SOFTWARP_GPU", gpu}}, [&] {
      const bool pages = gpu == "jetson-thor";
      int value = -1;
      void* memory = nullptr;
      EXPECT_OK(cudaDeviceGetAttribute(&value, cudaDevAttrConcurrentManagedAccess, 0));
      EXPECT_EQ(value, pages ? 1 : 0);
      EXPECT_OK(cudaMallocManaged(&memory, 64));
      EXPECT_EQ(cudaMemPrefetchAsync(memory, 64, {cudaMemLocationTypeDevice, 0}, 0),
                pages ? cudaSuccess : cudaErrorInvalidDevice);
    });
  }
}

TEST(Generations, FeaturesWhoseCallsAreMissingAreAbsent) {
  on_machine({}, [] {
    EXPECT_OK(cuInit(0));
    for (const auto feature : {CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH,
                               CU_DEVICE_ATTRIBUTE_SPARSE_CUDA_ARRAY_SUPPORTED,
                               CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED,
                               CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED,
                               CU_DEVICE_ATTRIBUTE_UNIFIED_FUNCTION_POINTERS}) {
      int value = -1;
      EXPECT_OK(cuDeviceGetAttribute(&value, feature, 0));
      EXPECT_EQ(value, 0) << feature;
    }
  });
}

TEST(Generations, TuringHoldsHalfAsManyThreadsAsVolta) {
  for (const auto& [gpu, blocks] : {std::pair{"t4", 40}, {"v100", 160}}) {
    on_machine({{"SOFTWARP_GPU", gpu}}, [most = blocks] {
      const cudaKernel_t kernel = load();
      int* counter = device_zero();
      void* arguments[] = {&counter};
      EXPECT_EQ(cudaLaunchCooperativeKernel(kernel, most + 1, 1024, arguments, 0, nullptr),
                cudaErrorCooperativeLaunchTooLarge);
      EXPECT_OK(cudaLaunchCooperativeKernel(kernel, most, 1024, arguments, 0, nullptr));
      EXPECT_EQ(fetch(counter), most * 1024);
    });
  }
}

TEST(Generations, ClustersNeedHopper) {
  for (const auto& [gpu, result] :
       {std::pair{"a100", cudaErrorInvalidClusterSize}, {"h100", cudaSuccess}}) {
    on_machine({{"SOFTWARP_GPU", gpu}}, [expected = result] {
      int* counter = device_zero();
      void* arguments[] = {&counter};
      cudaLaunchAttribute pairs{cudaLaunchAttributeClusterDimension};
      pairs.val.clusterDim = {2, 1, 1};
      const cudaLaunchConfig_t configuration{2, 1, 0, nullptr, &pairs, 1};
      EXPECT_EQ(cudaLaunchKernelExC(&configuration, load(), arguments), expected);
    });
  }
}

TEST(Generations, BlackwellRefusesCodeSpecificToHopper) {
  on_machine({{"SOFTWARP_GPU", "b200"}}, [] {
    EXPECT_OK(try_load(ptx("sm_90", "", "8.0")));
    EXPECT_EQ(try_load(ptx("sm_90a", "", "8.0")), cudaErrorInvalidPtx);
  });
}

TEST(Capacity, IsTheCardsOrTheCap) {
  const std::pair<Variables, size_t> machines[] = {{{{"SOFTWARP_GPU", "t4"}}, 16},
                                                   {{{"SOFTWARP_GPU", "a100:1g.10gb"}}, 10},
                                                   {{{"SOFTWARP_MEMORY_LIMIT", "2G"}}, 2},
                                                   {{}, 80}};
  for (const auto& [variables, gibibytes] : machines) {
    on_machine(variables, [size = gibibytes << 30] {
      void* first = nullptr;
      void* second = nullptr;
      EXPECT_EQ(cudaMalloc(&first, size), cudaErrorMemoryAllocation);
      EXPECT_OK(cudaMalloc(&first, size / 4 * 3));
      EXPECT_OK(cudaMemset(first, 0, size / 4 * 3));
      EXPECT_EQ(cudaMalloc(&second, size / 4), cudaErrorMemoryAllocation);
      EXPECT_OK(cudaFree(first));
      EXPECT_OK(cudaMalloc(&second, size / 4));
    });
  }
}

TEST(SeveralGpus, AKernelReachesAPeerOnlyWhileAccessIsEnabled) {
  on_machine({{"SOFTWARP_GPUS", "2"}}, [] {
    const cudaKernel_t kernel = load();
    int* earlier = device_zero();
    EXPECT_OK(cudaSetDevice(1));
    EXPECT_EQ(cudaDeviceDisablePeerAccess(0), cudaErrorPeerAccessNotEnabled);
    const auto ask_for_pointer = [&] {
      CUdeviceptr here = 0;
      return cuPointerGetAttribute(&here, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                   reinterpret_cast<CUdeviceptr>(earlier));
    };
    EXPECT_EQ(ask_for_pointer(), CUDA_ERROR_INVALID_VALUE);
    EXPECT_OK(cudaDeviceEnablePeerAccess(0, 0));
    EXPECT_OK(ask_for_pointer());
    EXPECT_EQ(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessAlreadyEnabled);
    EXPECT_OK(cudaSetDevice(0));
    int* later = device_zero(4 << 20);
    EXPECT_OK(cudaSetDevice(1));
    EXPECT_OK(launch(kernel, earlier, 1, 3));
    EXPECT_OK(launch(kernel, later, 1, 5));
    EXPECT_EQ(fetch(earlier) * fetch(later), 15);

    EXPECT_OK(cudaDeviceDisablePeerAccess(0));
    const std::string message = messages_of([&] {
      EXPECT_OK(launch(kernel, earlier));
      EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    });
    EXPECT_NE(message.find("illegal address"), std::string::npos);
    EXPECT_OK(cudaSetDevice(0));
    EXPECT_EQ(fetch(earlier), 3);
  });
}

TEST(SeveralGpus, CopiesAndEventsCrossButStreamsDoNot) {
  on_machine({{"SOFTWARP_GPUS", "3"}}, [] {
    const cudaKernel_t kernel = load();
    int* source = device_zero();
    cudaStream_t stream = nullptr;
    cudaEvent_t done = nullptr;
    EXPECT_OK(cudaStreamCreate(&stream));
    EXPECT_OK(cudaEventCreate(&done));
    EXPECT_OK(launch(kernel, source, 100, 64, 0, stream));
    EXPECT_OK(cudaEventRecord(done, stream));
    EXPECT_OK(cudaSetDevice(2));
    int* target = device_zero();
    EXPECT_EQ(launch(kernel, target, 1, 1, 0, stream), cudaErrorInvalidResourceHandle);
    EXPECT_EQ(cudaEventRecord(done, nullptr), cudaErrorInvalidResourceHandle);
    EXPECT_OK(cudaStreamWaitEvent(nullptr, done));
    EXPECT_OK(cudaMemcpyPeerAsync(target, 2, source, 0, sizeof(int)));
    EXPECT_EQ(fetch(target), 6400);
    cudaPointerAttributes attributes;
    EXPECT_OK(cudaPointerGetAttributes(&attributes, target));
    EXPECT_EQ(attributes.device, 2);
  });
}

TEST(SeveralGpus, MigInstancesHaveNoPeers) {
  on_machine({{"SOFTWARP_GPUS", "2"}, {"SOFTWARP_GPU", "a100:1g.10gb"}},
             [] { EXPECT_EQ(cudaDeviceEnablePeerAccess(1, 0), cudaErrorPeerAccessUnsupported); });
}

TEST(Variables, VisibleDevicesAreRenumbered) {
  on_machine({{"SOFTWARP_GPUS", "4"}, {"CUDA_VISIBLE_DEVICES", "3,1,-1,2"}}, [] {
    int value = 0;
    EXPECT_OK(cudaGetDeviceCount(&value));
    EXPECT_EQ(value, 2);
    EXPECT_OK(cudaDeviceGetByPCIBusId(&value, "0000:04:00.0"));
    EXPECT_EQ(value, 0);
  });
  on_machine({{"CUDA_VISIBLE_DEVICES", ""}}, [] {
    int count = -1;
    EXPECT_EQ(cudaGetDeviceCount(&count), cudaErrorNoDevice);
    EXPECT_EQ(count, 0);
  });
}

TEST(Variables, BlockingLaunchesReportTheirOwnFault) {
  on_machine({{"CUDA_LAUNCH_BLOCKING", "1"}}, [] {
    messages_of([] { EXPECT_EQ(launch(load(), nullptr), cudaErrorIllegalAddress); });
  });
}

TEST(Drivers, AnOldOneRefusesNewPtxAndANewRuntime) {
  on_machine({{"SOFTWARP_DRIVER", "535"}}, [] {
    int value = 0;
    messages_of([&] { EXPECT_EQ(cudaGetDeviceCount(&value), cudaErrorInsufficientDriver); });
    EXPECT_OK(cuDriverGetVersion(&value));
    EXPECT_EQ(value, 12020);
    EXPECT_OK(cuInit(0));
    const auto load_version = [](const char* version) {
      CUlibrary library = nullptr;
      CUkernel kernel = nullptr;
      EXPECT_OK(cuLibraryLoadData(&library, ptx("sm_80", "", version).c_str(), nullptr, nullptr, 0,
                                  nullptr, nullptr, 0));
      return cuLibraryGetKernel(&kernel, library, "k");
    };
    EXPECT_OK(load_version("8.2"));
    messages_of([&] { EXPECT_EQ(load_version("8.3"), CUDA_ERROR_UNSUPPORTED_PTX_VERSION); });
  });
}

template <class... Arguments>
int call_runtime_12(const char* name, Arguments... arguments) {
  void* library = dlopen(LIBRARY_DIR "/libcudart.so.12", RTLD_NOW);
  return reinterpret_cast<int (*)(Arguments...)>(dlvsym(library, name, "libcudart.so.12"))(
      arguments...);
}

TEST(Runtime12, HasItsOwnLayoutsSignaturesAndErrors) {
  on_machine({}, [] {
    int value = 0;
    EXPECT_OK(call_runtime_12("cudaRuntimeGetVersion", &value));
    EXPECT_EQ(value / 1000, 12);

    // The offsets are those of CUDA 12.9's cudaDeviceProp.
    alignas(8) int properties[260] = {};
    properties[1032 / 4] = 77;
    EXPECT_OK(call_runtime_12("cudaGetDeviceProperties_v2", properties, 0));
    EXPECT_EQ(properties[348 / 4], 1980000);  // clockRate
    EXPECT_EQ(properties[360 / 4], 9);        // major
    EXPECT_EQ(properties[388 / 4], 132);      // multiProcessorCount
    EXPECT_EQ(properties[696 / 4], 232448);   // sharedMemPerBlockOptin
    EXPECT_EQ(properties[1032 / 4], 77);

    void* memory = nullptr;
    EXPECT_OK(cudaMallocManaged(&memory, 64));
    EXPECT_OK(call_runtime_12("cudaMemAdvise", memory, 64UL, cudaMemAdviseSetPreferredLocation,
                              cudaCpuDeviceId));
    EXPECT_OK(
        cudaMemRangeGetAttribute(&value, 4, cudaMemRangeAttributePreferredLocation, memory, 64));
    EXPECT_EQ(value, cudaCpuDeviceId);

    void* arguments[] = {&memory};
    EXPECT_EQ(
        call_runtime_12("cudaLaunchKernel", load(), dim3(1), dim3(1025), arguments, 0UL, nullptr),
        cudaErrorInvalidConfiguration);
  });
}

}  // namespace
