// CUDA arrays: images whose layout the program does not know. Here they are packed rows.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "device/stream/stream_context.h"
#include "engine/texture.h"

namespace softwarp::device {

// Fails for a format that CUDA lacks, or that we do.
engine::TexelFormat texel_format(CUarray_format format, unsigned channels);

class Array {
 public:
  // The descriptor has been checked.
  Array(StreamContext& context, const CUDA_ARRAY3D_DESCRIPTOR& descriptor);

  StreamContext& context() const { return context_; }
  const CUDA_ARRAY3D_DESCRIPTOR& descriptor() const { return descriptor_; }
  const engine::TexelFormat& format() const { return format_; }
  const engine::Image& image() const { return image_; }

  bool is_mipmap_level = false;

 private:
  StreamContext& context_;
  const CUDA_ARRAY3D_DESCRIPTOR descriptor_;
  const engine::TexelFormat format_;
  engine::Image image_;
};

struct MipmappedArray {
  std::vector<std::shared_ptr<Array>> levels;
};

// The results are in Handles<Array> and Handles<MipmappedArray> until they or their context are
// destroyed. Destroying waits for the context's work.
Array* create_array(StreamContext& context, const CUDA_ARRAY3D_DESCRIPTOR& descriptor);
MipmappedArray* create_mipmapped_array(StreamContext& context, CUDA_ARRAY3D_DESCRIPTOR descriptor,
                                       unsigned levels);
void destroy_array(const void* handle);
void destroy_mipmapped_array(const void* handle);

}  // namespace softwarp::device
