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
#define __SOFTWARP_RESTORED(name, successor) \
  template <class = void>                    \
  __SOFTWARP_DROPPED("13", name, successor)  \
  inline auto
#define __SOFTWARP_RENAMED(name, successor, parameters, ...)            \
  __SOFTWARP_RESTORED(#name, #successor) name parameters->cudaError_t { \
    return successor(__VA_ARGS__);                                      \
  }
#define __SOFTWARP_CHANGED(name, parameters, ...)             \
  __SOFTWARP_RESTORED("this form of " #name, "the toolkit's") \
  name parameters->decltype(name(__VA_ARGS__)) { return name(__VA_ARGS__); }

__SOFTWARP_RENAMED(cudaThreadSynchronize, cudaDeviceSynchronize, ())
__SOFTWARP_RENAMED(cudaThreadExit, cudaDeviceReset, ())
__SOFTWARP_RENAMED(cudaThreadSetLimit, cudaDeviceSetLimit, (cudaLimit __limit, size_t __value),
                   __limit, __value)
__SOFTWARP_RENAMED(cudaThreadGetLimit, cudaDeviceGetLimit, (size_t* __value, cudaLimit __limit),
                   __value, __limit)
__SOFTWARP_RENAMED(cudaThreadSetCacheConfig, cudaDeviceSetCacheConfig, (cudaFuncCache __config),
                   __config)
__SOFTWARP_RENAMED(cudaThreadGetCacheConfig, cudaDeviceGetCacheConfig, (cudaFuncCache * __config),
                   __config)

inline cudaMemLocation __softwarp_location(int __device) {
  return {__device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice,
          __device};
}
__SOFTWARP_CHANGED(cudaMemPrefetchAsync,
                   (const void* __p, size_t __size, int __device, cudaStream_t __stream = 0), __p,
                   __size, __softwarp_location(__device), 0, __stream)
__SOFTWARP_CHANGED(cudaMemAdvise,
                   (const void* __p, size_t __size, cudaMemoryAdvise __advice, int __device), __p,
                   __size, __advice, __softwarp_location(__device))
__SOFTWARP_CHANGED(cuCtxCreate, (CUcontext * __context, unsigned __flags, CUdevice __device),
                   __context, nullptr, __flags, __device)

// These now take the data of edges too.
__SOFTWARP_CHANGED(cudaGraphAddDependencies,
                   (cudaGraph_t __graph, const cudaGraphNode_t* __from, const cudaGraphNode_t* __to,
                    size_t __count),
                   __graph, __from, __to, nullptr, __count)
__SOFTWARP_CHANGED(cudaGraphRemoveDependencies,
                   (cudaGraph_t __graph, const cudaGraphNode_t* __from, const cudaGraphNode_t* __to,
                    size_t __count),
                   __graph, __from, __to, nullptr, __count)
__SOFTWARP_CHANGED(cudaGraphGetEdges,
                   (cudaGraph_t __graph, cudaGraphNode_t* __from, cudaGraphNode_t* __to,
                    size_t* __count),
                   __graph, __from, __to, nullptr, __count)
__SOFTWARP_CHANGED(cudaGraphNodeGetDependencies,
                   (cudaGraphNode_t __node, cudaGraphNode_t* __nodes, size_t* __count), __node,
                   __nodes, nullptr, __count)
__SOFTWARP_CHANGED(cudaGraphNodeGetDependentNodes,
                   (cudaGraphNode_t __node, cudaGraphNode_t* __nodes, size_t* __count), __node,
                   __nodes, nullptr, __count)
__SOFTWARP_CHANGED(cudaGraphAddNode,
                   (cudaGraphNode_t * __node, cudaGraph_t __graph, const cudaGraphNode_t* __nodes,
                    size_t __count, cudaGraphNodeParams* __parameters),
                   __node, __graph, __nodes, nullptr, __count, __parameters)
__SOFTWARP_CHANGED(cudaStreamUpdateCaptureDependencies,
                   (cudaStream_t __stream, cudaGraphNode_t* __nodes, size_t __count,
                    unsigned __flags = 0),
                   __stream, __nodes, nullptr, __count, __flags)
__SOFTWARP_CHANGED(cudaStreamGetCaptureInfo,
                   (cudaStream_t __stream, cudaStreamCaptureStatus* __status,
                    unsigned long long* __id, cudaGraph_t* __graph, const cudaGraphNode_t** __nodes,
                    size_t* __count),
                   __stream, __status, __id, __graph, __nodes, nullptr, __count)
#endif
