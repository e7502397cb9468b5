// cudaDeviceProp, whose layout differs between the runtimes, and the driver's older structure.
#include <cstdio>
#include <cstring>

#include "api/objects/objects.h"
#include "arch/gpu.h"

namespace softwarp::api {
namespace {

struct Member {
  size_t size;
  int attribute;
  int elements = 1;
  int only_in = 0;
};

constexpr Member kMembers[] = {
#include "api/context/properties.inc"
};
constexpr size_t kSizeInRuntime12 = 1032;

// The members up to totalGlobalMem are the same in both layouts.
void describe(cudaDeviceProp* properties, int ordinal, int runtime, size_t size) {
  require(properties != nullptr);
  const device::Device& device = device::device_at(ordinal);
  std::memset(properties, 0, size);
  std::snprintf(properties->name, sizeof properties->name, "%s", device.gpu().device_name.c_str());
  std::memcpy(&properties->uuid, device.uuid().data(), sizeof properties->uuid);
  properties->totalGlobalMem = device.total_memory();
  size_t offset = offsetof(cudaDeviceProp, sharedMemPerBlock);
  for (const Member& member : kMembers) {
    if (member.only_in != 0 && member.only_in != runtime) continue;
    offset = device::round_up(offset, member.size);
    for (int element = 0; element < member.elements; ++element, offset += member.size) {
      const int64_t value = device.attribute(member.attribute + element);
      std::memcpy(reinterpret_cast<char*>(properties) + offset, &value, member.size);
    }
  }
}

}  // namespace

SOFTWARP_RUNTIME(cudaGetDeviceProperties, cudaDeviceProp* properties, int ordinal) {
  describe(properties, ordinal, 13, sizeof *properties);
}

SOFTWARP_RUNTIME(cudaGetDeviceProperties_v2, cudaDeviceProp* properties, int ordinal) {
  describe(properties, ordinal, 12, kSizeInRuntime12);
}

// Runtime 12 keeps the plain name for callers with CUDA 11's shorter structure.
SOFTWARP_RUNTIME(cudaGetDeviceProperties_cuda12, void* properties, int ordinal) {
  constexpr size_t kSizeInRuntime11 = 728;
  require(properties != nullptr);
  alignas(cudaDeviceProp) char whole[kSizeInRuntime12];
  do_cudaGetDeviceProperties_v2(reinterpret_cast<cudaDeviceProp*>(whole), ordinal);
  std::memcpy(properties, whole, kSizeInRuntime11);
}

SOFTWARP_DRIVER(cuDeviceGetProperties, CUdevprop* properties, CUdevice ordinal) {
  const auto get = [&](int attribute) { return device::device_at(ordinal).attribute(attribute); };
  out(properties) = {
      .maxThreadsPerBlock = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .sharedMemPerBlock = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
      .totalConstantMemory = get(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY),
      .SIMDWidth = get(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
      .memPitch = get(CU_DEVICE_ATTRIBUTE_MAX_PITCH),
      .regsPerBlock = get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
      .clockRate = get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
      .textureAlign = get(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT),
  };
  for (int axis = 0; axis < 3; ++axis) {
    properties->maxThreadsDim[axis] = get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis);
    properties->maxGridSize[axis] = get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis);
  }
}

}  // namespace softwarp::api
