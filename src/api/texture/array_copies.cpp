// Copies of boxes, and copies to and from arrays.
#include <bit>
#include <span>

#include "api/objects/objects.h"
#include "api/texture/formats.h"
#include "device/texture/array.h"

namespace softwarp::api {
namespace {

using device::Timing;

// When and where a copy happens.
struct Queue {
  CUstream handle = nullptr;
  Timing timing = Timing::Synchronous;
};

Queue later(CUstream handle) { return {handle, Timing::Asynchronous}; }

void submit(const CUDA_MEMCPY3D& copy, Queue queue = {}) {
  const auto target = stream(queue.handle);
  device::submit_copy(*target, to_copy(copy), direction_of(copy), queue.timing);
}

// The peer form has contexts where the plain one has reserved fields.
CUDA_MEMCPY3D to_plain(const CUDA_MEMCPY3D_PEER& copy) {
  return std::bit_cast<CUDA_MEMCPY3D>(copy);
}

CUDA_MEMCPY3D to_plain(const cudaMemcpy3DPeerParms& copy) {
  device::device_at(copy.srcDevice);
  device::device_at(copy.dstDevice);
  return to_driver(cudaMemcpy3DParms{copy.srcArray, copy.srcPos, copy.srcPtr, copy.dstArray,
                                     copy.dstPos, copy.dstPtr, copy.extent,
                                     cudaMemcpyDeviceToDevice});
}

CUDA_MEMCPY3D to_box(const CUDA_MEMCPY2D& c) {
  require(c.Height <= 1 || ((c.srcMemoryType == CU_MEMORYTYPE_ARRAY || c.srcPitch != 0) &&
                            (c.dstMemoryType == CU_MEMORYTYPE_ARRAY || c.dstPitch != 0)));
  return {.srcXInBytes = c.srcXInBytes,
          .srcY = c.srcY,
          .srcMemoryType = c.srcMemoryType,
          .srcHost = c.srcHost,
          .srcDevice = c.srcDevice,
          .srcArray = c.srcArray,
          .srcPitch = c.srcPitch,
          .dstXInBytes = c.dstXInBytes,
          .dstY = c.dstY,
          .dstMemoryType = c.dstMemoryType,
          .dstHost = c.dstHost,
          .dstDevice = c.dstDevice,
          .dstArray = c.dstArray,
          .dstPitch = c.dstPitch,
          .WidthInBytes = c.WidthInBytes,
          .Height = c.Height,
          .Depth = 1};
}

// One end of the runtime's copies: a place in an array, or memory with a pitch.
struct Side {
  const void* array = nullptr;
  size_t x = 0, y = 0;
  const void* memory = nullptr;
  size_t pitch = 0;
};

Side in_array(const void* array, size_t x, size_t y) {
  Handles<device::Array>::get(array);
  return {array, x, y};
}
Side in_memory(const void* memory, size_t pitch = 0) { return {.memory = memory, .pitch = pitch}; }

CUDA_MEMCPY3D describe(const Side& to, const Side& from, size_t width, cudaMemcpyKind kind) {
  CUDA_MEMCPY3D copy = describe_copy(to.memory, from.memory, width, kind);
  if (from.array != nullptr) set_source(copy, from.array);
  if (to.array != nullptr) set_destination(copy, to.array);
  return copy;
}

void copy_rectangle(const Side& to, const Side& from, size_t width, size_t height,
                    cudaMemcpyKind kind, Queue queue = {}) {
  for (const Side& side : {to, from}) {
    require(side.array != nullptr || height == 0 || side.pitch >= width,
            height > 1 ? cudaErrorInvalidPitchValue : cudaErrorInvalidValue);
  }
  CUDA_MEMCPY3D copy = describe(to, from, width, kind);
  copy.srcXInBytes = from.x;
  copy.srcY = from.y;
  copy.srcPitch = from.pitch;
  copy.dstXInBytes = to.x;
  copy.dstY = to.y;
  copy.dstPitch = to.pitch;
  copy.Height = height;
  submit(copy, queue);
}

// Bytes that run on from one row into the next, which in our arrays they do by themselves.
void copy_run(const Side& to, const Side& from, size_t size, cudaMemcpyKind kind,
              Queue queue = {}) {
  const device::Direction direction = direction_of(describe(to, from, size, kind));
  const auto rows = [&](const Side& side) -> device::Rows {
    if (side.array == nullptr) return {address_of(side.memory)};
    const engine::Image image = Handles<device::Array>::get(side.array)->image();
    require(side.x < image.pitch && side.y < image.height &&
            size <= (image.height - side.y) * image.pitch - side.x);
    return {image.address_of(side.x, side.y, 0)};
  };
  device::submit_copy(*stream(queue.handle), {rows(to), rows(from), size}, direction, queue.timing);
}

// Its positions and extent count texels, and so do the rows of memory that faces an array.
CUDA_MEMCPY3D to_box(const CUDA_MEMCPY3D_BATCH_OP& operation) {
  const auto array_of = [](const CUmemcpy3DOperand& end) {
    return end.type == CU_MEMCPY_OPERAND_TYPE_ARRAY ? end.op.array.array : nullptr;
  };
  CUarray either =
      array_of(operation.src) != nullptr ? array_of(operation.src) : array_of(operation.dst);
  const size_t unit = either != nullptr ? Handles<device::Array>::get(either)->format().size() : 1;
  cudaMemcpy3DParms copy{.extent = std::bit_cast<cudaExtent>(operation.extent),
                         .kind = cudaMemcpyDefault};
  const auto convert = [&](const CUmemcpy3DOperand& end, cudaArray_t& array, cudaPos& position,
                           cudaPitchedPtr& memory) {
    array = reinterpret_cast<cudaArray_t>(array_of(end));
    if (array != nullptr) {
      position = std::bit_cast<cudaPos>(end.op.array.offset);
      return;
    }
    require(end.type == CU_MEMCPY_OPERAND_TYPE_POINTER);
    const size_t row = end.op.ptr.rowLength != 0 ? end.op.ptr.rowLength : copy.extent.width;
    memory = {pointer_to(end.op.ptr.ptr), row * unit, row, end.op.ptr.layerHeight};
  };
  convert(operation.src, copy.srcArray, copy.srcPos, copy.srcPtr);
  convert(operation.dst, copy.dstArray, copy.dstPos, copy.dstPtr);
  return to_driver(copy);
}

}  // namespace

SOFTWARP_DRIVER(cuMemcpy2D_v2, const CUDA_MEMCPY2D* copy) { submit(to_box(in(copy))); }
SOFTWARP_DRIVER_ALIAS(cuMemcpy2DUnaligned_v2, cuMemcpy2D_v2);
SOFTWARP_DRIVER(cuMemcpy2DAsync_v2, const CUDA_MEMCPY2D* copy, CUstream handle) {
  submit(to_box(in(copy)), later(handle));
}

SOFTWARP_DRIVER(cuMemcpy3D_v2, const CUDA_MEMCPY3D* copy) { submit(in(copy)); }
SOFTWARP_DRIVER(cuMemcpy3DAsync_v2, const CUDA_MEMCPY3D* copy, CUstream handle) {
  submit(in(copy), later(handle));
}
SOFTWARP_DRIVER(cuMemcpy3DPeer, const CUDA_MEMCPY3D_PEER* copy) { submit(to_plain(in(copy))); }
SOFTWARP_DRIVER(cuMemcpy3DPeerAsync, const CUDA_MEMCPY3D_PEER* copy, CUstream handle) {
  submit(to_plain(in(copy)), later(handle));
}
SOFTWARP_RUNTIME(cudaMemcpy3D, const cudaMemcpy3DParms* copy) { submit(to_driver(in(copy))); }
SOFTWARP_RUNTIME(cudaMemcpy3DAsync, const cudaMemcpy3DParms* copy, CUstream handle) {
  submit(to_driver(in(copy)), later(handle));
}
SOFTWARP_RUNTIME(cudaMemcpy3DPeer, const cudaMemcpy3DPeerParms* copy) {
  submit(to_plain(in(copy)));
}
SOFTWARP_RUNTIME(cudaMemcpy3DPeerAsync, const cudaMemcpy3DPeerParms* copy, CUstream handle) {
  submit(to_plain(in(copy)), later(handle));
}

SOFTWARP_DRIVER(cuMemcpy3DBatchAsync_v2, size_t count, CUDA_MEMCPY3D_BATCH_OP* operations,
                unsigned long long flags, CUstream handle) {
  require(count > 0 && operations != nullptr && flags == 0);
  batch_stream(handle);
  std::vector<std::pair<CUDA_MEMCPY3D, Timing>> copies;
  for (const CUDA_MEMCPY3D_BATCH_OP& operation : std::span(operations, count)) {
    copies.emplace_back(to_box(operation), timing_of(operation.srcAccessOrder, operation.flags));
    device::validate(to_copy(copies.back().first), device::Direction::Any);
  }
  for (const auto& [box, timing] : copies) submit(box, {handle, timing});
}
SOFTWARP_RUNTIME_ALIAS(cudaMemcpy3DBatchAsync, cuMemcpy3DBatchAsync_v2);
SOFTWARP_DRIVER(cuMemcpy3DBatchAsync, size_t count, CUDA_MEMCPY3D_BATCH_OP* operations,
                size_t* failed, unsigned long long flags, CUstream handle) {
  optional_out(failed, SIZE_MAX);
  do_cuMemcpy3DBatchAsync_v2(count, operations, flags, handle);
}
SOFTWARP_RUNTIME_ALIAS(cudaMemcpy3DBatchAsync_cuda12, cuMemcpy3DBatchAsync);

SOFTWARP_DRIVER(cuMemcpyDtoA_v2, CUarray to, size_t x, CUdeviceptr from, size_t size) {
  copy_run(in_array(to, x, 0), in_memory(pointer_to(from)), size, cudaMemcpyDeviceToDevice);
}
SOFTWARP_DRIVER(cuMemcpyAtoD_v2, CUdeviceptr to, CUarray from, size_t x, size_t size) {
  copy_run(in_memory(pointer_to(to)), in_array(from, x, 0), size, cudaMemcpyDeviceToDevice);
}
SOFTWARP_DRIVER(cuMemcpyHtoA_v2, CUarray to, size_t x, const void* from, size_t size) {
  copy_run(in_array(to, x, 0), in_memory(from), size, cudaMemcpyHostToDevice);
}
SOFTWARP_DRIVER(cuMemcpyAtoH_v2, void* to, CUarray from, size_t x, size_t size) {
  copy_run(in_memory(to), in_array(from, x, 0), size, cudaMemcpyDeviceToHost);
}
SOFTWARP_DRIVER(cuMemcpyAtoA_v2, CUarray to, size_t to_x, CUarray from, size_t from_x,
                size_t size) {
  copy_run(in_array(to, to_x, 0), in_array(from, from_x, 0), size, cudaMemcpyDeviceToDevice);
}
SOFTWARP_DRIVER(cuMemcpyHtoAAsync_v2, CUarray to, size_t x, const void* from, size_t size,
                CUstream handle) {
  copy_run(in_array(to, x, 0), in_memory(from), size, cudaMemcpyHostToDevice, later(handle));
}
SOFTWARP_DRIVER(cuMemcpyAtoHAsync_v2, void* to, CUarray from, size_t x, size_t size,
                CUstream handle) {
  copy_run(in_memory(to), in_array(from, x, 0), size, cudaMemcpyDeviceToHost, later(handle));
}

SOFTWARP_RUNTIME(cudaMemcpyToArray, CUarray to, size_t x, size_t y, const void* from, size_t size,
                 cudaMemcpyKind kind) {
  copy_run(in_array(to, x, y), in_memory(from), size, kind);
}
SOFTWARP_RUNTIME(cudaMemcpyToArrayAsync, CUarray to, size_t x, size_t y, const void* from,
                 size_t size, cudaMemcpyKind kind, CUstream handle) {
  copy_run(in_array(to, x, y), in_memory(from), size, kind, later(handle));
}
SOFTWARP_RUNTIME(cudaMemcpyFromArray, void* to, CUarray from, size_t x, size_t y, size_t size,
                 cudaMemcpyKind kind) {
  copy_run(in_memory(to), in_array(from, x, y), size, kind);
}
SOFTWARP_RUNTIME(cudaMemcpyFromArrayAsync, void* to, CUarray from, size_t x, size_t y, size_t size,
                 cudaMemcpyKind kind, CUstream handle) {
  copy_run(in_memory(to), in_array(from, x, y), size, kind, later(handle));
}
SOFTWARP_RUNTIME(cudaMemcpyArrayToArray, CUarray to, size_t to_x, size_t to_y, CUarray from,
                 size_t from_x, size_t from_y, size_t size, cudaMemcpyKind kind) {
  copy_run(in_array(to, to_x, to_y), in_array(from, from_x, from_y), size, kind);
}

SOFTWARP_RUNTIME(cudaMemcpy2D, void* to, size_t to_pitch, const void* from, size_t from_pitch,
                 size_t width, size_t height, cudaMemcpyKind kind) {
  copy_rectangle(in_memory(to, to_pitch), in_memory(from, from_pitch), width, height, kind);
}
SOFTWARP_RUNTIME(cudaMemcpy2DAsync, void* to, size_t to_pitch, const void* from, size_t from_pitch,
                 size_t width, size_t height, cudaMemcpyKind kind, CUstream handle) {
  copy_rectangle(in_memory(to, to_pitch), in_memory(from, from_pitch), width, height, kind,
                 later(handle));
}
SOFTWARP_RUNTIME(cudaMemcpy2DToArray, CUarray to, size_t x, size_t y, const void* from,
                 size_t pitch, size_t width, size_t height, cudaMemcpyKind kind) {
  copy_rectangle(in_array(to, x, y), in_memory(from, pitch), width, height, kind);
}
SOFTWARP_RUNTIME(cudaMemcpy2DToArrayAsync, CUarray to, size_t x, size_t y, const void* from,
                 size_t pitch, size_t width, size_t height, cudaMemcpyKind kind, CUstream handle) {
  copy_rectangle(in_array(to, x, y), in_memory(from, pitch), width, height, kind, later(handle));
}
SOFTWARP_RUNTIME(cudaMemcpy2DFromArray, void* to, size_t pitch, CUarray from, size_t x, size_t y,
                 size_t width, size_t height, cudaMemcpyKind kind) {
  copy_rectangle(in_memory(to, pitch), in_array(from, x, y), width, height, kind);
}
SOFTWARP_RUNTIME(cudaMemcpy2DFromArrayAsync, void* to, size_t pitch, CUarray from, size_t x,
                 size_t y, size_t width, size_t height, cudaMemcpyKind kind, CUstream handle) {
  copy_rectangle(in_memory(to, pitch), in_array(from, x, y), width, height, kind, later(handle));
}
SOFTWARP_RUNTIME(cudaMemcpy2DArrayToArray, CUarray to, size_t to_x, size_t to_y, CUarray from,
                 size_t from_x, size_t from_y, size_t width, size_t height, cudaMemcpyKind kind) {
  copy_rectangle(in_array(to, to_x, to_y), in_array(from, from_x, from_y), width, height, kind);
}

}  // namespace softwarp::api
