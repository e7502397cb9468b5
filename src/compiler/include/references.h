// Texture and surface references, which CUDA 12 dropped, on top of texture and surface objects. The
// compiler shows this namespace to the files that use them.
//
// A reference is two variables. The host's has the fields below. The device's is only the handle of
// an object, which a binding makes and stores there; it is 0 while nothing is bound.
#pragma once

namespace __softwarp_references {

struct textureReference {
  int normalized;
  cudaTextureFilterMode filterMode;
  cudaTextureAddressMode addressMode[3];
  cudaChannelFormatDesc channelDesc;
  int sRGB;
  unsigned maxAnisotropy;
  cudaTextureFilterMode mipmapFilterMode;
  float mipmapLevelBias, minMipmapLevelClamp, maxMipmapLevelClamp;
  int disableTrilinearOptimization;

  cudaTextureReadMode __read_mode;
  mutable bool __is_bound;
  mutable cudaTextureDesc __in_object;
  mutable size_t __offset;
};

struct surfaceReference {
  cudaChannelFormatDesc channelDesc;
};

template <class _T, int _Type = cudaTextureType1D,
          cudaTextureReadMode _Mode = cudaReadModeElementType>
struct __attribute__((device_builtin_texture_type)) texture : textureReference {
  __SOFTWARP_DROPPED("12", "texture references", "texture objects")
  texture(int __normalized = 0, cudaTextureFilterMode __filter = cudaFilterModePoint,
          cudaTextureAddressMode __address = cudaAddressModeClamp,
          cudaChannelFormatDesc __format = cudaCreateChannelDesc<_T>())
      : textureReference{__normalized, __filter, {__address, __address, __address}, __format} {
    __read_mode = _Mode;
  }
};

template <class _T, int _Type = cudaSurfaceType1D>
struct __attribute__((device_builtin_surface_type)) surface : surfaceReference {
  __SOFTWARP_DROPPED("12", "surface references", "surface objects")
  surface(cudaChannelFormatDesc __format = cudaCreateChannelDesc<_T>())
      : surfaceReference{__format} {}
};

// Makes `handle` the device's, and destroys the object before it once no kernel can be using that.
inline cudaError_t __store(const void* __reference, unsigned long long __handle,
                           cudaError_t (*__destroy)(unsigned long long)) {
  unsigned long long __old = 0;
  cudaError_t __status = cudaDeviceSynchronize();
  if (!__status) __status = cudaMemcpyFromSymbol(&__old, __reference, sizeof __old);
  if (!__status) __status = cudaMemcpyToSymbol(__reference, &__handle, sizeof __handle);
  if (!__status) __status = cudaDeviceSynchronize();
  if (const unsigned long long __unused = __status ? __handle : __old) __destroy(__unused);
  return __status;
}

inline void __describe(const textureReference* __t, cudaTextureDesc& __d) {
  __builtin_memset(&__d, 0, sizeof __d);
  for (int __i = 0; __i < 3; ++__i) __d.addressMode[__i] = __t->addressMode[__i];
  __d.filterMode = __t->filterMode;
  __d.readMode = __t->__read_mode;
  __d.sRGB = __t->sRGB;
  __d.normalizedCoords = __t->normalized;
  __d.maxAnisotropy = __t->maxAnisotropy;
  __d.mipmapFilterMode = __t->mipmapFilterMode;
  __d.mipmapLevelBias = __t->mipmapLevelBias;
  __d.minMipmapLevelClamp = __t->minMipmapLevelClamp;
  __d.maxMipmapLevelClamp = __t->maxMipmapLevelClamp;
  __d.disableTrilinearOptimization = __t->disableTrilinearOptimization;
}

inline cudaError_t __make_object(const textureReference* __t, const cudaResourceDesc& __resource) {
  __describe(__t, __t->__in_object);
  cudaTextureDesc __sampling = __t->__in_object;
  // tex1Dfetch neither filters nor scales, whatever the fields say.
  if (__resource.resType == cudaResourceTypeLinear) {
    __sampling = cudaTextureDesc();
    __sampling.readMode = __t->__read_mode;
  }
  cudaTextureObject_t __object = 0;
  cudaError_t __status = cudaCreateTextureObject(&__object, &__resource, &__sampling, nullptr);
  if (!__status) __status = __store(__t, __object, cudaDestroyTextureObject);
  __t->__is_bound = !__status;
  return __status;
}

// The compiler calls this before each launch, for each texture reference of the file.
extern "C" inline void __softwarp_refresh_texture(const textureReference* __t) {
  cudaTextureDesc __now;
  __describe(__t, __now);
  if (!__t->__is_bound || __builtin_memcmp(&__now, &__t->__in_object, sizeof __now) == 0) return;
  cudaTextureObject_t __object = 0;
  cudaResourceDesc __resource;
  if (!cudaMemcpyFromSymbol(&__object, static_cast<const void*>(__t), sizeof __object) &&
      __object && !cudaGetTextureObjectResourceDesc(&__resource, __object)) {
    __make_object(__t, __resource);
  }
}

inline cudaError_t __bind(const textureReference* __t, const cudaResourceDesc& __resource,
                          size_t __offset = 0) {
  if (__t == nullptr) return cudaErrorInvalidTexture;
  __asm__("" : : "r"(__softwarp_refresh_texture));  // so that it is there to be called
  __t->__offset = __offset;
  return __make_object(__t, __resource);
}

inline size_t __attribute_of_device(cudaDeviceAttr __name) {
  int __device = 0, __value = 1;
  if (!cudaGetDevice(&__device)) cudaDeviceGetAttribute(&__value, __name, __device);
  return __value;
}

// A texture starts at an aligned address, and the program adds the rest to its coordinates.
inline size_t __misalignment(const void* __p) {
  return reinterpret_cast<size_t>(__p) % __attribute_of_device(cudaDevAttrTextureAlignment);
}

inline size_t __texel_bytes(const cudaChannelFormatDesc& __f) {
  return (__f.x + __f.y + __f.z + __f.w) / 8;
}

inline cudaError_t cudaBindTexture(size_t* __offset, const textureReference* __t, const void* __p,
                                   const cudaChannelFormatDesc* __format,
                                   size_t __size = UINT_MAX) {
  const size_t __rest = __misalignment(__p);
  if (__offset != nullptr) *__offset = __rest;
  if ((__offset == nullptr && __rest != 0) || __format == nullptr) return cudaErrorInvalidValue;
  const size_t __most =
      __attribute_of_device(cudaDevAttrMaxTexture1DLinearWidth) * __texel_bytes(*__format);
  cudaResourceDesc __resource = {cudaResourceTypeLinear};
  __resource.res.linear = {(char*)__p - __rest, *__format,
                           __size == UINT_MAX ? __most : __size + __rest};
  return __bind(__t, __resource, __rest);
}

inline cudaError_t cudaBindTexture2D(size_t* __offset, const textureReference* __t, const void* __p,
                                     const cudaChannelFormatDesc* __format, size_t __width,
                                     size_t __height, size_t __pitch) {
  const size_t __rest = __misalignment(__p);
  if (__offset != nullptr) *__offset = __rest;
  if ((__offset == nullptr && __rest != 0) || __format == nullptr) return cudaErrorInvalidValue;
  if (__rest != 0 && __texel_bytes(*__format) != 0) __width += __rest / __texel_bytes(*__format);
  cudaResourceDesc __resource = {cudaResourceTypePitch2D};
  __resource.res.pitch2D = {(char*)__p - __rest, *__format, __width, __height, __pitch};
  return __bind(__t, __resource, __rest);
}

inline cudaResourceDesc __resource_of(cudaArray_const_t __array) {
  cudaResourceDesc __resource = {cudaResourceTypeArray};
  __resource.res.array.array = const_cast<cudaArray_t>(__array);
  return __resource;
}

// An array has a format of its own.
inline cudaError_t cudaBindTextureToArray(const textureReference* __t, cudaArray_const_t __array,
                                          const cudaChannelFormatDesc*) {
  return __bind(__t, __resource_of(__array));
}

inline cudaError_t cudaBindTextureToMipmappedArray(const textureReference* __t,
                                                   cudaMipmappedArray_const_t __array,
                                                   const cudaChannelFormatDesc*) {
  cudaResourceDesc __resource = {cudaResourceTypeMipmappedArray};
  __resource.res.mipmap.mipmap = const_cast<cudaMipmappedArray_t>(__array);
  return __bind(__t, __resource);
}

inline cudaError_t cudaUnbindTexture(const textureReference* __t) {
  if (__t == nullptr) return cudaErrorInvalidTexture;
  __t->__is_bound = false;
  return __store(__t, 0, cudaDestroyTextureObject);
}

inline cudaError_t cudaGetTextureAlignmentOffset(size_t* __offset, const textureReference* __t) {
  if (__t == nullptr || !__t->__is_bound) return cudaErrorInvalidTextureBinding;
  *__offset = __t->__offset;
  return cudaSuccess;
}

inline cudaError_t cudaGetTextureReference(const textureReference** __t, const void* __symbol) {
  size_t __size = 0;
  if (cudaGetSymbolSize(&__size, __symbol)) return cudaErrorInvalidTexture;
  *__t = static_cast<const textureReference*>(__symbol);
  return cudaSuccess;
}

inline cudaError_t cudaBindSurfaceToArray(const surfaceReference* __s, cudaArray_const_t __array,
                                          const cudaChannelFormatDesc*) {
  const cudaResourceDesc __resource = __resource_of(__array);
  cudaSurfaceObject_t __object = 0;
  const cudaError_t __status = cudaCreateSurfaceObject(&__object, &__resource);
  return __status ? __status : __store(__s, __object, cudaDestroySurfaceObject);
}

// The forms for C++.
inline cudaError_t cudaBindTexture(size_t* __offset, const textureReference& __t, const void* __p,
                                   const cudaChannelFormatDesc& __format,
                                   size_t __size = UINT_MAX) {
  return cudaBindTexture(__offset, &__t, __p, &__format, __size);
}
inline cudaError_t cudaBindTexture(size_t* __offset, const textureReference& __t, const void* __p,
                                   size_t __size = UINT_MAX) {
  return cudaBindTexture(__offset, &__t, __p, &__t.channelDesc, __size);
}
inline cudaError_t cudaBindTexture2D(size_t* __offset, const textureReference& __t, const void* __p,
                                     const cudaChannelFormatDesc& __format, size_t __width,
                                     size_t __height, size_t __pitch) {
  return cudaBindTexture2D(__offset, &__t, __p, &__format, __width, __height, __pitch);
}
inline cudaError_t cudaBindTexture2D(size_t* __offset, const textureReference& __t, const void* __p,
                                     size_t __width, size_t __height, size_t __pitch) {
  return cudaBindTexture2D(__offset, &__t, __p, &__t.channelDesc, __width, __height, __pitch);
}
inline cudaError_t cudaBindTextureToArray(const textureReference& __t, cudaArray_const_t __array,
                                          const cudaChannelFormatDesc& __format = {}) {
  return cudaBindTextureToArray(&__t, __array, &__format);
}
inline cudaError_t cudaBindTextureToMipmappedArray(const textureReference& __t,
                                                   cudaMipmappedArray_const_t __array,
                                                   const cudaChannelFormatDesc& __format = {}) {
  return cudaBindTextureToMipmappedArray(&__t, __array, &__format);
}
inline cudaError_t cudaUnbindTexture(const textureReference& __t) {
  return cudaUnbindTexture(&__t);
}
inline cudaError_t cudaGetTextureAlignmentOffset(size_t* __offset, const textureReference& __t) {
  return cudaGetTextureAlignmentOffset(__offset, &__t);
}
inline cudaError_t cudaBindSurfaceToArray(const surfaceReference& __s, cudaArray_const_t __array,
                                          const cudaChannelFormatDesc& __format = {}) {
  return cudaBindSurfaceToArray(&__s, __array, &__format);
}

// What a fetch gives: the texel, or as many floats.
template <int _Count>
struct __floats {
  typedef float type;
};
template <>
struct __floats<2> {
  typedef float2 type;
};
template <>
struct __floats<4> {
  typedef float4 type;
};
template <class _T>
constexpr auto __channels(int) -> decltype(int(sizeof(_T::x))) {
  return sizeof(_T) / sizeof(_T::x);
}
template <class _T>
constexpr int __channels(long) {
  return 1;
}
template <class _T, cudaTextureReadMode _Mode>
using __fetched = typename std::conditional<_Mode == cudaReadModeElementType, _T,
                                            typename __floats<__channels<_T>(0)>::type>::type;

__SOFTWARP_DEVICE unsigned long long __handle_in(const void* __reference) {
  return *static_cast<const unsigned long long*>(__reference);
}

// A fetch through a reference that is not bound gives zeros.
#define __SOFTWARP_FETCH(name)                                                                     \
  template <class _T, int _Type, cudaTextureReadMode _Mode, class... _Place>                       \
  __SOFTWARP_DEVICE __fetched<_T, _Mode> name(const texture<_T, _Type, _Mode>& __t,                \
                                              _Place... __place) {                                 \
    const cudaTextureObject_t __object = __handle_in(&__t);                                        \
    return __object ? ::name<__fetched<_T, _Mode>>(__object, __place...) : __fetched<_T, _Mode>(); \
  }
#define __SOFTWARP_FETCHES(name) \
  __SOFTWARP_FETCH(name) __SOFTWARP_FETCH(name##Lod) __SOFTWARP_FETCH(name##Grad)
__SOFTWARP_FETCH(tex1Dfetch)
__SOFTWARP_FETCHES(tex1D)
__SOFTWARP_FETCHES(tex2D)
__SOFTWARP_FETCHES(tex3D)
__SOFTWARP_FETCHES(tex1DLayered)
__SOFTWARP_FETCHES(tex2DLayered)
__SOFTWARP_FETCHES(texCubemap)
__SOFTWARP_FETCHES(texCubemapLayered)

// The vector of four such channels.
float4 __four(float);
int4 __four(int);
uint4 __four(unsigned);
short4 __four(short);
ushort4 __four(unsigned short);
char4 __four(char);
char4 __four(signed char);
uchar4 __four(unsigned char);
template <class _T>
auto __four(_T __vector) -> decltype(__four(__vector.x));

template <class _T, int _Type, cudaTextureReadMode _Mode,
          class _Four = decltype(__four(__fetched<_T, _Mode>()))>
__SOFTWARP_DEVICE _Four tex2Dgather(const texture<_T, _Type, _Mode>& __t, float __x, float __y,
                                    int __channel = 0) {
  const cudaTextureObject_t __object = __handle_in(&__t);
  return __object ? ::tex2Dgather<_Four>(__object, __x, __y, __channel) : _Four();
}

#define __SOFTWARP_SURFACE(name)                                                        \
  template <class _T, int _Type, class... _Place>                                       \
  __SOFTWARP_DEVICE _T name##read(const surface<void, _Type>& __s, _Place... __place) { \
    return ::name##read<_T>(__handle_in(&__s), __place...);                             \
  }                                                                                     \
  template <class _T, int _Type, class... _Place>                                       \
  __SOFTWARP_DEVICE void name##read(_T* __to, const surface<void, _Type>& __s,          \
                                    _Place... __place) {                                \
    *__to = ::name##read<_T>(__handle_in(&__s), __place...);                            \
  }                                                                                     \
  template <class _T, int _Type, class... _Place>                                       \
  __SOFTWARP_DEVICE void name##write(_T __value, const surface<void, _Type>& __s,       \
                                     _Place... __place) {                               \
    ::name##write(__value, __handle_in(&__s), __place...);                              \
  }
__SOFTWARP_SURFACE(surf1D)
__SOFTWARP_SURFACE(surf2D)
__SOFTWARP_SURFACE(surf3D)
__SOFTWARP_SURFACE(surf1DLayered)
__SOFTWARP_SURFACE(surf2DLayered)
__SOFTWARP_SURFACE(surfCubemap)
__SOFTWARP_SURFACE(surfCubemapLayered)

}  // namespace __softwarp_references
