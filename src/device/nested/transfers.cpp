// Copies and fills that kernels ask for.
#include <driver_types.h>

#include <algorithm>

#include "device/base/error.h"
#include "device/nested/caller.h"
#include "device/stream/transfer.h"

namespace softwarp::device {
namespace {

Rows rows_of(const cudaPitchedPtr& pointer, const cudaPos& corner = {}) {
  const uint64_t slice_pitch = pointer.pitch * pointer.ysize;
  const uint64_t offset = corner.z * slice_pitch + corner.y * pointer.pitch + corner.x;
  return {reinterpret_cast<uint64_t>(pointer.ptr) + offset, pointer.pitch, slice_pitch};
}

// The host's rules for pointers do not apply: a kernel may copy all that it can touch, the heap
// included, and nothing else.
void require_reachable(engine::GlobalMemory& memory, const Rows& rows, cudaExtent size,
                       bool for_writing) {
  if (size.width == 0 || size.height == 0 || size.depth == 0) return;
  require(size.height == 1 || size.width <= rows.pitch, cudaErrorInvalidPitchValue);
  using Wide = unsigned __int128;
  const Wide last_row = Wide{rows.pitch} * (size.height - 1);
  const Wide last_slice = Wide{rows.slice_pitch} * (size.depth - 1);
  require(std::max(last_row, last_slice) <= UINT64_MAX);
  for (uint64_t next = rows.address; next < rows.address + last_slice + last_row + size.width;) {
    const engine::Span span = memory.find(next, for_writing);
    require(span.size != 0);
    next = span.begin + span.size;
  }
}

Copy checked(engine::GlobalMemory& memory, const Copy& copy, uint64_t kind) {
  require(kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault,
          cudaErrorInvalidMemcpyDirection);
  require_reachable(memory, copy.to, {copy.width, copy.height, copy.depth}, true);
  require_reachable(memory, copy.from, {copy.width, copy.height, copy.depth}, false);
  return copy;
}

Fill checked(engine::GlobalMemory& memory, const Fill& fill) {
  require_reachable(memory, fill.to, {fill.width, fill.height, fill.depth}, true);
  return fill;
}

}  // namespace

// Takes all arguments but the stream.
Operation DeviceRuntime::transfer(ir::RuntimeCall which, Caller& caller) {
  using enum ir::RuntimeCall;
  engine::GlobalMemory& memory = caller.memory();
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
      return checked(memory, copy, caller.next());
    }
    case Memcpy3DAsync: {
      const auto request = caller.load<cudaMemcpy3DParms>(caller.next());
      require(request.srcArray == nullptr && request.dstArray == nullptr);
      return checked(
          memory,
          {rows_of(request.dstPtr, request.dstPos), rows_of(request.srcPtr, request.srcPos),
           request.extent.width, request.extent.height, request.extent.depth},
          request.kind);
    }
    case Memset3DAsync: {
      const Rows rows = rows_of(caller.next_aggregate<cudaPitchedPtr>());
      const uint32_t value = next_byte();
      const auto extent = caller.next_aggregate<cudaExtent>();
      return checked(memory, {.to = rows,
                              .value = value,
                              .width = extent.width,
                              .height = extent.height,
                              .depth = extent.depth});
    }
    default:
      return checked(memory, {.to = next_rows(),
                              .value = next_byte(),
                              .width = caller.next(),
                              .height = has_rows ? caller.next() : 1});
  }
}

}  // namespace softwarp::device
