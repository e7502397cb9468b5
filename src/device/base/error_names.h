// The names and descriptions of errors.
#pragma once

namespace softwarp::device {

struct ErrorDescription {
  int code;
  const char* runtime_name;  // null if only the driver has this error
  const char* driver_name;
  const char* text;
};

// For a code that it does not know, the runtime has a stock phrase and the driver has nulls.
const ErrorDescription& runtime_error(int code);
const ErrorDescription& driver_error(int code);

}  // namespace softwarp::device
