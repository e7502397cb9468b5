// From the handles and implicit state of a call to the device's objects. Each function fails with
// the error that CUDA gives, and behaves as the API of the call in progress does.
#pragma once

#include <memory>

#include "api/entry/entry.h"
#include "device/base/device.h"
#include "device/base/handles.h"
#include "device/context.h"
#include "device/launch/kernel_launch.h"
#include "device/primary_context.h"
#include "device/stream/transfer.h"

namespace softwarp::device {
class Kernel;
struct Variable;
}  // namespace softwarp::device

namespace softwarp::api {

using device::Handles;

// The calling thread's context, checked for a sticky error. The runtime makes the primary context
// of its device current if there is none.
device::Context& context();
// The context of this handle; null means the calling thread's.
device::Context& context(CUcontext handle);
// The calling thread's device. For the runtime this makes no context.
device::Device& current_device();

// Knows the null, legacy and per-thread handles, and checks the stream's context.
std::shared_ptr<device::Stream> stream(CUstream handle);
// Null unless the stream, or for a default one the current context, is of a green context.
std::shared_ptr<device::GreenContext> green_context_of(CUstream handle);
std::shared_ptr<device::Event> event(CUevent handle);
// Gives the event a handle, which ends with its context.
CUevent add_event(std::shared_ptr<device::Event> event);

// A CUfunction, a CUkernel or, for the runtime, the address of a kernel's host function.
std::shared_ptr<device::Function> function(const void* handle, device::Context& context);
std::shared_ptr<device::Kernel> kernel(const void* handle);
// The runtime's variable with this host address.
device::Variable symbol(const void* host_address);
// Where a copy starts in it. `across` is the kind of copy between the host and that end.
uint64_t inside_symbol(const void* host_address, size_t offset, size_t size, cudaMemcpyKind kind,
                       cudaMemcpyKind across);

// Takes the arguments in either of the driver's ways: `arguments` or `extra`.
device::KernelLaunch make_launch(std::shared_ptr<device::Function> function,
                                 const device::LaunchShape& shape, void** arguments, void** extra);

// False for an attribute that does not change the shape.
bool apply_to_shape(device::LaunchShape& shape, CUlaunchAttributeID id,
                    const CUlaunchAttributeValue& value);

device::Direction direction_of(cudaMemcpyKind kind);
// For a batch of copies: its stream, and the timing that a copy's attributes ask for.
std::shared_ptr<device::Stream> batch_stream(CUstream handle);
device::Timing timing_of(CUmemcpySrcAccessOrder order, unsigned flags);

// handle_of<CUstream>(stream.get())
template <class Handle, class T>
Handle handle_of(T* object) {
  return reinterpret_cast<Handle>(object);
}

inline CUcontext context_handle(device::ContextState& part) {
  return handle_of<CUcontext>(&device::Context::of(part));
}

}  // namespace softwarp::api
