// Initialisation, and finding, choosing and describing devices.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "api/objects/objects.h"
#include "api/objects/thread_state.h"
#include "arch/gpu.h"
#include "device/startup.h"

namespace softwarp::api {

using device::device_at;

namespace {

// Cuts the text if it does not fit.
void write_text(char* buffer, int size, const std::string& text) {
  require(buffer != nullptr && size > 0);
  std::snprintf(buffer, size, "%s", text.c_str());
}

struct Subscription {
  CUdevice device;
};

bool has_native_atomics(const device::Device& from, const device::Device& to) {
  require(&from != &to, CUDA_ERROR_INVALID_DEVICE);
  return from.can_access(to) && from.gpu().nvlink_gbs != 0;
}

// The forms that PTX has of each operation.
unsigned forms_of(CUatomicOperation operation) {
  constexpr unsigned kIntegers = CU_ATOMIC_CAPABILITY_SIGNED | CU_ATOMIC_CAPABILITY_UNSIGNED;
  constexpr unsigned kScalars = CU_ATOMIC_CAPABILITY_SCALAR_32 | CU_ATOMIC_CAPABILITY_SCALAR_64;
  const bool is_hopper = device::gpu_model().capability() >= 90;
  switch (operation) {
    case CU_ATOMIC_OPERATION_INTEGER_INCREMENT:
    case CU_ATOMIC_OPERATION_INTEGER_DECREMENT:
      return CU_ATOMIC_CAPABILITY_UNSIGNED | CU_ATOMIC_CAPABILITY_SCALAR_32 |
             CU_ATOMIC_CAPABILITY_REDUCTION;
    case CU_ATOMIC_OPERATION_EXCHANGE:
    case CU_ATOMIC_OPERATION_CAS:
      return kIntegers | kScalars | (is_hopper ? CU_ATOMIC_CAPABILITY_SCALAR_128 : 0);
    case CU_ATOMIC_OPERATION_FLOAT_ADD:
      return kScalars | CU_ATOMIC_CAPABILITY_REDUCTION |
             (is_hopper ? CU_ATOMIC_CAPABILITY_VECTOR_32x4 : 0);
    case CU_ATOMIC_OPERATION_FLOAT_MIN:
    case CU_ATOMIC_OPERATION_FLOAT_MAX:
      return 0;
    default:
      return kIntegers | kScalars | CU_ATOMIC_CAPABILITY_REDUCTION;
  }
}

void describe_atomics(unsigned* answers, const CUatomicOperation* operations, unsigned count,
                      bool are_native) {
  require(answers != nullptr && operations != nullptr && count != 0);
  for (unsigned i = 0; i < count; ++i) {
    require(static_cast<unsigned>(operations[i]) < CU_ATOMIC_OPERATION_MAX);
    answers[i] = are_native ? forms_of(operations[i]) : 0;
  }
}

void check_flags(unsigned flags) {
  const unsigned schedule = flags & CU_CTX_SCHED_MASK;
  require((flags & ~CU_CTX_FLAGS_MASK) == 0 && (schedule & (schedule - 1)) == 0);
}

}  // namespace

SOFTWARP_DRIVER_ANYTIME(cuInit, unsigned flags) {
  require(flags == 0);
  device::initialize();
}

SOFTWARP_DRIVER_ANYTIME(cuDriverGetVersion, int* version) {
  out(version) = device::driver_version();
}
SOFTWARP_RUNTIME_ANYTIME(cudaDriverGetVersion, int* version) { do_cuDriverGetVersion(version); }
SOFTWARP_RUNTIME_ANYTIME(cudaRuntimeGetVersion, int* version) { out(version) = 13000; }
SOFTWARP_RUNTIME_ANYTIME(cudaRuntimeGetVersion_cuda12, int* version) { out(version) = 12090; }

SOFTWARP_DRIVER(cuDeviceGetCount, int* count) { out(count) = device::device_count(); }

// The count is 0 when the call fails for lack of a device.
SOFTWARP_RUNTIME_ANYTIME(cudaGetDeviceCount, int* count) {
  out(count) = 0;
  if (!device::is_forked_child() && !device::has_shut_down()) start_runtime();
  *count = device::device_count();
}

SOFTWARP_DRIVER(cuDeviceGet, CUdevice* result, int ordinal) {
  out(result) = device_at(ordinal).ordinal();
}

SOFTWARP_DRIVER(cuDeviceGetName, char* name, int size, CUdevice ordinal) {
  write_text(name, size, device_at(ordinal).gpu().device_name);
}

SOFTWARP_DRIVER(cuDeviceGetUuid, CUuuid* uuid, CUdevice ordinal) {
  std::memcpy(out(uuid).bytes, device_at(ordinal).uuid().data(), sizeof uuid->bytes);
}
SOFTWARP_DRIVER_ALIAS(cuDeviceGetUuid_v2, cuDeviceGetUuid);

// Only Windows has LUIDs.
SOFTWARP_DRIVER(cuDeviceGetLuid, char* /*luid*/, unsigned* /*mask*/, CUdevice ordinal) {
  device_at(ordinal);
  fail(CUDA_ERROR_NOT_SUPPORTED);
}

SOFTWARP_DRIVER(cuDeviceTotalMem_v2, size_t* size, CUdevice ordinal) {
  out(size) = device_at(ordinal).total_memory();
}

SOFTWARP_DRIVER(cuDeviceGetAttribute, int* value, int attribute, CUdevice ordinal) {
  out(value) = device_at(ordinal).attribute(attribute);
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceGetAttribute, cuDeviceGetAttribute);

SOFTWARP_DRIVER(cuDeviceComputeCapability, int* major, int* minor, CUdevice ordinal) {
  const arch::Architecture& architecture = *device_at(ordinal).gpu().architecture;
  out(major) = architecture.major();
  out(minor) = architecture.minor();
}

SOFTWARP_DRIVER(cuDeviceGetPCIBusId, char* text, int size, CUdevice ordinal) {
  write_text(text, size, fmt::format("0000:{:02X}:00.0", device_at(ordinal).pci_bus()));
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceGetPCIBusId, cuDeviceGetPCIBusId);

SOFTWARP_DRIVER(cuDeviceGetByPCIBusId, CUdevice* result, const char* text) {
  require(result != nullptr && text != nullptr);
  const bool has_domain = std::ranges::count(std::string_view(text), ':') == 2;
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned slot = 0;
  require(has_domain ? std::sscanf(text, "%x:%x:%x", &domain, &bus, &slot) == 3
                     : std::sscanf(text, "%x:%x", &bus, &slot) == 2);
  require(domain == 0 && slot == 0, CUDA_ERROR_INVALID_DEVICE);
  int ordinal = 0;
  while (static_cast<unsigned>(device_at(ordinal).pci_bus()) != bus) ++ordinal;
  *result = ordinal;
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceGetByPCIBusId, cuDeviceGetByPCIBusId);

SOFTWARP_DRIVER(cuDeviceGetExecAffinitySupport, int* is_supported, int /*type*/, CUdevice ordinal) {
  device_at(ordinal);
  out(is_supported) = 0;
}

SOFTWARP_RUNTIME(cudaGetDevice, int* ordinal) { out(ordinal) = current_device().ordinal(); }

SOFTWARP_RUNTIME(cudaSetDevice, int ordinal) {
  thread_state().set_current({&primary_of(device_at(ordinal)).for_runtime()});
  thread_state().device = ordinal;
}

// All devices are alike, so the first is the best match.
SOFTWARP_RUNTIME(cudaChooseDevice, int* ordinal, const void* properties) {
  require(properties != nullptr);
  out(ordinal) = 0;
}

// Every GPU has double precision, so there is nothing to convert.
SOFTWARP_RUNTIME(cudaSetDoubleForDevice, double* /*value*/) {}
SOFTWARP_RUNTIME_ALIAS(cudaSetDoubleForHost, cudaSetDoubleForDevice);

SOFTWARP_RUNTIME(cudaSetValidDevices, const int* ordinals, int count) {
  require(count >= 0 && count <= device::device_count() && (ordinals != nullptr || count == 0));
  for (int i = 0; i < count; ++i) device_at(ordinals[i]);
  thread_state().device = count == 0 ? 0 : ordinals[0];
}

SOFTWARP_DRIVER(cuDevicePrimaryCtxRetain, CUcontext* result, CUdevice ordinal) {
  require(result != nullptr);
  *result = handle_of<CUcontext>(&primary_of(device_at(ordinal)).retain());
}

SOFTWARP_DRIVER(cuDevicePrimaryCtxRelease, CUdevice ordinal) {
  primary_of(device_at(ordinal)).release();
}
SOFTWARP_DRIVER_ALIAS(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease);

SOFTWARP_DRIVER(cuDevicePrimaryCtxReset, CUdevice ordinal) {
  primary_of(device_at(ordinal)).reset();
}
SOFTWARP_DRIVER_ALIAS(cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset);
SOFTWARP_RUNTIME(cudaDeviceReset) { do_cuDevicePrimaryCtxReset(current_device().ordinal()); }
SOFTWARP_RUNTIME_ALIAS(cudaThreadExit, cudaDeviceReset);

SOFTWARP_DRIVER(cuDevicePrimaryCtxGetState, CUdevice ordinal, unsigned* flags, int* is_active) {
  const device::Context& primary = primary_of(device_at(ordinal)).context();
  out(flags) = primary.flags;
  out(is_active) = primary.is_active() ? 1 : 0;
}

SOFTWARP_DRIVER(cuDevicePrimaryCtxSetFlags, CUdevice ordinal, unsigned flags) {
  check_flags(flags);
  primary_of(device_at(ordinal)).context().flags = flags;
}
SOFTWARP_DRIVER_ALIAS(cuDevicePrimaryCtxSetFlags_v2, cuDevicePrimaryCtxSetFlags);

SOFTWARP_DRIVER(cuCtxSetFlags, unsigned flags) {
  check_flags(flags);
  context().flags = flags;
}

SOFTWARP_RUNTIME(cudaSetDeviceFlags, unsigned flags) {
  do_cuDevicePrimaryCtxSetFlags(current_device().ordinal(), flags & ~CU_CTX_MAP_HOST);
}

SOFTWARP_RUNTIME(cudaGetDeviceFlags, unsigned* flags) {
  const device::Context* current = thread_state().current();
  out(flags) = (current != nullptr ? *current : primary_of(current_device()).context()).flags |
               CU_CTX_MAP_HOST;
}

SOFTWARP_RUNTIME(cudaInitDevice, int ordinal, unsigned device_flags, unsigned flags) {
  require((flags & ~cudaInitDeviceFlagsAreValid) == 0);
  if (flags != 0) do_cuDevicePrimaryCtxSetFlags(ordinal, device_flags & ~CU_CTX_MAP_HOST);
  primary_of(device_at(ordinal)).for_runtime();
}

SOFTWARP_DRIVER(cuDeviceCanAccessPeer, int* can_access, CUdevice ordinal, CUdevice peer) {
  out(can_access) = device_at(ordinal).can_access(device_at(peer)) ? 1 : 0;
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceCanAccessPeer, cuDeviceCanAccessPeer);

SOFTWARP_DRIVER(cuDeviceGetP2PAttribute, int* value, CUdevice_P2PAttribute attribute, CUdevice from,
                CUdevice to) {
  const bool can_access = device_at(from).can_access(device_at(to));
  require(from != to, CUDA_ERROR_INVALID_DEVICE);
  switch (attribute) {
    case CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED:
    case CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED:
      out(value) = can_access ? 1 : 0;
      return;
    case CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED:
      out(value) = has_native_atomics(device_at(from), device_at(to)) ? 1 : 0;
      return;
    case CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK:
    case CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED:
      out(value) = 0;
      return;
  }
  fail(CUDA_ERROR_INVALID_VALUE);
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceGetP2PAttribute, cuDeviceGetP2PAttribute);

SOFTWARP_DRIVER(cuDeviceGetP2PAtomicCapabilities, unsigned* answers,
                const CUatomicOperation* operations, unsigned count, CUdevice from, CUdevice to) {
  describe_atomics(answers, operations, count, has_native_atomics(device_at(from), device_at(to)));
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceGetP2PAtomicCapabilities, cuDeviceGetP2PAtomicCapabilities);

SOFTWARP_DRIVER(cuDeviceGetHostAtomicCapabilities, unsigned* answers,
                const CUatomicOperation* operations, unsigned count, CUdevice ordinal) {
  describe_atomics(
      answers, operations, count,
      device_at(ordinal).attribute(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED) != 0);
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceGetHostAtomicCapabilities, cuDeviceGetHostAtomicCapabilities);

// The only notification is for a process that exceeds its budget of memory, and ours has none.
SOFTWARP_DRIVER(cuDeviceRegisterAsyncNotification, CUdevice ordinal, CUasyncCallback function,
                void* /*data*/, void** handle) {
  require(function != nullptr && handle != nullptr);
  *handle =
      Handles<Subscription>::add(std::make_shared<Subscription>(device_at(ordinal).ordinal()));
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceRegisterAsyncNotification, cuDeviceRegisterAsyncNotification);

SOFTWARP_DRIVER(cuDeviceUnregisterAsyncNotification, CUdevice ordinal, const void* handle) {
  require(Handles<Subscription>::get(handle, CUDA_ERROR_INVALID_VALUE)->device ==
          device_at(ordinal).ordinal());
  Handles<Subscription>::remove(handle);
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceUnregisterAsyncNotification, cuDeviceUnregisterAsyncNotification);

}  // namespace softwarp::api
