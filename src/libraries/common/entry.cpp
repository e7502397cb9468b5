#include "libraries/common/entry.h"

#include <new>
#include <stdexcept>
#include <string>

#include "device/base/error.h"

namespace softwarp::libraries {
namespace {

namespace services = api::services;

struct Refusal {
  int status;
};

int status_of(device::Error error, const Library& library) {
  switch (error.code) {
    case CUDA_ERROR_INVALID_VALUE:
      return library.invalid_value;
    case CUDA_ERROR_OUT_OF_MEMORY:
      return library.out_of_memory;
    case CUDA_ERROR_NOT_SUPPORTED:
      return library.not_supported;
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_NO_DEVICE:
      return library.not_initialized;
    default:
      return library.execution_failed;
  }
}

}  // namespace

void fail(int status) { throw Refusal{status}; }

void fail_as_invalid() { throw device::Error{CUDA_ERROR_INVALID_VALUE}; }

void unsupported(std::string_view what) {
  services::complain(std::string(what) + " is not implemented");
  throw device::Error{CUDA_ERROR_NOT_SUPPORTED};
}

void require_host_pointer(const void* pointer) {
  require(pointer != nullptr);
  if (services::host_may_touch(pointer)) return;
  services::complain("an argument points to device memory, where the host's is expected");
  fail_as_invalid();
}

int status_of_exception(const Library& library) noexcept {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal.status;
  } catch (const device::Error& error) {
    return status_of(error, library);
  } catch (const std::bad_alloc&) {
    return library.out_of_memory;
  } catch (const std::length_error&) {
    return library.out_of_memory;
  } catch (const std::exception& error) {
    services::complain(error.what());
    return library.internal_error;
  } catch (...) {
    return library.internal_error;
  }
}

}  // namespace softwarp::libraries
