// Runtime calls that textbooks use and CUDA 13 dropped.
#pragma once

#if __CUDACC_VER_MAJOR__ >= 13
#undef luidDeviceNodeMask

// The structure does not say which device it describes, but its PCI address does.
inline int cudaDeviceProp::__query(int __attribute_number) const {
  const auto __read = [](int __number, int __device) {
    int __value = 0;
    cudaDeviceGetAttribute(&__value, static_cast<cudaDeviceAttr>(__number), __device);
    return __value;
  };
  int __count = 0;
  cudaGetDeviceCount(&__count);
  for (int __device = 0; __device < __count; ++__device) {
    if (__read(cudaDevAttrPciDomainId, __device) == pciDomainID &&
        __read(cudaDevAttrPciBusId, __device) == pciBusID &&
        __read(cudaDevAttrPciDeviceId, __device) == pciDeviceID) {
      return __read(__attribute_number, __device);
    }
  }
  return 0;
}

// Templates, so that a program's own stand-ins take precedence.
#define __SOFTWARP_DROPPED \
  template <class = void>  \
  inline cudaError_t

__SOFTWARP_DROPPED cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
__SOFTWARP_DROPPED cudaThreadExit() { return cudaDeviceReset(); }
__SOFTWARP_DROPPED cudaThreadSetLimit(cudaLimit __limit, size_t __value) {
  return cudaDeviceSetLimit(__limit, __value);
}
__SOFTWARP_DROPPED cudaThreadGetLimit(size_t* __value, cudaLimit __limit) {
  return cudaDeviceGetLimit(__value, __limit);
}
__SOFTWARP_DROPPED cudaThreadSetCacheConfig(cudaFuncCache __config) {
  return cudaDeviceSetCacheConfig(__config);
}
__SOFTWARP_DROPPED cudaThreadGetCacheConfig(cudaFuncCache* __config) {
  return cudaDeviceGetCacheConfig(__config);
}

inline cudaMemLocation __softwarp_location(int __device) {
  return {__device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice,
          __device};
}
__SOFTWARP_DROPPED cudaMemPrefetchAsync(const void* __p, size_t __size, int __device,
                                        cudaStream_t __stream = 0) {
  return cudaMemPrefetchAsync(__p, __size, __softwarp_location(__device), 0, __stream);
}
__SOFTWARP_DROPPED cudaMemAdvise(const void* __p, size_t __size, cudaMemoryAdvise __advice,
                                 int __device) {
  return cudaMemAdvise(__p, __size, __advice, __softwarp_location(__device));
}
#endif
