// Attributes set on a kernel and on its function, and the occupancy of barriers and clusters.
// nvcc: -arch=sm_90 -lcuda
#include "driver.h"

__global__ void plain() {}
__global__ void __cluster_dims__(2, 1, 1) paired() {}
template <int kHighest>
__global__ void barrier() {
  asm volatile("bar.sync %0;" ::"n"(kHighest));
}
__global__ void any_barrier(int number) { asm volatile("bar.sync %0;" ::"r"(number)); }

void kernel_and_function(CUfunction_attribute which, int first, int second, int third) {
  CUlibrary library;
  CUkernel kernel;
  CUfunction function;
  MUST(cuLibraryLoadData(&library, kAffinePtx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  MUST(cuLibraryGetKernel(&kernel, library, "affine"));
  MUST(cuKernelGetFunction(&function, kernel));
  const auto show = [&](const char* label) {
    int of_kernel, of_function, by_cast;
    MUST(cuKernelGetAttribute(&of_kernel, which, kernel, 0));
    MUST(cuFuncGetAttribute(&of_function, which, function));
    printf("%s: kernel %d, function %d", label, of_kernel, of_function);
    const CUresult cast = cuFuncGetAttribute(&by_cast, which, reinterpret_cast<CUfunction>(kernel));
    printf(", kernel as function %s %d\n", result_name(cast), cast == CUDA_SUCCESS ? by_cast : 0);
  };
  MUST(cuKernelSetAttribute(which, first, kernel, 0));
  show("set on the kernel");
  MUST(cuFuncSetAttribute(function, which, second));
  show("set on the function");
  MUST(cuKernelSetAttribute(which, third, kernel, 0));
  show("set on the kernel again");
  if (which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    int x = 0;
    int* out = device_zeros<int>();
    void* arguments[] = {&x, &out};
    for (CUfunction handle : {function, reinterpret_cast<CUfunction>(kernel)}) {
      TRY(cuLaunchKernel(handle, 1, 1, 1, 1, 1, 1, second, nullptr, arguments, nullptr));
    }
  }
  TRY(cuFuncSetAttribute(reinterpret_cast<CUfunction>(kernel), which, first));
  show("set on the kernel as a function");
}

// A kernel and a function do not pass for each other, but in launches and for occupancy.
void handles() {
  CUlibrary library;
  CUkernel kernel;
  CUfunction function;
  MUST(cuLibraryLoadData(&library, kAffinePtx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  MUST(cuLibraryGetKernel(&kernel, library, "affine"));
  MUST(cuKernelGetFunction(&function, kernel));
  const auto as_function = reinterpret_cast<CUfunction>(kernel);
  const auto as_kernel = reinterpret_cast<CUkernel>(function);
  int number;
  size_t size;
  const char* name;
  cudaFuncAttributes attributes;
  TRY(cuFuncSetCacheConfig(as_function, CU_FUNC_CACHE_PREFER_L1));
  TRY(cuFuncGetName(&name, as_function));
  TRY(cuFuncGetParamInfo(as_function, 0, &size, &size));
  TRY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&number, as_function, 32, 0));
  TRY(cuKernelGetAttribute(&number, CU_FUNC_ATTRIBUTE_NUM_REGS, as_kernel, 0));
  TRY(cudaFuncGetAttributes(&attributes, static_cast<const void*>(function)));
}

void runtime_kernel() {
  constexpr auto kWhich = cudaFuncAttributeMaxDynamicSharedMemorySize;
  cudaKernel_t kernel;
  MUST(cudaGetKernel(&kernel, any_barrier));
  const auto show = [&] {
    int of_kernel;
    cudaFuncAttributes of_entry;
    MUST(cuKernelGetAttribute(&of_kernel, static_cast<CUfunction_attribute>(kWhich), kernel, 0));
    MUST(cudaFuncGetAttributes(&of_entry, any_barrier));
    printf("kernel %d, entry %d\n", of_kernel, of_entry.maxDynamicSharedSizeBytes);
  };
  TRY(cudaFuncSetAttribute(any_barrier, kWhich, 60000));
  show();
  TRY(cudaKernelSetAttributeForDevice(kernel, kWhich, 1024, 0));
  show();
  TRY(cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), kWhich, 2048));
  show();
}

template <class Kernel>
int blocks_of(Kernel kernel) {
  int blocks;
  MUST(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 32, 0));
  return blocks;
}

// A width of 0 asks for no cluster.
template <class Kernel>
void clusters(const char* label, Kernel kernel, unsigned width) {
  cudaLaunchAttribute attribute{cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {width, 1, 1};
  const cudaLaunchConfig_t configuration{8, 32, 0, nullptr, &attribute, width != 0};
  int count = 0, size = 0;
  const cudaError_t active = cudaOccupancyMaxActiveClusters(&count, kernel, &configuration);
  const cudaError_t potential = cudaOccupancyMaxPotentialClusterSize(&size, kernel, &configuration);
  printf("%s, asked for %u: active %s %d, potential %s %d\n", label, width,
         cudaGetErrorName(active), count > 0, cudaGetErrorName(potential), size);
  cudaGetLastError();
}

int main() {
  MUST(cudaFree(nullptr));
  kernel_and_function(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 50000, 65536, 1024);
  kernel_and_function(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 10, 20, 30);
  handles();
  runtime_kernel();

  SHOW(blocks_of(plain));
  SHOW(blocks_of(barrier<0>));
  SHOW(blocks_of(barrier<1>));
  SHOW(blocks_of(barrier<2>));
  SHOW(blocks_of(barrier<4>));
  SHOW(blocks_of(barrier<15>));
  SHOW(blocks_of(any_barrier));

  TRY(cudaFuncSetAttribute(paired, cudaFuncAttributeRequiredClusterWidth, 4));
  TRY(cudaFuncSetAttribute(paired, cudaFuncAttributeRequiredClusterWidth, 2));
  for (const unsigned width : {0, 2, 4}) clusters("compiled for 2", paired, width);
  for (const unsigned width : {0, 2, 16}) clusters("plain", plain, width);
  TRY(cudaFuncSetAttribute(plain, cudaFuncAttributeRequiredClusterWidth, 2));
  clusters("only the width set", plain, 0);
  TRY(cudaFuncSetAttribute(plain, cudaFuncAttributeRequiredClusterHeight, 1));
  TRY(cudaFuncSetAttribute(plain, cudaFuncAttributeRequiredClusterDepth, 1));
  for (const unsigned width : {0, 2, 4}) clusters("set to 2", plain, width);
}
