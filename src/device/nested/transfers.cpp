// Copies and fills that kernels ask for.
#include <driver_types.h>

#include "device/error.h"
#include "device/nested/caller.h"
#include "device/transfer.h"

namespace softwarp::device {
namespace {

Rows rows_of(const cudaPitchedPtr& pointer, const cudaPos& corner = {}) {
  const uint64_t slice_pitch = pointer.pitch * pointer.ysize;
  const uint64_t offset = corner.z * slice_pitch + corner.y * pointer.pitch + corner.x;
  return {reinterpret_cast<uint64_t>(pointer.ptr) + offset, pointer.pitch, slice_pitch};
}

// A kernel's pointers never lead to the host program's own memory.
Copy checked(Copy copy, uint64_t kind) {
  require(kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault,
          cudaErrorInvalidMemcpyDirection);
  require(copy.height <= 1 || copy.width <= std::min(copy.to.pitch, copy.from.pitch),
          cudaErrorInvalidPitchValue);
  if (copy.width == 0 || copy.height == 0 || copy.depth == 0) return {};
  const CopyEnds ends = validate(copy, Direction::Any);
  require(ends.to != memory::Place::Pageable && ends.from != memory::Place::Pageable);
  return copy;
}

Fill checked(const Fill& fill) {
  require(fill.height <= 1 || fill.width <= fill.to.pitch);
  if (fill.width == 0 || fill.height == 0 || fill.depth == 0) return {};
  require(validate(fill) != memory::Place::Pageable);
  return fill;
}

}  // namespace

// Takes all arguments but the stream.
Work DeviceRuntime::transfer(ir::RuntimeCall which, Caller& caller) {
  using enum ir::RuntimeCall;
  const bool has_rows = which == Memcpy2DAsync || which == Memset2DAsync;
  const auto next_rows = [&] {
    return Rows{.address = caller.next(), .pitch = has_rows ? caller.next() : 0};
  };
  const auto next_byte = [&] { return static_cast<uint32_t>(caller.next() & 0xff); };
  switch (which) {
    case MemcpyAsync:
    case Memcpy2DAsync: {
      const Copy copy{.to = next_rows(),
                      .from = next_rows(),
                      .width = caller.next(),
                      .height = has_rows ? caller.next() : 1};
      return checked(copy, caller.next());
    }
    case Memcpy3DAsync: {
      const auto request = caller.load<cudaMemcpy3DParms>(caller.next());
      require(request.srcArray == nullptr && request.dstArray == nullptr);
      return checked(
          {rows_of(request.dstPtr, request.dstPos), rows_of(request.srcPtr, request.srcPos),
           request.extent.width, request.extent.height, request.extent.depth},
          request.kind);
    }
    case Memset3DAsync: {
      const Rows rows = rows_of(caller.next_aggregate<cudaPitchedPtr>());
      const uint32_t value = next_byte();
      const auto extent = caller.next_aggregate<cudaExtent>();
      return checked({.to = rows,
                      .value = value,
                      .width = extent.width,
                      .height = extent.height,
                      .depth = extent.depth});
    }
    default:
      return checked({.to = next_rows(),
                      .value = next_byte(),
                      .width = caller.next(),
                      .height = has_rows ? caller.next() : 1});
  }
}

}  // namespace softwarp::device
