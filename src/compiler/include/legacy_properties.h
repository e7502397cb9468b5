// Gives cudaDeviceProp back the fields that CUDA 13 dropped, as read-only properties. They enter
// the structure through the name of one of its fields, and leave its layout alone.
#pragma once

#if __CUDACC_VER_MAJOR__ >= 13
#define __SOFTWARP_PROPERTY(name, attribute)                                   \
  __declspec(property(get = __get_##name)) int name;                           \
  __SOFTWARP_DROPPED("13", "cudaDeviceProp::" #name, "cudaDeviceGetAttribute") \
  int __get_##name() const { return __query(attribute); }

// The numbers are those of cudaDeviceAttr, which is not declared yet.
#define luidDeviceNodeMask                                  \
  luidDeviceNodeMask;                                       \
  __SOFTWARP_PROPERTY(clockRate, 13)                        \
  __SOFTWARP_PROPERTY(deviceOverlap, 15)                    \
  __SOFTWARP_PROPERTY(kernelExecTimeoutEnabled, 17)         \
  __SOFTWARP_PROPERTY(computeMode, 20)                      \
  __SOFTWARP_PROPERTY(memoryClockRate, 36)                  \
  __SOFTWARP_PROPERTY(maxTexture1DLinear, 69)               \
  __SOFTWARP_PROPERTY(singleToDoublePrecisionPerfRatio, 87) \
  inline int __query(int __attribute_number) const
#endif
