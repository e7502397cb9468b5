#include "device/stream/host_call.h"

#include "device/base/kernel_output.h"
#include "device/stream/stream_context.h"
#include "support/host/sanitizer.h"

namespace softwarp::device {

void HostCall::operator()(const Execution& run) const {
  run.context.output().flush();
  const host::ProgramCode program_code;
  function(data);
}

void Callback::operator()(const Execution& run) const {
  run.context.output().flush();
  const host::ProgramCode program_code;
  function(stream, static_cast<CUresult>(run.context.status()), data);
}

}  // namespace softwarp::device
