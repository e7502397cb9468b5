// The names and descriptions of errors.
#include "api/entry/entry.h"
#include "device/base/error_names.h"

namespace softwarp::api {

using device::driver_error;
using device::runtime_error;

SOFTWARP_UNGUARDED(const char*, cudaGetErrorName, int code) {
  return runtime_error(code).runtime_name;
}
SOFTWARP_UNGUARDED(const char*, cudaGetErrorString, int code) { return runtime_error(code).text; }

SOFTWARP_DRIVER_ANYTIME(cuGetErrorName, int code, const char** name) {
  out(name) = driver_error(code).driver_name;
  require(*name != nullptr);
}

SOFTWARP_DRIVER_ANYTIME(cuGetErrorString, int code, const char** text) {
  out(text) = driver_error(code).text;
  require(*text != nullptr);
}

}  // namespace softwarp::api
