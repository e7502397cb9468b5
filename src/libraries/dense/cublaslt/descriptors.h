// cuBLASLt's descriptors. They are plain values, since a program may keep them in its own storage.
#pragma once

#include "libraries/dense/cublas/api.h"

#include <cublasLt.h>

namespace softwarp::libraries::dense::cublas {

// Each starts with a tag of its own, which tells it from what was never initialised.

struct Layout {
  uint32_t tag = 0x4c79'7401;
  Type type = kS;
  uint64_t rows = 0, columns = 0;
  int64_t ld = 0;
  int32_t order = CUBLASLT_ORDER_COL;
  int32_t count = 1;
  int64_t stride = 0;
  int64_t plane_offset = 0;
  uint32_t has_pointers = 0;
};

// The modes of scaling.
enum Scaling : int32_t {
  kOneScale,
  kBlocksOf16,  // of unsigned E4M3
  kBlocksOf32,  // of E8M0
  kOuterVector,
  kBlocksOf128,
  kSquaresOf128,
};

struct Description {
  uint32_t tag = 0x4c79'7402;
  int32_t compute = 0;
  Type scale_type = kS;
  int32_t pointer_mode = CUBLASLT_POINTER_MODE_HOST;
  int32_t transa = 0, transb = 0, transc = 0;
  int32_t fill = CUBLAS_FILL_MODE_FULL;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  int32_t bias_type = -1, aux_type = -1;
  int32_t sm_count = 0;
  int32_t a_scaling = 0, b_scaling = 0, c_scaling = 0, d_scaling = 0, aux_scaling = 0,
          out_scaling = 0;
  int8_t accumulates_fast = 0;
  void *bias = nullptr, *aux = nullptr;
  int64_t bias_stride = 0, aux_ld = 0, aux_stride = 0, alpha_stride = 0;
  void *a_scale = nullptr, *b_scale = nullptr, *c_scale = nullptr, *d_scale = nullptr;
  void *aux_scale = nullptr, *out_scale = nullptr, *d_amax = nullptr, *aux_amax = nullptr;
  void* emulation = nullptr;
};

struct Transform {
  uint32_t tag = 0x4c79'7403;
  Type scale_type = kS;
  int32_t pointer_mode = CUBLASLT_POINTER_MODE_HOST;
  int32_t transa = 0, transb = 0;
};

struct Preference {
  uint32_t tag = 0x4c79'7404;
  uint32_t search_mode = 0, reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  uint32_t a_alignment = 256, b_alignment = 256, c_alignment = 256, d_alignment = 256;
  float most_waves = 0;
  uint64_t most_workspace = 0, implementations = UINT64_MAX;
};

// There is one algorithm, which keeps the settings that it is given and needs none.
struct Algorithm {
  uint32_t tag = 0x4c79'7405;
  int32_t id = 0, tile = 0, splits = 1, reduction = 0, swizzling = 0, option = 0, stages = 0;
  uint16_t inner_shape = 0, cluster_shape = 0;
};

struct Emulation {
  uint32_t tag = 0x4c79'7406;
  int32_t strategy = 0, special_values = 0xffff;
  int32_t mantissa_control = 0, mantissa_bits = 0, mantissa_offset = 0;
  void* mantissa_bits_used = nullptr;
};

template <class Descriptor>
Descriptor& descriptor(const void* storage) {
  auto* found = static_cast<Descriptor*>(const_cast<void*>(storage));
  if (in(found).tag != Descriptor{}.tag)
    reject("a descriptor was never initialised, or is of another kind");
  return *found;
}

// A handle of cuBLAS's will do as well, and we keep nothing in either.
inline void check_handle(const void* handle) {
  require(handle != nullptr, CUBLAS_STATUS_NOT_INITIALIZED);
}

}  // namespace softwarp::libraries::dense::cublas
