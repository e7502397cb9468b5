// Splitting a GPU's multiprocessors into parts, and the green contexts that use them.
#include <algorithm>
#include <span>

#include "api/objects/objects.h"
#include "api/objects/thread_state.h"
#include "api/stream/streams.h"
#include "arch/gpu.h"
#include "device/memory/memory.h"

namespace softwarp::api {

using device::GreenContext;

namespace {

constexpr unsigned kFinestStep = 2;

struct Description {
  int device;
  unsigned sms;
};

// The private bytes hold the device.
CUdevResource make_resource(int ordinal, const CUdevSmResource& sms) {
  CUdevResource resource{CU_DEV_RESOURCE_TYPE_SM};
  resource._internal_padding[0] = static_cast<unsigned char>(ordinal);
  resource.sm = sms;
  return resource;
}

// Only such a resource has a smallest part, and so can be split.
CUdevResource whole_resource(const device::Device& device, unsigned sms, CUdevResourceType type) {
  require(type == CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_RESOURCE_TYPE);
  const int major = device.gpu().architecture->major();
  require(major >= 6, CUDA_ERROR_NOT_SUPPORTED);
  const unsigned smallest = major >= 9 ? 8 : major == 8 ? 4 : kFinestStep;
  return make_resource(device.ordinal(), {sms, smallest, major >= 9 ? smallest : kFinestStep});
}

int device_of(const CUdevResource& resource) {
  require(resource.type == CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_RESOURCE_TYPE);
  return resource._internal_padding[0];
}

std::shared_ptr<GreenContext> green(const void* handle) {
  require(handle != nullptr);
  return Handles<GreenContext>::get(handle, CUDA_ERROR_INVALID_CONTEXT);
}

unsigned sms_of(CUcontext handle) {
  const ContextView view = view_of(handle);
  return view.green != nullptr ? view.green->sms : view.context->device().gpu().sms;
}

}  // namespace

SOFTWARP_DRIVER(cuDeviceGetDevResource, CUdevice ordinal, CUdevResource* resource,
                CUdevResourceType type) {
  const device::Device& device = device::device_at(ordinal);
  out(resource) = whole_resource(device, device.gpu().sms, type);
}

SOFTWARP_DRIVER(cuCtxGetDevResource, CUcontext handle, CUdevResource* resource,
                CUdevResourceType type) {
  out(resource) = whole_resource(context(handle).device(), sms_of(handle), type);
}
SOFTWARP_DRIVER_ALIAS(cuGreenCtxGetDevResource, cuCtxGetDevResource);

SOFTWARP_DRIVER(cuCtxGetExecAffinity, CUexecAffinityParam* affinity, CUexecAffinityType type) {
  require(type == CU_EXEC_AFFINITY_TYPE_SM_COUNT, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
  out(affinity) = {type, {{sms_of(nullptr)}}};
}

// A real card may give a group less, as a group must lie within one cluster of multiprocessors.
SOFTWARP_DRIVER(cuDevSmResourceSplitByCount, CUdevResource* groups, unsigned* count,
                const CUdevResource* input, CUdevResource* rest, unsigned flags, unsigned least) {
  require(count != nullptr && (groups == nullptr || *count != 0));
  const int ordinal = device_of(in(input));
  auto [sms, smallest, step] = input->sm;
  require(least <= sms && sms != 0 && step != 0, CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);
  if ((flags & CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING) != 0) smallest = step = kFinestStep;
  const unsigned size =
      std::min<uint64_t>(device::round_up(std::max({least, smallest, 1U}), step), sms);
  *count = groups != nullptr ? std::min(*count, sms / size) : sms / size;
  if (groups != nullptr) std::fill_n(groups, *count, make_resource(ordinal, {size}));
  const unsigned left = sms - *count * size;
  optional_out(rest, left != 0 ? make_resource(ordinal, {left}) : CUdevResource{});
}

// CUDA has no call to free a description.
SOFTWARP_DRIVER(cuDevResourceGenerateDesc, CUdevResourceDesc* handle,
                const CUdevResource* resources, unsigned count) {
  require(handle != nullptr && resources != nullptr && count != 0);
  Description description{device_of(resources[0]), 0};
  for (const CUdevResource& resource : std::span(resources, count)) {
    require(device_of(resource) == description.device, CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);
    description.sms += resource.sm.smCount;
  }
  description.sms = std::min<unsigned>(description.sms, device::gpu_model().sms);
  *handle = handle_of<CUdevResourceDesc>(
      Handles<Description>::add(std::make_shared<Description>(description)));
}

SOFTWARP_DRIVER(cuGreenCtxCreate, CUgreenCtx* handle, CUdevResourceDesc resources, CUdevice ordinal,
                unsigned flags) {
  device::Device& device = device::device_at(ordinal);
  const auto description = Handles<Description>::get(resources, CUDA_ERROR_INVALID_VALUE);
  require(handle != nullptr && flags == CU_GREEN_CTX_DEFAULT_STREAM &&
          description->device == ordinal);
  primary_of(device).retain();
  auto made = std::make_shared<GreenContext>(device, description->sms);
  *handle = handle_of<CUgreenCtx>(Handles<GreenContext>::add(std::move(made)));
}

SOFTWARP_DRIVER(cuGreenCtxDestroy, CUgreenCtx handle) {
  const auto doomed = green(handle);
  Handles<GreenContext>::remove(handle);
  doomed->is_destroyed = true;
  primary_of(doomed->device).release();
}

SOFTWARP_DRIVER(cuCtxFromGreenCtx, CUcontext* result, CUgreenCtx handle) {
  out(result) = handle_of<CUcontext>(green(handle).get());
}

SOFTWARP_DRIVER(cuGreenCtxGetId, CUcontext handle, unsigned long long* id) {
  const ContextView view = view_of(handle);
  require(view.green != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  out(id) = view.green->id;
}

SOFTWARP_DRIVER(cuGreenCtxStreamCreate, CUstream* result, CUcontext handle, unsigned flags,
                int priority) {
  require(result != nullptr && flags == CU_STREAM_NON_BLOCKING);
  *result = add_stream(context(handle), green(handle), flags, priority);
}

}  // namespace softwarp::api
