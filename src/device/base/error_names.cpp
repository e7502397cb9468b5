#include "device/base/error_names.h"

namespace softwarp::device {
namespace {

constexpr ErrorDescription kErrors[] = {
#include "device/base/errors.inc"
};
constexpr ErrorDescription kUnknownToRuntime{0, "unrecognized error code", nullptr,
                                             "unrecognized error code"};
constexpr ErrorDescription kUnknownToDriver{};

}  // namespace

const ErrorDescription& runtime_error(int code) {
  for (const ErrorDescription& error : kErrors) {
    if (error.code == code && error.runtime_name != nullptr) return error;
  }
  return kUnknownToRuntime;
}

const ErrorDescription& driver_error(int code) {
  for (const ErrorDescription& error : kErrors) {
    if (error.code == code && error.driver_name != nullptr) return error;
  }
  return kUnknownToDriver;
}

}  // namespace softwarp::device
