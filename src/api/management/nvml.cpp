// libnvidia-ml.so.1: enough of NVML for programs that look for a GPU before they use one. The
// toolkit need not have nvml.h, so the types are declared here, from NVML's reference.
#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <string>
#include <utility>

#include "api/management/facts.h"
#include "device/base/device.h"
#include "device/base/error.h"
#include "device/base/settings.h"

extern "C" uint64_t softwarp_memory_in_use(int physical_index);  // of the core library

namespace softwarp::api {
namespace {

using device::require;
using device::settings;

enum Result : uint8_t {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kNotSupported = 3,
  kNotFound = 6,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
  kVersionMismatch = 25,
};

struct Memory {
  uint64_t total, free, used;
};

struct MemoryV2 {
  uint32_t version;
  uint64_t total, reserved, free, used;
};

struct PciInfo {
  char short_bus_id[16];
  uint32_t domain, bus, device, device_id, subsystem_id;
  char bus_id[32];
};

struct Process {
  uint32_t pid;
  uint64_t memory;
};

struct ProcessV2 {
  uint32_t pid;
  uint64_t memory;
  uint32_t gpu_instance = ~0U, compute_instance = ~0U;  // none
};

using Handle = const char*;
const char handles[device::kMaxDevices] = {};
std::atomic<int> users{0};

template <class Body>
int guarded(Body body) noexcept {
  try {
    require(users > 0, kUninitialized);
    body();
    return kSuccess;
  } catch (const device::Error& error) {
    return error.code;
  } catch (...) {
    constexpr int kUnknown = 999;
    return kUnknown;
  }
}

template <class T>
T& out(T* pointer) {
  require(pointer != nullptr, kInvalidArgument);
  return *pointer;
}

void give(const std::string& text, char* buffer, unsigned size) {
  require(buffer != nullptr, kInvalidArgument);
  require(text.size() < size, kInsufficientSize);
  std::memcpy(buffer, text.c_str(), text.size() + 1);
}

int index_of(Handle handle) {
  const auto index = reinterpret_cast<uintptr_t>(handle) - reinterpret_cast<uintptr_t>(handles);
  require(index < static_cast<uintptr_t>(settings().gpu_count), kInvalidArgument);
  return static_cast<int>(index);
}

const arch::Gpu& gpu(Handle handle) {
  index_of(handle);
  return settings().gpu;
}

Handle handle_named(const char* name) {
  require(name != nullptr, kInvalidArgument);
  const std::optional<int> index = find_gpu_index(name);
  require(index.has_value(), kNotFound);
  return &handles[*index];
}

Memory memory_of(Handle handle) {
  const uint64_t used = softwarp_memory_in_use(index_of(handle));
  return {settings().total_memory, settings().total_memory - used, used};
}

// Each process has virtual GPUs of its own, so it sees only itself.
template <class Entry>
void list_processes(Handle handle, unsigned* count, Entry* entries) {
  const uint64_t used = memory_of(handle).used;
  const unsigned room = std::exchange(out(count), used != 0);
  require(room >= *count, kInsufficientSize);
  if (used != 0) out(entries) = {static_cast<uint32_t>(getpid()), used};
}

unsigned architecture_of(const arch::Gpu& model) {
  constexpr const char* kFamilies[] = {"Kepler", "Maxwell", "Pascal", "Volta",    "Turing",
                                       "Ampere", "Ada",     "Hopper", "Blackwell"};
  constexpr unsigned kKepler = 2;
  for (unsigned i = 0; i < std::size(kFamilies); ++i) {
    if (model.architecture->family.starts_with(kFamilies[i])) return kKepler + i;
  }
  return ~0U;
}

}  // namespace

#define SOFTWARP_EXPORT extern "C" __attribute__((visibility("default")))
#define SOFTWARP_NVML(name, parameters, ...)     \
  SOFTWARP_EXPORT int name parameters noexcept { \
    return guarded([&] { __VA_ARGS__; });        \
  }
#define SOFTWARP_ALIAS(name, other) SOFTWARP_EXPORT int name() __attribute__((alias(#other)));
// A virtual GPU has no sensors, and we make up no readings.
#define SOFTWARP_ABSENT(name) \
  SOFTWARP_NVML(name, (Handle handle), gpu(handle), device::fail(kNotSupported))

SOFTWARP_EXPORT int nvmlInit_v2() noexcept {
  try {
    settings();
  } catch (const device::Error&) {
    return kDriverNotLoaded;
  }
  ++users;
  return kSuccess;
}
SOFTWARP_ALIAS(nvmlInit, nvmlInit_v2)
SOFTWARP_ALIAS(nvmlInitWithFlags, nvmlInit_v2)
SOFTWARP_NVML(nvmlShutdown, (), --users)

SOFTWARP_EXPORT const char* nvmlErrorString(int result) noexcept {
  switch (result) {
    case kSuccess:
      return "Success";
    case kUninitialized:
      return "Uninitialized";
    case kInvalidArgument:
      return "Invalid Argument";
    case kNotSupported:
      return "Not Supported";
    case kNotFound:
      return "Not Found";
    case kInsufficientSize:
      return "Insufficient Size";
    case kDriverNotLoaded:
      return "Driver Not Loaded";
    case kVersionMismatch:
      return "Argument Version Mismatch";
    default:
      return "Unknown Error";
  }
}

SOFTWARP_NVML(nvmlSystemGetDriverVersion, (char* text, unsigned size),
              give(settings().driver.version, text, size))
SOFTWARP_NVML(nvmlSystemGetNVMLVersion, (char* text, unsigned size),
              give(fmt::format("{}.{}", settings().driver.cuda.number() / 1000,
                               settings().driver.version),
                   text, size))
SOFTWARP_NVML(nvmlSystemGetCudaDriverVersion_v2, (int* version),
              out(version) = settings().driver.cuda.number())
SOFTWARP_ALIAS(nvmlSystemGetCudaDriverVersion, nvmlSystemGetCudaDriverVersion_v2)

// NVML ignores CUDA_VISIBLE_DEVICES.
SOFTWARP_NVML(nvmlDeviceGetCount_v2, (int* count), out(count) = settings().gpu_count)
SOFTWARP_ALIAS(nvmlDeviceGetCount, nvmlDeviceGetCount_v2)
SOFTWARP_NVML(nvmlDeviceGetHandleByIndex_v2, (int index, Handle* handle),
              require(index >= 0 && index < settings().gpu_count, kInvalidArgument),
              out(handle) = &handles[index])
SOFTWARP_ALIAS(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2)
SOFTWARP_NVML(nvmlDeviceGetHandleByUUID, (const char* name, Handle* handle),
              out(handle) = handle_named(name))
SOFTWARP_ALIAS(nvmlDeviceGetHandleByPciBusId, nvmlDeviceGetHandleByUUID)
SOFTWARP_ALIAS(nvmlDeviceGetHandleByPciBusId_v2, nvmlDeviceGetHandleByUUID)

SOFTWARP_NVML(nvmlDeviceGetIndex, (Handle handle, int* index), out(index) = index_of(handle))
SOFTWARP_ALIAS(nvmlDeviceGetMinorNumber, nvmlDeviceGetIndex)
SOFTWARP_NVML(nvmlDeviceGetName, (Handle handle, char* text, unsigned size),
              give(gpu(handle).device_name, text, size))
SOFTWARP_NVML(nvmlDeviceGetUUID, (Handle handle, char* text, unsigned size),
              give(device::uuid_text(index_of(handle)), text, size))
SOFTWARP_NVML(nvmlDeviceGetArchitecture, (Handle handle, unsigned* architecture),
              out(architecture) = architecture_of(gpu(handle)))
SOFTWARP_NVML(nvmlDeviceGetCudaComputeCapability, (Handle handle, int* major, int* minor),
              out(major) = gpu(handle).architecture->major(),
              out(minor) = gpu(handle).architecture->minor())
SOFTWARP_NVML(nvmlDeviceGetNumGpuCores, (Handle handle, int* cores),
              require(gpu(handle).architecture->fp32_lanes > 0, kNotSupported),
              out(cores) = gpu(handle).sms * gpu(handle).architecture->fp32_lanes)
SOFTWARP_NVML(nvmlDeviceGetMemoryBusWidth, (Handle handle, int* bits),
              out(bits) = gpu(handle).bus_bits)
// The clocks are graphics, multiprocessor and memory.
SOFTWARP_NVML(nvmlDeviceGetMaxClockInfo, (Handle handle, unsigned clock, int* megahertz),
              require(clock <= 2, kNotSupported),
              out(megahertz) = clock == 2 ? gpu(handle).memory_clock_mhz : gpu(handle).clock_mhz)

SOFTWARP_NVML(nvmlDeviceGetMemoryInfo, (Handle handle, Memory* memory),
              out(memory) = memory_of(handle))
SOFTWARP_NVML(nvmlDeviceGetMemoryInfo_v2, (Handle handle, MemoryV2* memory), {
  require(out(memory).version == (2 << 24 | sizeof(MemoryV2)), kVersionMismatch);
  const auto [total, free, used] = memory_of(handle);
  *memory = {memory->version, total, 0, free, used};
})
SOFTWARP_NVML(nvmlDeviceGetPciInfo_v3, (Handle handle, PciInfo* info), {
  const int index = index_of(handle);
  out(info) = {.bus = static_cast<uint32_t>(index + 1)};
  give(bus_id_of(index).substr(4), info->short_bus_id, sizeof info->short_bus_id);
  give(bus_id_of(index), info->bus_id, sizeof info->bus_id);
})

SOFTWARP_NVML(nvmlDeviceGetComputeRunningProcesses, (Handle handle, unsigned* count, Process* all),
              list_processes(handle, count, all))
SOFTWARP_NVML(nvmlDeviceGetComputeRunningProcesses_v2,
              (Handle handle, unsigned* count, ProcessV2* all), list_processes(handle, count, all))
SOFTWARP_ALIAS(nvmlDeviceGetComputeRunningProcesses_v3, nvmlDeviceGetComputeRunningProcesses_v2)

// The default compute mode, no display, and no MIG device behind this handle.
SOFTWARP_NVML(nvmlDeviceGetComputeMode, (Handle handle, int* zero), gpu(handle), out(zero) = 0)
SOFTWARP_ALIAS(nvmlDeviceGetDisplayActive, nvmlDeviceGetComputeMode)
SOFTWARP_ALIAS(nvmlDeviceGetDisplayMode, nvmlDeviceGetComputeMode)
SOFTWARP_ALIAS(nvmlDeviceGetPersistenceMode, nvmlDeviceGetComputeMode)
SOFTWARP_ALIAS(nvmlDeviceIsMigDeviceHandle, nvmlDeviceGetComputeMode)
SOFTWARP_NVML(nvmlDeviceGetMigMode, (Handle handle, int* current, int* pending),
              require(gpu(handle).mig_instances > 0, kNotSupported), out(current) = 0,
              out(pending) = 0)
SOFTWARP_NVML(nvmlDeviceGetEccMode, (Handle handle, int* current, int* pending),
              require(gpu(handle).ecc, kNotSupported), out(current) = 1, out(pending) = 1)

SOFTWARP_ABSENT(nvmlDeviceGetApplicationsClock)
SOFTWARP_ABSENT(nvmlDeviceGetBAR1MemoryInfo)
SOFTWARP_ABSENT(nvmlDeviceGetBrand)
SOFTWARP_ABSENT(nvmlDeviceGetClock)
SOFTWARP_ABSENT(nvmlDeviceGetClockInfo)
SOFTWARP_ABSENT(nvmlDeviceGetCpuAffinity)
SOFTWARP_ABSENT(nvmlDeviceGetCurrPcieLinkGeneration)
SOFTWARP_ABSENT(nvmlDeviceGetCurrPcieLinkWidth)
SOFTWARP_ABSENT(nvmlDeviceGetCurrentClocksEventReasons)
SOFTWARP_ABSENT(nvmlDeviceGetCurrentClocksThrottleReasons)
SOFTWARP_ABSENT(nvmlDeviceGetDecoderUtilization)
SOFTWARP_ABSENT(nvmlDeviceGetEncoderUtilization)
SOFTWARP_ABSENT(nvmlDeviceGetEnforcedPowerLimit)
SOFTWARP_ABSENT(nvmlDeviceGetFanSpeed)
SOFTWARP_ABSENT(nvmlDeviceGetFanSpeed_v2)
SOFTWARP_ABSENT(nvmlDeviceGetFieldValues)
SOFTWARP_ABSENT(nvmlDeviceGetGpuFabricInfoV)
SOFTWARP_ABSENT(nvmlDeviceGetGraphicsRunningProcesses)
SOFTWARP_ABSENT(nvmlDeviceGetGraphicsRunningProcesses_v2)
SOFTWARP_ABSENT(nvmlDeviceGetGraphicsRunningProcesses_v3)
SOFTWARP_ABSENT(nvmlDeviceGetMaxMigDeviceCount)
SOFTWARP_ABSENT(nvmlDeviceGetMaxPcieLinkGeneration)
SOFTWARP_ABSENT(nvmlDeviceGetMaxPcieLinkWidth)
SOFTWARP_ABSENT(nvmlDeviceGetNvLinkCapability)
SOFTWARP_ABSENT(nvmlDeviceGetNvLinkRemoteDeviceType)
SOFTWARP_ABSENT(nvmlDeviceGetNvLinkRemotePciInfo_v2)
SOFTWARP_ABSENT(nvmlDeviceGetNvLinkState)
SOFTWARP_ABSENT(nvmlDeviceGetP2PStatus)
SOFTWARP_ABSENT(nvmlDeviceGetPcieThroughput)
SOFTWARP_ABSENT(nvmlDeviceGetPerformanceState)
SOFTWARP_ABSENT(nvmlDeviceGetPowerManagementLimit)
SOFTWARP_ABSENT(nvmlDeviceGetPowerState)
SOFTWARP_ABSENT(nvmlDeviceGetPowerUsage)
SOFTWARP_ABSENT(nvmlDeviceGetProcessUtilization)
SOFTWARP_ABSENT(nvmlDeviceGetSamples)
SOFTWARP_ABSENT(nvmlDeviceGetSerial)
SOFTWARP_ABSENT(nvmlDeviceGetTemperature)
SOFTWARP_ABSENT(nvmlDeviceGetTemperatureThreshold)
SOFTWARP_ABSENT(nvmlDeviceGetTemperatureV)
SOFTWARP_ABSENT(nvmlDeviceGetTotalEccErrors)
SOFTWARP_ABSENT(nvmlDeviceGetTotalEnergyConsumption)
SOFTWARP_ABSENT(nvmlDeviceGetUtilizationRates)
SOFTWARP_ABSENT(nvmlDeviceGetVbiosVersion)

}  // namespace softwarp::api
