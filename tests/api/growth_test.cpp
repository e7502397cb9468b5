// The host's memory, threads and descriptors are used no faster than the job needs.
#include <sys/resource.h>

#include <atomic>
#include <filesystem>
#include <thread>

#include "fixture.h"

namespace {

constexpr size_t kMebibyte = 1 << 20;

void set_limit(int resource, rlim_t value) {
  const rlimit limit{value, value};
  ASSERT_EQ(setrlimit(resource, &limit), 0);
}

long resident_mebibytes() { return resident_kibibytes() / 1024; }

TEST(SmallHost, TouchingTooMuchIsAnErrorThatNamesTheFix) {
  on_machine({}, [] {
    set_limit(RLIMIT_RSS, 128 * kMebibyte);
    void* memory = nullptr;
    EXPECT_OK(cudaMalloc(&memory, 2048 * kMebibyte));
    const std::string message = messages_of([&] {
      EXPECT_OK(cudaMemset(memory, 1, 2048 * kMebibyte));
      EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorMemoryAllocation);
    });
    EXPECT_NE(message.find("--memory-limit"), std::string::npos);
    EXPECT_LT(resident_mebibytes(), 1024);
  });
}

TEST(SmallHost, ZerosAndScatteredWordsStaySparse) {
  on_machine({}, [] {
    set_limit(RLIMIT_RSS, 256 * kMebibyte);
    const cudaKernel_t kernel = load();
    char* large = reinterpret_cast<char*>(device_zero(1000 * kMebibyte));
    for (size_t i = 0; i < 250; ++i) EXPECT_OK(launch(kernel, large + 4 * i * kMebibyte));
    for (int i = 0; i < 16; ++i) device_zero(32 * kMebibyte);
    EXPECT_EQ(fetch(reinterpret_cast<int*>(large + 996 * kMebibyte)), 1);
    EXPECT_LT(resident_mebibytes(), 100);
  });
}

TEST(Growth, APoolThatKeepsItsMemoryServesGrowingSizes) {
  on_machine({}, [] {
    cudaMemPool_t pool = nullptr;
    uint64_t everything = UINT64_MAX;
    size_t free = 0;
    size_t free_before = 0;
    EXPECT_OK(cudaMemGetInfo(&free_before, nullptr));
    EXPECT_OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    EXPECT_OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &everything));
    for (size_t size = 1; size <= 200; ++size) {
      void* memory = nullptr;
      EXPECT_OK(cudaMallocAsync(&memory, size * kMebibyte, nullptr));
      EXPECT_OK(cudaFreeAsync(memory, nullptr));
      EXPECT_OK(cudaStreamSynchronize(nullptr));
    }
    EXPECT_OK(cudaMemGetInfo(&free, nullptr));
    EXPECT_LT(free_before - free, 600 * kMebibyte);
  });
}

TEST(Growth, CopiesFromPageableMemoryDoNotPileUp) {
  on_machine({}, [] {
    const std::vector<char> source(8 * kMebibyte, 1);
    int* target = device_zero(source.size());
    int* gate = pinned_zeros();
    std::atomic<int> accepted = 0;
    EXPECT_OK(cuStreamWaitValue32(nullptr, reinterpret_cast<CUdeviceptr>(gate), 1, 0));
    const std::jthread copier([&] {
      for (; accepted < 40; ++accepted) {
        EXPECT_OK(cudaMemcpyAsync(target, source.data(), source.size(), cudaMemcpyDefault));
      }
    });
    while (accepted < 32) usleep(1000);
    usleep(100'000);
    EXPECT_EQ(accepted, 32);
    std::atomic_ref(*gate).store(1);
  });
}

TEST(Growth, StreamsThatTakeTurnsShareThreads) {
  on_machine({}, [] {
    int* memory = device_zero();
    for (int i = 0; i < 1000; ++i) {
      const cudaStream_t stream = new_stream();
      EXPECT_OK(cudaMemsetAsync(memory, i, 1, stream));
      EXPECT_OK(cudaStreamSynchronize(stream));
    }
    EXPECT_EQ(fetch(memory), 999 % 256);
    EXPECT_LT(std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task")), 100);
  });
}

TEST(Growth, MappedPagesNeedNoDescriptorEach) {
  on_machine({}, [] {
    constexpr size_t kPage = 2 * kMebibyte;
    constexpr size_t kCount = 200;
    set_limit(RLIMIT_NOFILE, 64);
    const cudaKernel_t kernel = load();
    const CUmemAllocationProp properties{
        CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr base = 0;
    EXPECT_OK(cuMemAddressReserve(&base, kCount * kPage, 0, 0, 0));
    for (size_t i = 0; i < kCount; ++i) {
      CUmemGenericAllocationHandle handle = 0;
      ASSERT_EQ(cuMemCreate(&handle, kPage, &properties, 0), CUDA_SUCCESS);
      EXPECT_OK(cuMemMap(base + i * kPage, kPage, 0, handle, 0));
      EXPECT_OK(cuMemRelease(handle));
    }
    EXPECT_OK(cuMemSetAccess(base, kCount * kPage, &access, 1));
    for (const size_t page : {0, 1})
      EXPECT_OK(launch(kernel, reinterpret_cast<void*>(base + page * kPage)));
    EXPECT_EQ(fetch(reinterpret_cast<int*>(base + kPage)), 1);
  });
}

}  // namespace
