// The runtime's and the driver's ways to describe texels and three-dimensional copies.
#pragma once

#include "api/entry/entry.h"
#include "device/stream/transfer.h"

namespace softwarp::api {

struct ArrayFormat {
  CUarray_format format;
  unsigned channels;
};

ArrayFormat to_driver(const cudaChannelFormatDesc& description);
cudaChannelFormatDesc to_runtime(ArrayFormat format);

CUDA_MEMCPY3D to_driver(const cudaMemcpy3DParms& copy);
cudaMemcpy3DParms to_runtime(const CUDA_MEMCPY3D& copy);

// Checks the box against its arrays and pitches. Its pointers are still to be validated.
device::Copy to_copy(const CUDA_MEMCPY3D& description);
device::Direction direction_of(const CUDA_MEMCPY3D& description);

// A copy of one row, whose ends are of the types that `kind` claims.
CUDA_MEMCPY3D describe_copy(const void* to, const void* from, size_t size, cudaMemcpyKind kind);
// Put an array in place of one end. They fail if the kind has claimed the host for it.
void set_source(CUDA_MEMCPY3D& copy, const void* array);
void set_destination(CUDA_MEMCPY3D& copy, const void* array);

}  // namespace softwarp::api
