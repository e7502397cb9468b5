#include "device/stream/host_call.h"

#include "device/base/kernel_output.h"
#include "device/stream/stream_context.h"

namespace softwarp::device {

void HostCall::operator()(const Execution& run) const {
  run.context.output().flush();
  function(data);
}

void Callback::operator()(const Execution& run) const {
  run.context.output().flush();
  function(stream, static_cast<CUresult>(run.context.status()), data);
}

}  // namespace softwarp::device
