#include "device/base/error.h"

#include <string>

#include "support/message.h"

namespace softwarp::device {

void fail(int code) { throw Error{code}; }

void unsupported(std::string_view what) {
  say_once(std::string(what) + " is not implemented, so the call returns \"not supported\". " +
           "docs/api.md lists what is missing.");
  fail(CUDA_ERROR_NOT_SUPPORTED);
}

}  // namespace softwarp::device
