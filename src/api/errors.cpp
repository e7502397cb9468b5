// The names and descriptions of errors.
#include "api/entry.h"

namespace softwarp::api {
namespace {

struct Description {
  int code;
  const char* runtime_name;  // null if only the driver has this error
  const char* driver_name;
  const char* text;
};

constexpr Description kErrors[] = {
#include "api/errors.inc"
};
constexpr Description kUnknownToRuntime{0, "unrecognized error code", nullptr,
                                        "unrecognized error code"};
constexpr Description kUnknownToDriver{};

const Description& runtime_error(int code) {
  for (const Description& error : kErrors) {
    if (error.code == code && error.runtime_name != nullptr) return error;
  }
  return kUnknownToRuntime;
}

const Description& driver_error(int code) {
  for (const Description& error : kErrors) {
    if (error.code == code && error.driver_name != nullptr) return error;
  }
  return kUnknownToDriver;
}

}  // namespace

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
