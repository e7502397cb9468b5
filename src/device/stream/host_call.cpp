#include "device/stream/host_call.h"

#include "device/context.h"
#include "device/stream/kernel_output.h"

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
