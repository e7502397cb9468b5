#include "device/stream/work.h"

#include <new>

#include "device/context.h"
#include "device/launch/launch.h"
#include "device/observer.h"
#include "device/stream/kernel_output.h"
#include "device/stream/transfer.h"

namespace softwarp::device {
namespace {

struct Performer {
  Context& context;
  Position position;

  void operator()(const Task& task) const { task.run(context, position); }
  void operator()(const KernelLaunch& launch) const { run_kernel(launch, context, position); }
  void operator()(const Copy& copy) const { perform(copy, context); }
  void operator()(const Fill& fill) const { perform(fill, context); }
  void operator()(const HostCall& call) const {
    context.output().flush();
    call.function(call.data);
  }
};

}  // namespace

ApiCall& current_call() {
  static thread_local constinit ApiCall call;
  return call;
}

void execute(const Work& work, Context& context, Position position) {
  const bool is_cancelled = context.cancelled().load(std::memory_order_relaxed);
  if (is_cancelled && !std::holds_alternative<Task>(work)) return;
  if (observer != nullptr) observer->work_began(position, work);
  try {
    std::visit(Performer{context, position}, work);
  } catch (const Error& error) {
    context.set_fault(error.code, "");
  } catch (const std::bad_alloc&) {
    context.set_fault(CUDA_ERROR_LAUNCH_FAILED, "the host ran out of memory");
  } catch (const std::exception& error) {
    context.set_fault(CUDA_ERROR_UNKNOWN, std::string("internal error: ") + error.what());
  }
  if (observer != nullptr) observer->work_ended(position, work);
}

}  // namespace softwarp::device
