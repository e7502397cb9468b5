#include "libraries/common/job.h"

#include <utility>

namespace softwarp::libraries {

namespace services = api::services;

void* Accesses::declare(const char* name, Role role, const void* pointer, const Extent& extent,
                        int size) {
  const bool is_empty = extent.rows <= 0 || extent.columns <= 0 || extent.count <= 0;
  if (!is_empty &&
      !(takes_host_memory_ && pointer != nullptr && services::host_may_touch(pointer))) {
    const auto box = device::Box::matrix(pointer, extent.rows, extent.columns, extent.ld,
                                         extent.element_size != 0 ? extent.element_size : size);
    const device::Region region{name, role, box.batched(extent.count, extent.stride), extent.part};
    if (execution_ != nullptr) {
      execution_->touch(region);
    } else {
      regions_.reserve(4);
      regions_.push_back(region);
    }
  }
  return services::host_view(pointer);
}

void Job::costs(double operations, cudaDataType type, bool uses_tensor_cores) {
  using enum device::Unit;
  cost_.operations = operations;
  switch (real_type_of(type)) {
    case CUDA_R_64F:
      cost_.unit = uses_tensor_cores ? Fp64Tensor : Fp64;
      break;
    case CUDA_R_32F:
      cost_.unit = uses_tensor_cores ? Tf32Tensor : Fp32;
      break;
    case CUDA_R_16F:
    case CUDA_R_16BF:
      cost_.unit = uses_tensor_cores ? Fp16Tensor : Fp32;
      break;
    default:
      cost_.unit = uses_tensor_cores ? Int8Tensor : Integer;
  }
}

void Job::queue(cudaStream_t stream, Body body, bool waits) {
  device::Operation operation(device::OperationKind::Library, services::call_name(),
                              std::move(regions_), cost_,
                              [body = std::move(body)](const device::Execution& execution) {
                                Accesses late(&execution);
                                body(late);
                              });
  operation.may_wait = may_wait_;
  if (!waits && !takes_host_memory_) return services::submit(stream, std::move(operation));
  try {
    services::submit_and_wait(stream, std::move(operation));
  } catch (const device::Error& error) {
    if (error.code != CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) throw;
    services::complain("it waits for its result, so it cannot be captured");
    if (status_in_capture_ == 0) throw;
    fail(status_in_capture_);
  }
}

}  // namespace softwarp::libraries
