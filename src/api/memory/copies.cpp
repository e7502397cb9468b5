// Linear copies, copies to and from variables, and fills.
#include "api/objects/objects.h"

namespace softwarp::api {

using device::Direction;
using device::Timing;

namespace {

void copy(uint64_t to, uint64_t from, size_t size, Direction direction, CUstream handle,
          Timing timing) {
  device::submit_copy(*stream(handle), {.to = {to}, .from = {from}, .width = size}, direction,
                      timing);
}

void copy_now(uint64_t to, uint64_t from, size_t size, Direction direction) {
  copy(to, from, size, direction, nullptr, Timing::Synchronous);
}

void copy_later(uint64_t to, uint64_t from, size_t size, Direction direction, CUstream handle) {
  copy(to, from, size, direction, handle, Timing::Asynchronous);
}

// A synchronous copy between devices is ordered with the work on both.
void copy_between(uint64_t to, device::Context& target, uint64_t from, device::Context& source,
                  size_t size) {
  const auto carrier = stream(nullptr);
  for (const device::Context* other : {&target, &source}) {
    carrier->wait(other->legacy_stream()->mark(), device::Ordering::Other);
  }
  copy_now(to, from, size, Direction::WithinDevice);
  for (const device::Context* other : {&target, &source}) {
    other->legacy_stream()->wait(carrier->tail(), device::Ordering::Other);
  }
}

template <class Element>
void fill(uint64_t address, size_t pitch, Element value, size_t width, size_t height,
          CUstream handle, Timing timing) {
  require(height <= 1 || width <= pitch / sizeof value);
  device::submit_fill(*stream(handle),
                      {{address, height <= 1 ? 0 : pitch}, value, sizeof value, width, height},
                      timing);
}

void fill_volume(const cudaPitchedPtr& volume, int value, cudaExtent extent, CUstream handle,
                 Timing timing) {
  size_t slice_pitch = 0;
  require(!__builtin_mul_overflow(volume.pitch, volume.ysize, &slice_pitch));
  require(extent.width <= volume.pitch || (extent.height <= 1 && extent.depth <= 1));
  require(extent.height <= volume.ysize || extent.depth <= 1);
  const device::Rows rows{address_of(volume.ptr), volume.pitch, slice_pitch};
  device::submit_fill(
      *stream(handle),
      {rows, static_cast<uint8_t>(value), 1, extent.width, extent.height, extent.depth}, timing);
}

}  // namespace

// Host pointers are passed as device addresses are, so one signature serves all directions.
#define SOFTWARP_COPIES(now, later, direction)                                       \
  SOFTWARP_DRIVER(now, uint64_t to, uint64_t from, size_t size) {                    \
    copy_now(to, from, size, Direction::direction);                                  \
  }                                                                                  \
  SOFTWARP_DRIVER(later, uint64_t to, uint64_t from, size_t size, CUstream handle) { \
    copy_later(to, from, size, Direction::direction, handle);                        \
  }
SOFTWARP_COPIES(cuMemcpy, cuMemcpyAsync, Any)
SOFTWARP_COPIES(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, ToDevice)
SOFTWARP_COPIES(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, FromDevice)
SOFTWARP_COPIES(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, WithinDevice)

SOFTWARP_RUNTIME(cudaMemcpy, uint64_t to, uint64_t from, size_t size, cudaMemcpyKind kind) {
  copy_now(to, from, size, direction_of(kind));
}

SOFTWARP_RUNTIME(cudaMemcpyAsync, uint64_t to, uint64_t from, size_t size, cudaMemcpyKind kind,
                 CUstream handle) {
  copy_later(to, from, size, direction_of(kind), handle);
}

SOFTWARP_DRIVER(cuMemcpyPeer, uint64_t to, CUcontext target, uint64_t from, CUcontext source,
                size_t size) {
  copy_between(to, context(target), from, context(source), size);
}

SOFTWARP_DRIVER(cuMemcpyPeerAsync, uint64_t to, CUcontext target, uint64_t from, CUcontext source,
                size_t size, CUstream handle) {
  context(target);
  context(source);
  copy_later(to, from, size, Direction::WithinDevice, handle);
}

SOFTWARP_RUNTIME(cudaMemcpyPeer, uint64_t to, int target, uint64_t from, int source, size_t size) {
  copy_between(to, primary_of(device::device_at(target)).for_runtime(), from,
               primary_of(device::device_at(source)).for_runtime(), size);
}

SOFTWARP_RUNTIME(cudaMemcpyPeerAsync, uint64_t to, int target, uint64_t from, int source,
                 size_t size, CUstream handle) {
  device::device_at(target);
  device::device_at(source);
  copy_later(to, from, size, Direction::WithinDevice, handle);
}

// Attribute i applies from copy starts[i] on.
SOFTWARP_DRIVER(cuMemcpyBatchAsync, const uint64_t* to, const uint64_t* from, const size_t* sizes,
                size_t count, const CUmemcpyAttributes* attributes, const size_t* starts,
                size_t attribute_count, size_t* failed, CUstream handle) {
  optional_out(failed, SIZE_MAX);
  require(to != nullptr && from != nullptr && sizes != nullptr && attributes != nullptr);
  require(attribute_count != 0 && attribute_count <= count && in(starts) == 0);
  batch_stream(handle);
  std::vector<Timing> timings;
  for (size_t i = 0; i < attribute_count; ++i) {
    const size_t end = i + 1 < attribute_count ? starts[i + 1] : count;
    require(starts[i] < end && end <= count);
    timings.resize(end, timing_of(attributes[i].srcAccessOrder, attributes[i].flags));
  }
  for (size_t i = 0; i < count; ++i) {
    optional_out(failed, i);
    device::validate({.to = {to[i]}, .from = {from[i]}, .width = sizes[i]}, Direction::Any);
  }
  optional_out(failed, SIZE_MAX);
  for (size_t i = 0; i < count; ++i)
    copy(to[i], from[i], sizes[i], Direction::Any, handle, timings[i]);
}
SOFTWARP_RUNTIME_ALIAS(cudaMemcpyBatchAsync_cuda12, cuMemcpyBatchAsync);

SOFTWARP_DRIVER(cuMemcpyBatchAsync_v2, const uint64_t* to, const uint64_t* from,
                const size_t* sizes, size_t count, const CUmemcpyAttributes* attributes,
                const size_t* attribute_starts, size_t attribute_count, CUstream handle) {
  do_cuMemcpyBatchAsync(to, from, sizes, count, attributes, attribute_starts, attribute_count,
                        nullptr, handle);
}
SOFTWARP_RUNTIME_ALIAS(cudaMemcpyBatchAsync, cuMemcpyBatchAsync_v2);

SOFTWARP_RUNTIME(cudaMemcpyToSymbol, const void* variable, uint64_t from, size_t size,
                 size_t offset, cudaMemcpyKind kind) {
  do_cudaMemcpy(inside_symbol(variable, offset, size, kind, cudaMemcpyHostToDevice), from, size,
                kind);
}

SOFTWARP_RUNTIME(cudaMemcpyToSymbolAsync, const void* variable, uint64_t from, size_t size,
                 size_t offset, cudaMemcpyKind kind, CUstream handle) {
  do_cudaMemcpyAsync(inside_symbol(variable, offset, size, kind, cudaMemcpyHostToDevice), from,
                     size, kind, handle);
}

SOFTWARP_RUNTIME(cudaMemcpyFromSymbol, uint64_t to, const void* variable, size_t size,
                 size_t offset, cudaMemcpyKind kind) {
  do_cudaMemcpy(to, inside_symbol(variable, offset, size, kind, cudaMemcpyDeviceToHost), size,
                kind);
}

SOFTWARP_RUNTIME(cudaMemcpyFromSymbolAsync, uint64_t to, const void* variable, size_t size,
                 size_t offset, cudaMemcpyKind kind, CUstream handle) {
  do_cudaMemcpyAsync(to, inside_symbol(variable, offset, size, kind, cudaMemcpyDeviceToHost), size,
                     kind, handle);
}

#define SOFTWARP_FILLS(bits)                                                                 \
  SOFTWARP_DRIVER(cuMemsetD##bits##_v2, uint64_t to, uint##bits##_t value, size_t count) {   \
    fill(to, 0, value, count, 1, nullptr, Timing::Synchronous);                              \
  }                                                                                          \
  SOFTWARP_DRIVER(cuMemsetD##bits##Async, uint64_t to, uint##bits##_t value, size_t count,   \
                  CUstream handle) {                                                         \
    fill(to, 0, value, count, 1, handle, Timing::Asynchronous);                              \
  }                                                                                          \
  SOFTWARP_DRIVER(cuMemsetD2D##bits##_v2, uint64_t to, size_t pitch, uint##bits##_t value,   \
                  size_t width, size_t height) {                                             \
    fill(to, pitch, value, width, height, nullptr, Timing::Synchronous);                     \
  }                                                                                          \
  SOFTWARP_DRIVER(cuMemsetD2D##bits##Async, uint64_t to, size_t pitch, uint##bits##_t value, \
                  size_t width, size_t height, CUstream handle) {                            \
    fill(to, pitch, value, width, height, handle, Timing::Asynchronous);                     \
  }
SOFTWARP_FILLS(8)
SOFTWARP_FILLS(16)
SOFTWARP_FILLS(32)

SOFTWARP_RUNTIME(cudaMemset, uint64_t to, int value, size_t size) {
  fill<uint8_t>(to, 0, value, size, 1, nullptr, Timing::Synchronous);
}

SOFTWARP_RUNTIME(cudaMemsetAsync, uint64_t to, int value, size_t size, CUstream handle) {
  fill<uint8_t>(to, 0, value, size, 1, handle, Timing::Asynchronous);
}

SOFTWARP_RUNTIME(cudaMemset2D, uint64_t to, size_t pitch, int value, size_t width, size_t height) {
  fill<uint8_t>(to, pitch, value, width, height, nullptr, Timing::Synchronous);
}

SOFTWARP_RUNTIME(cudaMemset2DAsync, uint64_t to, size_t pitch, int value, size_t width,
                 size_t height, CUstream handle) {
  fill<uint8_t>(to, pitch, value, width, height, handle, Timing::Asynchronous);
}

SOFTWARP_RUNTIME(cudaMemset3D, cudaPitchedPtr volume, int value, cudaExtent extent) {
  fill_volume(volume, value, extent, nullptr, Timing::Synchronous);
}

SOFTWARP_RUNTIME(cudaMemset3DAsync, cudaPitchedPtr volume, int value, cudaExtent extent,
                 CUstream handle) {
  fill_volume(volume, value, extent, handle, Timing::Asynchronous);
}

}  // namespace softwarp::api
