// Memory as the host sees it, bad arguments, and many threads at once.
#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <fstream>
#include <random>
#include <thread>

#include "fixture.h"

namespace {

TEST(Memory, TheHostFaultsOnADevicePointer) {
  const int status = status_of_child([] {
    std::signal(SIGSEGV, [](int) { _exit(42); });
    *static_cast<volatile int*>(device_zero()) = 1;
  });
  EXPECT_EQ(WEXITSTATUS(status), 42);
}

TEST(Memory, AKernelMayOverrunWithinItsPageOnly) {
  on_machine({}, [] {
    char* memory = reinterpret_cast<char*>(device_zero(3 << 20));
    EXPECT_OK(launch(load(), memory + (4 << 20) - 4));
    EXPECT_OK(cudaDeviceSynchronize());
    messages_of([&] {
      EXPECT_OK(launch(load(), memory + (4 << 20)));
      EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    });
  });
}

TEST(Managed, IsSharedByTheHostAndAllDevices) {
  on_machine({{"SOFTWARP_GPUS", "2"}}, [] {
    int* counter = nullptr;
    EXPECT_EQ(cudaMallocManaged(reinterpret_cast<void**>(&counter), 4, 0), cudaErrorInvalidValue);
    EXPECT_OK(cudaMallocManaged(reinterpret_cast<void**>(&counter), 4));
    *counter = 100;
    for (const int device : {0, 1}) {
      EXPECT_OK(cudaSetDevice(device));
      EXPECT_OK(launch(load(), counter, 2, 10));
      EXPECT_OK(cudaDeviceSynchronize());
    }
    EXPECT_EQ(*counter, 140);
    cudaPointerAttributes attributes;
    EXPECT_OK(cudaPointerGetAttributes(&attributes, counter));
    EXPECT_EQ(attributes.type, cudaMemoryTypeManaged);
    EXPECT_EQ(cudaFreeHost(counter), cudaErrorInvalidValue);
    EXPECT_OK(cudaFree(counter));
  });
}

TEST(Managed, AdviceHoldsForItsPagesOnly) {
  on_machine({}, [] {
    char* memory = nullptr;
    EXPECT_OK(cudaMallocManaged(reinterpret_cast<void**>(&memory), 16384));
    const auto read = [&](cudaMemRangeAttribute attribute, size_t size) {
      int value = 99;
      EXPECT_OK(cudaMemRangeGetAttribute(&value, sizeof value, attribute, memory, size));
      return value;
    };
    const cudaMemLocation gpu{cudaMemLocationTypeDevice, 0};
    EXPECT_OK(cudaMemAdvise(memory, 8000, cudaMemAdviseSetReadMostly, gpu));
    EXPECT_OK(cudaMemAdvise(memory, 16384, cudaMemAdviseSetAccessedBy, gpu));
    EXPECT_OK(cudaMemPrefetchAsync(memory, 4096, gpu, 0));
    EXPECT_EQ(read(cudaMemRangeAttributeReadMostly, 8192), 1);
    EXPECT_EQ(read(cudaMemRangeAttributeReadMostly, 8193), 0);
    EXPECT_EQ(read(cudaMemRangeAttributeAccessedBy, 16384), 0);
    EXPECT_EQ(read(cudaMemRangeAttributeLastPrefetchLocation, 4096), 0);
    EXPECT_EQ(read(cudaMemRangeAttributeLastPrefetchLocation, 8192), cudaInvalidDeviceId);
    EXPECT_EQ(cudaMemPrefetchAsync(memory, 16385, gpu, 0), cudaErrorInvalidValue);

    const cudaMemLocation node{cudaMemLocationTypeHostNuma, 0};
    EXPECT_OK(cudaMemAdvise(memory, 4096, cudaMemAdviseSetPreferredLocation, node));
    EXPECT_EQ(read(cudaMemRangeAttributePreferredLocationType, 4096), cudaMemLocationTypeHostNuma);
    EXPECT_EQ(read(cudaMemRangeAttributePreferredLocationId, 4096), 0);
    EXPECT_EQ(read(cudaMemRangeAttributePreferredLocation, 4096), cudaCpuDeviceId);
    EXPECT_EQ(cudaMemAdvise(memory, 4096, cudaMemAdviseSetAccessedBy, node), cudaErrorInvalidValue);
  });
}

TEST(Memory, WhatIsFreedInStreamOrderServesQueuedWorkAndIsFreedOnce) {
  on_machine({}, [] {
    int *gate = pinned_zeros(), *plain = device_zero(4 << 20), *pooled = nullptr;
    EXPECT_OK(cudaMallocAsync(reinterpret_cast<void**>(&pooled), 4 << 20, nullptr));
    EXPECT_OK(cuStreamWaitValue32(nullptr, reinterpret_cast<CUdeviceptr>(gate), 1, 0));
    for (int* memory : {plain, pooled}) EXPECT_OK(launch(load(), memory));
    EXPECT_OK(cudaFreeAsync(plain, nullptr));
    EXPECT_OK(cudaFree(pooled));
    for (int* memory : {plain, pooled}) {
      EXPECT_EQ(cudaFreeAsync(memory, nullptr), cudaErrorInvalidValue);
    }
    std::atomic_ref(*gate).store(1);
    EXPECT_OK(cudaDeviceSynchronize());
    for (int* memory : {plain, pooled}) EXPECT_EQ(cudaMemset(memory, 0, 4), cudaErrorInvalidValue);
  });
}

TEST(Contexts, HaveOneWayToWait) {
  on_machine({}, [] {
    CUcontext context = nullptr;
    EXPECT_OK(cuInit(0));
    EXPECT_EQ(cuCtxCreate(&context, nullptr, CU_CTX_SCHED_SPIN | CU_CTX_SCHED_YIELD, 0),
              CUDA_ERROR_INVALID_VALUE);
  });
}

TEST(Streams, WaitForAValueThatAnotherWrites) {
  on_machine({}, [] {
    int* counter = device_zero();
    const auto flag = reinterpret_cast<CUdeviceptr>(device_zero());
    CUstream waiting = nullptr;
    EXPECT_OK(cuStreamCreate(&waiting, CU_STREAM_NON_BLOCKING));
    EXPECT_OK(cuStreamWaitValue32(waiting, flag, 5, CU_STREAM_WAIT_VALUE_GEQ));
    EXPECT_OK(launch(load(), counter, 1, 1, 0, waiting));
    EXPECT_EQ(fetch(counter), 0);
    EXPECT_OK(cuStreamWriteValue32(nullptr, flag, 6, 0));
    EXPECT_OK(cuStreamSynchronize(waiting));
    EXPECT_EQ(fetch(counter), 1);
  });
}

TEST(Streams, AContextWideWaitHoldsLaterStreamsToo) {
  on_machine({}, [] {
    int* flag = nullptr;
    EXPECT_OK(cudaMallocHost(reinterpret_cast<void**>(&flag), 2 * sizeof(int)));
    flag[0] = flag[1] = 0;
    CUevent event = nullptr;
    CUstream later = nullptr;
    EXPECT_OK(cuEventCreate(&event, 0));
    EXPECT_OK(cuStreamWaitValue32(nullptr, reinterpret_cast<CUdeviceptr>(flag), 1,
                                  CU_STREAM_WAIT_VALUE_EQ));
    EXPECT_OK(cuCtxRecordEvent(nullptr, event));
    EXPECT_OK(cuCtxWaitEvent(nullptr, event));
    EXPECT_OK(cuStreamCreate(&later, CU_STREAM_NON_BLOCKING));
    EXPECT_OK(launch(load(), flag + 1, 1, 1, 0, later));
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    EXPECT_EQ(cuStreamQuery(later), CUDA_ERROR_NOT_READY);
    std::atomic_ref(flag[0]).store(1);
    EXPECT_OK(cuStreamSynchronize(later));
    EXPECT_EQ(flag[1], 1);
  });
}

TEST(Streams, AGreenContextsEventsLeaveTheOthersAlone) {
  on_machine({}, [] {
    int* gate = pinned_zeros();
    CUgreenCtx greens[2];
    CUstream streams[2];
    for (int i = 0; i < 2; ++i) {
      CUdevResource all;
      CUdevResourceDesc description;
      EXPECT_OK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
      EXPECT_OK(cuDevResourceGenerateDesc(&description, &all, 1));
      EXPECT_OK(cuGreenCtxCreate(&greens[i], description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
      EXPECT_OK(cuGreenCtxStreamCreate(&streams[i], greens[i], CU_STREAM_NON_BLOCKING, 0));
    }
    CUevent event;
    EXPECT_OK(cuEventCreate(&event, 0));
    EXPECT_OK(cuStreamWaitValue32(streams[0], reinterpret_cast<CUdeviceptr>(gate), 1, 0));
    EXPECT_OK(cuGreenCtxRecordEvent(greens[1], event));
    EXPECT_OK(cuEventSynchronize(event));
    EXPECT_OK(cuGreenCtxRecordEvent(greens[0], event));
    EXPECT_EQ(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    EXPECT_OK(cuGreenCtxWaitEvent(greens[0], event));
    EXPECT_OK(cuStreamWriteValue32(streams[1], reinterpret_cast<CUdeviceptr>(gate), 1, 0));
    EXPECT_OK(cuEventSynchronize(event));
  });
}

TEST(Launches, TheOldestInterfaceWorks) {
  on_machine({}, [] {
    int* counter = device_zero();
    CUfunction function = nullptr;
    EXPECT_OK(cuKernelGetFunction(&function, load()));
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    EXPECT_OK(cuFuncSetBlockShape(function, 2, 3, 1));
    EXPECT_OK(cuParamSetv(function, 0, &counter, sizeof counter));
    EXPECT_OK(cuParamSetSize(function, sizeof counter));
    EXPECT_OK(cuLaunchGrid(function, 5, 7));
#pragma GCC diagnostic pop
    EXPECT_EQ(fetch(counter), 210);
  });
}

TEST(Modules, PtxLoadsWithAnyLineEndsFromAnyPath) {
  std::string with_crlf;
  for (const char letter : ptx()) with_crlf += letter == '\n' ? "\r\n" : std::string(1, letter);
  const std::string texts[] = {with_crlf, "// counts\r\n/* a kernel */" + with_crlf + "// end"};
  for (const std::string& text : texts) {
    on_machine({}, [&] {
      const std::string path = testing::TempDir() + "内核 '" + std::to_string(getpid()) + "'.ptx";
      std::ofstream(path) << text;
      int* counter = device_zero();
      CUmodule modules[6] = {};
      CUlibrary libraries[2] = {};
      EXPECT_OK(cuModuleLoad(&modules[0], path.c_str()));
      EXPECT_OK(cuModuleLoadData(&modules[1], text.c_str()));
      EXPECT_OK(cuLibraryLoadFromFile(&libraries[0], path.c_str(), nullptr, nullptr, 0, nullptr,
                                      nullptr, 0));
      EXPECT_OK(
          cuLibraryLoadData(&libraries[1], text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
      for (const int form : {0, 1}) {
        EXPECT_OK(cuLibraryGetModule(&modules[2 + form], libraries[form]));
        CUlinkState link = nullptr;
        void* image = nullptr;
        EXPECT_OK(cuLinkCreate(0, nullptr, nullptr, &link));
        EXPECT_OK(form == 0
                      ? cuLinkAddFile(link, CU_JIT_INPUT_PTX, path.c_str(), 0, nullptr, nullptr)
                      : cuLinkAddData(link, CU_JIT_INPUT_PTX, const_cast<char*>(text.data()),
                                      text.size(), "内核", 0, nullptr, nullptr));
        EXPECT_OK(cuLinkComplete(link, &image, nullptr));
        EXPECT_OK(cuModuleLoadData(&modules[4 + form], image));
      }
      std::remove(path.c_str());
      for (CUmodule module : modules) {
        CUfunction function = nullptr;
        EXPECT_OK(cuModuleGetFunction(&function, module, "k"));
        EXPECT_OK(launch(reinterpret_cast<cudaKernel_t>(function), counter));
      }
      EXPECT_EQ(fetch(counter), 6);
    });
  }
}

TEST(Modules, AByteOrderMarkIsRefusedByName) {
  on_machine({}, [] {
    device_zero();
    const std::string message = messages_of([] {
      CUmodule module = nullptr;
      EXPECT_NE(cuModuleLoadData(&module, ("\xEF\xBB\xBF" + ptx()).c_str()), CUDA_SUCCESS);
    });
    EXPECT_NE(message.find("byte-order mark"), std::string::npos) << message;
  });
}

TEST(Memory, APointerCanBeMadeSynchronous) {
  on_machine({}, [] {
    int* memory = device_zero();
    const unsigned on = 1;
    EXPECT_OK(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                                    reinterpret_cast<CUdeviceptr>(memory)));
    EXPECT_OK(cudaLaunchHostFunc(nullptr, [](void*) { usleep(20'000); }, nullptr));
    EXPECT_OK(cudaMemset(memory, 1, sizeof(int)));
    EXPECT_OK(cudaStreamQuery(nullptr));
  });
}

TEST(BadInput, FailedCallsGoToTheLogFile) {
  on_machine({{"CUDA_LOG_FILE", "stderr"}}, [] {
    EXPECT_EQ(messages_of([] { cudaSetDevice(7); }),
              "[CUDA][E] cudaSetDevice failed with cudaErrorInvalidDevice (101)\n");
  });
}

TEST(BadInput, StaleAndForeignHandlesAreRefused) {
  on_machine({}, [] {
    cudaStream_t stream = nullptr;
    cudaEvent_t event = nullptr;
    EXPECT_OK(cudaStreamCreate(&stream));
    EXPECT_OK(cudaEventCreate(&event));
    EXPECT_EQ(cudaStreamQuery(reinterpret_cast<cudaStream_t>(event)),
              cudaErrorInvalidResourceHandle);
    EXPECT_EQ(cuModuleUnload(reinterpret_cast<CUmodule>(stream)), CUDA_ERROR_INVALID_HANDLE);
    EXPECT_EQ(cuCtxSetCurrent(reinterpret_cast<CUcontext>(0x1234)), CUDA_ERROR_INVALID_CONTEXT);
    EXPECT_OK(cudaDeviceReset());
    EXPECT_EQ(cudaStreamDestroy(stream), cudaErrorInvalidResourceHandle);
    EXPECT_EQ(cudaEventRecord(event), cudaErrorInvalidResourceHandle);
    EXPECT_EQ(cudaMemset2D(device_zero(), SIZE_MAX / 2, 0, 4, 5), cudaErrorInvalidValue);
  });
}

// More zeros than any function has arguments, structures passed by value included.
template <size_t... kIndex>
void call_with_zeros(void* function, std::index_sequence<kIndex...> /*count*/) {
  reinterpret_cast<void (*)(decltype(kIndex)...)>(function)((kIndex * 0)...);
}

TEST(BadInput, NoFunctionCrashesOnZeros) {
  const std::string names[] = {
#define SOFTWARP_NAME(name, ...) #name,
#define SOFTWARP_TWIN(name, suffix) #name #suffix,
#include "api/exports/driver.inc"
#include "api/exports/runtime.inc"
  };
  for (size_t next = 0; next < std::size(names);) {
    // The child reports each name before the call, so that the search goes on after a crash.
    FILE* progress = std::tmpfile();
    const int status = status_of_child([&] {
      std::freopen("/dev/null", "w", stderr);
      for (size_t i = next; i < std::size(names); ++i) {
        // Only compilers call the first kind, and the second has a hidden pointer to its result.
        if (names[i].starts_with("__") || names[i] == "cudaCreateChannelDesc") continue;
        pwrite(fileno(progress), &i, sizeof i, 0);
        cudaSetDevice(0);
        call_with_zeros(dlsym(RTLD_DEFAULT, names[i].c_str()), std::make_index_sequence<40>());
      }
      _exit(0);
    });
    pread(fileno(progress), &next, sizeof next, 0);
    std::fclose(progress);
    EXPECT_EQ(status, 0) << names[next];
    ++next;
  }
}

TEST(BadInput, AMissingFunctionSaysSoOnce) {
  on_machine({}, [] {
    const std::string message = messages_of([] {
      for (int i = 0; i < 2; ++i)
        EXPECT_EQ(cudaGraphicsMapResources(0, nullptr), cudaErrorNotSupported);
    });
    EXPECT_EQ(message.find("softwarp: cudaGraphicsMapResources is not implemented"), 0U);
    EXPECT_EQ(message.find('\n'), message.size() - 1);
    EXPECT_EQ(cudaGetLastError(), cudaErrorNotSupported);
  });
}

// Each thread counts with launches in two streams, which events keep in step, and checks copies.
void mix_operations(cudaKernel_t kernel, int operations, unsigned seed) {
  cudaStream_t streams[2];
  cudaEvent_t event = nullptr;
  EXPECT_OK(cudaStreamCreate(&streams[0]));
  EXPECT_OK(cudaStreamCreateWithFlags(&streams[1], cudaStreamNonBlocking));
  EXPECT_OK(cudaEventCreateWithFlags(&event, seed % 2 == 0 ? 0 : cudaEventDisableTiming));
  int* counter = device_zero(8);
  int expected = 0;
  int side = 0;
  std::mt19937 random(seed);
  for (int done = 0; done < operations; ++done) {
    const unsigned choice = random() % 100;
    if (choice < 55) {
      const unsigned threads = 1 + random() % 40;
      EXPECT_OK(launch(kernel, counter, 1, threads, 0, streams[side]));
      expected += static_cast<int>(threads);
    } else if (choice < 70) {
      expected = static_cast<int>(random() % 1000);
      EXPECT_OK(cudaMemcpyAsync(counter, &expected, 4, cudaMemcpyHostToDevice, streams[side]));
    } else if (choice < 90) {
      EXPECT_OK(cudaEventRecord(event, streams[side]));
      side = 1 - side;
      EXPECT_OK(cudaStreamWaitEvent(streams[side], event));
    } else {
      int seen = -1;
      EXPECT_OK(cudaMemcpyAsync(counter + 1, counter, 4, cudaMemcpyDeviceToDevice, streams[side]));
      EXPECT_OK(cudaMemcpyAsync(&seen, counter + 1, 4, cudaMemcpyDeviceToHost, streams[side]));
      ASSERT_EQ(seen, expected);
    }
  }
  EXPECT_OK(cudaFree(counter));
  EXPECT_OK(cudaEventDestroy(event));
  for (cudaStream_t stream : streams) EXPECT_OK(cudaStreamDestroy(stream));
}

// Gives how much the process grew after the first tenth.
long mix_from_eight_threads(int operations) {
  const cudaKernel_t kernel = load();
  long settled = 0;
  for (int round = 0; round < 10; ++round) {
    std::vector<std::thread> threads;
    for (int i = 0; i < 8; ++i)
      threads.emplace_back(mix_operations, kernel, operations / 80, 8 * round + i);
    for (std::thread& thread : threads) thread.join();
    if (round == 0) settled = resident_kibibytes();
  }
  return resident_kibibytes() - settled;
}

TEST(Threads, MixedOperationsKeepTheirOrder) {
  on_machine({}, [] { mix_from_eight_threads(8000); });
}

// Run it with --gtest_also_run_disabled_tests.
TEST(Threads, DISABLED_AMillionMixedOperationsLeaveMemoryFlat) {
  on_machine({}, [] {
    const long growth = mix_from_eight_threads(1'000'000);
    std::printf("grew by %ld KiB after the first 100,000 operations\n", growth);
    EXPECT_LT(growth, 4096);
  });
}

}  // namespace
